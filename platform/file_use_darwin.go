package platform

import (
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ListFileUses returns the uses of files below dir by this user's processes.
func ListFileUses(dir string) []FileUse {
	var uses []FileUse
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", unix.Geteuid())
	for i := range processes {
		uses = append(uses, ListProcessFileUses(PID(processes[i].Proc.P_pid), dir)...)
	}
	return uses
}

// ListProcessFileUses is like [ListFileUses] for one process.
func ListProcessFileUses(pid PID, dir string) []FileUse {
	const flavorListFds, flavorFdPath, typeVnode, flagWrite = 1, 2, 1, 2
	var uses []FileUse
	addUse := func(v *vnodePath, writing bool) {
		if path := unix.ByteSliceToString(v.path[:]); path != "" &&
			strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/") {
			uses = append(uses, FileUse{PID: pid, Path: path, Dev: uint64(v.dev), Writing: writing})
		}
	}
	addUse(readWorkingDir(pid), false)
	var fds [8192]struct{ fd, kind uint32 }
	for _, open := range fds[:readProcInfo(callPidInfo, pid, flavorListFds, 0, &fds)/unsafe.Sizeof(fds[0])] {
		var file struct { // struct vnode_fdinfowithpath
			flags uint32
			_     [5]uint32
			vnode vnodePath
		}
		if open.kind == typeVnode && readProcInfo(callFdInfo, pid, flavorFdPath, uintptr(open.fd), &file) > 0 {
			addUse(&file.vnode, file.flags&flagWrite != 0)
		}
	}
	return uses
}
