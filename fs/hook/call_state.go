package hook

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"slices"
	"time"

	"stet/engine/format"
	"stet/fs/agent"
	"stet/fs/client"
	"stet/fs/workspace"
	"stet/platform/pathutil"
)

// callState is what the hook before a command saves for the hook after it.
// An error in saving it must not stop the command, so such errors are dropped.
type callState struct {
	Since    format.Timestamp   `json:"since"`
	Captured []format.ObjectID  `json:"kept,omitempty"`
	Settings []settingsSnapshot `json:"settings,omitempty"`

	scanned []format.TxnID // what the scan after the command has recorded
}

const (
	callStateDirectory = "hooks"
	// lastReportName is the state for a command that has none of its own.
	lastReportName = "last"
	// startTimeSuffix marks the state that saveStartTime writes.
	startTimeSuffix = "-start"
	// maxReportAge bounds what is reported for such a command.
	maxReportAge = time.Minute
	// maxCallStateAge is the age at which a state is assumed to belong to a command that never ran.
	maxCallStateAge = 24 * time.Hour
)

// getCallKey returns a file name that is the same before and after the event's command.
func getCallKey(event agent.HookEvent) string {
	sum := sha256.Sum256([]byte(event.CallID))
	return hex.EncodeToString(sum[:8])
}

func (s callState) toStateFile(name string) workspace.StateFile {
	data, _ := json.Marshal(s) //nolint:errchkjson // A callState holds only strings, bytes and numbers.
	return workspace.StateFile{Dir: callStateDirectory, Name: name, Data: data}
}

func saveCallState(ctx context.Context, location *workspace.Location, event agent.HookEvent, state callState) {
	// A project's settings need watching even before its first capture has created its history.
	hasProjectSettings := slices.ContainsFunc(state.Settings, func(s settingsSnapshot) bool {
		return pathutil.IsWithin(string(s.Path), location.Root)
	})
	if location.Workspace == nil && hasProjectSettings {
		_ = location.Register()
	}
	_ = client.WriteStateFiles(ctx, location, []workspace.StateFile{state.toStateFile(getCallKey(event))})
}

// saveStartTime lets the hook after the event's command report on it, and replaces no state of another hook.
func saveStartTime(ctx context.Context, event agent.HookEvent) {
	if location, err := findWorkspace(event.Directory); err == nil {
		file := callState{Since: format.TimestampOf(time.Now())}.toStateFile(getCallKey(event) + startTimeSuffix)
		_ = client.WriteStateFiles(ctx, location, []workspace.StateFile{file})
	}
}

// takeCallState returns the state of the event's command, and removes it with any that have expired.
func takeCallState(ctx context.Context, location *workspace.Location, event agent.HookEvent) callState {
	var state callState
	readState := func(file workspace.StateFile) bool {
		data, err := os.ReadFile(file.Path(location.Workspace))
		return err == nil && json.Unmarshal(data, &state) == nil
	}
	now := time.Now()
	own := workspace.StateFile{Dir: callStateDirectory, Name: getCallKey(event), MaxAge: maxCallStateAge}
	last := callState{Since: format.TimestampOf(now)}.toStateFile(lastReportName)
	start := workspace.StateFile{Dir: callStateDirectory, Name: own.Name + startTimeSuffix}
	if !readState(own) && !readState(start) {
		readState(last)
		state.Since = max(state.Since, format.TimestampOf(now.Add(-maxReportAge)))
	}
	_ = client.WriteStateFiles(ctx, location, []workspace.StateFile{own, start, last})
	return state
}
