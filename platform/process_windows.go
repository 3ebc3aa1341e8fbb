package platform

import (
	"path/filepath"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// processInfo is PROCESS_BASIC_INFORMATION.
type processInfo struct {
	status            windows.NTStatus
	peb               uintptr
	_, _, _, parentID uintptr
}

func queryBasicInfo(h windows.Handle) (info processInfo, err error) {
	err = windows.NtQueryInformationProcess(h, windows.ProcessBasicInformation, unsafe.Pointer(&info),
		uint32(unsafe.Sizeof(info)), nil)
	return info, err
}

func readStartTime(h windows.Handle) uint64 {
	var created, exited, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(h, &created, &exited, &kernel, &user)
	return uint64(created.HighDateTime)<<32 | uint64(created.LowDateTime)
}

// readIdentity reads the fields that identify a process and its program. Windows
// has no jobs in the shell's sense, so each process is its own group.
func readIdentity(pid PID) (Process, error) {
	h, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return Process{}, syscall.ESRCH
	}
	defer closeHandle(h)
	info, err := queryBasicInfo(h)
	if err != nil || info.status != windows.STATUS_PENDING || readStartTime(h) == 0 {
		return Process{}, syscall.ESRCH
	}
	p := Process{PID: pid, Parent: PID(info.parentID), Group: pid, Start: readStartTime(h)}
	// The parent id remains after the parent exits, and may have been reused.
	parent, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(p.Parent))
	if err == nil {
		defer closeHandle(parent)
	}
	if err != nil || readStartTime(parent) > p.Start {
		p.Parent = 0
	}
	var exe [2 * windows.MAX_PATH]uint16
	if size := uint32(len(exe)); windows.QueryFullProcessImageName(h, 0, &exe[0], &size) == nil {
		p.Exe = syscall.UTF16ToString(exe[:size])
		p.Name = filepath.Base(p.Exe)
	}
	return p, nil
}

// readDetails reads the process's memory, the only source of its working directory.
func (p *Process) readDetails() {
	h, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.PROCESS_VM_READ, false,
		uint32(p.PID))
	if err != nil {
		return
	}
	defer closeHandle(h)
	// Addresses in the other process must never be held as Go pointers.
	word := func(address uintptr) (value uintptr) {
		_ = windows.ReadProcessMemory(h, address, (*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value), nil)
		return value
	}
	text := func(address uintptr) string {
		size := word(address) & 0xffff
		chars := make([]uint16, size/2+1)
		_ = windows.ReadProcessMemory(h, word(address+unsafe.Offsetof(windows.NTUnicodeString{}.Buffer)),
			(*byte)(unsafe.Pointer(&chars[0])), size, nil)
		return syscall.UTF16ToString(chars)
	}
	info, _ := queryBasicInfo(h)
	var layout windows.RTL_USER_PROCESS_PARAMETERS
	params := word(info.peb + unsafe.Offsetof(windows.PEB{}.ProcessParameters))
	if cwd := text(params + unsafe.Offsetof(layout.CurrentDirectory)); cwd != "" {
		p.Cwd = filepath.Clean(cwd)
	}
	p.Args, _ = windows.DecomposeCommandLine(text(params + unsafe.Offsetof(layout.CommandLine)))
}
