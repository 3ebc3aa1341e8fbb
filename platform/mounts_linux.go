package platform

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// Mounts returns the mount table, oldest first. It touches none of the filesystems.
func Mounts() ([]MountEntry, error) {
	table, err := mountinfo.GetMounts(nil)
	return convertMounts(table), err
}

func convertMounts(table []*mountinfo.Info) []MountEntry {
	entries := make([]MountEntry, len(table))
	for i, m := range table {
		entries[i] = MountEntry{
			Point: m.Mountpoint, Source: m.Source, Type: m.FSType, Options: m.VFSOptions,
			Dev: unix.Mkdev(uint32(m.Major), uint32(m.Minor)), ID: m.ID, ParentID: m.Parent, Root: m.Root,
			ReadOnly: slices.Contains(strings.Split(m.Options, ","), "ro"),
		}
	}
	return entries
}

// SharesMountNamespace reports whether process pid is known to be in this process's mount namespace.
func SharesMountNamespace(pid PID) bool {
	ownNamespace, _ := os.Readlink("/proc/self/ns/mnt")
	namespace, err := os.Readlink(processDir(pid) + "/ns/mnt")
	return err == nil && namespace == ownNamespace
}

// ReadProcessMounts is [Mounts] for process pid, with mount points relative to its root directory.
func ReadProcessMounts(pid PID) ([]MountEntry, error) {
	file, err := os.Open(processDir(pid) + "/mountinfo")
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	table, err := mountinfo.GetMountsFromReader(file, nil)
	return convertMounts(table), err
}

// Unmount detaches a FUSE mount, even if its server has exited. It fails with EBUSY while a process
// uses the mount, unless force is set.
func Unmount(point string, force bool) error {
	flags, option := unix.UMOUNT_NOFOLLOW, "-u"
	if force {
		flags |= unix.MNT_DETACH
		option = "-uz"
	}
	if err := unix.Unmount(point, flags); !errors.Is(err, unix.EPERM) {
		return err
	}
	helper := exec.Command("fusermount3", option, "--", point)
	helper.Dir = "/"
	helper.Env = []string{"LC_ALL=C"}
	output, err := helper.CombinedOutput()
	switch {
	case err == nil:
		return nil
	case bytes.HasSuffix(output, []byte("busy\n")):
		return unix.EBUSY
	}
	return fmt.Errorf("%s: %w", bytes.TrimSpace(output), err)
}
