package agent

import (
	"slices"
	"time"
)

// HookProtocol describes how an agent configures and calls hooks.
type HookProtocol struct {
	Settings    HookSettings
	BeforeEvent string   // the event before a tool call
	AfterEvents []string // the events after a tool call
	PromptEvent string   // the event at the start of a turn
	StopEvents  []string // the events at the end of a turn
	ShellTools  []string // the tools that run a shell command
	EditTools   []string // the tools with which the agent writes a file itself
	// ProjectVariable, if not empty, gives a hook the project's directory. Shell commands do not get it.
	ProjectVariable string

	formatDenial func(event string, denial Denial) *HookReply
	formatReport func(event string, report Report) *HookReply
}

// HookSettings describes the JSON file in the agent's directory that registers hooks.
type HookSettings struct {
	File      string
	LocalFile string // a second file for a project's uncommitted settings, if the agent reads one
	// The agent ignores or rejects a file with a comment, a byte order mark or a duplicate key, unless it allows
	// them. No agent is known to allow a trailing comma.
	AllowsComments, AllowsByteOrderMark, AllowsDuplicateKeys bool
	// AllowedKeys, if not empty, are the only top-level keys that the agent accepts.
	AllowedKeys []string
	// DisablingKey, if not empty, is the dotted path of a setting that turns all hooks off if it is DisablingValue.
	DisablingKey   string
	DisablingValue bool
	Version        int           // if not 0, the required top-level "version"
	HasGroups      bool          // an event lists groups of hooks, not hooks
	TimeoutUnit    time.Duration // of a hook's "timeout"
	InstallNote    string        // what the user must still do after an installation
}

// Events returns the names of the events that stet handles.
func (p *HookProtocol) Events() []string {
	return slices.Concat([]string{p.BeforeEvent}, p.AfterEvents, []string{p.PromptEvent}, p.StopEvents)
}

// GetEventKind returns the kind of the event that the agent calls name.
func (p *HookProtocol) GetEventKind(name string) EventKind {
	switch {
	case name == p.PromptEvent:
		return EventPrompt
	case name == p.BeforeEvent:
		return EventBeforeTool
	case slices.Contains(p.AfterEvents, name):
		return EventAfterTool
	case slices.Contains(p.StopEvents, name):
		return EventStop
	}
	return EventIgnored
}

// Denial is a reason not to run a command. Its zero value is no denial.
type Denial struct {
	Reason   string
	AsksUser bool // the user may overrule it, if the agent can ask
}

// MayRun reports whether the command may still run: there is no denial, or the user decides.
func (d Denial) MayRun() bool { return d.Reason == "" || d.AsksUser }

// Report is what a hook says after a command, or at a prompt.
type Report struct {
	ForModel string
	ForUser  string // shown directly, if the agent can
}

// FormatDenial returns the reply that stops a command. For the zero Denial it returns nil,
// because an explicit "allow" would skip the user's own permission prompt.
func (p *HookProtocol) FormatDenial(denial Denial) *HookReply {
	if denial.Reason == "" {
		return nil
	}
	return p.formatDenial(p.BeforeEvent, denial)
}

// FormatReport returns the reply that adds report to a command's result or to a prompt, or nil for the zero Report.
func (p *HookProtocol) FormatReport(event HookEvent, report Report) *HookReply {
	if report == (Report{}) {
		return nil
	}
	return p.formatReport(event.Name, report)
}

// HookReply is what a hook prints. Each agent reads some of the fields.
type HookReply struct {
	EventReply    *eventReply `json:"hookSpecificOutput,omitempty"`
	Decision      string      `json:"decision,omitempty"`
	Reason        string      `json:"reason,omitempty"`
	Permission    string      `json:"permission,omitempty"`
	UserMessage   string      `json:"user_message,omitempty"`
	AgentMessage  string      `json:"agent_message,omitempty"`
	Context       string      `json:"additional_context,omitempty"`
	SystemMessage string      `json:"systemMessage,omitempty"`
}

type eventReply struct {
	Event    string `json:"hookEventName"`
	Decision string `json:"permissionDecision,omitempty"`
	Reason   string `json:"permissionDecisionReason,omitempty"`
	Context  string `json:"additionalContext,omitempty"`
}
