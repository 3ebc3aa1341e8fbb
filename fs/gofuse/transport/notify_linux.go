package transport

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// notify sends a notification and reports whether the kernel accepted it. It rejects those about forgotten nodes.
func (c *Conn) notify(code int32, body, payload []byte) bool {
	c.closeMu.RLock()
	defer c.closeMu.RUnlock()
	if c.deviceFD < 0 {
		return false
	}
	header := fuse.OutHeader{Status: -code, Length: outHeaderSize + uint32(len(body)+len(payload))}
	_, err := unix.Writev(c.deviceFD, [][]byte{asBytes(&header), body, payload})
	return err == nil
}

// InvalidateAttrs makes the kernel request the attributes of nodeID again.
func (c *Conn) InvalidateAttrs(nodeID uint32) { c.InvalidateContent(nodeID, -1, 0) }

// InvalidateContent drops the cached attributes of nodeID and a range of its content. Length 0 means to the end.
func (c *Conn) InvalidateContent(nodeID uint32, offset, length int64) {
	body := fuse.NotifyInvalInodeOut{Ino: uint64(nodeID), Off: offset, Length: length}
	c.notify(fuse.NOTIFY_INVAL_INODE, asBytes(&body), nil)
}

// SupportsExpireOnly reports whether a directory entry that is still valid survives InvalidateEntry.
func (c *Conn) SupportsExpireOnly() bool { return c.capabilities&fuse.CAP_HAS_EXPIRE_ONLY != 0 }

// InvalidateEntry makes the kernel look up name in parentID again. It deadlocks if called from a request handler.
func (c *Conn) InvalidateEntry(parentID uint32, name string) {
	body := fuse.NotifyInvalEntryOut{Parent: uint64(parentID), NameLen: uint32(len(name))}
	if c.SupportsExpireOnly() {
		body.Flags = fuse.EXPIRE_ONLY
	}
	c.notify(fuse.NOTIFY_INVAL_ENTRY, asBytes(&body), append([]byte(name), 0))
}

// StoreContent puts the whole content of nodeID into the page cache, and reports whether the kernel accepted it.
func (c *Conn) StoreContent(nodeID uint32, content []byte) bool {
	body := fuse.NotifyStoreOut{Nodeid: uint64(nodeID), Size: uint32(len(content))}
	return c.notify(fuse.NOTIFY_STORE_CACHE, asBytes(&body), content)
}
