package platform

import (
	"errors"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

// foldingCache caches whether an open directory ignores case or Unicode normalization form.
type foldingCache struct{ state atomic.Int32 }

const (
	foldingUnchecked     int32 = iota
	foldingNone                // names are compared as bytes
	foldingUnknown             // the filesystem's type does not determine it
	foldingCaseSensitive       // case matters, but Unicode form may not
	foldingCaseInsensitive
)

// ResolveNameCase returns name as it is stored in the directory, which may differ where the
// filesystem ignores case or Unicode form. It returns a missing name unchanged.
func (d Dir) ResolveNameCase(name string) string {
	if !d.mayFold(name) {
		return name
	}
	if _, err := d.Stat(name); err != nil {
		return name
	}
	return d.findListedName(name)
}

func (d Dir) mayFold(name string) bool {
	state := d.foldingCache.state.Load()
	if state == foldingUnchecked {
		state = d.detectFoldingByType()
		d.foldingCache.state.Store(state)
	}
	if state == foldingNone {
		return false
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return true
	}
	if state == foldingUnknown {
		state = d.detectFoldingByLookup(name)
		d.foldingCache.state.Store(state)
	}
	return state == foldingCaseInsensitive
}

func (d Dir) detectFoldingByType() int32 {
	var fs unix.Statfs_t
	if unix.Fstatfs(d.fd, &fs) != nil {
		return foldingUnknown
	}
	switch fs.Type {
	case unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC:
		return foldingNone
	case unix.EXT4_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		const casefold = 0x40000000 // FS_CASEFOLD_FL, which these set per directory
		var flags uint32
		_ = d.withReadableFd(func(fd int) (err error) {
			flags, err = unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
			return err
		})
		if flags&casefold != 0 {
			return foldingCaseInsensitive
		}
		return foldingNone
	}
	return foldingUnknown
}

// detectFoldingByLookup looks up an ASCII name in the opposite case.
func (d Dir) detectFoldingByLookup(name string) int32 {
	other := strings.ToUpper(name)
	if other == name {
		other = strings.ToLower(name)
	}
	if _, err := d.Stat(name); err != nil || other == name {
		return foldingUnknown
	}
	if _, err := d.Stat(other); errors.Is(err, unix.ENOENT) {
		return foldingCaseSensitive
	}
	return foldingCaseInsensitive
}
