package intercept

import (
	"math"
	"sync"
	"time"

	"stet/engine/journal"
	"stet/platform"
)

// maxOffset is an offset past the end of every file.
const maxOffset = math.MaxInt64

// maxIntents bounds fileState.intents for a file with several hard links.
const maxIntents = 16

// fileState is the state of a file that is open or was recently changed.
type fileState struct {
	// fileTable.mutex guards these fields.
	id       platform.FileID
	refCount int

	mutex         sync.Mutex // guards the fields below; held from a capture until its operation is done
	handleCount   int
	intents       []*journal.Intent // the entries whose After is this file
	isDirty       bool              // the file has changed since their After was recorded
	recordedStamp changeStamp       // of that After
	delta         *delta

	trackCount  int              // of OpenFile values; while it is not 0, the file counts as dirty
	tentative   []*tentativeEdit // oldest first
	pendingEdit *tentativeEdit   // of the latest call, until it returns or a later entry is made
	overwriter  *callerInfo      // the caller that overwrites the file through a tracked descriptor, or nil

	lastWriter       *txn      // the open transaction that changed the file last, or nil
	capturedFrom     int64     // that transaction needs no capture to change bytes from this offset on
	captureTime      time.Time // when it last captured or created those bytes
	hasMetadataEntry bool      // it has recorded all metadata
}

// changeStamp is the part of a status that changes with every modification of the file.
type changeStamp struct {
	size         int64
	mtime, ctime platform.Time
	// These can change within one tick of the clock that sets ctime.
	mode     platform.Mode
	uid, gid uint32
}

func getChangeStamp(status *platform.Stat) changeStamp {
	return changeStamp{
		size: status.Size, mtime: status.Mtime, ctime: status.Ctime,
		mode: status.Mode, uid: status.UID, gid: status.GID,
	}
}

// commitIfDirty updates the After of the file's entries to status, if the file has changed since it was recorded.
func (f *fileState) commitIfDirty(status *platform.Stat) {
	if f.isDirty && (f.trackCount == 0 || f.recordedStamp != getChangeStamp(status)) {
		f.commitStatus(status)
	}
}

// commitStatus sets the After of the file's entries to status.
func (f *fileState) commitStatus(status *platform.Stat) {
	for _, intent := range f.intents {
		intent.Commit(status)
	}
	f.isDirty, f.recordedStamp = f.trackCount > 0, getChangeStamp(status)
}

// revalidate compares status, the one at the start of a request, with the recorded one. After a change that was not
// intercepted, the file has no last writer.
func (f *fileState) revalidate(status *platform.Stat) {
	if !f.isDirty && f.recordedStamp != getChangeStamp(status) {
		f.lastWriter, f.intents = nil, nil
	}
	f.commitIfDirty(status)
}

// setLastWriter commits intent with the given status, and makes the request's transaction the last writer of f. The
// caller holds f.mutex.
func (r *request) setLastWriter(f *fileState, intent *journal.Intent, status *platform.Stat) {
	f.supersede(intent, status)
	if f.lastWriter != r.txn {
		f.lastWriter, f.intents, f.capturedFrom, f.hasMetadataEntry = r.txn, nil, maxOffset, false
		if r.interceptor.txns.addFile(r.txn, f) {
			r.interceptor.files.retain(f) // the transaction needs f.mutex to release it, so this is not too late
		}
	}
	if status.Links < 2 || status.Kind() == platform.KindDir || len(f.intents) == maxIntents {
		f.intents = f.intents[:0]
	}
	f.intents = append(f.intents, intent)
	f.commitStatus(status)
}

// markCaptured notes that the last writer needs no further capture from the offset from on.
func (f *fileState) markCaptured(from int64) {
	f.capturedFrom, f.captureTime, f.hasMetadataEntry = min(f.capturedFrom, from), time.Now(), true
}

// commitIntent commits intent with the status after, which is nil if no file is left. Otherwise update, unless nil, is
// called with the file's state locked.
func (r *request) commitIntent(intent *journal.Intent, after *platform.Stat, update func(*fileState)) {
	if after == nil {
		intent.Commit(nil)
		return
	}
	f := r.interceptor.files.lock(after.ID)
	defer r.interceptor.files.unlock(f)
	r.setLastWriter(f, intent, after)
	if update != nil {
		update(f)
	}
}

// revalidateFile locks the state of the file that has the given status, and revalidates it.
func (i *Interceptor) revalidateFile(status *platform.Stat) {
	f := i.files.lock(status.ID)
	f.revalidate(status)
	i.files.unlock(f)
}

// commitStatus locks the state of the file that has the given status, and sets the After of its entries to status.
func (i *Interceptor) commitStatus(status *platform.Stat) {
	f := i.files.lock(status.ID)
	defer i.files.unlock(f)
	f.commitStatus(status)
}
