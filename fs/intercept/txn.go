package intercept

import (
	"maps"
	"slices"
	"sync"
	"time"

	"stet/fs/attribution"
	"stet/platform"
)

// txnIdleTimeout is how long a process group must change no file for its transaction to end.
const txnIdleTimeout = 2 * time.Second

// maxTxnFiles bounds txn.files. Dropping a file from it can cause a redundant capture, but no loss.
const maxTxnFiles = 1 << 16

type txnKey struct {
	session *Session
	group   platform.PID
	label   *attribution.Label // nil outside an agent's turn
}

// txn is an open transaction. Each of its manifests is created with its first entry.
type txn struct {
	interceptor *Interceptor
	key         txnKey

	// txnTable.mutex guards these fields.
	timer        *time.Timer
	lastActive   time.Time
	requestCount int // the transaction is not idle during a long capture
	isClosed     bool
	files        []*fileState // those of which it has been the last writer; each element holds a reference

	manifestMutex sync.Mutex // guards the fields below
	// An agent's own state has a separate manifest, so that an undo of the agent's changes does not revert it.
	agentState manifestWriter
	changes    map[*attribution.Label]*manifestWriter // more than one only during an agent's parallel edits
}

// txnTable holds the open transactions.
type txnTable struct {
	mutex sync.Mutex
	byKey map[txnKey]*txn
}

// acquire counts one more request in the transaction for key, which it opens if necessary.
func (table *txnTable) acquire(interceptor *Interceptor, key txnKey) *txn {
	table.mutex.Lock()
	defer table.mutex.Unlock()
	t := table.byKey[key]
	if t == nil {
		t = &txn{interceptor: interceptor, key: key, changes: map[*attribution.Label]*manifestWriter{}}
		t.timer = time.AfterFunc(txnIdleTimeout, t.closeIfIdle)
		table.byKey[key] = t
	}
	t.requestCount++
	return t
}

// release ends a request in t. It returns the files beyond the limit, and whether t waited for this request to close.
func (table *txnTable) release(t *txn) (excess []*fileState, shouldClose bool) {
	table.mutex.Lock()
	defer table.mutex.Unlock()
	t.requestCount--
	t.lastActive = time.Now()
	if len(t.files) > maxTxnFiles {
		excess, t.files = t.files[:maxTxnFiles/2], t.files[maxTxnFiles/2:]
	}
	return excess, t.isClosed && t.requestCount == 0
}

// addFile appends f to t.files and reports true, unless t is closed.
func (table *txnTable) addFile(t *txn, f *fileState) bool {
	table.mutex.Lock()
	defer table.mutex.Unlock()
	if !t.isClosed {
		t.files = append(t.files, f)
	}
	return !t.isClosed
}

// checkIdle reports whether t has reached its idle timeout, and restarts its timer if not.
func (table *txnTable) checkIdle(t *txn) bool {
	table.mutex.Lock()
	defer table.mutex.Unlock()
	remaining := txnIdleTimeout - time.Since(t.lastActive)
	if t.requestCount > 0 {
		remaining = txnIdleTimeout
	}
	if remaining > 0 && !t.isClosed {
		t.timer.Reset(remaining)
	}
	return remaining <= 0
}

// removeIf removes and returns the selected transactions. The caller must close them.
func (table *txnTable) removeIf(isSelected func(*txn) bool) []*txn {
	table.mutex.Lock()
	defer table.mutex.Unlock()
	removed := slices.DeleteFunc(slices.Collect(maps.Values(table.byKey)), func(t *txn) bool { return !isSelected(t) })
	for _, t := range removed {
		delete(table.byKey, t.key)
	}
	return removed
}

// markClosed stops t's timer. It returns t's files, and whether a request is still running.
func (table *txnTable) markClosed(t *txn) (files []*fileState, isBusy bool) {
	table.mutex.Lock()
	defer table.mutex.Unlock()
	t.isClosed = true
	t.timer.Stop()
	files, t.files = t.files, nil
	return files, t.requestCount > 0
}

func (t *txn) closeIfIdle() {
	if t.interceptor.txns.checkIdle(t) {
		t.interceptor.closeTransactionsIf(func(other *txn) bool { return other == t })
	}
}

// close ends a transaction that has been removed from its table. If a request is running, the manifests stay open
// until the last request calls close again.
func (t *txn) close() {
	files, isBusy := t.interceptor.txns.markClosed(t)
	t.releaseFiles(files)
	if session := t.key.session; session != nil {
		session.temporary.forgetTransaction(t)
	}
	t.manifestMutex.Lock()
	defer t.manifestMutex.Unlock()
	if !isBusy {
		for _, writer := range t.changes {
			writer.close()
		}
		t.agentState.close()
	}
}

// releaseFiles drops t's references to files, and its role as their last writer.
func (t *txn) releaseFiles(files []*fileState) {
	for _, f := range files {
		f.mutex.Lock()
		if f.lastWriter == t {
			f.lastWriter = nil
		}
		t.interceptor.files.unlock(f)
	}
}
