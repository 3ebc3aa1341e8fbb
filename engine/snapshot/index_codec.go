package snapshot

import (
	"encoding/binary"

	"stet/engine/format"
	"stet/platform"
)

// The flags of an encoded node.
const (
	flagCaptured = 1 << iota
	flagRacy
	flagListed
	flagContent
	flagDetails
	flagGap
)

// encoder appends varints and length-prefixed strings to data.
type encoder struct{ data []byte }

func (e *encoder) putInt(value int64) { e.data = binary.AppendVarint(e.data, value) }

func (e *encoder) putString(value string) {
	e.putInt(int64(len(value)))
	e.data = append(e.data, value...)
}

// decoder reads what an encoder wrote. After an error it returns zero values.
type decoder struct {
	data      []byte
	isDamaged bool
}

func (d *decoder) readInt() int64 {
	value, length := binary.Varint(d.data)
	if length <= 0 {
		d.data, d.isDamaged = nil, true
		return 0
	}
	d.data = d.data[length:]
	return value
}

// readCount reads a number of items that each take at least one byte.
func (d *decoder) readCount() int {
	count := d.readInt()
	if count < 0 || count > int64(len(d.data)) {
		d.data, d.isDamaged = nil, true
		return 0
	}
	return int(count)
}

func (d *decoder) readBytes() []byte {
	length := d.readCount()
	value := d.data[:length]
	d.data = d.data[length:]
	return value
}

// statFields is the part of a stat that the index keeps. Each is stored as its difference from the previous node's.
type statFields [16]int64

func flattenStat(s *platform.Stat) statFields {
	return statFields{
		int64(s.Mode), int64(s.Links), int64(s.UID), int64(s.GID), int64(s.Flags), s.Size, int64(s.Rdev),
		int64(s.ID.Dev), int64(s.ID.Ino), s.ID.Birth,
		s.Atime[0], s.Atime[1], s.Mtime[0], s.Mtime[1], s.Ctime[0], s.Ctime[1],
	}
}

func (f *statFields) toStat() platform.Stat {
	return platform.Stat{
		Mode: platform.Mode(f[0]), Links: uint32(f[1]), UID: uint32(f[2]), GID: uint32(f[3]), Flags: uint32(f[4]),
		Size: f[5], Rdev: uint64(f[6]), ID: platform.FileID{Dev: uint64(f[7]), Ino: uint64(f[8]), Birth: f[9]},
		Atime: platform.Time{f[10], f[11]}, Mtime: platform.Time{f[12], f[13]}, Ctime: platform.Time{f[14], f[15]},
	}
}

func selectFlag(isSet bool, flag int64) int64 {
	if isSet {
		return flag
	}
	return 0
}

// putListing appends the nodes of dir, without their children.
func (e *encoder) putListing(dir *directory) {
	e.putInt(int64(len(dir.nodes)))
	var previous statFields
	var previousPack packID
	for index := range dir.nodes {
		n := &dir.nodes[index]
		e.putString(n.name)
		e.putInt(selectFlag(n.isCaptured, flagCaptured) | selectFlag(n.isRacy, flagRacy) |
			selectFlag(n.dir != nil, flagListed) | selectFlag(n.content.pack != 0, flagContent) |
			selectFlag(n.details != nil, flagDetails) | selectFlag(n.gap != "", flagGap))
		fields := flattenStat(&n.stat)
		for field := range fields {
			e.putInt(fields[field] - previous[field])
		}
		previous = fields
		if n.content.pack != 0 {
			e.putInt(int64(n.content.pack - previousPack))
			e.putInt(n.content.offset)
			e.putString(string(n.content.digest[:]))
			previousPack = n.content.pack
		}
		if n.details != nil {
			e.putDetails(n.details)
		}
		if n.gap != "" {
			e.putString(string(n.gap))
		}
	}
}

func (e *encoder) putDetails(details *details) {
	e.putString(string(details.target))
	e.putInt(int64(len(details.xattrs)))
	for _, xattr := range details.xattrs {
		e.putString(string(xattr.Name))
		e.putString(string(xattr.Value))
	}
}

// readListing reads the nodes of one directory. Each that has been listed gets an empty directory.
func (d *decoder) readListing() []node {
	nodes := make([]node, d.readCount())
	var fields statFields
	var pack packID
	for index := range nodes {
		n := &nodes[index]
		n.name = string(d.readBytes())
		flags := d.readInt()
		n.isCaptured, n.isRacy = flags&flagCaptured != 0, flags&flagRacy != 0
		for field := range fields {
			fields[field] += d.readInt()
		}
		n.stat = fields.toStat()
		if flags&flagListed != 0 {
			n.dir = &directory{}
		}
		if flags&flagContent != 0 {
			pack += packID(d.readInt())
			n.content = blob{pack: pack, offset: d.readInt(), size: n.stat.Size}
			copy(n.content.digest[:], d.readBytes())
		}
		if flags&flagDetails != 0 {
			n.details = d.readDetails()
		}
		if flags&flagGap != 0 {
			n.gap = Reason(d.readBytes())
		}
	}
	return nodes
}

func (d *decoder) readDetails() *details {
	result := &details{target: format.Text(d.readBytes())}
	for range d.readCount() {
		name := format.Text(d.readBytes())
		result.xattrs = append(result.xattrs, format.Xattr{Name: name, Value: append([]byte{}, d.readBytes()...)})
	}
	return result
}
