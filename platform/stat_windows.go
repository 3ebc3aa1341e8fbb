package platform

import (
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/windows"
)

// placeholderAttributes mark a file or a directory whose content is fetched when it is read.
const placeholderAttributes = windows.FILE_ATTRIBUTE_OFFLINE | windows.FILE_ATTRIBUTE_RECALL_ON_OPEN |
	windows.FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS

// userFlags are the attributes that a program sets. The others describe how the file is stored.
const userFlags = windows.FILE_ATTRIBUTE_READONLY | windows.FILE_ATTRIBUTE_HIDDEN | windows.FILE_ATTRIBUTE_SYSTEM |
	windows.FILE_ATTRIBUTE_ARCHIVE | windows.FILE_ATTRIBUTE_TEMPORARY | windows.FILE_ATTRIBUTE_NOT_CONTENT_INDEXED

// fileBasicInfo is FILE_BASIC_INFO. A zero field leaves the value unchanged.
type fileBasicInfo struct {
	_, accessed, written, changed fileTime
	attributes, _                 uint32
}

// fileTime counts 100 ns since 1601.
type fileTime int64

const (
	secondsBefore1970 = 11644473600
	ticksPerSecond    = 1e7
)

func (t fileTime) time() Time {
	return Time{int64(t/ticksPerSecond - secondsBefore1970), int64(t % ticksPerSecond * 100)}
}

func toFileTime(t Time) fileTime {
	switch t {
	case TimeOmit:
		return 0
	case TimeNow:
		t = Time{0, time.Now().UnixNano()}
	}
	return fileTime((t[0]+secondsBefore1970)*ticksPerSecond + t[1]/100)
}

// statHandle gives a file a fixed mode and no owner, because its ACL
// controls access. The FileID has no birth time: Windows passes a creation
// time on to the next file of the same name, and NTFS numbers carry a generation.
func statHandle(h windows.Handle) (Stat, error) {
	var info windows.ByHandleFileInformation
	var b fileBasicInfo
	if err := windows.GetFileInformationByHandle(h, &info); err != nil {
		return Stat{}, translateError(err)
	}
	if err := getInfo(h, windows.FileBasicInfo, &b); err != nil {
		return Stat{}, err
	}
	s := Stat{
		ID: FileID{Dev: uint64(info.VolumeSerialNumber),
			Ino: uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow)},
		Mode: ModeFile | 0o600, Links: info.NumberOfLinks, UID: NoOwner, GID: NoOwner, BlockSize: 4096,
		Flags: b.attributes & userFlags, Size: int64(info.FileSizeHigh)<<32 | int64(info.FileSizeLow),
		Mount: uint64(info.VolumeSerialNumber), Atime: b.accessed.time(), Mtime: b.written.time(),
		Ctime: b.changed.time(), IsPlaceholder: b.attributes&placeholderAttributes != 0,
	}
	s.Blocks = (s.Size + 511) / 512
	switch {
	case b.attributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0 && isLink(readReparseTag(h)):
		s.Mode = ModeSymlink | 0o777
	case b.attributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0:
		s.Mode = ModeDir | 0o755
	case b.attributes&windows.FILE_ATTRIBUTE_READONLY != 0:
		s.Mode = ModeFile | 0o400
	}
	return s, nil
}

func newStatCallback(stat *Stat) func(windows.Handle) error {
	return func(h windows.Handle) (err error) {
		*stat, err = statHandle(h)
		return err
	}
}

// StatPath returns the status of a path. Only a symlink at its end is not followed.
func StatPath(path string) (Stat, error) {
	h, err := openPath(path, openOptions{})
	if err != nil {
		return Stat{}, err
	}
	defer closeHandle(h)
	return statHandle(h)
}

func openPath(path string, r openOptions) (windows.Handle, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return 0, err
	}
	switch {
	case strings.HasPrefix(path, `\\?\`), strings.HasPrefix(path, `\\.\`), strings.HasPrefix(path, `\??\`):
		path = path[4:]
	case strings.HasPrefix(path, `\\`):
		path = "UNC" + path[1:]
	}
	return ntOpen(0, toNTPath(path), r)
}

// changeAttributes sets the attributes in mask to those in values.
func changeAttributes(h windows.Handle, mask, values uint32) error {
	var b fileBasicInfo
	err := getInfo(h, windows.FileBasicInfo, &b)
	if err != nil || (b.attributes^values)&mask == 0 {
		return err
	}
	attributes := b.attributes&userFlags&^mask | values&mask
	if attributes == 0 {
		attributes = windows.FILE_ATTRIBUTE_NORMAL
	}
	return setInfo(h, windows.FileBasicInformation, &fileBasicInfo{attributes: attributes})
}

var attributeAccess = openOptions{access: windows.FILE_WRITE_ATTRIBUTES}

// chmod sets the read-only attribute, the only part of a mode that Windows stores.
func (h *handle) chmod(name string, perm Mode) error {
	return h.withOpenName(name, attributeAccess, func(h windows.Handle) error {
		if stat, err := statHandle(h); err != nil || stat.Kind() != KindFile {
			return err
		}
		if perm&0o200 == 0 {
			return changeAttributes(h, windows.FILE_ATTRIBUTE_READONLY, windows.FILE_ATTRIBUTE_READONLY)
		}
		return changeAttributes(h, windows.FILE_ATTRIBUTE_READONLY, 0)
	})
}

func (h *handle) setTimes(name string, atime, mtime Time) error {
	return h.withOpenName(name, attributeAccess, func(h windows.Handle) error {
		return setInfo(h, windows.FileBasicInformation,
			&fileBasicInfo{accessed: toFileTime(atime), written: toFileTime(mtime)})
	})
}
