package intercept

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"stet/engine/format"
	"stet/fs/agent"
	"stet/fs/attribution"
	"stet/platform"
	"stet/policy"
)

// SessionSpec describes a session that is about to begin.
type SessionSpec struct {
	ID    format.SessionID
	Rules *policy.Rules
	// Top is a subreaper whose descendants form the session. With 0, the session is the default one: it contains all
	// other processes, and replaces the previous default session.
	Top platform.PID
}

// Session is one run with all its descendants, or the default session.
type Session struct {
	SessionSpec
	interceptor *Interceptor
	startTime   time.Time
	topStart    uint64
	unbind      func()
	agentFiles  agent.StateClassifier
	turns       attribution.Tracker
	// survivorID replaces ID after Detach.
	survivorID atomic.Pointer[format.SessionID]

	otherWorkspaces otherWorkspaces
	temporary       temporaryFiles

	mutex sync.Mutex // guards txns
	txns  []format.TxnID
}

// binding is a set of protected roots that apply to every process.
type binding struct {
	rules     *policy.Rules
	startTime time.Time
}

// BeginSession starts a session.
func (i *Interceptor) BeginSession(spec SessionSpec) *Session {
	s := &Session{SessionSpec: spec, interceptor: i, startTime: time.Now()}
	if spec.Top != 0 {
		_, s.topStart, _ = platform.ReadParent(spec.Top)
	}
	s.unbind = s.Bind(spec.Rules)
	replaced := i.sessions.add(s)
	if replaced != nil {
		replaced.End()
	}
	i.processes.clear()
	return s
}

// Bind applies the roots that the user added to rules to every process, until release is called.
func (s *Session) Bind(rules *policy.Rules) (release func()) {
	b := &binding{rules.SelectUserRoots(), time.Now()}
	if b.rules == nil {
		return func() {}
	}
	s.interceptor.sessions.addBinding(b)
	s.interceptor.CloseTransactions() // within a transaction, the rules are checked only for the first write to a file
	return func() { s.interceptor.sessions.removeBinding(b) }
}

// Transactions returns the session's transactions so far, oldest first.
func (s *Session) Transactions() []format.TxnID {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.txns)
}

func (s *Session) addTransaction(id format.TxnID) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.txns = append(s.txns, id)
}

// Identity returns the ID under which the session's changes are recorded now, and whether that ID is a run's.
func (s *Session) Identity() (id format.SessionID, inRun bool) {
	if survivorID := s.survivorID.Load(); survivorID != nil {
		return *survivorID, false
	}
	return s.ID, s.Top != 0
}

// Detach closes the session's transactions. Its processes keep their rules, and their further changes are recorded
// under survivorID, which is not a run.
func (s *Session) Detach(survivorID format.SessionID) {
	s.survivorID.Store(&survivorID)
	s.interceptor.closeTransactionsIf(func(t *txn) bool { return t.key.session == s })
	if tracker := s.interceptor.getTracker(); tracker != nil {
		tracker.SplitSession(s)
	}
}

// End closes the session's transactions and releases its protected roots.
func (s *Session) End() {
	interceptor := s.interceptor
	interceptor.sessions.remove(s)
	s.unbind()
	interceptor.endTracking(s)
	interceptor.closeTransactionsIf(func(t *txn) bool { return t.key.session == s })
	interceptor.processes.clear()
}

// maxAncestors bounds a walk up the process tree, in which reused process IDs can form a cycle.
const maxAncestors = 4096

// SessionOf returns the session of the process pid. It returns nil only before the default session has begun.
func (i *Interceptor) SessionOf(pid platform.PID) *Session {
	defaultSession, hasRuns := i.sessions.getDefault()
	for depth := 0; hasRuns && pid > 0 && depth < maxAncestors; depth++ {
		parent, start, err := platform.ReadParent(pid)
		if err != nil {
			break
		}
		if run := i.sessions.getRun(pid); run != nil && run.topStart == start {
			return run
		}
		pid = parent
	}
	return defaultSession
}

// NewestRun returns the top process of the run that began last, or 0 if there is none. A front end that is not told
// the caller of a request uses it instead.
func (i *Interceptor) NewestRun() platform.PID { return i.sessions.findNewestRun() }

// sessionTable holds the active sessions and the roots that they have bound.
type sessionTable struct {
	mutex          sync.Mutex // guards the fields, except that bindings can be read without it
	defaultSession *Session
	runs           map[platform.PID]*Session // by top process
	bindings       atomic.Pointer[[]*binding]
}

// add registers s, and returns the default session that it replaces, or nil.
func (t *sessionTable) add(s *Session) (replaced *Session) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if s.Top == 0 {
		replaced, t.defaultSession = t.defaultSession, s
	} else {
		t.runs[s.Top] = s
	}
	return replaced
}

func (t *sessionTable) remove(s *Session) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.runs[s.Top] == s {
		delete(t.runs, s.Top)
	}
}

func (t *sessionTable) getDefault() (s *Session, hasRuns bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.defaultSession, len(t.runs) > 0
}

func (t *sessionTable) getRun(top platform.PID) *Session {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.runs[top]
}

func (t *sessionTable) findNewestRun() (top platform.PID) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for pid, run := range t.runs {
		if top == 0 || run.startTime.After(t.runs[top].startTime) {
			top = pid
		}
	}
	return top
}

func (t *sessionTable) addBinding(b *binding) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.bindings.Store(new(append(slices.Clone(*t.bindings.Load()), b)))
}

func (t *sessionTable) removeBinding(b *binding) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	remaining := slices.DeleteFunc(slices.Clone(*t.bindings.Load()), func(other *binding) bool { return other == b })
	t.bindings.Store(&remaining)
}
