package platform

import "golang.org/x/sys/unix"

// Unmount detaches a FUSE mount, even if its server has exited. It fails with EBUSY while a process
// uses the mount, unless force is set.
func Unmount(point string, force bool) error {
	if force {
		return unix.Unmount(point, unix.MNT_FORCE)
	}
	return unix.Unmount(point, 0)
}

// Mounts returns the mount table, oldest first. It uses MNT_NOWAIT, because MNT_WAIT blocks on a dead mount.
func Mounts() ([]MountEntry, error) {
	const spareCount = 16 // for mounts that appear between the two calls
	count, err := unix.Getfsstat(nil, unix.MNT_NOWAIT)
	if err != nil {
		return nil, err
	}
	table := make([]unix.Statfs_t, count+spareCount)
	count, err = unix.Getfsstat(table, unix.MNT_NOWAIT)
	if err != nil {
		return nil, err
	}
	entries := make([]MountEntry, count)
	for index := range entries {
		mount := &table[index]
		entries[index] = MountEntry{
			Point:  unix.ByteSliceToString(mount.Mntonname[:]),
			Source: unix.ByteSliceToString(mount.Mntfromname[:]),
			Type:   unix.ByteSliceToString(mount.Fstypename[:]),
		}
	}
	return entries, nil
}
