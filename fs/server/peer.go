package server

import (
	"fmt"
	"slices"
	"time"

	"stet/engine/format"
	"stet/engine/store"
	"stet/fs/sandbox"
	"stet/fs/workspace"
	"stet/platform"
)

// A disconnecting client waits this long for an idle server to finish its background work and exit.
const (
	defaultShutdownTimeout = 60 * time.Millisecond  // after a handshake
	runShutdownTimeout     = 300 * time.Millisecond // after a run that recorded changes
	unmountShutdownTimeout = 5 * time.Second        // after `stet unmount`
)

// peer is the server's state for one connection. It has no lock, because a connection carries one call at a time.
type peer struct {
	server          *Server
	pid             platform.PID
	usesPipe        bool     // it connected through the FIFO
	cleanups        []func() // called in reverse order when it disconnects
	shutdownTimeout time.Duration

	run          *run
	hasEndedRun  bool
	selfTest     *mountSelfTest
	releaseSetup func() // releases mountManager.setup
	releaseMount func() // nil if it has not requested the mount
}

func (p *peer) addCleanup(cleanups ...func()) { p.cleanups = append(p.cleanups, cleanups...) }

func (p *peer) disconnect() {
	for _, cleanup := range slices.Backward(p.cleanups) {
		cleanup()
	}
	p.server.removeClient(p.shutdownTimeout, p.shutdownTimeout == unmountShutdownTimeout)
}

func (p *peer) newHost(progress func(store.Progress)) *Host {
	host := &Host{Writer: p.server.writer, Maintenance: p.server.scheduler, Progress: progress, peer: p}
	process, err := platform.ReadProcess(p.pid)
	if err == nil {
		host.Process = &process
	}
	session := p.server.interceptor.SessionOf(p.pid)
	if session == nil {
		host.Session = format.NewSessionID()
		return host
	}
	host.Session, host.InRun = session.Identity()
	if label := session.FindLabel(host.Process); label != nil {
		host.Turn, host.Tool = label.Turn, label.Tool
	}
	if session.Rules != emptyRules {
		host.Rules = session.Rules
	}
	return host
}

// readOnlyOperations change no file and start no background work, so a drain continues during them.
var readOnlyOperations = []string{
	"state", "backing-users", "refresh", "recent", "live-rules", "check-removal", "membership",
}

// beginOperation interrupts a drain, unless operation is read-only.
func (p *peer) beginOperation(operation string) {
	if !slices.Contains(readOnlyOperations, operation) {
		p.server.interruptDrain()
	}
}

// sandboxOperations are the only operations that a sandboxed client may call. Each of them either changes nothing
// but the history, or checks every path that it changes with Host.Sandbox.
var sandboxOperations = []string{
	"state", "backing-users", "refresh", "recent", "live-rules", "check-removal", "state-files", "membership",
	"undo", "restore", "apply", "scan", "mark",
}

// authorize sets the sandbox fields of host, and fails if they do not permit operation.
// A client is sandboxed if it could not use the socket, or if the store is not writable in its mount namespace.
func (p *peer) authorize(host *Host, operation string) error {
	view, err := p.readSandbox()
	if err != nil {
		return err
	}
	host.Sandbox = view
	host.isSandboxed = p.usesPipe || view != nil && view.CheckModify(host.Writer.Workspace.Dir()) != nil
	if host.isSandboxed && !slices.Contains(sandboxOperations, operation) {
		return fmt.Errorf("%w to this command: the server refuses operation %q to a sandboxed process",
			sandbox.ErrDenied, operation)
	}
	return nil
}

// readSandbox returns the view of a client in another mount namespace, and nil for any other client.
func (p *peer) readSandbox() (*sandbox.View, error) {
	if p.pid == 0 || platform.SharesMountNamespace(p.pid) {
		return nil, nil //nolint:nilnil // No view means no restriction.
	}
	clientMounts, err := platform.ReadProcessMounts(p.pid)
	if err != nil {
		return nil, fmt.Errorf("read the mount table of process %d: %w", p.pid, err)
	}
	serverMounts, err := platform.Mounts()
	if err != nil {
		return nil, fmt.Errorf("read the server's mount table: %w", err)
	}
	writer := p.server.writer
	description := sandbox.Workspace{Root: writer.Tree.Root}
	if mount := workspace.NewMountTable(serverMounts).Find(writer.Workspace); mount != nil {
		description.MountDev = mount.Device
	}
	return sandbox.NewView(description, serverMounts, clientMounts), nil
}
