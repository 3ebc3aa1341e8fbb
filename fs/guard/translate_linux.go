package guard

import (
	"cmp"
	"encoding/binary"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"stet/fs/intercept"
	"stet/platform"
)

var (
	// errPass means that a call changes nothing that the guard captures.
	errPass = errors.New("system call needs no capture")
	// errUnseen means that the target of a call cannot be determined.
	errUnseen = errors.New("system call cannot be inspected")
)

// translate decodes the trapped call n, and reports whether it must be sent to the server.
func (c *caller) translate(t *trap, n *notification) (intercept.Call, bool) {
	c.tid, c.syscall, c.args = int(n.tid), n.syscall, n.args
	c.handles = c.handleCache.recordCall(c.tid)
	if c.syscall.is32Bit() {
		for i := range c.args {
			c.args[i] = uint64(uint32(c.args[i]))
		}
	}
	c.call = intercept.Call{Thread: platform.PID(n.tid), Number: int(n.syscall.number)}
	c.call.TranslatedAt = time.Now().UnixNano()
	c.refusal, c.isCreation = 0, false
	defer c.closeDescriptors()
	err := t.decode(c)
	if err == nil {
		c.describeCredentials()
		return c.call, true
	}
	return c.newUnseenCall(), !errors.Is(err, errPass) && !c.isCallError(err)
}

func (c *caller) newUnseenCall() intercept.Call {
	return intercept.Call{Thread: c.call.Thread, Kind: intercept.CallUnseen}
}

// isUninspectable reports whether the caller is not dumpable, like ssh-agent, so that its memory cannot be read.
func (c *caller) isUninspectable() bool { return errors.Is(c.readMemory(0, c.buf[:1]), unix.EPERM) }

// decodeEntryChange translates a call that acts on a name, whatever kind of file it has.
func (c *caller) decodeEntryChange(kind intercept.CallKind, o operand) error {
	p, err := c.findEntry(o)
	if err != nil {
		return err
	}
	return c.setOperation(kind, p)
}

// decodeMakeNode translates a call that creates a name. Most are calls of mkdir for an existing directory.
func (c *caller) decodeMakeNode(o operand) error {
	p, err := c.findEntry(o)
	if err != nil {
		return err
	}
	if _, err := statIdentity(p.dir, p.name, unix.AT_SYMLINK_NOFOLLOW); err == nil {
		return c.failWith(unix.EEXIST, intercept.CallMakeNode, p)
	}
	return c.setOperation(intercept.CallMakeNode, p)
}

// decodeContentChange translates a call that acts on the bytes of an existing file.
func (c *caller) decodeContentChange(kind intercept.CallKind, o operand) error {
	p, err := c.findFile(o, true)
	if err != nil {
		return err
	}
	if p.kind == kindAbsent {
		return c.failWith(unix.ENOENT, kind, p)
	}
	// Only a descriptor that is open for writing lets the call succeed.
	if p.kind != platform.KindFile || o.addr == 0 && !c.isWritable(o.dir) {
		return errPass
	}
	return c.setOperation(kind, p)
}

// isWritable reads the access mode of a descriptor from the mode of its link in /proc.
func (c *caller) isWritable(fd int) bool {
	link, err := c.statProcLink(c.getDescriptorLink(fd), unix.AT_SYMLINK_NOFOLLOW)
	return err == nil && link.mode&unix.S_IWUSR != 0
}

// setOperation sets the kind and the path of the translated call.
func (c *caller) setOperation(kind intercept.CallKind, p location) (err error) {
	c.call.Kind = kind
	if p.name != "" {
		c.call.Parent = platform.FileID{Dev: p.dev, Ino: p.ino}
	} else {
		c.call.File = platform.FileID{Dev: p.dev, Ino: p.ino}
	}
	c.call.Path, err = c.getUserPath(p)
	if errors.Is(err, errUnseen) && p.name == "" && (kind == intercept.CallOpen || kind == intercept.CallTruncate) {
		// The file's remaining link may be a stored object.
		c.call, err = c.newUnseenCall(), nil
		c.call.File = platform.FileID{Dev: p.dev, Ino: p.ino, Birth: readBirthTime(p.procLink)}
	}
	return err
}

func (c *caller) decodeRemove(o operand, flags int) error {
	if flags&^unix.AT_REMOVEDIR != 0 {
		return errPass // the kernel returns EINVAL
	}
	if flags&unix.AT_REMOVEDIR != 0 {
		return c.decodeEntryChange(intercept.CallRmdir, o)
	}
	p, err := c.findEntry(o)
	if err != nil {
		return err
	}
	if p.hasTrailingSlash {
		return errPass
	}
	return c.setOperation(intercept.CallUnlink, p)
}

func (c *caller) decodeRename(from, to operand, flags int) error {
	if flags != unix.RENAME_EXCHANGE && flags&^(unix.RENAME_NOREPLACE|unix.RENAME_WHITEOUT) != 0 {
		return errPass // the kernel returns EINVAL
	}
	source, sourceErr := c.findEntry(from)
	if !isResolved(sourceErr) {
		return sourceErr
	}
	target, err := c.findEntry(to)
	if !isResolved(err) {
		return cmp.Or(sourceErr, err)
	}
	c.call.NeedsDirectory = source.hasTrailingSlash || target.hasTrailingSlash
	c.call.Rename = platform.RenameFlags(flags)
	return c.setPairOperation(intercept.CallRename, source, target)
}

