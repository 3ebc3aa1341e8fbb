//go:build linux || darwin

package gofuse

import (
	"github.com/hanwen/go-fuse/v2/fuse"
)

// withTarget calls call, which must not modify it, with the backing file of n.
func (fs *filesystem) withTarget(n *node, call func(*target) error) error {
	r := fs.beginRequest(n)
	defer r.end()
	if h := r.borrowHandle(n, true); h != nil {
		return call(&target{file: h.file, hasFile: true})
	}
	t, err := r.resolve(n)
	if err != nil {
		return err
	}
	return call(&t)
}

// changeExtendedMetadata calls call to change extended attributes or inode flags, and records the change.
func (fs *filesystem) changeExtendedMetadata(in *fuse.InHeader, call func(*target) error) error {
	fs.dirRenameMu.RLock()
	defer fs.dirRenameMu.RUnlock()
	n := fs.nodes.get(in.NodeId)
	r := fs.beginRequest(n)
	defer r.end()
	_, err := r.changeMetadata(getCaller(in), n, func(t *target) error {
		if t.unlinked != nil {
			return nil
		}
		return call(t)
	})
	fs.nodes.mu.Lock()
	fs.nodes.resetDefaultACLLocked(n)
	fs.nodes.mu.Unlock()
	fs.kernel.InvalidateAttrs(n.id) // an ACL sets the mode too
	return err
}

func (fs *filesystem) GetXAttr(_ <-chan struct{}, in *fuse.InHeader, attr string, dest []byte) (uint32, fuse.Status) {
	var size int
	err := fs.withTarget(fs.nodes.get(in.NodeId), func(t *target) (err error) {
		size, err = t.getXattr(attr, dest)
		return err
	})
	return uint32(max(size, 0)), toStatus(err)
}

func (fs *filesystem) ListXAttr(_ <-chan struct{}, in *fuse.InHeader, dest []byte) (uint32, fuse.Status) {
	var size int
	err := fs.withTarget(fs.nodes.get(in.NodeId), func(t *target) (err error) {
		size, err = t.listXattrs(dest)
		return err
	})
	return uint32(max(size, 0)), toStatus(err)
}

func (fs *filesystem) SetXAttr(_ <-chan struct{}, in *fuse.SetXAttrIn, attr string, value []byte) fuse.Status {
	flags, err := translateXattrFlags(in)
	if err == nil {
		err = fs.changeExtendedMetadata(&in.InHeader, func(t *target) error { return t.setXattr(attr, value, flags) })
	}
	return toStatus(err)
}

func (fs *filesystem) RemoveXAttr(_ <-chan struct{}, in *fuse.InHeader, attr string) fuse.Status {
	return toStatus(fs.changeExtendedMetadata(in, func(t *target) error { return t.removeXattr(attr) }))
}
