package attribution

import (
	"testing"

	"stet/engine/format"
	"stet/fs/agent"
)

// fixture is a run with one agent. Each process that it starts is newer than the previous one.
type fixture struct {
	t          *testing.T
	tracker    Tracker
	clock      uint64
	top, agent ProcessID
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	f.top = f.startProcess()
	f.agent = f.startProcess()
	return f
}

func (f *fixture) startProcess() ProcessID {
	f.clock++
	return ProcessID{Start: f.clock, PID: 1}
}

func (f *fixture) sendEvent(event Event) { f.tracker.Record(f.agent, f.startProcess(), event) }

func (f *fixture) beginCall(turn format.TurnID, kind agent.ToolKind, command string) Label {
	label := Label{Turn: turn, Tool: "tool", Command: command}
	f.sendEvent(Event{Label: label, Kind: agent.EventBeforeTool, ToolKind: kind, CallID: command})
	return label
}

// expectLabel checks the label of the process with ancestry, which omits the top process. The zero Label is none.
func (f *fixture) expectLabel(expected Label, command string, ancestry ...ProcessID) {
	f.t.Helper()
	process := Process{Ancestry: append(ancestry, f.top), InRun: true, GetCommand: func() string { return command }}
	var actual Label
	if label := f.tracker.FindSource(process).GetLabel(); label != nil {
		actual = *label
	}
	if actual.Turn != expected.Turn || actual.Tool != expected.Tool || actual.Command != expected.Command {
		f.t.Errorf("label is %+v, expected %+v", actual, expected)
	}
}

func TestParallelCalls(t *testing.T) {
	f := newFixture(t)
	f.sendEvent(Event{Kind: agent.EventPrompt, Turn: "one"})
	first := f.beginCall("one", agent.ToolShell, "make")
	second := f.beginCall("one", agent.ToolShell, "rm x")
	shell := f.startProcess()
	f.expectLabel(first, "make", shell, f.agent)
	f.expectLabel(second, "rm x", shell, f.agent)
	f.expectLabel(Label{Turn: "one"}, "unknown", shell, f.agent)
	f.expectLabel(f.beginCall("one", agent.ToolEdit, "Edit a"), "", f.agent)
	f.beginCall("one", agent.ToolEdit, "Edit b")
	f.expectLabel(Label{Turn: "one"}, "", f.agent)
}

func TestParallelEditsAreSelectedByPath(t *testing.T) {
	f := newFixture(t)
	for _, path := range []format.Path{"a", "a.b"} {
		label := Label{Turn: "one", Command: string(path), Paths: []format.Path{path}}
		f.sendEvent(Event{Label: label, Kind: agent.EventBeforeTool, ToolKind: agent.ToolEdit, CallID: string(path)})
	}
	label := f.tracker.FindSource(Process{Ancestry: []ProcessID{f.agent}}).GetLabel()
	for path, expected := range map[format.Path]string{"a": "a", "a.tmp.1": "a", "a.b": "a.b", "other": ""} {
		if actual := label.SelectByPath(path).Command; actual != expected {
			t.Errorf("the call for %s is %q, expected %q", path, actual, expected)
		}
	}
}

func TestProcessesAcrossTurns(t *testing.T) {
	f := newFixture(t)
	mcpServer, unrelated := f.startProcess(), f.startProcess()
	f.sendEvent(Event{Kind: agent.EventPrompt, Turn: "one"})
	serve := f.beginCall("one", agent.ToolShell, "serve &")
	background := f.startProcess()
	f.sendEvent(Event{Kind: agent.EventAfterTool, CallID: "serve &"})
	f.sendEvent(Event{Kind: agent.EventStop})
	typed := f.startProcess()
	f.expectLabel(Label{}, "", f.agent)

	f.sendEvent(Event{Kind: agent.EventPrompt, Turn: "two"})
	f.expectLabel(f.beginCall("two", agent.ToolOther, "mcp"), "", mcpServer, f.agent)
	f.beginCall("two", agent.ToolShell, "ls")
	child := f.startProcess()
	f.expectLabel(serve, "", child, background, f.agent)
	f.expectLabel(serve, "", child, background)
	f.expectLabel(Label{}, "", child, typed, f.agent)
	f.expectLabel(Label{}, "", child, unrelated)
}

func TestSubagentOutlivesItsTurn(t *testing.T) {
	f := newFixture(t)
	f.sendEvent(Event{Kind: agent.EventPrompt, Turn: "two"})
	edit := Label{Turn: "one", Tool: "Edit", Command: "Edit a"}
	f.sendEvent(Event{
		Label: edit, Kind: agent.EventBeforeTool, ToolKind: agent.ToolEdit, CallID: "1", IsSubagent: true,
	})
	f.expectLabel(edit, "", f.agent)
	f.sendEvent(Event{Kind: agent.EventAfterTool, CallID: "1", IsSubagent: true})
	f.expectLabel(Label{Turn: "two"}, "", f.agent)
}
