package intercept

import (
	"maps"
	"slices"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// largeFileSize is the size from which a capture avoids a full copy where it can.
const largeFileSize = 8 << 20

const deltaBlockSize = 64 << 10

// delta records how a large file differs from its last full capture, so that the next capture copies only the
// difference. It is valid only while every change goes through a Handle.
type delta struct {
	base          format.ObjectID
	intactSize    int64              // all bytes from this offset on count as changed
	changedBlocks map[int64]struct{} // block indexes
	lastStamp     changeStamp
}

// startDelta starts a delta for f against the object base, which has size bytes. The caller holds f.mutex.
func (i *Interceptor) startDelta(f *fileState, base format.ObjectID, size int64) {
	f.delta = &delta{base: base, intactSize: size, changedBlocks: map[int64]struct{}{}}
	i.files.retainForDelta(f)
}

// addEdit adds the range of e. status is the status of the file after e.
func (d *delta) addEdit(e edit, status *platform.Stat) {
	d.lastStamp = getChangeStamp(status)
	if e.length >= d.intactSize-e.from {
		d.intactSize = min(d.intactSize, e.from)
		return
	}
	for block := e.from / deltaBlockSize; block*deltaBlockSize < e.from+e.length; block++ {
		d.changedBlocks[block] = struct{}{}
	}
}

// describeChanges describes the file, now size bytes long, relative to its base. It returns nil if a full copy is as
// cheap.
func (d *delta) describeChanges(size int64) *format.Base {
	base, total := &format.Base{Object: d.base, Changed: []platform.Extent{}}, int64(0)
	add := func(from, to int64) {
		if from >= to {
			return
		}
		total += to - from
		if n := len(base.Changed) - 1; n >= 0 && base.Changed[n][0]+base.Changed[n][1] == from {
			base.Changed[n][1] += to - from
		} else {
			base.Changed = append(base.Changed, platform.Extent{from, to - from})
		}
	}
	intact := min(d.intactSize, size)
	for _, block := range slices.Sorted(maps.Keys(d.changedBlocks)) {
		add(block*deltaBlockSize, min((block+1)*deltaBlockSize, intact))
	}
	add(intact, size)
	const maxExtents = 1 << 16
	if total > size/2 || len(base.Changed) > maxExtents {
		return nil
	}
	return base
}

// validateDelta drops the delta of the file at at if a process has it open for writing in the backing directory,
// because stores to a mapping need not change the file's times.
func (i *Interceptor) validateDelta(at store.PathAt) {
	if !i.files.hasDeltas() {
		return
	}
	status, err := at.Dir.Stat(at.Name)
	if err != nil || status.Size < largeFileSize {
		return
	}
	f := i.files.lock(status.ID)
	defer i.files.unlock(f)
	if f.delta == nil || f.handleCount > 0 {
		return
	}
	reader, err := at.Dir.OpenReadOnly(at.Name)
	if err != nil {
		f.delta = nil
		return
	}
	if reader.ProbeWriters() == platform.Shared {
		f.delta = nil
	}
	_ = reader.Close()
}
