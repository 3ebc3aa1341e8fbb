package platform

import (
	"encoding/binary"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// readIdentity reads the fields that identify a process and its program.
func readIdentity(pid PID) (Process, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", int(pid))
	if err != nil || pid <= 0 {
		return Process{}, unix.ESRCH
	}
	return Process{
		PID: pid, Parent: PID(info.Eproc.Ppid), Group: PID(info.Eproc.Pgid),
		Start: uint64(info.Proc.P_starttime.Nano()), Name: unix.ByteSliceToString(info.Proc.P_comm[:]),
	}, nil
}

func (p *Process) readDetails() {
	p.Cwd = unix.ByteSliceToString(readWorkingDir(p.PID).path[:])
	// The count of arguments, the program's path, padding, the arguments, the environment.
	raw, err := unix.SysctlRaw("kern.procargs2", int(p.PID))
	if err != nil || len(raw) < 4 {
		return
	}
	count := int(binary.NativeEndian.Uint32(raw))
	exe, rest, _ := strings.Cut(string(raw[4:]), "\x00")
	args := strings.SplitN(strings.TrimLeft(rest, "\x00"), "\x00", count+1)
	p.Exe, p.Args = exe, args[:min(count, len(args))]
}

// vnodePath is struct vnode_info_path of sys/proc_info.h.
type vnodePath struct {
	dev  uint32
	_    [148]byte
	path [unix.PathMax]byte
}

// The calls of proc_info.
const callPidInfo, callFdInfo = 2, 3

// readProcInfo returns the number of bytes that it has put into reply, which is 0 on failure.
func readProcInfo[T any](call uintptr, pid PID, flavor, arg uintptr, reply *T) uintptr {
	n, _, errno := syscall.Syscall6(sysProcInfo, call, uintptr(pid), flavor, arg, uintptr(unsafe.Pointer(reply)),
		unsafe.Sizeof(*reply))
	if errno != 0 {
		return 0
	}
	return n
}

func readWorkingDir(pid PID) *vnodePath {
	const flavorVnodePaths = 9
	var cwdAndRoot [2]vnodePath
	readProcInfo(callPidInfo, pid, flavorVnodePaths, 0, &cwdAndRoot)
	return &cwdAndRoot[0]
}
