package platform

import (
	"encoding/binary"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Without FILE_SHARE_DELETE an open file could not be moved into the store.
const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE

// openOptions holds the arguments of NtCreateFile that vary.
type openOptions struct {
	access, disposition, options uint32
	denyShare                    uint32
	follow                       bool // follow a reparse point
}

// ntOpen opens a name below root, or root itself for the name "". Such names have no limit of 260 characters.
func ntOpen(root windows.Handle, name string, r openOptions) (windows.Handle, error) {
	chars, err := syscall.UTF16FromString(name)
	if err != nil {
		return 0, err
	}
	if len(chars) > windows.MAX_LONG_PATH-1 {
		return 0, syscall.ENAMETOOLONG
	}
	attrs := windows.OBJECT_ATTRIBUTES{
		RootDirectory: root, Attributes: windows.OBJ_CASE_INSENSITIVE,
		ObjectName: &windows.NTUnicodeString{Length: uint16(2*len(chars) - 2), MaximumLength: uint16(2 * len(chars)),
			Buffer: &chars[0]},
	}
	attrs.Length = uint32(unsafe.Sizeof(attrs))
	if r.disposition == 0 {
		r.disposition = windows.FILE_OPEN
	}
	if !r.follow {
		r.options |= windows.FILE_OPEN_REPARSE_POINT
	}
	var h windows.Handle
	err = windows.NtCreateFile(&h, r.access|windows.SYNCHRONIZE|windows.FILE_READ_ATTRIBUTES, &attrs,
		&windows.IO_STATUS_BLOCK{}, nil,
		windows.FILE_ATTRIBUTE_NORMAL, shareAll&^r.denyShare, r.disposition,
		r.options|windows.FILE_SYNCHRONOUS_IO_NONALERT|windows.FILE_OPEN_FOR_BACKUP_INTENT, 0, 0)
	return h, translateError(err)
}

func closeHandle(h windows.Handle) { _ = windows.CloseHandle(h) }

// handle is a Windows handle that can be replaced while it is in use.
type handle struct {
	mu sync.RWMutex
	h  windows.Handle

	synced atomic.Int64 // for a directory, when SyncFilesystem last began
}

func (h *handle) withHandle(call func(windows.Handle) error) error {
	if h == nil {
		return syscall.EBADF
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	return call(h.h)
}

func (h *handle) open(name string, r openOptions) (opened windows.Handle, err error) {
	err = h.withHandle(func(root windows.Handle) (err error) {
		opened, err = ntOpen(root, name, r)
		return err
	})
	return opened, err
}

// withOpenName opens name for the duration of call.
func (h *handle) withOpenName(name string, r openOptions, call func(windows.Handle) error) error {
	opened, err := h.open(name, r)
	if err != nil {
		return err
	}
	defer closeHandle(opened)
	return call(opened)
}

// replace closes the handle and stores replacement instead.
func (h *handle) replace(replacement windows.Handle) error {
	if h == nil {
		return syscall.EBADF
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	old := h.h
	h.h = replacement
	return translateError(windows.CloseHandle(old))
}

func (h *handle) path() (path string, err error) {
	err = h.withHandle(func(h windows.Handle) (err error) {
		path, err = readFinalPath(h)
		return err
	})
	if share, ok := strings.CutPrefix(path, `\\?\UNC\`); ok {
		return `\\` + share, err
	}
	return strings.TrimPrefix(path, `\\?\`), err
}

// readFinalPath returns a path that starts with \\?\.
func readFinalPath(h windows.Handle) (string, error) {
	for size := uint32(windows.MAX_PATH); ; {
		buf := make([]uint16, size)
		n, err := windows.GetFinalPathNameByHandle(h, &buf[0], size, 0)
		if n < size {
			return syscall.UTF16ToString(buf), translateError(err)
		}
		size = n + 1
	}
}

func toNTPath(final string) string { return `\??\` + strings.TrimPrefix(final, `\\?\`) }

func getInfo[T any](h windows.Handle, class uint32, info *T) error {
	return translateError(windows.GetFileInformationByHandleEx(h, class, (*byte)(unsafe.Pointer(info)),
		uint32(unsafe.Sizeof(*info))))
}

func setInfo[T any](h windows.Handle, class uint32, info *T) error {
	return translateError(windows.NtSetInformationFile(h, &windows.IO_STATUS_BLOCK{}, (*byte)(unsafe.Pointer(info)),
		uint32(unsafe.Sizeof(*info)), class))
}

// visitNameRecords calls visit for each record in list. A record starts with the offset of the next one, and has the
// length of its name at lengthOffset and the name at nameOffset.
func visitNameRecords(list []byte, lengthOffset, nameOffset int, visit func(name string, record []byte)) {
	for {
		visit(fromUTF16(list[nameOffset:][:binary.LittleEndian.Uint32(list[lengthOffset:])]), list)
		next := binary.LittleEndian.Uint32(list)
		if next == 0 {
			return
		}
		list = list[next:]
	}
}

func fromUTF16(raw []byte) string {
	return syscall.UTF16ToString(unsafe.Slice((*uint16)(unsafe.Pointer(unsafe.SliceData(raw))), len(raw)/2))
}
