package intercept

import (
	"sync"

	"stet/engine/format"
	"stet/fs/agent"
	"stet/platform"
)

// maxCreators bounds temporaryCreators. Dropping a creator only makes a tool's cleanup count as a loss.
const maxCreators = 1 << 14

// processKey identifies a process even if its id is used again.
type processKey struct {
	pid   platform.PID
	start uint64
}

// temporaryCreators records which tool created each topmost temporary file or directory of a session, so that a tool's
// cleanup is recognised in a later transaction too. The zero value is ready for use.
type temporaryCreators struct {
	mutex  sync.Mutex
	byPath map[format.Path]processKey
}

// findLocked returns path or its ancestor that has a creator, or "".
func (c *temporaryCreators) findLocked(path format.Path) format.Path {
	for len(c.byPath) > 0 {
		if _, ok := c.byPath[path]; ok {
			return path
		}
		if path == path.Parent() {
			break
		}
		path = path.Parent()
	}
	return ""
}

// add records the creator of path, which is nil if it is not a tool.
func (c *temporaryCreators) add(path format.Path, creator *platform.Process) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.byPath, path)
	if creator == nil || c.findLocked(path) != "" {
		return
	}
	if c.byPath == nil || len(c.byPath) >= maxCreators {
		c.byPath = map[format.Path]processKey{}
	}
	c.byPath[path] = processKey{creator.PID, creator.Start}
}

// forget ends the ownership of whatever contains path, because a file from elsewhere has been put there.
func (c *temporaryCreators) forget(path format.Path) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.byPath, c.findLocked(path))
}

// isCreator reports whether process created path or a directory that contains it.
func (c *temporaryCreators) isCreator(path format.Path, process *platform.Process) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	creator, ok := c.byPath[c.findLocked(path)]
	return ok && process != nil && creator == processKey{process.PID, process.Start}
}

// getTool returns the caller's process, or nil for an agent, a shell or the like, whose files may be the user's work.
func (c *callerInfo) getTool() *platform.Process {
	if c.kind != agent.KindOther || c.isGeneralPurpose() {
		return nil
	}
	return c.process
}

// isOwnTemporary reports whether path is in a temporary file or directory that the calling tool created.
func (r *request) isOwnTemporary(path format.Path) bool {
	return r.options.PassTemporary && path.IsExternal() &&
		r.caller.session.temporary.creators.isCreator(path, r.caller.process)
}

// maxCreations bounds a creationLog, which is cleared when it is full. A dropped record only makes an undo of the
// session restore a temporary file.
const maxCreations = 1 << 18

// creationLog records when a session created each temporary file that has no create entry. The entry for the file's
// removal carries that time, so that an undo of the whole session does not restore it. The zero value is ready for use.
type creationLog struct {
	mutex  sync.Mutex
	byFile map[platform.FileID]creation
}

type creation struct {
	sessionID format.SessionID // changes with [Session.Detach]
	time      format.Timestamp
}

func (l *creationLog) add(id platform.FileID, sessionID format.SessionID) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.byFile == nil || len(l.byFile) >= maxCreations {
		l.byFile = map[platform.FileID]creation{}
	}
	l.byFile[id] = creation{sessionID, format.Now()}
}

func (l *creationLog) remove(id platform.FileID) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.byFile, id)
}

// getTime returns when the file id was created under sessionID, or 0 if it was not.
func (l *creationLog) getTime(id platform.FileID, sessionID format.SessionID) format.Timestamp {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if record := l.byFile[id]; record.sessionID == sessionID {
		return record.time
	}
	return 0
}
