package relay

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// TokenXattr is the extended attribute that the server must answer with [Event.Token], for the relay's thread only.
const TokenXattr = "user.stet.relay"

// Event describes the inotify events to raise for one path.
type Event struct {
	Point    string // the mount point
	Token    string // proves that Point still leads to the server
	Path     string // relative to Point
	FileType uint32 // the S_IFMT bits of the file
	Mask     uint32 // IN_DELETE, or any of IN_CREATE, IN_MODIFY, IN_ATTRIB and IN_CLOSE_WRITE
}

// Run is the relay process. It writes its thread ID, and then acknowledges each event on its standard input.
func Run() error {
	runtime.LockOSThread() // the server recognizes the relay's requests by their thread ID
	decoder, encoder := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	for {
		if err := encoder.Encode(unix.Gettid()); err != nil {
			return err
		}
		var event Event
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		_ = raiseEvent(&event) // the path may have changed again, which produces another event
	}
}

func raiseEvent(event *Event) error {
	rootFD, err := openMount(event.Point, event.Token)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(rootFD) }()
	parentFD, err := openBeneath(rootFD, path.Dir(event.Path))
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(parentFD) }()
	name, mask := path.Base(event.Path), event.Mask
	if mask&unix.IN_DELETE != 0 {
		return raiseDelete(parentFD, name, event.FileType)
	}
	if mask&unix.IN_CREATE != 0 {
		if err := raiseCreate(parentFD, name, event.FileType); err != nil {
			mask |= unix.IN_MODIFY // the kernel already has an entry for name
		}
	}
	return raiseChanges(parentFD, name, mask)
}

// openMount opens point, and fails unless it is served by the server that sent token. On any other filesystem, such as
// the backing after an unmount, the relay's calls would really change files.
func openMount(point, token string) (int, error) {
	fd, err := unix.Open(point, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	value := make([]byte, len(token))
	size, err := unix.Getxattr(getProcPath(fd), TokenXattr, value)
	if err != nil || size == 0 || string(value) != token {
		return -1, errors.Join(fmt.Errorf("%s is not the server's mount", point), err, unix.Close(fd))
	}
	return fd, nil
}

// openBeneath opens relativePath with O_PATH. It never leaves the mount of dirFD.
func openBeneath(dirFD int, relativePath string) (int, error) {
	return unix.Openat2(dirFD, relativePath, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
	})
}

func getProcPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func raiseDelete(parentFD int, name string, fileType uint32) error {
	if fileType == unix.S_IFDIR {
		return unix.Unlinkat(parentFD, name, unix.AT_REMOVEDIR)
	}
	return unix.Unlinkat(parentFD, name, 0)
}

func raiseCreate(parentFD int, name string, fileType uint32) error {
	switch fileType {
	case unix.S_IFDIR:
		return unix.Mkdirat(parentFD, name, 0)
	case unix.S_IFLNK:
		return unix.Symlinkat("ignored", parentFD, name)
	}
	return unix.Mknodat(parentFD, name, fileType, 0)
}

func raiseChanges(parentFD int, name string, mask uint32) error {
	fd, err := openBeneath(parentFD, name)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	// Setting only the modification time raises IN_MODIFY, and setting both times raises IN_ATTRIB.
	now, omit := unix.Timespec{Nsec: unix.UTIME_NOW}, unix.Timespec{Nsec: unix.UTIME_OMIT}
	if mask&unix.IN_MODIFY != 0 {
		err = unix.UtimesNano(getProcPath(fd), []unix.Timespec{omit, now})
	}
	if mask&unix.IN_ATTRIB != 0 {
		err = errors.Join(err, unix.UtimesNano(getProcPath(fd), []unix.Timespec{now, now}))
	}
	if mask&unix.IN_CLOSE_WRITE != 0 {
		err = errors.Join(err, raiseCloseWrite(fd))
	}
	return err
}

// raiseCloseWrite skips an executable file, because execve fails with ETXTBSY while a file is open for writing.
func raiseCloseWrite(pathFD int) error {
	var stat unix.Stat_t
	if err := unix.Fstat(pathFD, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Mode&0o111 != 0 {
		return nil
	}
	fd, err := unix.Open(getProcPath(pathFD), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}
