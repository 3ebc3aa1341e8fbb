package guard

import (
	"slices"
	"testing"

	"github.com/elastic/go-seccomp-bpf/arch"
)

// A misspelt name, or one that the library lacks, would be a call that passes unseen.
func TestEveryTrapHasItsNumbers(t *testing.T) {
	abis := []*arch.Info{arch.X86_64, arch.I386, arch.AARCH64, arch.ARM}
	has := func(name string) func(*arch.Info) bool {
		return func(abi *arch.Info) bool { return abi.SyscallNames[name] != 0 || sharedNumbers[name] != 0 }
	}
	for _, trap := range trappedCalls {
		for _, name := range trap.names {
			if !slices.ContainsFunc(abis, has(name)) {
				t.Errorf("no system call is named %s", name)
			}
		}
	}
	for _, name := range []string{
		"openat", "openat2", "unlinkat", "renameat", "renameat2", "truncate", "ftruncate", "fallocate",
		"fcntl", "io_uring_setup",
	} {
		for _, abi := range abis {
			if !has(name)(abi) {
				t.Errorf("%s has no number on %s", name, abi.Name)
			}
		}
	}
}
