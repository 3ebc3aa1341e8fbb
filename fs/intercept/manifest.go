package intercept

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/fs/agent"
	"stet/fs/attribution"
	"stet/platform"
)

// errStoreDeleted replaces an ENOENT from the store, which rm -f would treat as success.
var errStoreDeleted = fmt.Errorf("the store has been deleted: %w", syscall.EIO)

// maxCachedProcesses bounds manifestWriter.processes. A process that is dropped gets a second record.
const maxCachedProcesses = 1024

// manifestWriter is one manifest of an open transaction, with the processes that its entries name.
type manifestWriter struct {
	manifest       *journal.Txn // nil until the first entry
	processes      map[programKey]*platform.Process
	toolCall       *platform.Process // the agent's command that the transaction belongs to, or nil
	wrappedCommand string            // that command as its shell's arguments show it
	isEditHelper   bool              // the transaction's processes write a file for an agent's edit tool
}

// programKey is the same for all threads of a process, until it executes another program.
type programKey struct {
	pid      platform.PID
	start    uint64
	name     string
	argCount int
	lastArg  string
}

func (m *manifestWriter) close() {
	if m.manifest != nil {
		m.manifest.Close()
	}
}

// getManifest returns the manifest that must record entry, and that manifest's record of the calling process.
func (r *request) getManifest(entry *format.Entry) (*journal.Txn, *platform.Process, error) {
	r.txn.manifestMutex.Lock()
	defer r.txn.manifestMutex.Unlock()
	writer := &r.txn.agentState
	var label *attribution.Label
	if !entry.AgentState {
		label = r.txn.key.label.SelectByPath(entry.Path)
		if r.txn.changes[label] == nil {
			r.txn.changes[label] = &manifestWriter{}
		}
		writer = r.txn.changes[label]
	}
	if writer.manifest == nil {
		if err := r.beginManifest(writer, label); err != nil {
			return nil, nil, err
		}
	}
	process, err := writer.registerProcess(r.caller)
	return writer.manifest, process, err
}

// beginManifest starts writer's manifest in the caller's session. label may be nil.
// The caller holds r.txn.manifestMutex.
func (r *request) beginManifest(writer *manifestWriter, label *attribution.Label) error {
	session := r.caller.session
	sessionID, inRun := session.Identity()
	header := format.Header{Session: sessionID, InRun: inRun, Group: r.txn.key.group, Kind: format.TxnCommand}
	if label != nil {
		header.Turn, header.Tool = label.Turn, label.Tool
	}
	manifest, err := r.interceptor.writer.Begin(header)
	if errors.Is(err, syscall.ENOENT) {
		return errStoreDeleted
	}
	if err != nil {
		return err
	}
	*writer = manifestWriter{manifest: manifest, processes: map[programKey]*platform.Process{}}
	session.addTransaction(manifest.ID)
	if writer == &r.txn.agentState {
		return nil
	}
	var toolCall agent.ToolCall
	if found := agent.FindToolCall(r.caller.Lineage()); found != nil {
		toolCall = *found
	}
	writer.wrappedCommand = toolCall.Command
	if label != nil && label.Command != "" {
		toolCall.Name, toolCall.Command = cmp.Or(toolCall.Name, string(label.Tool), "sh"), label.Command
		writer.wrappedCommand = cmp.Or(writer.wrappedCommand, label.Command)
	}
	writer.isEditHelper = toolCall.IsEdit && (label == nil || label.Command == "")
	if toolCall.Command == "" || writer.isEditHelper {
		return nil
	}
	writer.toolCall = &platform.Process{PID: toolCall.PID, Name: toolCall.Name, Args: []string{toolCall.Command}}
	return manifest.DeclareProcess(writer.toolCall, format.RoleToolCall)
}

// registerProcess returns the pointer that identifies caller's process in the manifest, or nil if it is unknown.
func (m *manifestWriter) registerProcess(caller *callerInfo) (*platform.Process, error) {
	process := caller.process
	if process == nil {
		return nil, nil //nolint:nilnil // An entry needs no process.
	}
	key := programKey{pid: process.PID, start: process.Start, name: process.Name, argCount: len(process.Args)}
	if key.argCount > 0 {
		key.lastArg = process.Args[key.argCount-1]
	}
	if known := m.processes[key]; known != nil {
		return known, nil
	}
	switch {
	case m.toolCall != nil && agent.IsWrapper(process, m.wrappedCommand):
		process = m.toolCall
	case caller.kind == agent.KindAgent || m.isEditHelper:
		if err := m.manifest.DeclareProcess(process, format.RoleAgent); err != nil {
			return nil, err
		}
	}
	if len(m.processes) >= maxCachedProcesses {
		clear(m.processes)
	}
	m.processes[key] = process
	return process, nil
}
