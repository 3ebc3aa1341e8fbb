package guard

import (
	"sync"
	"time"

	"stet/fs/intercept"
	"stet/platform"
	"stet/platform/pathutil"
)

// maxCreationAge bounds how long after its open a file counts as just created. It is far below the idle timeout of a
// transaction.
const maxCreationAge = 100 * time.Millisecond

// creation is an open that the server has admitted for a name that did not exist.
type creation struct {
	thread       platform.PID
	path         string
	translatedAt int64
}

// creationTable has the file that each thread created last, until another call reaches the server for its path.
//
// Programs that copy or replace files set the mode, owner and times of each new one through the descriptor that created
// it. The server need not see those calls: the file has no earlier metadata to record, and the tracker records its
// final state once it has no writer. It is safe for concurrent use.
type creationTable struct {
	mutex    sync.Mutex
	byThread [16]creation // indexed by thread ID modulo its length
}

// update follows the server's reply to call. isCreation says that the server admitted it to create a file.
func (t *creationTable) update(call *intercept.Call, isCreation bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for index := range t.byThread {
		path := t.byThread[index].path
		if path != "" && (pathutil.IsWithin(path, call.Path) || pathutil.IsWithin(path, call.To)) {
			t.byThread[index] = creation{}
		}
	}
	// In these cases the server also admits a call that will fail.
	if isCreation && !call.KernelErrno && call.Privilege == intercept.PrivilegeSame {
		*t.getSlotLocked(call.Thread) = creation{thread: call.Thread, path: call.Path, translatedAt: call.TranslatedAt}
	}
}

// contains reports whether the thread of call has just created the file at its path.
func (t *creationTable) contains(call *intercept.Call) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	last := t.getSlotLocked(call.Thread)
	age := time.Duration(call.TranslatedAt - last.translatedAt)
	return last.thread == call.Thread && last.path == call.Path && age.Abs() < maxCreationAge
}

func (t *creationTable) getSlotLocked(thread platform.PID) *creation {
	return &t.byThread[int(thread)%len(t.byThread)]
}
