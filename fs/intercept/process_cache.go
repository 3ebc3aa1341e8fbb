package intercept

import (
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"stet/fs/agent"
	"stet/fs/attribution"
	"stet/platform"
	"stet/policy/programs"
)

// maxCachedCallers bounds the processCache, each entry of which holds up to two descriptors.
const maxCachedCallers = 48

// callerInfo describes one calling thread until it executes another program.
type callerInfo struct {
	session     *Session
	process     *platform.Process // nil if the caller is unknown
	program     *programs.Program // parsed from process; nil if that is
	kind        agent.ProcessKind
	fixedLabel  *attribution.Label // set for a process that is not running
	labelSource atomic.Pointer[labelSource]

	mutex            sync.Mutex
	thread           *platform.Thread // nil after eviction from the processCache
	lineage          []platform.Process
	isGeneralPurpose func() bool // the program is a shell, an interpreter or the like

	isStetOnce sync.Once
	isStet     bool // the program is stet
}

// processCache holds the most recent callers by thread ID. It is safe for concurrent use.
type processCache struct {
	byThread *lru.Cache[platform.PID, *callerInfo]
}

func newProcessCache() processCache {
	// The constructor fails only for a size below 1.
	byThread, _ := lru.NewWithEvict(maxCachedCallers, func(_ platform.PID, info *callerInfo) { info.closeThread() })
	return processCache{byThread}
}

// get returns the caller for tid, or nil if none is cached or the thread has since exited or changed its program.
func (c processCache) get(tid platform.PID) *callerInfo {
	info, isCached := c.byThread.Get(tid)
	if !isCached || !info.isCurrent() {
		return nil
	}
	return info
}

// put caches info. An earlier value for tid is removed first, because Add would replace it without closing it.
func (c processCache) put(tid platform.PID, info *callerInfo) {
	for {
		isCached, _ := c.byThread.ContainsOrAdd(tid, info)
		if !isCached {
			return
		}
		c.byThread.Remove(tid)
	}
}

func (c processCache) clear() { c.byThread.Purge() }

// identifyCaller describes the thread tid, which must still be blocked in its call. If session is nil, it is found from
// the thread's ancestors.
func (i *Interceptor) identifyCaller(tid platform.PID, session *Session) *callerInfo {
	if cached := i.processes.get(tid); cached != nil {
		return cached
	}
	info := readCaller(tid)
	info.session = session
	pid := platform.PID(0)
	if info.process != nil {
		pid = info.process.PID
	}
	if session == nil {
		info.session = i.SessionOf(pid)
	} else if session.survivorID.Load() != nil {
		// A run started by a process that outlived its own run has a new session, but shares the guard.
		if inner := i.SessionOf(pid); inner != nil && inner.Top != 0 {
			info.session = inner
		}
	}
	if info.thread != nil {
		i.processes.put(tid, info)
	}
	return info
}

// readCaller inspects the thread tid. If that fails, the result has no thread and no process.
func readCaller(tid platform.PID) *callerInfo {
	info := &callerInfo{}
	info.isGeneralPurpose = sync.OnceValue(func() bool { return info.session.Rules.IsGeneralPurpose(info.Lineage()) })
	thread, err := platform.OpenThread(tid)
	if err != nil {
		return info
	}
	process, err := thread.ReadProcess()
	if err != nil {
		thread.Close()
		return info
	}
	info.thread, info.process, info.kind = thread, &process, agent.Classify(&process)
	info.program = new(programs.Parse(&process))
	return info
}

func (c *callerInfo) isCurrent() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.thread != nil && c.thread.IsUnchanged()
}

func (c *callerInfo) closeThread() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.thread.Close()
	c.thread = nil
}

// Lineage implements [policy.Caller].
func (c *callerInfo) Lineage() []platform.Process {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.lineage != nil || c.process == nil {
		return c.lineage
	}
	process := *c.process
	for {
		c.lineage = append(c.lineage, process)
		if process.Parent == c.session.Top || len(c.lineage) == maxAncestors {
			return c.lineage
		}
		parent, err := platform.ReadProcess(process.Parent)
		if err != nil {
			return c.lineage
		}
		process = parent
	}
}
