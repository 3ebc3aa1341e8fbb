package main

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"stet/cmd/stet/stettest"
)

// writeSyscallFilter writes a seccomp program for bubblewrap that fails one system call with EPERM.
func writeSyscallFilter(t *testing.T, path string, syscallNumber uint32) {
	t.Helper()
	program, err := binary.Append(nil, binary.NativeEndian, []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: syscallNumber, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, program, 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestCommandsInsideBubblewrap(t *testing.T) {
	script, err := os.ReadFile("testdata/bubblewrap.sh")
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name, mode     string
		blockedSyscall uint32
		ordinaryUser   bool
	}{
		{"run/user", "run", unix.SYS_SOCKET, true},
		{"run/current", "run", unix.SYS_CONNECT, false},
		{"run/socket-allowed", "run", unix.SYS_LISTEN, true},
		{"no-mount/user", "no-mount", unix.SYS_CONNECT, true},
		{"no-mount/current", "no-mount", unix.SYS_SOCKET, false},
		{"mount/user", "mount", unix.SYS_SOCKET, true},
		{"mount/socket-allowed", "mount", unix.SYS_LISTEN, false},
		{"hooks/user", "hooks", unix.SYS_CONNECT, true},
		{"hooks/current", "hooks", unix.SYS_SOCKET, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := stettest.New(t)
			writeSyscallFilter(t, filepath.Join(s.Root, "filter.bpf"), test.blockedSyscall)
			scriptPath := filepath.Join(s.Root, "bubblewrap.sh")
			if err := os.WriteFile(scriptPath, script, 0o644); err != nil {
				t.Fatal(err)
			}
			command := []string{"bash", scriptPath, test.mode}
			if test.ordinaryUser {
				command = append([]string{"as-user"}, command...)
			}
			s.Run(t, command[0], command[1:]...)
		})
	}
}
