package tracker

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"stet/engine/store"
	"stet/fs/intercept"
	"stet/platform"
	"stet/platform/pathutil"
)

// prediction is the expected result of a call.
type prediction struct {
	errno syscall.Errno // not 0 if the call is certain to fail
	// isUncertain says that the call may fail a permission check that the tracker cannot repeat.
	isUncertain bool
}

// failIf sets the errno, unless an earlier check has. The checks below are in the kernel's order.
func (r *prediction) failIf(condition bool, errno syscall.Errno) {
	if condition && r.errno == 0 {
		r.errno = errno
	}
}

var serverUID = uint32(os.Geteuid())

// predict returns the result that the kernel will give for a call that has been inspected.
func predict(p *pendingCall) (r prediction) {
	call := &p.call
	switch call.Kind {
	case intercept.CallUnlink, intercept.CallRmdir:
		r.checkRemove(p)
	case intercept.CallRename:
		r.checkRename(p)
	case intercept.CallMakeNode:
		r.checkCreate(call, p.at, p.source)
	case intercept.CallLink:
		r.failIf(p.source == nil, syscall.ENOENT)
		r.checkCreate(call, p.to, p.target)
	case intercept.CallOpen:
		r.checkOpen(p)
	case intercept.CallTruncate:
		r.failIf(p.source == nil, syscall.ENOENT)
		r.failIf(isDirectory(p.source), syscall.EISDIR)
	default:
		r.failIf(p.source == nil, syscall.ENOENT)
	}
	// Such a caller may lack the search permission for an ancestor, which the kernel checks first.
	r.isUncertain = r.isUncertain || r.errno != 0 && call.Privilege == intercept.PrivilegeLower
	return r
}

func isDirectory(status *platform.Stat) bool {
	return status != nil && status.Kind() == platform.KindDir
}

func (r *prediction) checkRemove(p *pendingCall) {
	if p.source == nil {
		r.checkAbsent(p.at)
		return
	}
	r.checkDelete(&p.call, p.at, p.source, p.call.Kind == intercept.CallRmdir)
	r.checkEmpty(p.at, p.source)
}

// checkAbsent fails the removal or rename of a name that does not exist.
func (r *prediction) checkAbsent(at store.PathAt) {
	r.isUncertain = errors.Is(at.Dir.CheckWritable("."), syscall.EROFS)
	r.errno = syscall.ENOENT
}

func (r *prediction) checkRename(p *pendingCall) {
	call := &p.call
	isExchange := call.Rename&platform.RenameExchange != 0
	if p.source == nil || isExchange && p.target == nil {
		r.checkAbsent(p.at)
		return
	}
	r.failIf(p.target != nil && call.Rename&platform.RenameNoReplace != 0, syscall.EEXIST)
	r.failIf(call.NeedsDirectory && !isDirectory(p.source) && !isExchange, syscall.ENOTDIR)
	if call.Path != call.To {
		r.failIf(pathutil.IsWithin(call.To, call.Path) || isExchange && pathutil.IsWithin(call.Path, call.To),
			syscall.EINVAL)
		r.failIf(pathutil.IsWithin(call.Path, call.To), syscall.ENOTEMPTY)
	}
	if r.errno != 0 || p.target != nil && p.target.ID == p.source.ID {
		return
	}
	r.checkDelete(call, p.at, p.source, isDirectory(p.source))
	switch {
	case p.target == nil:
		r.checkWritable(call, p.to.Dir, ".")
	case isExchange:
		r.checkDelete(call, p.to, p.target, isDirectory(p.target))
	default:
		r.checkDelete(call, p.to, p.target, isDirectory(p.source))
		if isDirectory(p.source) && p.at.Path.Parent() != p.to.Path.Parent() {
			r.checkWritable(call, p.at.Dir, p.at.Name) // its ".." changes
		}
		r.checkEmpty(p.to, p.target)
	}
}

