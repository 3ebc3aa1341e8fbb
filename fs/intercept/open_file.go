package intercept

import (
	"time"

	"stet/engine/format"
	"stet/platform"
)

// maxRecaptureBytes bounds the files that are copied again each minute: the changed ranges are not known.
const maxRecaptureBytes = 256 << 20

// OpenFile attributes to the file's entries every change to it, although its writes are not intercepted.
// It is not safe for concurrent use.
type OpenFile struct {
	interceptor   *Interceptor
	state         *fileState
	nextRecapture time.Time
}

// TrackOpenFile begins to track the regular file that has the given status. Close must follow.
func (i *Interceptor) TrackOpenFile(status *platform.Stat) *OpenFile {
	f := i.files.lock(status.ID) // the reference is kept until Close
	defer f.mutex.Unlock()
	f.revalidate(status)
	f.trackCount++
	f.isDirty = true
	return &OpenFile{interceptor: i, state: f}
}

// Refresh records the state of file, and reports whether it still has a name.
func (o *OpenFile) Refresh(file platform.File) bool {
	f := o.state
	f.mutex.Lock()
	defer f.mutex.Unlock()
	now, err := file.Stat()
	if err != nil || now.Links == 0 {
		return false
	}
	f.resolveTentative(file, &now, false)
	f.commitIfDirty(&now)
	return true
}

// Close records the state of file as final. If file is nil or unreadable, unused captures are kept.
func (o *OpenFile) Close(file *platform.File) {
	f := o.state
	f.mutex.Lock()
	defer o.interceptor.files.unlock(f)
	if file != nil {
		if now, err := file.Stat(); err == nil {
			f.resolveTentative(*file, &now, true)
			f.commitIfDirty(&now)
		}
	}
	unresolved := f.tentative
	f.tentative = nil
	for _, t := range unresolved {
		f.commitTentative(t, &t.before)
	}
	f.trackCount--
	f.isDirty = f.trackCount > 0 || f.handleCount > 0
	f.overwriter = nil
}

// Split records the state of file as final for its entries so far. If a descriptor can overwrite the file, it is
// captured again, so that further writes belong to a new transaction.
func (o *OpenFile) Split(file platform.File) {
	now, err := file.Stat()
	if err != nil {
		return
	}
	f := o.state
	f.mutex.Lock()
	for _, t := range f.tentative {
		if t.edit.op == format.OpOverwrite {
			f.overwriter = t.request.caller
		}
	}
	f.resolveTentative(file, &now, true)
	f.commitIfDirty(&now)
	f.lastWriter, f.intents = nil, nil
	f.mutex.Unlock()
	o.Recapture(file)
}

// IsRecaptureDue reports whether the file has been overwritten for a minute since its last capture.
func (o *OpenFile) IsRecaptureDue() bool {
	f := o.state
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.overwriter != nil && len(f.tentative) == 0 && time.Since(f.captureTime) >= recaptureInterval &&
		time.Now().After(o.nextRecapture)
}

// Recapture copies file for the writes to come, as its open did.
func (o *OpenFile) Recapture(file platform.File) {
	interceptor, f := o.interceptor, o.state
	o.nextRecapture = time.Now().Add(recaptureInterval / 10) // in case this attempt fails
	absolute, _ := file.Path()
	path := interceptor.Tree().RecordedPath(absolute)
	f.mutex.Lock()
	overwriter := f.overwriter
	f.mutex.Unlock()
	status, err := file.Stat()
	if err != nil || overwriter == nil || status.Size == 0 || status.Size > maxRecaptureBytes {
		return
	}
	if !interceptor.isPathOf(path, status.ID) {
		return
	}
	r := interceptor.beginRequestAs(overwriter)
	defer r.end()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	t, err := r.captureTentatively(f, edit{op: format.OpOverwrite}, editTarget{file, path, &status, false})
	if err != nil || t == nil {
		return
	}
	// The writer is not blocked, so the copy may mix two versions.
	if now, err := file.Stat(); err != nil || getChangeStamp(&now) != getChangeStamp(&status) {
		t.intent.Abort()
		return
	}
	f.tentative = append(f.tentative, t)
}
