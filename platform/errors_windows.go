package platform

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/windows"
)

// statusErrors holds the statuses whose Win32 error says less than they do.
var statusErrors = map[windows.NTStatus]syscall.Errno{
	windows.STATUS_FILE_IS_A_DIRECTORY: syscall.EISDIR,
	windows.STATUS_DELETE_PENDING:      syscall.ENOENT,
	windows.STATUS_FILE_DELETED:        syscall.ENOENT,
	windows.STATUS_CANNOT_DELETE:       syscall.EPERM,
}

var win32Errors = map[syscall.Errno]syscall.Errno{
	windows.ERROR_FILE_NOT_FOUND:        syscall.ENOENT,
	windows.ERROR_PATH_NOT_FOUND:        syscall.ENOENT,
	windows.ERROR_INVALID_DRIVE:         syscall.ENOENT,
	windows.ERROR_BAD_NETPATH:           syscall.ENOENT,
	windows.ERROR_DIRECTORY:             syscall.ENOTDIR,
	windows.ERROR_ACCESS_DENIED:         syscall.EACCES,
	windows.ERROR_PRIVILEGE_NOT_HELD:    syscall.EPERM,
	windows.ERROR_FILE_EXISTS:           syscall.EEXIST,
	windows.ERROR_ALREADY_EXISTS:        syscall.EEXIST,
	windows.ERROR_DIR_NOT_EMPTY:         syscall.ENOTEMPTY,
	windows.ERROR_NOT_SAME_DEVICE:       syscall.EXDEV,
	windows.ERROR_DISK_FULL:             syscall.ENOSPC,
	windows.ERROR_HANDLE_DISK_FULL:      syscall.ENOSPC,
	windows.ERROR_DISK_QUOTA_EXCEEDED:   syscall.EDQUOT,
	windows.ERROR_FILE_TOO_LARGE:        syscall.EFBIG,
	windows.ERROR_WRITE_PROTECT:         syscall.EROFS,
	windows.ERROR_SHARING_VIOLATION:     syscall.EBUSY,
	windows.ERROR_LOCK_VIOLATION:        syscall.EBUSY,
	windows.ERROR_USER_MAPPED_FILE:      syscall.EBUSY,
	windows.ERROR_INVALID_HANDLE:        syscall.EBADF,
	windows.ERROR_TOO_MANY_OPEN_FILES:   syscall.EMFILE,
	windows.ERROR_TOO_MANY_LINKS:        syscall.EMLINK,
	windows.ERROR_FILENAME_EXCED_RANGE:  syscall.ENAMETOOLONG,
	windows.ERROR_CANT_RESOLVE_FILENAME: syscall.ELOOP,
	windows.ERROR_NOT_ENOUGH_MEMORY:     syscall.ENOMEM,
	windows.ERROR_INVALID_NAME:          syscall.EINVAL,
	windows.ERROR_BAD_PATHNAME:          syscall.EINVAL,
	windows.ERROR_INVALID_PARAMETER:     syscall.EINVAL,
	windows.ERROR_NOT_A_REPARSE_POINT:   syscall.EINVAL,
	windows.ERROR_INVALID_FUNCTION:      syscall.ENOTSUP,
	windows.ERROR_NOT_SUPPORTED:         syscall.ENOTSUP,
	windows.ERROR_CALL_NOT_IMPLEMENTED:  syscall.ENOTSUP,
}

// translateError translates the error of a Windows call. One with no POSIX name is EIO, and keeps its text.
func translateError(err error) error {
	if status, ok := errors.AsType[windows.NTStatus](err); ok {
		if errno, ok := statusErrors[status]; ok {
			return errno
		}
		err = status.Errno()
	}
	code, ok := errors.AsType[syscall.Errno](err)
	if !ok || code >= syscall.APPLICATION_ERROR {
		return err
	}
	if errno, ok := win32Errors[code]; ok {
		return errno
	}
	return fmt.Errorf("%w: %w", syscall.EIO, err)
}

// isUnsupported reports whether the filesystem or this version of Windows lacks a call.
func isUnsupported(err error) bool {
	return errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.ENOTSUP)
}
