//go:build linux || darwin

package gofuse

import (
	"errors"
	"os"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"stet/platform"
)

const (
	validOwner = fuse.FATTR_UID | fuse.FATTR_GID
	validTimes = fuse.FATTR_ATIME | fuse.FATTR_MTIME

	modeOwnerReadWrite platform.Mode = 0o600
	modeSetUID         platform.Mode = 0o4000
	modeSetGID         platform.Mode = 0o2000
	modeGroupExecute   platform.Mode = 0o010
)

func (fs *filesystem) SetAttr(_ <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	fs.dirRenameMu.RLock()
	defer fs.dirRenameMu.RUnlock()
	n := fs.nodes.get(in.NodeId)
	if in.Valid&fuse.FATTR_SIZE != 0 {
		if err := fs.truncate(n, in); err != nil {
			return toStatus(err)
		}
		if in.Valid&fuse.FATTR_KILL_SUIDGID != 0 {
			fs.clearSetIDBits(getCaller(&in.InHeader), n)
		}
		if in.Valid&fuse.FATTR_MTIME_NOW != 0 {
			in.Valid &^= fuse.FATTR_MTIME // truncation has set it, and unlike utimes does not require ownership
		}
		if in.Valid&(fuse.FATTR_MODE|validOwner|validTimes) == 0 {
			_, err := fs.statNode(n, out)
			return toStatus(err)
		}
	}
	r := fs.beginRequest(n)
	defer r.end()
	mode, setsMode := in.GetMode()
	if setsMode && platform.Mode(mode)&modeOwnerReadWrite != modeOwnerReadWrite {
		r.pinHandles(n)
	}
	stat, err := r.changeMetadata(getCaller(&in.InHeader), n, func(t *target) error {
		return errors.Join(t.applyAttrs(in), t.applyPlatformAttrs(in))
	})
	if err != nil {
		return toStatus(err)
	}
	if n.isDir() && !fs.allowOther && in.Valid&(fuse.FATTR_MODE|validOwner) != 0 {
		fs.invalidateIfInaccessible(n, &stat)
	}
	fs.nodes.fillAttrReply(n, &stat, out)
	return fuse.OK
}

func (t *target) applyAttrs(in *fuse.SetAttrIn) error {
	if in.Valid&^(fuse.FATTR_KILL_SUIDGID|fuse.FATTR_FH|fuse.FATTR_CTIME) == 0 {
		// An otherwise empty request asks to clear the set-ID bits, which an empty chown does.
		_ = t.chown(platform.NoOwner, platform.NoOwner)
		return nil
	}
	if in.Valid&validOwner != 0 {
		uid, _ := in.GetUID()
		gid, _ := in.GetGID()
		if err := t.chown(uid, gid); err != nil {
			return err
		}
	}
	if mode, ok := in.GetMode(); ok {
		if err := t.chmod(platform.Mode(mode)); err != nil {
			return err
		}
	}
	if in.Valid&validTimes == 0 {
		return nil
	}
	return t.setTimes(
		decodeTime(in.Valid, fuse.FATTR_ATIME, fuse.FATTR_ATIME_NOW, in.Atime, in.Atimensec),
		decodeTime(in.Valid, fuse.FATTR_MTIME, fuse.FATTR_MTIME_NOW, in.Mtime, in.Mtimensec))
}

func decodeTime(valid, setBit, nowBit uint32, sec uint64, nsec uint32) platform.Time {
	switch {
	case valid&setBit == 0:
		return platform.TimeOmit
	case valid&nowBit != 0:
		return platform.TimeNow
	}
	return platform.Time{int64(sec), int64(nsec)}
}

func resolveNow(t platform.Time) platform.Time {
	if t != platform.TimeNow {
		return t
	}
	now := time.Now()
	return platform.Time{now.Unix(), int64(now.Nanosecond())}
}

func (fs *filesystem) truncate(n *node, in *fuse.SetAttrIn) error {
	caller, size := getCaller(&in.InHeader), int64(in.Size)
	if fh, ok := in.GetFh(); ok && fs.handles.get(fh).isWritable() {
		return fs.withHandle(fh, func(h *handle) error {
			h.openFile.fillMu.Lock()
			defer h.openFile.fillMu.Unlock()
			return h.writer.Truncate(caller, size)
		})
	}
	r := fs.beginRequest(n)
	defer r.end()
	t, err := r.resolveForPathCall(n)
	if err != nil {
		return err
	}
	// A writable handle prevents a concurrent open from putting the old content into the page cache.
	h := fs.handles.add(n, caller, os.O_WRONLY)
	defer fs.releaseHandle(h)
	h.openFile.fillMu.Lock()
	defer h.openFile.fillMu.Unlock()
	if t.hasName() {
		return fs.core.Truncate(caller, t.getPathAt(fs.nodes), size)
	}
	if err := fs.openWriter(h, &t, os.O_WRONLY); err != nil {
		return err
	}
	return h.writer.Truncate(caller, size)
}

// clearSetIDBits clears the set-ID bits of n after a write by an unprivileged caller.
// The backing does that by itself unless the server is root.
func (fs *filesystem) clearSetIDBits(caller platform.PID, n *node) {
	if fs.owner.Uid != 0 {
		return
	}
	r := fs.beginRequest(n)
	t, err := r.resolve(n)
	r.end()
	bits := t.stat.Mode & modeSetUID
	if t.stat.Mode&modeGroupExecute != 0 {
		bits |= t.stat.Mode & modeSetGID
	}
	if err != nil || bits == 0 {
		return
	}
	r = fs.beginRequest(n)
	defer r.end()
	perm := t.stat.Mode & platform.ModePerm &^ bits
	_, _ = r.changeMetadata(caller, n, func(file *target) error { return file.chmod(perm) })
	fs.kernel.InvalidateAttrs(n.id)
}

// invalidateIfInaccessible drops the cached listing and entries of dir if its new status may deny listing or
// searching. Without allowOther, permissions are checked only when a request reaches the backing.
func (fs *filesystem) invalidateIfInaccessible(dir *node, stat *platform.Stat) {
	const ownerListSearch = 0o500
	if fs.owner.Uid == 0 || stat.UID == fs.owner.Uid && stat.Mode&ownerListSearch == ownerListSearch {
		return
	}
	fs.invalidateNode(dir)
	var names []string
	fs.nodes.mu.Lock()
	for _, n := range fs.nodes.byID.values {
		if len(names) == int(dir.childCount) {
			break
		}
		if n != nil && n.parent == dir {
			names = append(names, n.name)
		}
	}
	fs.nodes.mu.Unlock()
	fs.poller.runAsync(func() {
		for _, name := range names {
			fs.kernel.InvalidateEntry(dir.id, name)
		}
	})
}
