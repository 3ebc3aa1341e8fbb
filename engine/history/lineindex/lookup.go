package lineindex

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	"stet/engine/format"
	"stet/platform"
)

const (
	groupSize    = 32
	offsetSize   = 8
	checksumSize = 4
)

// The numbers of the sections.
const (
	countsSection = iota
	commonSection
	firstBucketSection
)

// Key is the hash of something that a query searches for. Keys may collide.
type Key uint32

// Stamp identifies one state of a manifest.
type Stamp [3]int64

// Query selects the entries that have one of Keys or one of Seqs.
type Query struct {
	Keys []Key
	Seqs []format.Seq
}

// FindExtents returns sorted, disjoint extents of the manifest that contain every line needed to read the entries
// that query selects. It returns none if there is no such entry. It fails unless the file at path is an index of the
// manifest with the given stamp.
func FindExtents(path string, stamp Stamp, query Query) ([]platform.Extent, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	reader := &sectionReader{file: file, size: uint64(info.Size()), stamp: stamp}
	counts := reader.readPairs(countsSection)
	if len(counts) != 1 || counts[0][0] == 0 {
		return nil, fmt.Errorf("read the line index %s: it is stale or damaged", path)
	}
	bucketCount, groupCount := counts[0][0], counts[0][1]
	var extents []platform.Extent
	for _, group := range reader.findGroups(query, bucketCount) {
		if group < groupCount {
			extents = append(extents, reader.readPairs(firstBucketSection+bucketCount+group)...)
		}
	}
	if len(extents) > 0 {
		extents = append(extents, reader.readPairs(commonSection)...)
	}
	if reader.isDamaged {
		return nil, fmt.Errorf("read the line index %s: it is damaged", path)
	}
	slices.SortFunc(extents, func(a, b platform.Extent) int { return cmp.Compare(a[0], b[0]) })
	var merged []platform.Extent
	for _, extent := range extents {
		merged = appendExtent(merged, extent)
	}
	return merged, nil
}

// sectionReader reads the sections of an index file.
type sectionReader struct {
	file      *os.File
	size      uint64
	stamp     Stamp
	isDamaged bool // a section could not be read or verified
}

// findGroups returns the groups that query selects, in ascending order.
func (r *sectionReader) findGroups(query Query, bucketCount int64) (groups []int64) {
	for _, seq := range query.Seqs {
		groups = append(groups, int64(seq/groupSize))
	}
	for _, key := range query.Keys {
		for _, posting := range r.readPairs(firstBucketSection + int64(key)%bucketCount) {
			if posting[0] == int64(key) {
				groups = append(groups, posting[1])
			}
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// readPairs returns the values of a section, two at a time.
func (r *sectionReader) readPairs(number int64) (pairs []platform.Extent) {
	data, isValid := r.readSection(number)
	r.isDamaged = r.isDamaged || !isValid
	for len(data) > 0 {
		var pair platform.Extent
		for index := range pair {
			value, size := binary.Uvarint(data)
			if size <= 0 {
				r.isDamaged = true
				return nil
			}
			pair[index], data = int64(value), data[size:]
		}
		pairs = append(pairs, pair)
	}
	return pairs
}

func (r *sectionReader) readSection(number int64) (body []byte, isValid bool) {
	var offsets [2 * offsetSize]byte
	if _, err := r.file.ReadAt(offsets[:], number*offsetSize); err != nil {
		return nil, false
	}
	start, end := binary.LittleEndian.Uint64(offsets[:]), binary.LittleEndian.Uint64(offsets[offsetSize:])
	if end > r.size || start > end || end-start < checksumSize {
		return nil, false
	}
	data := make([]byte, end-start)
	if _, err := r.file.ReadAt(data, int64(start)); err != nil {
		return nil, false
	}
	body = data[:len(data)-checksumSize]
	if binary.LittleEndian.Uint32(data[len(body):]) != computeChecksum(r.stamp, number, body) {
		return nil, false
	}
	return body, true
}

func computeChecksum(stamp Stamp, number int64, body []byte) uint32 {
	seed := crc32.ChecksumIEEE(appendValues(nil, stamp[0], stamp[1], stamp[2], number))
	return crc32.Update(seed, crc32.IEEETable, body)
}

func appendValues(data []byte, values ...int64) []byte {
	for _, value := range values {
		data = binary.AppendUvarint(data, uint64(value))
	}
	return data
}

// appendExtent adds extent to extents, and merges it with the last one if it starts in or directly after that.
func appendExtent(extents []platform.Extent, extent platform.Extent) []platform.Extent {
	if len(extents) > 0 {
		last := &extents[len(extents)-1]
		if last[0] <= extent[0] && extent[0] <= last[0]+last[1] {
			last[1] = max(last[1], extent[0]+extent[1]-last[0])
			return extents
		}
	}
	return append(extents, extent)
}
