package platform

import (
	"errors"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// systemHandle is SYSTEM_HANDLE_TABLE_ENTRY_INFO_EX.
type systemHandle struct {
	_, pid  uintptr
	value   windows.Handle
	access  uint32
	_, kind uint16
	_, _    uint32
}

// fileUseTimeout limits the search, because querying a handle's path blocks while its owner is blocked on the file.
const fileUseTimeout = 3 * time.Second

// ListFileUses returns the uses of files below dir by all processes that the caller may inspect.
func ListFileUses(dir string) []FileUse { return ListProcessFileUses(0, dir) }

// ListProcessFileUses is like [ListFileUses] for one process, or with 0 for all.
func ListProcessFileUses(pid PID, dir string) (uses []FileUse) {
	files := listFileHandles(dir)
	found := make(chan FileUse, len(files))
	go func() {
		defer close(found)
		dirPrefix := strings.ToUpper(strings.TrimSuffix(dir, `\`) + `\`)
		for _, file := range files {
			if pid != 0 && PID(file.pid) != pid {
				continue
			}
			if use, ok := file.toFileUse(dirPrefix); ok {
				found <- use
			}
		}
	}()
	for timeout := time.After(fileUseTimeout); ; {
		select {
		case use, isOpen := <-found:
			if !isOpen {
				return uses
			}
			uses = append(uses, use)
		case <-timeout:
			return uses
		}
	}
}

// listFileHandles lists every process's handles of the same kind as one to dir.
func listFileHandles(dir string) (files []systemHandle) {
	sample, err := openPath(dir, openOptions{})
	if err != nil {
		return nil
	}
	defer closeHandle(sample)
	var table []uintptr
	err = windows.STATUS_INFO_LENGTH_MISMATCH
	for words := 1 << 19; errors.Is(err, windows.STATUS_INFO_LENGTH_MISMATCH); words *= 2 {
		table = make([]uintptr, words)
		err = windows.NtQuerySystemInformation(windows.SystemExtendedHandleInformation, unsafe.Pointer(&table[0]),
			uint32(words)*uint32(unsafe.Sizeof(table[0])), nil)
	}
	all := unsafe.Slice((*systemHandle)(unsafe.Pointer(&table[2])), table[0])
	var kind uint16
	for _, h := range all {
		if h.value == sample && h.pid == uintptr(windows.GetCurrentProcessId()) {
			kind = h.kind
		}
	}
	for _, h := range all {
		if h.kind == kind {
			files = append(files, h)
		}
	}
	return files
}

// toFileUse describes the handle if its upper-case path starts with dirPrefix.
func (s systemHandle) toFileUse(dirPrefix string) (FileUse, bool) {
	process, err := windows.OpenProcess(windows.PROCESS_DUP_HANDLE, false, uint32(s.pid))
	if err != nil {
		return FileUse{}, false
	}
	defer closeHandle(process)
	var duplicate handle
	if windows.DuplicateHandle(process, s.value, windows.CurrentProcess(), &duplicate.h, 0, false,
		windows.DUPLICATE_SAME_ACCESS) != nil {
		return FileUse{}, false
	}
	defer closeHandle(duplicate.h)
	if kind, _ := windows.GetFileType(duplicate.h); kind != windows.FILE_TYPE_DISK {
		return FileUse{}, false
	}
	path, _ := duplicate.path()
	if !strings.HasPrefix(strings.ToUpper(path)+`\`, dirPrefix) {
		return FileUse{}, false
	}
	stat, _ := StatPath(path)
	writing := s.access&(windows.FILE_WRITE_DATA|windows.FILE_APPEND_DATA) != 0
	return FileUse{PID: PID(s.pid), Path: path, Dev: stat.ID.Dev, Writing: writing}, true
}
