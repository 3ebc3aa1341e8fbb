package platform

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ListFileUses returns the uses of files below dir by all processes that the caller may inspect. It sends no request to
// a mount.
func ListFileUses(dir string) []FileUse {
	return listFileUsesMatching(dir, func(string) bool { return true })
}

// ListSandboxedFileUses is [ListFileUses] for the processes in other mount namespaces, whose copies of a mount do not
// make it busy.
func ListSandboxedFileUses(dir string) []FileUse {
	ownNamespace, _ := os.Readlink("/proc/self/ns/mnt")
	return listFileUsesMatching(dir, func(pid string) bool {
		namespace, err := os.Readlink("/proc/" + pid + "/ns/mnt")
		return err == nil && namespace != ownNamespace
	})
}

func listFileUsesMatching(dir string, predicate func(pid string) bool) []FileUse {
	var uses []FileUse
	for _, name := range readDirNames("/proc") {
		if pid, err := strconv.ParseInt(name, 10, 32); err == nil && predicate(name) {
			uses = append(uses, ListProcessFileUses(PID(pid), dir)...)
		}
	}
	return uses
}

// ListProcessFileUses is like [ListFileUses] for one process.
func ListProcessFileUses(pid PID, dir string) []FileUse {
	procDir := "/proc/" + strconv.Itoa(int(pid)) + "/"
	dirPrefix := strings.TrimSuffix(dir, "/") + "/"
	var uses []FileUse
	var buf [unix.PathMax]byte
	inspectLink := func(link string) error {
		n, err := unix.Readlink(procDir+link, buf[:])
		if err != nil || !strings.HasPrefix(string(buf[:n])+"/", dirPrefix) {
			return err
		}
		var stat unix.Stat_t
		if id, err := readCachedID(procDir + link); err == nil && unix.Lstat(procDir+link, &stat) == nil {
			writing := strings.HasPrefix(link, "fd/") && stat.Mode&unix.S_IWUSR != 0
			uses = append(uses, FileUse{PID: pid, Path: string(buf[:n]), Dev: id.Dev, Writing: writing})
		}
		return nil
	}
	if inspectLink("cwd") != nil || inspectLink("exe") != nil {
		return uses // another user's process, or a kernel thread
	}
	for _, fd := range readDirNames(procDir + "fd") {
		_ = inspectLink("fd/" + fd)
	}
	return uses
}

func readDirNames(dir string) []string {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	names, _ := f.Readdirnames(-1)
	return names
}

// readCachedID returns the FileID of path from the kernel's cached attributes. It follows symlinks.
func readCachedID(path string) (FileID, error) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_INO|unix.STATX_BTIME, &stat)
	id := FileID{Dev: unix.Mkdev(stat.Dev_major, stat.Dev_minor), Ino: stat.Ino}
	if stat.Mask&unix.STATX_BTIME != 0 {
		id.Birth = stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)
	}
	return id, err
}
