package intercept

import (
	"path/filepath"
	"syscall"

	"stet/engine/format"
	"stet/fs/agent"
	"stet/fs/attribution"
	"stet/platform"
	"stet/policy/programs"
)

// Caller is a process on whose behalf a layer prepares operations that the interceptor does not perform itself.
type Caller struct {
	interceptor *Interceptor
	info        *callerInfo
}

// Identify returns the caller for a thread of the session, which must still be blocked in its call.
func (s *Session) Identify(thread platform.PID) Caller {
	return Caller{interceptor: s.interceptor, info: s.interceptor.identifyCaller(thread, s)}
}

// Session returns the session that records the caller's changes.
func (c Caller) Session() *Session { return c.info.session }

func (c Caller) beginRequest() *request {
	r := c.interceptor.beginRequestAs(c.info)
	return &r
}

// WithCommand returns a caller in the same process group that is recorded as running command.
func (c Caller) WithCommand(command []string) Caller {
	if c.info.process == nil || len(command) == 0 {
		return c
	}
	process := *c.info.process
	process.Name, process.Exe, process.Args = filepath.Base(command[0]), command[0], command
	label := c.info.getLabel()
	c.info = newDetachedCaller(c.info.session, process)
	c.info.fixedLabel = label
	return c
}

// newDetachedCaller returns a callerInfo for a process that is not running, and has no ancestors.
func newDetachedCaller(session *Session, process platform.Process) *callerInfo {
	return &callerInfo{
		session: session, process: &process, program: new(programs.Parse(&process)),
		lineage: []platform.Process{process}, isGeneralPurpose: func() bool { return true },
	}
}

// IsStet reports whether the caller runs stet's own program, which records its changes itself.
func (c Caller) IsStet() bool {
	info, interceptor := c.info, c.interceptor
	info.isStetOnce.Do(func() {
		if info.process == nil || info.process.Exe == "" || interceptor.selfID == (platform.FileID{}) {
			return
		}
		// The program may be in the workspace, which must be accessed through the tree, not the mount.
		info.isStet = interceptor.isPathOf(interceptor.Tree().RecordedPath(info.process.Exe), interceptor.selfID)
	})
	return info.isStet
}

// CheckRules returns EPERM, and records why, if the rules forbid op on the file with the given status at path.
func (c Caller) CheckRules(op format.Op, path format.Path, status *platform.Stat) error {
	r := c.beginRequest()
	defer r.end()
	return r.checkRules(op, path, status)
}

// RecordUnseen records a call that could not be inspected.
func (c Caller) RecordUnseen() {
	r := c.beginRequest()
	defer r.end()
	r.trace(decisionPassed, format.OpUnseen, "")
	r.recordEvent(format.Entry{Op: format.OpUnseen})
}

// RefuseObjectWrite records and returns the refusal of a write to a stored object that was removed from path.
func (c Caller) RefuseObjectWrite(path format.Path) error {
	r := c.beginRequest()
	defer r.end()
	r.trace(decisionRefused, format.OpOverwrite, path)
	r.recordEvent(format.Entry{Op: format.OpRefused, Path: path, Refusal: &format.Refusal{
		Action:       format.Text(policyOperations[format.OpOverwrite]),
		Rule:         "the file was removed and is now the stored copy, which never changes",
		OverrideHint: "open it for writing before removing it",
	}})
	return syscall.EPERM
}

// labelSource is a caller's [attribution.Source], which is valid for one generation of its session's tracker.
type labelSource struct {
	attribution.Source
	generation uint64
}

// RecordAgentEvent records an event that an agent has sent to the hook process with the ID hook. Inside a run, an
// agent that stet does not recognize is taken to be the whole run.
func (s *Session) RecordAgentEvent(hook platform.PID, event attribution.Event) {
	ancestry := attribution.ReadAncestry(hook, s.Top)
	owner, isFound := attribution.FindAgent(ancestry)
	if !isFound && s.Top != 0 && len(ancestry) > 0 {
		owner, isFound = ancestry[len(ancestry)-1], true
	}
	if isFound {
		s.turns.Record(owner, ancestry[0], event)
	}
}

// FindLabel returns the turn and tool call that process, which is in the session, works for, or nil.
func (s *Session) FindLabel(process *platform.Process) *attribution.Label {
	return (&callerInfo{session: s, process: process}).getLabel()
}

// getLabel returns the turn and tool call that the caller works for now, or nil.
func (c *callerInfo) getLabel() *attribution.Label {
	if c.fixedLabel != nil || c.session == nil || c.process == nil {
		return c.fixedLabel
	}
	generation := c.session.turns.GetGeneration()
	if generation == 0 {
		return nil
	}
	source := c.labelSource.Load()
	if source == nil || source.generation != generation {
		source = &labelSource{generation: generation, Source: c.session.turns.FindSource(attribution.Process{
			Ancestry: attribution.ReadAncestry(c.process.PID, c.session.Top), InRun: c.session.Top != 0,
			GetCommand: c.findCommand,
		})}
		c.labelSource.Store(source)
	}
	return source.GetLabel()
}

// findCommand returns the agent's shell command that the caller's ancestors show, or "".
func (c *callerInfo) findCommand() string {
	if toolCall := agent.FindToolCall(c.Lineage()); toolCall != nil {
		return toolCall.Command
	}
	return ""
}
