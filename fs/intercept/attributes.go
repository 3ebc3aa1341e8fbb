package intercept

import (
	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// SetAttributes records a change of mode, owner, times or extended attributes, which perform performs.
func (i *Interceptor) SetAttributes(tid platform.PID, at store.PathAt, perform func() error) (platform.Stat, error) {
	r := i.beginRequest(tid)
	defer r.end()
	prepared, err := r.prepareSetAttributes(at)
	if err != nil {
		return platform.Stat{}, err
	}
	return requireStatus(prepared.perform(at, perform))
}

// SetAttributes is [Interceptor.SetAttributes] for an open file.
func (h *Handle) SetAttributes(tid platform.PID, perform func() error) (platform.Stat, error) {
	r := h.beginRequest(tid)
	defer r.end()
	var status platform.Stat
	prepared, err := r.prepareHandleMetadata(h, tid)
	if err != nil {
		return status, err
	}
	err = perform()
	if err == nil {
		status, err = h.file.Stat()
	}
	if err != nil {
		prepared.Abort()
		return status, err
	}
	prepared.Commit(&status)
	return status, nil
}

// prepareHandleMetadata is prepareMetadata for the file of h.
func (r *request) prepareHandleMetadata(h *Handle, tid platform.PID) (*Prepared, error) {
	f := h.state
	f.mutex.Lock()
	isRecorded := f.isDirty && r.hasRecordedMetadata(f)
	f.mutex.Unlock()
	// Archivers and copiers set the attributes of each file that they have just written. The rules have allowed that
	// write, so this case needs neither them nor the status.
	if isRecorded {
		return r.prepareStatusUpdate(), nil
	}
	status, err := h.file.Stat()
	if err != nil || status.Links == 0 {
		return &Prepared{}, err
	}
	r.refreshCaller(tid)
	describe := func() (*format.State, error) { return format.DescribeFile(h.file, &status) }
	return r.prepareMetadata(r.getPathForAttributes(h, &status), &status, describe)
}

// hasRecordedMetadata reports whether a change to the metadata of f needs no entry. The caller holds f.mutex.
func (r *request) hasRecordedMetadata(f *fileState) bool {
	return f.lastWriter == r.txn && f.hasMetadataEntry && !f.hasNewestTentative()
}

// prepareStatusUpdate returns an operation that only updates the After of the file's entries.
func (r *request) prepareStatusUpdate() *Prepared {
	return newPrepared(nil, func(after *platform.Stat) {
		if after != nil {
			r.interceptor.commitStatus(after)
		}
	})
}

// getPathForAttributes returns the path of h. It skips the validation if the transaction has recorded the file's
// metadata, because no entry will be written then.
func (r *request) getPathForAttributes(h *Handle, status *platform.Stat) format.Path {
	f := h.state
	f.mutex.Lock()
	f.revalidate(status)
	hasMetadataEntry := f.lastWriter == r.txn && f.hasMetadataEntry
	f.mutex.Unlock()
	if !hasMetadataEntry {
		return h.resolvePath(status)
	}
	return r.interceptor.handles.getPath(h)
}

func (r *request) prepareSetAttributes(at store.PathAt) (*Prepared, error) {
	status, err := at.Dir.Stat(at.Name)
	if err != nil {
		return nil, err
	}
	if r.isUnrecordedTemporary(at.Path, &status) {
		r.trace(decisionPassed, format.OpChmod, at.Path)
		return &Prepared{}, nil
	}
	return r.prepareMetadata(at.Path, &status, func() (*format.State, error) { return store.Describe(at, &status) })
}

// prepareMetadata records the metadata of the file, unless the transaction has done so already.
func (r *request) prepareMetadata(
	path format.Path, status *platform.Stat, describe func() (*format.State, error),
) (*Prepared, error) {
	if err := r.checkRules(format.OpChmod, path, status); err != nil {
		return nil, err
	}
	f := r.interceptor.files.lock(status.ID)
	defer r.interceptor.files.unlock(f)
	if status.Kind() != platform.KindDir { // a directory's times change with its entries
		f.revalidate(status)
	}
	if r.hasRecordedMetadata(f) {
		f.isDirty = true
		return r.prepareStatusUpdate(), nil
	}
	e := r.newEntry(format.OpChmod, path)
	var err error
	e.Before, err = describe()
	if err != nil {
		return nil, err
	}
	intent, err := r.recordIntent(e)
	if err != nil {
		return nil, err
	}
	return newPrepared(intent, func(after *platform.Stat) {
		r.commitIntent(intent, after, func(f *fileState) { f.hasMetadataEntry = true })
	}), nil
}
