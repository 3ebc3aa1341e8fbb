package platform

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf16"

	"golang.org/x/sys/windows"
)

// Windows has three kinds of link, and a target's spelling tells them apart so that
// a restore brings back the same kind: a junction's starts with \??\, and that of
// a symlink to a directory ends with a backslash.
const junctionPrefix = `\??\`

const symlinkRelative = 1 // SYMLINK_FLAG_RELATIVE

func readReparseTag(h windows.Handle) uint32 {
	var info struct{ attributes, tag uint32 }
	if getInfo(h, windows.FileAttributeTagInfo, &info) != nil ||
		info.attributes&windows.FILE_ATTRIBUTE_REPARSE_POINT == 0 {
		return 0
	}
	return info.tag
}

// isLink reports whether a reparse point stands for another name, unlike that of a cloud or compressed file.
func isLink(tag uint32) bool { return tag&0x20000000 != 0 }

// openContent opens a file or directory to use what it holds. It refuses a link, and
// lets the filesystem serve any other reparse point, whose bare content is not the file's.
func (h *handle) openContent(name string, r openOptions) (windows.Handle, error) {
	opened, err := h.open(name, r)
	if err != nil {
		return 0, err
	}
	tag := readReparseTag(opened)
	if tag == 0 {
		return opened, nil
	}
	defer closeHandle(opened)
	if isLink(tag) {
		return 0, syscall.ELOOP
	}
	r.follow, r.disposition = true, windows.FILE_OPEN
	return ntOpen(opened, "", r)
}

// Readlink returns the target of a symlink or junction.
func (d Dir) Readlink(name string) (target string, err error) {
	err = d.h.withOpenName(toNTName(name), openOptions{}, func(h windows.Handle) error {
		if !isLink(readReparseTag(h)) {
			return syscall.EINVAL
		}
		var b fileBasicInfo
		var n uint32
		data := make([]byte, windows.MAXIMUM_REPARSE_DATA_BUFFER_SIZE)
		if err := windows.DeviceIoControl(h, windows.FSCTL_GET_REPARSE_POINT, nil, 0, &data[0], uint32(len(data)), &n,
			nil); err != nil {
			return translateError(err)
		}
		err = getInfo(h, windows.FileBasicInfo, &b)
		if err == nil {
			target, err = decodeLink(data, b.attributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0)
		}
		return err
	})
	return target, err
}

// Symlink makes name a symlink or junction to target.
func (d Dir) Symlink(name, target string) error {
	target = filepath.FromSlash(target)
	resolved := target
	if !filepath.IsAbs(target) {
		resolved = d.ShortPath(target)
	}
	r := openOptions{access: windows.FILE_GENERIC_WRITE | windows.DELETE, disposition: windows.FILE_CREATE,
		options: windows.FILE_NON_DIRECTORY_FILE}
	if info, err := os.Stat(resolved); err == nil && info.IsDir() || strings.HasPrefix(target, junctionPrefix) ||
		strings.HasSuffix(target, `\`) {
		r.options = windows.FILE_DIRECTORY_FILE
	}
	data := encodeLink(target)
	return d.h.withOpenName(toNTName(name), r, func(h windows.Handle) error {
		var n uint32
		err := translateError(windows.DeviceIoControl(h, windows.FSCTL_SET_REPARSE_POINT, &data[0], uint32(len(data)),
			nil, 0, &n, nil))
		if err != nil {
			_ = removeHandle(h, 0)
		}
		return err
	})
}

// encodeLink builds a REPARSE_DATA_BUFFER.
func encodeLink(target string) []byte {
	le := binary.LittleEndian
	shown, junction := strings.CutPrefix(target, junctionPrefix)
	tag, flags := uint32(windows.IO_REPARSE_TAG_MOUNT_POINT), []byte(nil)
	if !junction {
		if filepath.Dir(shown) != shown {
			shown = strings.TrimSuffix(shown, `\`)
		}
		tag, flags, target = windows.IO_REPARSE_TAG_SYMLINK, le.AppendUint32(nil, 0), junctionPrefix+shown
		if strings.HasPrefix(shown, `\\`) {
			target = junctionPrefix + "UNC" + shown[1:]
		} else if !filepath.IsAbs(shown) {
			flags, target = le.AppendUint32(nil, symlinkRelative), shown
		}
	}
	first, _ := binary.Append(nil, le, utf16.Encode([]rune(target+"\x00")))
	second, _ := binary.Append(nil, le, utf16.Encode([]rune(shown+"\x00")))
	data := le.AppendUint32(nil, tag)
	for _, field := range []int{8 + len(flags) + len(first) + len(second), 0, 0, len(first) - 2, len(first),
		len(second) - 2} {
		data = le.AppendUint16(data, uint16(field))
	}
	return append(append(append(data, flags...), first...), second...)
}

func decodeLink(data []byte, isDir bool) (string, error) {
	le := binary.LittleEndian
	target := func(namesOffset int) string {
		return fromUTF16(data[namesOffset:][le.Uint16(data[8:]):][:le.Uint16(data[10:])])
	}
	switch le.Uint32(data) {
	case windows.IO_REPARSE_TAG_MOUNT_POINT:
		return target(16), nil
	case windows.IO_REPARSE_TAG_SYMLINK:
		path := strings.TrimPrefix(strings.Replace(target(20), junctionPrefix+`UNC\`, `\\`, 1), junctionPrefix)
		if isDir && !strings.HasSuffix(path, `\`) {
			path += `\`
		}
		return path, nil
	}
	return "", syscall.ENOTSUP
}