func (c *caller) decodeLink(from, to operand, flags int) error {
	if flags&^(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return errPass // the kernel returns EINVAL
	}
	source, sourceErr := c.findFile(from, flags&unix.AT_SYMLINK_FOLLOW != 0)
	if !isResolved(sourceErr) {
		return sourceErr
	}
	target, err := c.findEntry(to)
	if err != nil && source.kind == kindAbsent {
		return cmp.Or[error](sourceErr, unix.ENOENT)
	}
	if !isResolved(err) {
		return cmp.Or(sourceErr, err)
	}
	if sourceErr == nil && err == nil && source.name == "" && source.linkCount == 0 { // from O_TMPFILE
		return c.setOperation(intercept.CallMakeNode, target)
	}
	return c.setPairOperation(intercept.CallLink, source, target)
}

func (c *caller) setPairOperation(kind intercept.CallKind, source, target location) (err error) {
	if c.mounts.isStet(source.dev) || c.mounts.isStet(target.dev) {
		return c.decodeCrossing(kind, source, target)
	}
	if source.mount != target.mount {
		return errPass // the kernel returns EXDEV
	}
	c.call.To, err = c.getUserPath(target)
	if err != nil {
		return err
	}
	return c.setOperation(kind, source)
}

func (c *caller) decodeOpen(o operand, flags int) error {
	c.call.Flags = flags
	const exclusive = unix.O_CREAT | unix.O_EXCL
	if flags&exclusive == exclusive {
		c.isCreation = true
		return c.decodeEntryChange(intercept.CallOpen, o)
	}
	p, err := c.findFile(o, flags&unix.O_NOFOLLOW == 0)
	if err != nil {
		return err
	}
	switch {
	case p.kind == platform.KindFile, p.kind == kindAbsent && flags&unix.O_CREAT != 0:
		c.isCreation = p.kind == kindAbsent
		return c.setOperation(intercept.CallOpen, p)
	case p.kind == kindAbsent:
		return c.failWith(unix.ENOENT, intercept.CallOpen, p)
	case p.kind == platform.KindDir:
		return c.failWith(unix.EISDIR, intercept.CallOpen, p)
	case p.kind == platform.KindSymlink:
		return c.failWith(unix.ELOOP, intercept.CallOpen, p)
	}
	return errPass
}

// decodeOpenat2 translates openat2, whose flags the filter cannot read.
func (c *caller) decodeOpenat2() error {
	how := c.buf[:unix.SizeofOpenHow]
	if err := c.readMemory(c.args[2], how); err != nil {
		return err
	}
	flags, resolve := int(binary.NativeEndian.Uint64(how)), binary.NativeEndian.Uint64(how[16:])
	if flags&writingFlags == 0 || flags&nonWritingFlags != 0 {
		return errPass
	}
	// The other resolve flags can only make the call fail.
	c.call.KernelErrno = true
	o := c.atArg(0)
	o.isRoot = resolve&unix.RESOLVE_IN_ROOT != 0
	return c.decodeOpen(o, flags)
}

func (c *caller) decodeTruncate(o operand, size int64) error {
	c.call.Size = size
	if size < 0 {
		return errPass
	}
	return c.decodeContentChange(intercept.CallTruncate, o)
}

// decodeAppendBypass translates a call that lets an O_APPEND descriptor overwrite.
func (c *caller) decodeAppendBypass(o operand) error {
	// Most of these are about sockets and pipes. If the caller cannot be inspected, its open was recorded as unseen.
	p, err := c.findFile(o, true)
	if err != nil || p.kind != platform.KindFile || !c.isWritable(o.dir) || c.readOpenFlags(o.dir)&unix.O_APPEND == 0 {
		return errPass
	}
	return c.decodeContentChange(intercept.CallOverwrite, o)
}

func (c *caller) decodeSetAttributes(o operand, flags int) error {
	p, err := c.findFile(o, flags&unix.AT_SYMLINK_NOFOLLOW == 0)
	if err != nil {
		return err
	}
	if p.kind == kindAbsent {
		return c.failWith(unix.ENOENT, intercept.CallSetAttributes, p)
	}
	if p.kind == platform.KindChar || p.kind == platform.KindBlock {
		return errPass
	}
	err = c.setOperation(intercept.CallSetAttributes, p)
	if err == nil && o.addr == 0 && c.creations.contains(&c.call) && c.isWritable(o.dir) {
		return errPass
	}
	return err
}

// decodeUnmount translates a call that the server's own descriptors could make fail.
func (c *caller) decodeUnmount() error {
	p, err := c.findFile(c.cwdArg(0), true)
	if err != nil {
		return errPass
	}
	c.call.Kind, c.call.Mount = intercept.CallUnmount, p.mount
	return nil
}

// decodeBind translates the creation of a socket that has a name in the filesystem.
func (c *caller) decodeBind() error {
	// A bind destroys nothing, so one that cannot be read is not recorded.
	path, ok := c.readSocketPath()
	if !ok {
		return errPass
	}
	c.call.KernelErrno = true // EADDRINUSE instead of EEXIST
	p, err := c.findEntryAt(operand{dir: unix.AT_FDCWD}, path)
	if err != nil {
		return err
	}
	return c.setOperation(intercept.CallMakeNode, p)
}
