package platform

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// A file's alternate streams and ACL are represented as extended attributes under these names.
const (
	streamPrefix = "windows.stream."
	aclXattr     = "windows.acl" // in SDDL
)

// maxStreamSize limits a stream, because its bytes are stored in the file's record.
const maxStreamSize = 1 << 20

// Xattrs returns the alternate streams of name, and its ACL unless all of that is inherited.
func (d Dir) Xattrs(name string) ([]Xattr, error) { return d.h.xattrs(toNTName(name)) }

// Xattrs returns the file's alternate streams, and its ACL unless all of that is inherited.
func (f File) Xattrs() ([]Xattr, error) { return f.h.xattrs("") }

func (h *handle) xattrs(name string) (attrs []Xattr, err error) {
	err = h.withOpenName(name, openOptions{access: windows.READ_CONTROL}, func(h windows.Handle) error {
		attrs, err = readStreams(h)
		if err != nil {
			return err
		}
		// The ACL comes last, because it may forbid writing the streams.
		if acl := readExplicitACL(h); acl != "" {
			attrs = append(attrs, Xattr{aclXattr, []byte(acl)})
		}
		return nil
	})
	return attrs, err
}

func readExplicitACL(h windows.Handle) string {
	sd, err := windows.GetSecurityInfo(h, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return ""
	}
	control, _, _ := sd.Control()
	acl, _, _ := sd.DACL()
	isExplicit := control&windows.SE_DACL_PROTECTED != 0
	for i := uint32(0); acl != nil && i < uint32(acl.AceCount); i++ {
		var ace *windows.ACCESS_ALLOWED_ACE
		isExplicit = isExplicit || windows.GetAce(acl, i, &ace) == nil && ace.Header.AceFlags&windows.INHERITED_ACE == 0
	}
	if !isExplicit {
		return ""
	}
	return sd.String()
}

func readStreams(h windows.Handle) (attrs []Xattr, err error) {
	const lengthOffset, sizeOffset, nameOffset = 4, 8, 24 // in FILE_STREAM_INFO
	list := make([]byte, 16<<10)
	listErr := windows.GetFileInformationByHandleEx(h, windows.FileStreamInfo, &list[0], uint32(len(list)))
	if errors.Is(listErr, windows.ERROR_HANDLE_EOF) || isUnsupported(translateError(listErr)) {
		return nil, nil
	}
	if listErr != nil {
		return nil, translateError(listErr)
	}
	visitNameRecords(list, lengthOffset, nameOffset, func(name string, record []byte) {
		name = strings.TrimPrefix(strings.TrimSuffix(name, ":$DATA"), ":")
		if name != "" && err == nil {
			var value []byte
			value, err = readStream(h, name, binary.LittleEndian.Uint64(record[sizeOffset:]))
			attrs = append(attrs, Xattr{streamPrefix + name, value})
		}
	})
	return attrs, err
}

func readStream(file windows.Handle, name string, size uint64) ([]byte, error) {
	if size > maxStreamSize {
		return nil, fmt.Errorf("alternate stream %q is over 1 MiB: %w", name, syscall.EFBIG)
	}
	value := make([]byte, size)
	return value, (&handle{h: file}).withOpenName(":"+name, openOptions{access: windows.FILE_READ_DATA},
		func(h windows.Handle) error {
			_, err := File{h: &handle{h: h}}.ReadAt(value, 0)
			return err
		})
}

// SetXattr sets an alternate stream or the ACL.
func (d Dir) SetXattr(name string, x Xattr) error {
	if x.Name == aclXattr {
		return d.setACL(name, string(x.Value))
	}
	stream, ok := strings.CutPrefix(x.Name, streamPrefix)
	if !ok {
		return syscall.ENOTSUP
	}
	stat, err := d.Stat(name)
	if err != nil {
		return err
	}
	if stat.Flags&windows.FILE_ATTRIBUTE_READONLY != 0 && d.SetFlags(name, 0) == nil {
		defer func() { _ = d.SetFlags(name, stat.Flags) }()
	}
	f, err := d.h.openFile(toNTName(name)+":"+toNTName(stream), os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(x.Value, 0)
	return errors.Join(err, f.Close())
}

// RemoveXattr removes an alternate stream, or all of the ACL that is not inherited.
func (d Dir) RemoveXattr(name, attr string) error {
	if attr == aclXattr {
		return d.setACL(name, "D:")
	}
	stream, ok := strings.CutPrefix(attr, streamPrefix)
	if !ok {
		return syscall.ENOTSUP
	}
	return d.h.withOpenName(toNTName(name)+":"+toNTName(stream), openOptions{access: windows.DELETE},
		func(h windows.Handle) error { return removeHandle(h, 0) })
}

func (d Dir) setACL(name, sddl string) error {
	sd, err := windows.SecurityDescriptorFromString(sddl)
	if err != nil {
		return syscall.EINVAL
	}
	acl, _, err := sd.DACL()
	if err != nil {
		return syscall.EINVAL
	}
	inheritance := windows.SECURITY_INFORMATION(windows.UNPROTECTED_DACL_SECURITY_INFORMATION)
	if control, _, _ := sd.Control(); control&windows.SE_DACL_PROTECTED != 0 {
		inheritance = windows.PROTECTED_DACL_SECURITY_INFORMATION
	}
	return d.h.withOpenName(toNTName(name), openOptions{access: windows.READ_CONTROL | windows.WRITE_DAC},
		func(h windows.Handle) error {
			return translateError(windows.SetSecurityInfo(h, windows.SE_FILE_OBJECT,
				windows.DACL_SECURITY_INFORMATION|inheritance, nil, nil, acl, nil))
		})
}
