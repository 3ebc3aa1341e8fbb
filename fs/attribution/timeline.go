package attribution

import (
	"slices"
	"sync/atomic"

	"stet/engine/format"
	"stet/fs/agent"
)

// maxIntervals bounds each list of a timeline. A process that started before the oldest interval loses its turn.
const maxIntervals = 8192

// interval is the time between the starts of two hook processes. It includes both, so what a hook repairs after a
// command is part of that command.
type interval struct {
	begin, end ProcessID // end is zero while the interval is open
}

func (i *interval) contains(process ProcessID) bool {
	return i.begin.compare(process) <= 0 && (i.end == ProcessID{} || process.compare(i.end) <= 0)
}

// call is one tool call.
type call struct {
	interval
	id         string
	kind       agent.ToolKind
	isSubagent bool
	label      *Label
	turnLabel  *Label // for a process that may belong to this call or to a parallel one
}

// timeline holds the events of one agent process, oldest first. Tracker.mutex guards all fields but current.
type timeline struct {
	current  atomic.Pointer[Label] // for the changes that the agent itself makes
	turn     format.TurnID         // empty between turns
	running  []*call
	commands []*call    // the shell commands, running or not
	gaps     []interval // from the end of a turn to the next prompt
}

func appendBounded[T any](list []T, element T) []T {
	return append(list[max(len(list)-maxIntervals+1, 0):], element)
}

func (t *timeline) record(now ProcessID, event Event) {
	switch event.Kind {
	case agent.EventPrompt:
		// A call that the user rejects has no event after it.
		t.endCalls(now, func(*call) bool { return true })
		t.setTurn(now, event.Turn)
	case agent.EventStop:
		t.endCalls(now, func(c *call) bool { return !c.isSubagent })
		t.setTurn(now, "")
	case agent.EventBeforeTool:
		t.beginCall(now, event)
	case agent.EventAfterTool:
		t.endCalls(now, func(c *call) bool { return c.id == event.CallID })
	}
	t.current.Store(t.findCurrentLabel())
}

func (t *timeline) setTurn(now ProcessID, turn format.TurnID) {
	if t.turn != "" && turn == "" {
		t.gaps = appendBounded(t.gaps, interval{begin: now})
	}
	if t.turn == "" && turn != "" && len(t.gaps) > 0 {
		t.gaps[len(t.gaps)-1].end = now
	}
	t.turn = turn
}

func (t *timeline) beginCall(now ProcessID, event Event) {
	if slices.ContainsFunc(t.running, func(c *call) bool { return c.id == event.CallID }) {
		return // the hook is registered twice
	}
	if !event.IsSubagent {
		t.setTurn(now, event.Turn) // another hook may have kept the turn from stopping
	}
	added := &call{
		begin: now, id: event.CallID, kind: event.ToolKind, isSubagent: event.IsSubagent,
		label: &event.Label, turnLabel: &Label{Turn: event.Turn},
	}
	t.running = appendBounded(t.running, added)
	if added.kind == agent.ToolShell {
		t.commands = appendBounded(t.commands, added)
	}
}

func (t *timeline) endCalls(now ProcessID, isSelected func(*call) bool) {
	t.running = slices.DeleteFunc(t.running, func(c *call) bool {
		if isSelected(c) {
			c.end = now
		}
		return c.end != ProcessID{}
	})
}

// findCurrentLabel returns the label of the running call that is most likely to change a file in the agent's process.
// If it knows only the turn it returns a new label, so that each event starts a new transaction.
func (t *timeline) findCurrentLabel() *Label {
	for _, kind := range []agent.ToolKind{agent.ToolEdit, agent.ToolShell, agent.ToolOther} {
		calls := slices.DeleteFunc(slices.Clone(t.running), func(c *call) bool { return c.kind != kind })
		if len(calls) == 1 {
			return calls[0].label
		}
		if len(calls) > 1 {
			label := &Label{Turn: calls[len(calls)-1].label.Turn}
			for _, running := range slices.Backward(calls) {
				label.parallel = append(label.parallel, running.label)
			}
			return label
		}
	}
	if t.turn == "" {
		return nil
	}
	return &Label{Turn: t.turn}
}

// listCommandsAt returns the shell commands that were running when process started.
func (t *timeline) listCommandsAt(process ProcessID) (calls []*call) {
	for _, command := range t.commands {
		if command.contains(process) {
			calls = append(calls, command)
		}
	}
	return calls
}

// isBetweenTurns reports whether process started between two turns, as a command that the user types does.
func (t *timeline) isBetweenTurns(process ProcessID) bool {
	return slices.ContainsFunc(t.gaps, func(gap interval) bool { return gap.contains(process) })
}
