package cgofuse

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"stet/fs/intercept"
)

const (
	library     = "WinFsp"
	installHint = "install it with `winget install WinFsp.WinFsp`, or from https://winfsp.dev"
	mountHint   = "choose a free drive letter, or a new directory on an NTFS drive"
)

func buildHostOptions(options intercept.MountOptions) ([]string, error) {
	if err := checkVersion(); err != nil {
		return nil, err
	}
	if _, err := os.Lstat(options.Point); !errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%s exists, and WinFsp cannot mount over it; %s", options.Point, mountHint)
	}
	return []string{
		"uid=-1", "gid=-1", "FileSecurity=D:P(A;;FA;;;OW)(A;;FA;;;SY)", // only the user has access
		"volname=stet", "FileInfoTimeout=0", "FlushOnCleanup=1", "rellinks",
	}, nil
}

// checkVersion fails unless the loaded WinFsp supports FlushOnCleanup, without which a delete could be attributed to
// the wrong handle.
func checkVersion() error {
	const minVersion = 2<<16 | 2
	suffix := map[string]string{"amd64": "x64", "arm64": "a64", "386": "x86"}[runtime.GOARCH]
	var module windows.Handle
	if err := windows.GetModuleHandleEx(0, windows.StringToUTF16Ptr("winfsp-"+suffix+".dll"), &module); err != nil {
		return fmt.Errorf("find the loaded WinFsp library: %w", err)
	}
	fspVersion, err := windows.GetProcAddress(module, "FspVersion")
	if err != nil {
		return fmt.Errorf("find FspVersion in WinFsp: %w", err)
	}
	var version uint32
	_, _, _ = syscall.SyscallN(fspVersion, uintptr(unsafe.Pointer(&version)))
	if version < minVersion {
		return fmt.Errorf("version %d.%d of WinFsp is older than 2.2; %s", version>>16, version&0xffff, installHint)
	}
	return nil
}

// AllowOther reports whether a mount admits other users.
func AllowOther() bool { return false }

// Clear has nothing to do: a mount ends with its server.
func Clear(string) error { return nil }

// formatHostPoint formats the root of a drive as WinFsp requires: X:.
func formatHostPoint(point string) string { return strings.TrimRight(point, `\.`) }

// listHostPoints returns the forms of point to try, in order. The first registers it with the Mount Manager, without
// which GetFinalPathNameByHandle, and so realpath, fails in the mount. An ordinary user may not be permitted to.
func listHostPoints(point string) []string {
	return []string{`\\.\` + formatHostPoint(point), formatHostPoint(point)}
}

func (m *mount) isMounted() bool {
	_, err := os.Stat(formatHostPoint(m.point) + `\`)
	return err == nil
}

// Unmount counts open handles itself, because WinFsp would end the mount regardless.
// A working directory is an open handle too.
func (m *mount) Unmount(force bool) error {
	if !force && len(m.fs.handles.listIDs()) > 0 {
		return syscall.EBUSY
	}
	m.host.Unmount()
	return m.waitForHostExit()
}
