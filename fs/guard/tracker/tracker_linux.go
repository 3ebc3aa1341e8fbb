package tracker

import (
	"sync"
	"time"

	"stet/fs/intercept"
	"stet/platform"
)

const (
	minPollInterval = 10 * time.Millisecond
	maxPollInterval = 2 * time.Second
	// filePollInterval is added to the poll interval of open files for each one, which bounds their share of a CPU.
	filePollInterval = time.Millisecond
	// flushTimeout bounds how long Flush waits for calls that the kernel may still be performing.
	flushTimeout = 200 * time.Millisecond
)

// Tracker holds the pending calls and open files of all sessions of one workspace. It is safe for concurrent use.
type Tracker struct {
	interceptor *intercept.Interceptor
	table       table
	directories directoryCache
	// descriptorLimit is the number of open files above which further ones are tracked by path.
	descriptorLimit int

	timer        *time.Timer
	pollMutex    sync.Mutex // serialises poll, and guards nextFilePoll
	nextFilePoll time.Time
}

// For returns the tracker of interceptor, which the first call creates.
func For(interceptor *intercept.Interceptor) *Tracker {
	return interceptor.AttachTracker(func() intercept.Tracker { return newTracker(interceptor) }).(*Tracker)
}

func newTracker(interceptor *intercept.Interceptor) *Tracker {
	t := &Tracker{interceptor: interceptor, descriptorLimit: getDescriptorLimit()}
	t.table.claims = map[platform.FileID]*pendingCall{}
	t.table.files = map[platform.FileID]*openFile{}
	t.table.parked = map[*openFile]string{}
	t.table.removedOpen = map[*intercept.Session]map[platform.FileID]string{}
	t.timer = time.AfterFunc(maxPollInterval, t.poll)
	t.timer.Stop()
	return t
}

// ResolveReturned resolves the calls whose threads have made a later call. It follows each Admit, once the caller
// has its answer.
func (t *Tracker) ResolveReturned() {
	for _, p := range t.table.selectCalls(func(p *pendingCall) bool { return p.hasReturned }) {
		t.tryResolve(p)
	}
}

// Flush brings the records up to date with every call that has finished and every file that is open.
func (t *Tracker) Flush() {
	deadline := time.Now().Add(flushTimeout)
	for _, p := range t.table.selectCalls(isAnswered) {
		waitUntil(func() bool {
			current := t.tryResolve(p)
			return current == stateResolved || current == stateRunning && time.Now().After(deadline)
		})
	}
	for _, f := range t.table.listFiles() {
		t.withClaim(f, func() { t.refreshFile(f) })
	}
	t.directories.clear()
}

// EndSession resolves the calls of session and closes its open files. A nil session stands for all.
// Its processes must have exited, or be unable to make further calls.
func (t *Tracker) EndSession(session *intercept.Session) {
	isEnded := func(p *pendingCall) bool { return isAnswered(p) && (session == nil || p.session == session) }
	for _, p := range t.table.selectCalls(isEnded) {
		t.table.markReturned(p.call.Thread)
		waitUntil(func() bool { return t.tryResolve(p) == stateResolved })
	}
	for _, f := range t.table.removeSession(session) {
		t.withClaim(f, func() { t.closeFile(f) })
	}
	t.directories.clear()
}

// SplitSession implements [intercept.Tracker].
func (t *Tracker) SplitSession(session *intercept.Session) {
	for _, f := range t.table.listExclusiveFiles(session) {
		t.withClaim(f, func() {
			if f.record != nil {
				t.withDescriptor(f, f.record.Split)
			}
		})
	}
}

// releaseMount closes the descriptors that would make an unmount of mountID fail with EBUSY.
func (t *Tracker) releaseMount(mountID uint64) {
	t.Flush()
	for _, f := range t.table.listFiles() {
		if f.mountID == mountID {
			t.withClaim(f, func() { t.closeFile(f) })
		}
	}
}

// poll resolves what no later call has, at growing intervals while no call arrives.
func (t *Tracker) poll() {
	t.pollMutex.Lock()
	defer t.pollMutex.Unlock()
	for _, p := range t.table.selectCalls(isAnswered) {
		t.tryResolve(p)
	}
	if time.Now().After(t.nextFilePoll) {
		files := t.table.listFiles()
		for _, f := range files {
			t.pollFile(f)
		}
		t.nextFilePoll = time.Now().Add(time.Duration(len(files)) * filePollInterval)
	}
	t.directories.clear()
	t.table.schedulePoll(t.timer)
}

// waitUntil polls condition with exponential backoff.
func waitUntil(condition func() bool) {
	const minDelay, maxDelay = 20 * time.Microsecond, 2 * time.Millisecond
	for delay := minDelay; !condition(); delay = min(2*delay, maxDelay) {
		time.Sleep(delay)
	}
}
