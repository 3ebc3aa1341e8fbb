package tracker

import (
	"maps"
	"slices"

	"stet/fs/intercept"
	"stet/platform"
	"stet/platform/pathutil"
)

// findFile returns the open file with the given identity, or nil.
func (t *table) findFile(id platform.FileID) *openFile {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.files[id]
}

// addFile notes that session may write to f.
func (t *table) addFile(f *openFile, session *intercept.Session) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.files[f.id] = f
	if !slices.Contains(f.sessions, session) {
		f.sessions = append(f.sessions, session)
	}
}

func (t *table) removeFile(f *openFile) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	delete(t.files, f.id)
	delete(t.parked, f)
}

// listFiles returns all open files.
func (t *table) listFiles() []*openFile {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return slices.Collect(maps.Values(t.files))
}

// listExclusiveFiles returns the files that session, and no other, has open.
func (t *table) listExclusiveFiles(session *intercept.Session) (files []*openFile) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, f := range t.files {
		if len(f.sessions) == 1 && f.sessions[0] == session {
			files = append(files, f)
		}
	}
	return files
}

// removeSession forgets session, or all sessions if it is nil, and returns the files that no other has open.
func (t *table) removeSession(session *intercept.Session) (unused []*openFile) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	delete(t.removedOpen, session)
	for _, f := range t.files {
		f.sessions = slices.DeleteFunc(f.sessions, func(s *intercept.Session) bool {
			return session == nil || s == session
		})
		if len(f.sessions) == 0 {
			unused = append(unused, f)
		}
	}
	return unused
}

// countDescriptors returns the number of open files that are not parked.
func (t *table) countDescriptors() int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return len(t.files) - len(t.parked)
}

// setParkedPath sets the path at which f can be opened again. An empty path says that f has a descriptor.
func (t *table) setParkedPath(f *openFile, path string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if path == "" {
		delete(t.parked, f)
	} else {
		t.parked[f] = path
	}
}

func (t *table) getParkedPath(f *openFile) string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.parked[f]
}

// renameParkedLocked updates the paths of parked files after the rename of a directory.
func (t *table) renameParkedLocked(rename *intercept.Call) {
	for f, path := range t.parked {
		if pathutil.IsWithin(path, rename.Path) {
			t.parked[f] = rename.To + path[len(rename.Path):]
		} else if rename.Rename&platform.RenameExchange != 0 && pathutil.IsWithin(path, rename.To) {
			t.parked[f] = rename.Path + path[len(rename.To):]
		}
	}
}

// addRemovedOpen notes that the file id, which session removed from path, is an object that a process has open.
func (t *table) addRemovedOpen(session *intercept.Session, id platform.FileID, path string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.removedOpen[session] == nil {
		t.removedOpen[session] = map[platform.FileID]string{}
	}
	t.removedOpen[session][id] = path
}

// findRemovedOpen returns the path that addRemovedOpen noted for id in a session that has not ended, or "".
func (t *table) findRemovedOpen(id platform.FileID) string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, paths := range t.removedOpen {
		if path := paths[id]; path != "" {
			return path
		}
	}
	return ""
}
