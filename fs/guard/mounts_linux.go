package guard

import (
	"os"
	"slices"
	"sync/atomic"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"stet/platform/pathutil"
)

const (
	ownMountTable = "/proc/self/mountinfo"
	stetType      = "fuse.stet"
)

// kernelTypes are the filesystems whose files are devices and settings, not data.
var kernelTypes = []string{
	"binfmt_misc", "bpf", "cgroup", "cgroup2", "configfs", "debugfs", "devpts", "devtmpfs", "efivarfs",
	"fusectl", "mqueue", "nsfs", "proc", "pstore", "securityfs", "selinuxfs", "sysfs", "tracefs",
}

// mountTable tracks the user's mount table.
type mountTable struct {
	initial []*mountinfo.Info // as it was when the run began
	current atomic.Pointer[mountSnapshot]
}

// mountSnapshot is a snapshot of the table.
type mountSnapshot struct {
	all     []*mountinfo.Info
	exempt  map[uint64]string // filesystem types, by device
	unmoved map[uint64]string // the mount points of mounts that are older than the run, by mount id
}

func watchMounts() (*mountTable, error) {
	// Opened first, so that no change is missed.
	changes, err := unix.Open(ownMountTable, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	m := new(mountTable)
	m.initial, err = readMounts(ownMountTable)
	if err != nil {
		_ = unix.Close(changes)
		return nil, err
	}
	m.update(m.initial)
	// The kernel reuses the ID and device number of a mount as soon as it is unmounted.
	go func() {
		for {
			_, err := unix.Poll([]unix.PollFd{{Fd: int32(changes), Events: unix.POLLPRI}}, -1)
			if err != nil {
				continue
			}
			if table, err := readMounts(ownMountTable); err == nil {
				m.update(table)
			}
		}
	}()
	return m, nil
}

func readMounts(path string) ([]*mountinfo.Info, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return mountinfo.GetMountsFromReader(f, nil)
}

func getDevice(m *mountinfo.Info) uint64 { return unix.Mkdev(uint32(m.Major), uint32(m.Minor)) }

func (m *mountTable) update(table []*mountinfo.Info) {
	view := &mountSnapshot{all: table, exempt: map[uint64]string{}, unmoved: map[uint64]string{}}
	first := map[int]*mountinfo.Info{}
	for _, mount := range m.initial {
		first[mount.ID] = mount
	}
	for _, mount := range table {
		if mount.FSType == stetType || slices.Contains(kernelTypes, mount.FSType) {
			view.exempt[getDevice(mount)] = mount.FSType
		}
		if initial := first[mount.ID]; initial != nil && initial.Mountpoint == mount.Mountpoint {
			view.unmoved[uint64(mount.ID)] = mount.Mountpoint
		}
	}
	m.current.Store(view)
}

// isExempt reports whether a filesystem holds no data, or is a stet mount, which records its own changes.
func (m *mountTable) isExempt(dev uint64) bool { return m.current.Load().exempt[dev] != "" }

func (m *mountTable) isStet(dev uint64) bool { return m.current.Load().exempt[dev] == stetType }

// isUnmoved reports whether path is on the mount id, and that mount has not moved since the run began.
func (m *mountTable) isUnmoved(id uint64, path string) bool {
	mountPoint, found := m.current.Load().unmoved[id]
	return found && pathutil.IsWithin(path, mountPoint)
}

// listAll lists the user's mounts, those that are older than the run first.
func (m *mountTable) listAll() []*mountinfo.Info {
	return slices.Concat(m.initial, m.current.Load().all)
}