func (r *prediction) checkCreate(call *intercept.Call, at store.PathAt, existing *platform.Stat) {
	r.failIf(existing != nil, syscall.EEXIST)
	if call.Privilege != intercept.PrivilegeLower && serverUID != 0 {
		r.checkWritable(call, at.Dir, ".")
	}
}

func (r *prediction) checkOpen(p *pendingCall) {
	const exclusive = os.O_CREATE | os.O_EXCL
	flags := p.call.Flags
	if flags&exclusive == exclusive || flags&os.O_CREATE != 0 && p.source == nil {
		r.checkCreate(&p.call, p.at, p.source)
		return
	}
	r.failIf(p.source == nil, syscall.ENOENT)
	r.failIf(isDirectory(p.source), syscall.EISDIR)
	r.failIf(p.source != nil && p.source.Kind() == platform.KindSymlink, syscall.ELOOP)
	if describeEdit(&p.call) != "" {
		r.checkWritable(&p.call, p.at.Dir, p.at.Name)
	}
}

// checkDelete repeats the kernel's checks for taking the name at away from the file victim.
func (r *prediction) checkDelete(call *intercept.Call, at store.PathAt, victim *platform.Stat, expectsDirectory bool) {
	r.checkWritable(call, at.Dir, ".")
	if r.errno == 0 && victim.UID != serverUID && serverUID != 0 {
		parent, err := at.Dir.Stat(".")
		r.failIf(err == nil && parent.Mode&unix.S_ISVTX != 0 && parent.UID != serverUID, syscall.EPERM)
	}
	r.failIf(expectsDirectory && !isDirectory(victim), syscall.ENOTDIR)
	r.failIf(!expectsDirectory && isDirectory(victim), syscall.EISDIR)
}

// checkWritable checks that the caller may write to name in directory.
func (r *prediction) checkWritable(call *intercept.Call, directory platform.Dir, name string) {
	if r.errno != 0 {
		return
	}
	if call.Privilege == intercept.PrivilegeLower {
		status, err := directory.Stat(name)
		const ownerWriteSearch = 0o300
		isOwnAndWritable := status.UID == call.UID && status.Mode&ownerWriteSearch == ownerWriteSearch
		r.isUncertain = r.isUncertain || err != nil || !isOwnAndWritable
		return
	}
	err := directory.CheckWritable(name)
	if !errors.Is(err, syscall.EACCES) {
		// The caller may see a writable mount where the server sees a read-only one.
		r.isUncertain = r.isUncertain || err != nil
		return
	}
	if call.Privilege == intercept.PrivilegeHigher {
		// The root of a user namespace overrides the mode of the user's own files.
		if status, err := directory.Stat(name); err != nil || status.UID == serverUID {
			r.isUncertain = true
			return
		}
	}
	r.errno = syscall.EACCES
}

// checkEmpty fails the removal of victim if it is a directory with entries. An unreadable one is left to the kernel.
func (r *prediction) checkEmpty(at store.PathAt, victim *platform.Stat) {
	if r.errno != 0 || !isDirectory(victim) {
		return
	}
	const flags = unix.O_RDONLY | unix.O_DIRECTORY
	directory, err := at.Dir.Open(at.Name, flags|unix.O_NOATIME, 0)
	if errors.Is(err, syscall.EPERM) { // O_NOATIME is for the owner
		directory, err = at.Dir.Open(at.Name, flags, 0)
	}
	if err != nil {
		return
	}
	defer func() { _ = directory.Close() }()
	var buffer [1024]byte
	length, err := unix.Getdents(directory.Fd(), buffer[:])
	if err != nil {
		return
	}
	if _, nameCount, _ := unix.ParseDirent(buffer[:length], 1, nil); nameCount == 0 {
		return
	}
	r.errno = syscall.ENOTEMPTY
	// A mount point gives EBUSY instead.
	parent, err := at.Dir.Stat(".")
	r.isUncertain = r.isUncertain || err != nil || parent.Mount != victim.Mount || at.Path == "."
}
