package lineindex

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

const (
	postingsPerBucket = 256
	// maxSeqGap bounds the memory that a damaged sequence number can claim.
	maxSeqGap = 1 << 20
)

// Builder collects the index of a manifest from its records, in file order. The zero value is ready for use.
type Builder struct {
	common    []platform.Extent
	groups    [][]platform.Extent
	processes map[int]platform.Extent
	postings  []uint64 // each is a key in the high half and a group in the low half

	currentGroup format.Seq   // of the previous entry
	currentKeys  map[Key]bool // those that currentGroup already has
	lastProcess  int          // the process that was last added to currentGroup
	// followsRemoval reports that all content was removed since the previous entry. The next entry ends that state,
	// so every query needs it.
	followsRemoval bool
	err            error
}

// AddRecord indexes record, which is the line at extent. keys are those under which an entry is found.
func (b *Builder) AddRecord(record *format.Record, extent platform.Extent, keys []Key) {
	switch {
	case record.Process != nil:
		if b.processes == nil {
			b.processes = map[int]platform.Extent{}
		}
		b.processes[record.Process.N] = extent
	case record.Entry != nil:
		b.addEntry(record.Entry, extent, keys)
	case record.Result != nil:
		b.addToGroup(record.Result.Seq, extent)
	case record.Done != nil:
		b.addToGroup(record.Done.Seq, extent)
	case record.Drop != nil:
		b.addToGroup(record.Drop.Seq, extent)
	case record.Hash != nil:
		b.addToGroup(record.Hash.Seq, extent)
	case record.Removal != nil && record.Removal.Seq != 0:
		b.addToGroup(record.Removal.Seq, extent)
	default:
		b.followsRemoval = b.followsRemoval || record.Removal != nil
		b.common = appendExtent(b.common, extent)
	}
}

func (b *Builder) addEntry(entry *format.Entry, extent platform.Extent, keys []Key) {
	if group := entry.Seq / groupSize; b.currentKeys == nil || group != b.currentGroup {
		b.currentGroup, b.currentKeys, b.lastProcess = group, make(map[Key]bool, 2*groupSize), -1
	}
	if process, isDeclared := b.processes[entry.Process]; isDeclared && entry.Process != b.lastProcess {
		b.lastProcess = entry.Process
		b.addToGroup(entry.Seq, process)
	}
	b.addToGroup(entry.Seq, extent)
	if b.followsRemoval {
		b.followsRemoval = false
		b.common = appendExtent(b.common, extent)
	}
	for _, key := range keys {
		if !b.currentKeys[key] {
			b.currentKeys[key] = true
			b.postings = append(b.postings, uint64(key)<<32|uint64(b.currentGroup))
		}
	}
}

func (b *Builder) addToGroup(seq format.Seq, extent platform.Extent) {
	if seq.IsResult() { // no query yields a result, and a lookup of one reads the whole manifest
		return
	}
	group := int(seq / groupSize)
	if missingCount := group + 1 - len(b.groups); missingCount > maxSeqGap/groupSize {
		b.err = fmt.Errorf("index entry %d: it is more than %d after the previous one", seq, maxSeqGap)
		return
	} else if missingCount > 0 {
		b.groups = append(b.groups, make([][]platform.Extent, missingCount)...)
	}
	b.groups[group] = appendExtent(b.groups[group], extent)
}

// Write atomically replaces the file at path by the index of the manifest with the given stamp.
func (b *Builder) Write(path string, stamp Stamp) error {
	if b.err != nil {
		return b.err
	}
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil && !os.IsExist(err) {
		return err
	}
	return store.ReplaceCacheFile(path, b.encode(stamp))
}

func (b *Builder) encode(stamp Stamp) []byte {
	bucketCount := 1 + len(b.postings)/postingsPerBucket
	sections := make([][]byte, firstBucketSection+bucketCount, firstBucketSection+bucketCount+len(b.groups))
	sections[countsSection] = appendValues(nil, int64(bucketCount), int64(len(b.groups)))
	sections[commonSection] = encodeExtents(b.common)
	for _, posting := range b.postings {
		key, group := int64(posting>>32), int64(uint32(posting))
		section := &sections[firstBucketSection+key%int64(bucketCount)]
		*section = appendValues(*section, key, group)
	}
	for _, extents := range b.groups {
		sections = append(sections, encodeExtents(extents))
	}

	size := offsetSize * (len(sections) + 1)
	data := binary.LittleEndian.AppendUint64(nil, uint64(size))
	for _, section := range sections {
		size += len(section) + checksumSize
		data = binary.LittleEndian.AppendUint64(data, uint64(size))
	}
	data = slices.Grow(data, size-len(data))
	for number, section := range sections {
		data = append(data, section...)
		data = binary.LittleEndian.AppendUint32(data, computeChecksum(stamp, int64(number), section))
	}
	return data
}

func encodeExtents(extents []platform.Extent) (data []byte) {
	for _, extent := range extents {
		data = appendValues(data, extent[0], extent[1])
	}
	return data
}
