package snapshot

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"stet/engine/store"
	"stet/platform"
)

// maxSmallPacks is the number of packs below largeFileSize from which they are merged.
const maxSmallPacks = 64

// packUsage is how much of a pack the index needs.
type packUsage struct {
	liveBytes int64
	isLarge   bool // it holds one large file
}

// measurePacks returns the usage of each pack that a node below top refers to.
func measurePacks(top *directory) map[packID]packUsage {
	usage, blobsByPack := map[packID]packUsage{}, map[packID]*[]platform.Extent{}
	var currentID packID
	var extents *[]platform.Extent
	for at := range walkNodes(top) {
		switch content := &at.content; {
		case content.pack == 0:
		case content.isLarge():
			usage[content.pack] = packUsage{liveBytes: content.size, isLarge: true}
		default:
			if content.pack != currentID { // neighbors mostly share a pack
				currentID, extents = content.pack, blobsByPack[content.pack]
			}
			if extents == nil {
				extents = new([]platform.Extent)
				blobsByPack[currentID] = extents
			}
			*extents = append(*extents, platform.Extent{content.offset, content.size})
		}
	}
	for id, extents := range blobsByPack {
		slices.SortFunc(*extents, func(a, b platform.Extent) int { return cmp.Compare(a[0], b[0]) })
		var liveBytes int64
		for _, extent := range slices.Compact(*extents) {
			liveBytes += extent[1]
		}
		usage[id] = packUsage{liveBytes: liveBytes}
	}
	return usage
}

// releaseContent removes the packs that the index does not need, and rewrites those of which it needs less than half.
// If isThorough, it rewrites every pack that has unneeded bytes. The caller holds the semaphore.
func (s *Scanner) releaseContent(isThorough bool) error {
	usage := measurePacks(s.index.top)
	unneeded, sparse, small := map[packID]bool{}, map[packID]bool{}, map[packID]bool{}
	for id, stored := range s.packs.packs {
		switch used := usage[id]; {
		case used.liveBytes == 0:
			unneeded[id] = true
		case used.isLarge:
		case used.liveBytes < stored.size/2, isThorough && used.liveBytes < stored.size:
			sparse[id] = true
		case stored.size < largeFileSize:
			small[id] = true
		}
	}
	if len(small) >= maxSmallPacks {
		maps.Copy(sparse, small)
	}
	if err := s.removePacks(unneeded); err != nil || len(sparse) == 0 {
		return err
	}
	if !isThorough && errors.Is(s.packs.getWriteRoot().CheckFreeSpace(maxPackSize), store.ErrLowDiskSpace) {
		return nil
	}
	return s.rewritePacks(sparse)
}

func (s *Scanner) removePacks(ids map[packID]bool) (err error) {
	for id := range ids {
		err = errors.Join(err, s.packs.remove(id))
	}
	return err
}

// rewritePacks moves the needed blobs of the packs ids to new packs, saves the index and removes the old packs.
func (s *Scanner) rewritePacks(ids map[packID]bool) error {
	s.packs.blobs = map[digest]blob{} // only the moved ones
	defer func() { s.packs.blobs = nil }()
	reader, output := packReader{packs: s.packs}, packWriter{packs: s.packs}
	var moves []*copyJob
	var err error
	for at := range walkNodes(s.index.top) {
		if err != nil || !ids[at.content.pack] || at.isMissing {
			continue
		}
		moved := *at.node
		var data []byte
		data, err = reader.readSmall(&at.content)
		if err == nil {
			moved.content, err = output.add(data, at.content.digest)
		}
		moves = append(moves, &copyJob{at: at, outcome: &moved})
	}
	reader.close()
	if err := errors.Join(err, output.finish(), s.packs.sync()); err != nil {
		return err
	}
	s.mu.Lock()
	applyOutcomes(moves)
	s.mu.Unlock()
	if _, err := s.commit(s.index); err != nil {
		return err
	}
	return s.removePacks(ids)
}
