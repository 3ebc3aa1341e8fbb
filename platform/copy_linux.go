package platform

import (
	"golang.org/x/sys/unix"
)

// cloneToNewName returns false: on Linux the target of a reflink must exist.
func (File) cloneToNewName(Dir, string, int64) bool { return false }

func (f File) cloneFrom(src File) bool { return unix.IoctlFileClone(f.fd, src.fd) == nil }

// copyInKernel uses copy_file_range, which works only within one filesystem. It returns no error, because an I/O error
// recurs when the caller copies the remainder.
func (f File) copyInKernel(src File, srcOffset, offset, length int64) (done int64, finished bool) {
	for done < length {
		from, to := srcOffset+done, offset+done
		n, err := unix.CopyFileRange(src.fd, &from, f.fd, &to, int(min(length-done, 1<<30)), 0)
		if err != nil || n == 0 {
			return done, err == nil
		}
		done += int64(n)
	}
	return done, true
}
