package attribution

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"stet/engine/format"
	"stet/fs/agent"
	"stet/platform"
)

// maxAgents is the number of agents above which those that have exited are dropped.
const maxAgents = 64

// ProcessID identifies a process, and orders processes by their start.
type ProcessID struct {
	Start uint64
	PID   platform.PID
}

// compare uses the PID within one tick of the clock, which is 10 ms on Linux.
func (p ProcessID) compare(other ProcessID) int {
	return cmp.Or(cmp.Compare(p.Start, other.Start), cmp.Compare(p.PID, other.PID))
}

// ReadAncestry returns the process pid and its ancestors, up to and including top. It stops at one that has exited.
func ReadAncestry(pid, top platform.PID) (ancestry []ProcessID) {
	const maxDepth = 4096 // reused process IDs can form a cycle
	for pid > 0 && len(ancestry) < maxDepth {
		parent, start, err := platform.ReadParent(pid)
		if err != nil {
			break
		}
		ancestry = append(ancestry, ProcessID{Start: start, PID: pid})
		if pid == top {
			break
		}
		pid = parent
	}
	return ancestry
}

// Label describes a tool call. Changes with different *Label values never share a transaction.
type Label struct {
	Turn    format.TurnID
	Tool    format.Text // empty if only the turn is known
	Command string      // the shell command, or the tool and its file; empty if the call is not known
	// Paths are the files that an edit tool names.
	Paths []format.Path

	parallel []*Label // if only the turn is known, the calls that are running
}

// SelectByPath returns the one of several parallel edits that changes path, or else l, which may be nil.
func (l *Label) SelectByPath(path format.Path) *Label {
	if l == nil {
		return nil
	}
	// An agent may write to a temporary file, whose name extends the file's.
	isTemporary := func(edited format.Path) bool { return strings.HasPrefix(string(path), string(edited)+".") }
	result := l
	for _, edit := range l.parallel {
		if slices.Contains(edit.Paths, path) {
			return edit
		}
		if slices.ContainsFunc(edit.Paths, isTemporary) {
			result = edit
		}
	}
	return result
}

// Event is one call of an agent's hook.
type Event struct {
	Label
	Kind       agent.EventKind
	ToolKind   agent.ToolKind
	CallID     string
	IsSubagent bool
}

// Source yields the label of one process. The zero value is a process that belongs to no turn.
type Source struct {
	label *Label
	agent *timeline // if set, the label changes with this agent's events
}

// GetLabel returns the label for a change that the process makes now, or nil.
func (s Source) GetLabel() *Label {
	if s.agent != nil {
		return s.agent.current.Load()
	}
	return s.label
}

// Tracker follows the agents of one session. The zero value is ready for concurrent use.
type Tracker struct {
	generation atomic.Uint64

	mutex  sync.Mutex // guards agents, and their timelines
	agents map[ProcessID]*timeline
}

// GetGeneration returns a number that changes when a [Source] may have become stale. It is 0 before the first event.
func (t *Tracker) GetGeneration() uint64 { return t.generation.Load() }

// Record adds an event of the agent that is the process owner. The start of the process hook is the event's time,
// because that is comparable with the start of other processes.
func (t *Tracker) Record(owner, hook ProcessID, event Event) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.agents == nil {
		t.agents = map[ProcessID]*timeline{}
	}
	if t.agents[owner] == nil {
		if len(t.agents) >= maxAgents {
			maps.DeleteFunc(t.agents, func(process ProcessID, _ *timeline) bool {
				return !slices.Contains(ReadAncestry(process.PID, process.PID), process)
			})
		}
		t.agents[owner] = &timeline{}
		t.generation.Add(1)
	}
	t.agents[owner].record(hook, event)
}

// Process describes a process to [Tracker.FindSource].
type Process struct {
	Ancestry []ProcessID // as ReadAncestry returns it
	// InRun means that an orphan among the ancestors descends from the run's command, and so may be an agent's.
	InRun bool
	// GetCommand returns the shell command that the process seems to run. It decides between parallel calls.
	GetCommand func() string
}

// FindSource returns the source of a process's label.
func (t *Tracker) FindSource(process Process) Source {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	var source Source
	hasAgent := false
	// The outermost command decides, so that undoing it includes the work of an agent that it started.
	for index, ancestor := range slices.Backward(process.Ancestry) {
		owner := t.agents[ancestor]
		if owner == nil {
			continue
		}
		hasAgent, source = true, Source{agent: owner}
		for _, descendant := range slices.Backward(process.Ancestry[:index]) {
			if label := selectLabel(owner.listCommandsAt(descendant), process.GetCommand); label != nil {
				return Source{label: label}
			}
			if owner.isBetweenTurns(descendant) {
				source = Source{}
				break
			}
		}
	}
	if hasAgent || !process.InRun || len(process.Ancestry) < 2 {
		return source
	}
	orphan := process.Ancestry[len(process.Ancestry)-2] // the run's top process has adopted it
	var calls []*call
	for _, owner := range t.agents {
		calls = append(calls, owner.listCommandsAt(orphan)...)
	}
	return Source{label: selectLabel(calls, process.GetCommand)}
}

// selectLabel returns the label of the one of calls that a process belongs to, or nil if there is none.
func selectLabel(calls []*call, getCommand func() string) *Label {
	switch len(calls) {
	case 0:
		return nil
	case 1:
		return calls[0].label
	}
	slices.SortFunc(calls, func(a, b *call) int { return b.begin.compare(a.begin) })
	command := getCommand()
	if index := slices.IndexFunc(calls, func(c *call) bool { return c.label.Command == command }); index >= 0 {
		return calls[index].label
	}
	return calls[0].turnLabel
}

// FindAgent returns the first process of ancestry that is an agent.
func FindAgent(ancestry []ProcessID) (ProcessID, bool) {
	for _, ancestor := range ancestry {
		process, err := platform.ReadProcess(ancestor.PID)
		if err == nil && agent.Identify(&process) != nil {
			return ancestor, true
		}
	}
	return ProcessID{}, false
}
