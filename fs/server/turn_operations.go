package server

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"stet/engine/format"
	"stet/engine/rewind"
	"stet/engine/store"
	"stet/fs/attribution"
	"stet/fs/workspace"
)

// AgentEventOp tells the server of an event that the calling hook process has received.
var AgentEventOp = newPeerOperation("agent-event", (*peer).recordAgentEvent)

// AgentEventRequest is the request of [AgentEventOp].
type AgentEventRequest struct {
	Event      attribution.Event
	Digest     [sha256.Size]byte // of the event's text
	IsInjected bool              // the run has added the hook; the user has not installed it
}

// AgentEventReply is the response of [AgentEventOp].
type AgentEventReply struct {
	Session format.SessionID // empty if neither a run nor a mount records the agent's changes
	InRun   bool
	// IsDuplicate means that both an installed and an injected hook have received the event, and the other was first.
	IsDuplicate bool
}

// eventClaims maps the digests of recent events to IsInjected of the first hook that received each.
type eventClaims = lru.Cache[[sha256.Size]byte, bool]

func newEventClaims() *eventClaims {
	claims, _ := lru.New[[sha256.Size]byte, bool](256) // fails only for a size below 1
	return claims
}

func (p *peer) recordAgentEvent(_ context.Context, req AgentEventRequest) (reply AgentEventReply, err error) {
	session := p.server.interceptor.SessionOf(p.pid)
	if session == nil {
		return reply, nil
	}
	if mount, _ := p.server.mounts.describe(); mount != nil || session.Top != 0 {
		reply.Session, reply.InRun = session.Identity()
	}
	wasInjected, isClaimed, _ := p.server.eventClaims.PeekOrAdd(req.Digest, req.IsInjected)
	reply.IsDuplicate = isClaimed && wasInjected != req.IsInjected
	if !reply.IsDuplicate {
		session.RecordAgentEvent(p.pid, req.Event)
	}
	return reply, nil
}

// GetCommandTurnFile returns the file that holds the turn of an agent while that runs stet in a shell command. It
// serves when no server has followed the agent's events.
func GetCommandTurnFile(agent attribution.ProcessID) workspace.StateFile {
	return workspace.StateFile{
		Dir: "command-turns", Name: fmt.Sprintf("%d-%d", agent.PID, agent.Start), MaxAge: 24 * time.Hour,
	}
}

// FindTurn returns the turn that the calling command is part of, or "". Unlike h.Turn, it also works with hooks alone.
func (h *Host) FindTurn() format.TurnID {
	if h.Turn != "" || h.Process == nil {
		return h.Turn
	}
	for _, ancestor := range attribution.ReadAncestry(h.Process.PID, 0) {
		if turn, err := os.ReadFile(GetCommandTurnFile(ancestor).Path(h.Writer.Workspace)); err == nil {
			return format.TurnID(turn)
		}
	}
	return ""
}

// Revert is an undo or a restore, as the agents in the workspace are told of it at their next prompt.
type Revert struct {
	Time      format.Timestamp `json:"time"`
	Turn      format.TurnID    `json:"turn,omitempty"` // set if an agent requested it
	Paths     []format.Path    `json:"paths"`          // the first few
	PathCount int              `json:"path_count"`
}

// The bounds of the list of reverts.
const (
	maxReverts     = 32
	maxRevertPaths = 20
)

func getRevertsFile() workspace.StateFile { return workspace.StateFile{Name: "reverts.cache"} }

// ReadReverts returns the most recent reverts, oldest first. It reads no history.
func ReadReverts(ws *store.Workspace) (reverts []Revert) {
	data, _ := os.ReadFile(getRevertsFile().Path(ws))
	_ = json.Unmarshal(data, &reverts) // a missing or damaged cache is empty
	return reverts
}

// recordRevert adds report to the list that ReadReverts returns. The caller is an exclusive operation.
func recordRevert(ws *store.Workspace, turn format.TurnID, report *rewind.Report) error {
	if report.Txn == "" || report.CountChanges() == 0 {
		return nil
	}
	revert := Revert{Time: format.Now(), Turn: turn, PathCount: report.CountChanges()}
	for _, change := range report.Changes[:min(len(report.Changes), maxRevertPaths)] {
		revert.Paths = append(revert.Paths, change.Path)
	}
	reverts := append(ReadReverts(ws), revert)
	data, err := json.Marshal(reverts[max(len(reverts)-maxReverts, 0):])
	if err != nil {
		return err
	}
	file := getRevertsFile()
	file.Data = data
	return file.Write(ws)
}
