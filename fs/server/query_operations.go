package server

import (
	"context"

	"stet/engine/format"
	"stet/fs/rpc"
	"stet/fs/workspace"
	"stet/platform"
	"stet/policy"
)

var (
	// HandshakeOp returns what a command needs before it begins a session.
	HandshakeOp = newPeerOperation("handshake", (*peer).performHandshake)
	// BackingUsersOp lists the processes that bypass the mount. A client in a PID namespace cannot see them itself.
	BackingUsersOp = newPeerOperation("backing-users", (*peer).listBackingUsers)
	// LiveRulesOp returns the rules that the server enforces against the caller.
	LiveRulesOp = NewSharedOperation("live-rules", getLiveRules)
	// RefreshOp flushes the manifests and identifies the caller. Its request is ignored.
	RefreshOp = NewSharedOperation("refresh", flushManifests).allowAnyProtocol()
	// RecentOp lists the transactions that were active since the requested time.
	RecentOp = NewSharedOperation("recent", listRecentTransactions)
	// CheckRemovalOp returns the reason for each requested path that the caller's sandbox does not let it remove.
	CheckRemovalOp = NewSharedOperation("check-removal", findSandboxDenials)

	stateOp = newPeerOperation(rpc.StateMethod.Name, (*peer).getState)
)

// Handshake is the response of [HandshakeOp].
type Handshake struct {
	StoreDirs []string
	Recovery  RecoveryReport // zero for every client but the first
}

func (p *peer) performHandshake(context.Context, Empty) (Handshake, error) {
	p.shutdownTimeout = defaultShutdownTimeout
	s := p.server
	handshake := Handshake{StoreDirs: s.writer.Workspace.StoreDirs()}
	s.mu.Lock()
	defer s.mu.Unlock()
	handshake.Recovery = s.recovery
	s.recovery = RecoveryReport{}
	return handshake, nil
}

func (p *peer) getState(context.Context, bool) (rpc.ServerState, error) {
	var state rpc.ServerState
	mount, isPinned := p.server.mounts.describe()
	if mount != nil {
		state.Point = mount.Point
		state.Pinned = isPinned
		state.HasBackingSnapshot = p.server.snapshots.getBackingFilter() != nil
	}
	for _, r := range p.server.runs.list() {
		info := r.info
		info.Mounted = info.Mounted && mount != nil
		if r.hasExited {
			info.PID = 0
		}
		state.Runs = append(state.Runs, info)
	}
	return state, nil
}

func (p *peer) listBackingUsers(context.Context, Empty) (workspace.Processes, error) {
	return p.server.listBackingUsers(p.pid), nil
}

// listBackingUsers returns the processes that bypass the mount, other than caller and those of stet's runs.
func (s *Server) listBackingUsers(caller platform.PID) workspace.Processes {
	mount, _ := s.mounts.describe()
	if mount == nil {
		return nil
	}
	excluded := []platform.PID{caller}
	for _, r := range s.runs.list() {
		excluded = append(excluded, r.info.PID, r.info.Top)
	}
	root := mount.Point
	if mount.IsView {
		root = s.writer.Tree.Root
	}
	return mount.ListBackingUsers(root, excluded)
}

// LiveRules is the response of [LiveRulesOp].
type LiveRules struct {
	Session *policy.Rules   // nil if the caller is in no session
	Bound   []*policy.Rules // the roots that bind every process
}

func getLiveRules(_ context.Context, host *Host, _ Empty) (LiveRules, error) {
	live := LiveRules{Session: omitFileIndex(host.Rules)}
	for _, rules := range host.peer.server.interceptor.BoundRules() {
		live.Bound = append(live.Bound, omitFileIndex(rules))
	}
	return live, nil
}

// omitFileIndex keeps a response small. The client rebuilds the index if it encounters a hard link.
func omitFileIndex(rules *policy.Rules) *policy.Rules {
	if rules == nil {
		return nil
	}
	clone := *rules
	clone.SealedFiles = nil
	return &clone
}

func flushManifests(_ context.Context, host *Host, _ bool) (Caller, error) {
	return host.Caller, host.Flush()
}

// RecentTransactions is the response of [RecentOp].
type RecentTransactions struct {
	IDs        []format.TxnID
	IsComplete bool // false if the requested time precedes what the server knows
}

func listRecentTransactions(_ context.Context, host *Host, since format.Timestamp) (RecentTransactions, error) {
	ids, isComplete := host.Writer.ListRecent(since)
	return RecentTransactions{ids, isComplete}, nil
}

func findSandboxDenials(_ context.Context, host *Host, paths []format.Path) (map[format.Path]string, error) {
	reasons := map[format.Path]string{}
	for _, path := range paths {
		if err := host.CheckReplace(path); err != nil {
			reasons[path] = err.Error()
		}
	}
	return reasons, nil
}
