package hook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stet/engine/format"
	"stet/fs/agent"
	"stet/fs/attribution"
	"stet/fs/client"
	"stet/fs/server"
	"stet/fs/workspace"
	"stet/platform"
)

const (
	conversationDirectory = "conversations"
	maxConversationAge    = 90 * 24 * time.Hour
	// maxRecentTurns is how many turns of a conversation a late event can still name.
	maxRecentTurns = 64
)

// turnContext says whom the changes around an event belong to. It is also known without a server.
type turnContext struct {
	attribution.Label // its Turn is empty if no prompt has been recorded
	// Session is the run's or the mount's. With hooks alone it is derived from the conversation, if there is one.
	Session format.SessionID
	InRun   bool
	// IsDuplicate means that another of stet's hooks handles the same event.
	IsDuplicate bool
	// RevertNotice tells the agent, at a prompt, what has been reverted since its previous one.
	RevertNotice string
}

// conversationState is what a conversation's hooks share. A subagent has its own, with the turn that started it.
type conversationState struct {
	Turns      []format.TurnID  `json:"turns"` // the most recent ones, oldest first
	PromptTime format.Timestamp `json:"prompt_time"`
}

// deriveID returns an ID that depends only on parts, so that separate hook processes agree on it.
func deriveID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	sum[0] &^= 0x80 // the ID starts with a letter, so it is never a valid time
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:5]))
}

func readConversation(location *workspace.Location, id string) (state conversationState) {
	data, _ := os.ReadFile(workspace.StateFile{Dir: conversationDirectory, Name: id}.Path(location.Workspace))
	_ = json.Unmarshal(data, &state) // a new conversation has no file
	return state
}

func (s conversationState) toStateFile(id string) workspace.StateFile {
	data, _ := json.Marshal(s) //nolint:errchkjson // It holds only strings and numbers.
	return workspace.StateFile{Dir: conversationDirectory, Name: id, Data: data}
}

// turnRecorder records one event.
type turnRecorder struct {
	location     *workspace.Location
	adapter      *agent.Adapter
	event        agent.HookEvent
	conversation string
	state        conversationState
}

// recordEvent records event in the store and in the server if there is one.
// The context is usable even with an error.
func recordEvent(
	ctx context.Context, adapter *agent.Adapter, event agent.HookEvent, isInjected bool,
) (turn turnContext, err error) {
	turn.Tool, turn.Command = format.Text(truncateText(event.Tool, maxNameLength)), event.Label
	location, err := findWorkspace(event.ProjectDirectory)
	if err == nil && location.Workspace == nil && event.Kind == agent.EventPrompt {
		err = location.Register()
	}
	if err != nil || location.Workspace == nil {
		return turn, nil //nolint:nilerr // A directory such as the home directory has no history.
	}
	for _, path := range event.Paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(event.Directory, path)
		}
		turn.Paths = append(turn.Paths, location.Path(path))
	}
	r := turnRecorder{location: location, adapter: adapter, event: event}
	r.conversation = deriveID(string(adapter.Name), event.Conversation)
	r.state = readConversation(location, r.conversation)
	turn.Turn = r.findTurn(ctx)
	reply, err := client.SendAgentEvent(ctx, location, server.AgentEventRequest{
		Digest: event.Digest, IsInjected: isInjected,
		Event: attribution.Event{
			Label: turn.Label, Kind: event.Kind, ToolKind: event.ToolKind, CallID: event.CallID,
			IsSubagent: event.SubagentID != "",
		},
	})
	turn.Session, turn.InRun, turn.IsDuplicate = reply.Session, reply.InRun, reply.IsDuplicate
	if turn.Session == "" && (event.Conversation != "" || turn.Turn != "") {
		turn.Session = format.SessionID(r.conversation)
	}
	if err != nil || turn.IsDuplicate {
		return turn, err
	}
	if event.Kind == agent.EventPrompt && !slices.Contains(r.state.Turns, turn.Turn) {
		turn.RevertNotice = formatRevertNotice(server.ReadReverts(location.Workspace), r.state)
		return turn, r.recordPrompt(ctx, turn)
	}
	if reply.Session == "" {
		err = r.updateCommandTurn(ctx, turn.Turn)
	}
	return turn, err
}

// findTurn returns the turn of the event, which is a new one for a prompt.
func (r *turnRecorder) findTurn(ctx context.Context) format.TurnID {
	if r.event.Kind == agent.EventPrompt {
		return format.TurnID(deriveID(r.conversation, cmp.Or(r.event.PromptID, format.NewID())))
	}
	if len(r.state.Turns) == 0 {
		return ""
	}
	turn := format.TurnID(deriveID(r.conversation, r.event.PromptID))
	if !slices.Contains(r.state.Turns, turn) {
		turn = r.state.Turns[len(r.state.Turns)-1]
	}
	if r.event.SubagentID == "" {
		return turn
	}
	// A subagent may run in the background during later turns.
	subagent := deriveID(r.conversation, "subagent", r.event.SubagentID)
	if state := readConversation(r.location, subagent); len(state.Turns) > 0 {
		return state.Turns[0]
	}
	file := conversationState{Turns: []format.TurnID{turn}}.toStateFile(subagent)
	_ = client.WriteStateFiles(ctx, r.location, []workspace.StateFile{file}) // otherwise it follows the current turn
	return turn
}

func (r *turnRecorder) recordPrompt(ctx context.Context, turn turnContext) error {
	turns := r.state.Turns[max(len(r.state.Turns)-maxRecentTurns+1, 0):]
	turns = append(turns, turn.Turn)
	state := conversationState{Turns: turns, PromptTime: format.Now()}
	file := state.toStateFile(r.conversation)
	if len(turns) == 1 {
		file.MaxAge = maxConversationAge
	}
	return client.RecordTurn(ctx, r.location, format.Turn{
		ID: turn.Turn, Time: state.PromptTime, Session: turn.Session, InRun: turn.InRun,
		Agent: format.Text(r.adapter.Name), Conversation: r.conversation, Prompt: format.Text(r.event.Prompt),
	}, file)
}

// updateCommandTurn keeps the file of [server.GetCommandTurnFile] for as long as a command may run stet.
func (r *turnRecorder) updateCommandTurn(ctx context.Context, turn format.TurnID) error {
	if turn == "" || r.event.Kind != agent.EventStop && !storeWritingCommand.MatchString(r.event.Command) {
		return nil
	}
	process, isFound := attribution.FindAgent(attribution.ReadAncestry(platform.PID(os.Getppid()), 0))
	if !isFound {
		return nil
	}
	file := server.GetCommandTurnFile(process)
	if r.event.Kind == agent.EventBeforeTool {
		file.Data = []byte(turn)
	}
	return client.WriteStateFiles(ctx, r.location, []workspace.StateFile{file})
}

// CheckTurnRecording returns a notice if command, run in directory, starts an agent whose turns will not be recorded.
func CheckTurnRecording(command []string, directory string) string {
	adapter := agent.Identify(&platform.Process{Name: filepath.Base(command[0]), Args: command})
	if adapter == nil || !adapter.NeedsInstalledHook {
		return ""
	}
	location, err := workspace.LocateRun(directory)
	if err != nil || len(FindHookFiles(adapter, location)) > 0 {
		return ""
	}
	return "to undo by prompt, install the hook: `stet hook install --user " + string(adapter.Name) + "`"
}
