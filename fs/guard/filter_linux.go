package guard

import (
	"cmp"
	"maps"
	"runtime"
	"slices"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/sys/unix"
)

// syscallID is a system call's number, and the ABI that the number belongs to.
type syscallID struct {
	number uint32
	abi    arch.AuditArch
}

// x32Bit marks the calls of x32 programs, which otherwise share amd64's numbers.
const x32Bit = 0x40000000

func (id syscallID) withoutX32Bit() syscallID { return syscallID{id.number &^ x32Bit, id.abi} }

// is32Bit reports whether arguments have 32 bits.
func (id syscallID) is32Bit() bool { return id.abi == arch.I386.ID || id.abi == arch.ARM.ID }

// listCallerABIs lists the ABIs that programs on this machine can use.
func listCallerABIs() []*arch.Info {
	return map[string][]*arch.Info{"amd64": {arch.X86_64, arch.I386}, "arm64": {arch.AARCH64, arch.ARM}}[runtime.GOARCH]
}

// sharedNumbers has calls that are newer than the library's tables. Since
// Linux 5.1, a new call has the same number in every ABI.
var sharedNumbers = map[string]int{"fchmodat2": 452, "setxattrat": 463, "removexattrat": 466}

// trapTable holds the traps that a filter sets.
type trapTable map[syscallID]*trap

func newTrapTable() trapTable {
	table := trapTable{}
	traps := slices.Concat(trappedCalls, listExecTraps())
	for _, abi := range listCallerABIs() {
		for i := range traps {
			for _, name := range traps[i].names {
				number, exists := abi.SyscallNames[name]
				if !exists {
					number, exists = sharedNumbers[name]
				}
				// The oldest mmap of i386 has its arguments in memory; C libraries use mmap2.
				if exists && (name != "mmap" || abi != arch.I386) {
					table[syscallID{uint32(number), abi.ID}] = &traps[i]
				}
			}
		}
	}
	return table
}

// A condition holds when the bits of an argument that mask selects equal value,
// or, if differs is set, when they do not.
type condition struct {
	arg, mask, value uint32
	isNegated        bool
}

func argEquals(arg, mask, value uint32) condition  { return condition{arg, mask, value, false} }
func argDiffers(arg, mask, value uint32) condition { return condition{arg, mask, value, true} }

// Offsets in the kernel's struct seccomp_data.
const (
	numberOffset = 0
	abiOffset    = 4
	argsOffset   = 16
)

// compile compiles the table. For a call without a trap the result depends on
// the number alone, so the kernel caches it and does not run the filter.
func (t trapTable) compile() []unix.SockFilter {
	ids := slices.SortedFunc(maps.Keys(t), func(a, b syscallID) int { return cmp.Compare(a.number, b.number) })
	program := []unix.SockFilter{newLoad(abiOffset)}
	for _, abi := range listCallerABIs() {
		block := []unix.SockFilter{newLoad(numberOffset), newAnd(^uint32(x32Bit))}
		for _, id := range ids {
			if id.abi == abi.ID {
				body := t[id].compile()
				block = append(append(block, newJumpIfEqual(id.number, 0, len(body))), body...)
			}
		}
		block = append(block, newReturn(unix.SECCOMP_RET_ALLOW))
		skip := unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(len(block))}
		program = append(append(program, newJumpIfEqual(uint32(abi.ID), 1, 0), skip), block...)
	}
	return append(program, newReturn(unix.SECCOMP_RET_ALLOW))
}

func (t *trap) compile() []unix.SockFilter {
	if t.decode == nil {
		return []unix.SockFilter{newReturn(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))}
	}
	body := []unix.SockFilter{newReturn(unix.SECCOMP_RET_USER_NOTIF), newReturn(unix.SECCOMP_RET_ALLOW)}
	for _, c := range slices.Backward(t.conditions) {
		toAllow := len(body) - 1
		jump := newJumpIfEqual(c.value, 0, toAllow)
		if c.isNegated {
			jump = newJumpIfEqual(c.value, toAllow, 0)
		}
		body = slices.Insert(body, 0, newLoad(argsOffset+8*c.arg), newAnd(c.mask), jump)
	}
	return body
}

func newLoad(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func newAnd(mask uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask}
}

func newJumpIfEqual(value uint32, then, otherwise int) unix.SockFilter {
	return unix.SockFilter{
		Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: uint8(then), Jf: uint8(otherwise),
	}
}

func newReturn(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}
