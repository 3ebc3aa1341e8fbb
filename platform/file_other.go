//go:build !linux

package platform

import "syscall"

// Allocate grows the file to hold a range. The other modes are Linux's alone.
func (f File) Allocate(mode AllocateMode, offset, length int64) error {
	if mode != 0 {
		return syscall.ENOTSUP
	}
	stat, err := f.Stat()
	if err != nil || stat.Size >= offset+length {
		return err
	}
	return f.Truncate(offset + length)
}

// ProbeOpeners reports whether any process has the file open other than through f, which only Linux reports.
func (File) ProbeOpeners() Sharing { return SharingUnknown }

func (File) copyInKernel(File, int64, int64, int64) (done int64, finished bool) { return 0, false }
