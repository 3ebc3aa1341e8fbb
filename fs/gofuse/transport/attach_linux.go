package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"stet/platform"
)

const (
	devicePath = "/dev/fuse"
	subtype    = "stet"

	// mountTimeout bounds the wait for fusermount3, and for the kernel's INIT request.
	mountTimeout = 30 * time.Second
)

// Available returns the reason why this user cannot mount, with its fix, or nil.
func Available() error {
	dev, err := unix.Open(devicePath, unix.O_RDWR|unix.O_CLOEXEC, 0)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENODEV) || errors.Is(err, unix.ENXIO):
		return fmt.Errorf("FUSE is missing (%s: %w); run `sudo modprobe fuse`, "+
			"or start the container with `--device /dev/fuse --cap-add SYS_ADMIN`", devicePath, err)
	case err != nil:
		return fmt.Errorf("FUSE is forbidden (%s: %w); run `sudo chmod 666 %[1]s`, "+
			"or start the container with `--device /dev/fuse`", devicePath, err)
	}
	var st unix.Stat_t
	if err := errors.Join(unix.Fstat(dev, &st), unix.Close(dev)); err != nil {
		return err
	}
	if st.Mode&unix.S_IFMT != unix.S_IFCHR || st.Rdev != unix.Mkdev(10, 229) {
		return fmt.Errorf("FUSE is missing (%s is not the FUSE device); "+
			"start the container or sandbox with that device", devicePath)
	}
	if os.Geteuid() == 0 {
		return nil
	}
	if _, err := findFusermount(); err != nil {
		return err
	}
	noNewPrivileges, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	if noNewPrivileges == 1 {
		return errors.New("fusermount3 cannot mount FUSE for a process that may gain no privileges; " +
			"start stet outside the sandbox")
	}
	return nil
}

// AllowOther reports whether a mount by this user admits other users, root among them.
func AllowOther() bool {
	if os.Geteuid() == 0 {
		return true
	}
	conf, _ := os.ReadFile("/etc/fuse.conf")
	for line := range bytes.Lines(conf) {
		if string(bytes.TrimSpace(line)) == "user_allow_other" {
			return true
		}
	}
	return false
}

// Clear removes a mount whose server has died.
func Clear(point string) error {
	// A killed server that was sending a notification cannot exit until its connection is aborted.
	if mounts, err := platform.Mounts(); err == nil {
		for _, m := range slices.Backward(mounts) {
			if m.Point == point {
				abortPath := fmt.Sprintf("/sys/fs/fuse/connections/%d/abort", unix.Minor(m.Dev))
				_ = os.WriteFile(abortPath, []byte("1"), 0)
				break
			}
		}
	}
	return platform.Unmount(point, true)
}

// findFusermount returns the path of the setuid program that mounts for ordinary users.
func findFusermount() (string, error) {
	for _, name := range []string{"fusermount3", "/usr/bin/fusermount3", "/bin/fusermount3", "fusermount"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("fusermount3, which mounts FUSE for ordinary users, is missing; install the fuse3 package")
}

// runFusermount runs fusermount3 with args. It sends the device descriptor through socket.
func runFusermount(socket *os.File, args ...string) error {
	path, err := findFusermount()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), mountTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.WaitDelay = time.Second
	cmd.Env = []string{"_FUSE_COMMFD=3", "LC_ALL=C"}
	cmd.ExtraFiles = []*os.File{socket}
	output, err := cmd.CombinedOutput()
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%s did not finish within %v", path, mountTimeout)
	}
	if err != nil {
		return fmt.Errorf("%s (%w)", bytes.TrimSpace(output), err)
	}
	return nil
}

// AttachOptions describe a new mount.
type AttachOptions struct {
	Point      string
	Source     string       // shown in the mount table
	Backing    platform.Dir // the mount inherits its nosuid, nodev and noexec flags
	AllowOther bool         // other users may enter, and the kernel checks permissions
}

// Attach mounts a new connection, and returns its device descriptor for [NewConn].
func Attach(opts AttachOptions) (int, error) {
	if err := Available(); err != nil {
		return -1, err
	}
	var backingFS unix.Statfs_t
	if err := unix.Fstatfs(opts.Backing.Fd(), &backingFS); err != nil {
		return -1, err
	}
	options := fmt.Sprintf("max_read=%d", MaxTransferSize)
	if opts.AllowOther {
		options += ",allow_other,default_permissions"
	}
	if os.Geteuid() == 0 {
		// These flags have the same values in statfs and mount.
		flags := uintptr(backingFS.Flags & (unix.ST_NOSUID | unix.ST_NODEV | unix.ST_NOEXEC))
		dev, err := attachDirectly(opts, flags, options)
		if err != nil {
			err = fmt.Errorf("cannot mount FUSE at %s: %w; in a container, "+
				"start it with `--cap-add SYS_ADMIN --security-opt apparmor=unconfined`", opts.Point, err)
		}
		return dev, err
	}
	if backingFS.Flags&unix.ST_NOEXEC != 0 {
		options += ",noexec"
	}
	source := strings.NewReplacer(`\`, `\\`, `,`, `\,`).Replace(opts.Source)
	dev, err := attachWithFusermount(opts.Point, options+",subtype="+subtype+",fsname="+source)
	if err != nil {
		err = fmt.Errorf("cannot mount FUSE at %s: %w; %s", opts.Point, err, describeFusermountFix())
	}
	return dev, err
}

func describeFusermountFix() string {
	if _, err := os.Stat("/etc/apparmor.d/fusermount3"); err == nil {
		return "AppArmor limits where fusermount3 may mount: keep the project below your home directory, " +
			"or allow the path in /etc/apparmor.d/local/fusermount3"
	}
	return "you must be able to write to the directory, and fusermount3 must be setuid root " +
		"(reinstall the fuse3 package)"
}

func attachDirectly(opts AttachOptions, flags uintptr, options string) (int, error) {
	dev, err := unix.Open(devicePath, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	options = fmt.Sprintf("fd=%d,rootmode=%o,user_id=0,group_id=%d,%s", dev, unix.S_IFDIR, os.Getegid(), options)
	if err := unix.Mount(opts.Source, opts.Point, "fuse."+subtype, flags, options); err != nil {
		return -1, errors.Join(err, unix.Close(dev))
	}
	return dev, nil
}

func attachWithFusermount(point, options string) (int, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(pair[0]) }()
	childSocket := os.NewFile(uintptr(pair[1]), "fusermount3")
	if err := errors.Join(runFusermount(childSocket, "-o", options, "--", point), childSocket.Close()); err != nil {
		return -1, err
	}
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(pair[0], make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC|unix.MSG_DONTWAIT)
	if err != nil {
		return -1, err
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:n]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			return fds[0], nil
		}
	}
	return -1, errors.New("fusermount3 sent no device descriptor")
}
