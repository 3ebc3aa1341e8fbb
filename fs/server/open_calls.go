package server

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"time"

	"stet/engine/format"
	"stet/engine/store"
	"stet/fs/agent"
	"stet/fs/workspace"
	"stet/redact"
)

const (
	openCallDirectory = "open-calls"
	// maxOpenCallAge exceeds the agents' timeouts for a command. An older call has lost its closing event, and later
	// changes are more likely the user's.
	maxOpenCallAge = 15 * time.Minute
	// interruptGracePeriod is how long the processes of an interrupted call may still change files.
	interruptGracePeriod = time.Second
	// maxCombinedCommands bounds the commands of parallel calls in one label.
	maxCombinedCommands = 3
)

// OpenCall is a tool call that has begun under snapshots, and whose closing event has not arrived. Each has a file of
// its own, so parallel hooks need neither a lock nor a server.
type OpenCall struct {
	Key    string           `json:"-"` // the name of its file
	Labels ScanLabels       `json:"labels"`
	Owner  string           `json:"owner"` // the conversation or subagent
	Time   format.Timestamp `json:"time"`
	Ref    agent.CallRef    `json:"ref,omitzero"`
}

// ToStateFile returns the file whose writing opens the call.
func (c OpenCall) ToStateFile() workspace.StateFile {
	c.Labels.Command = redact.Text(c.Labels.Command)
	file := c.ToRemoval()
	file.Data, _ = json.Marshal(c) //nolint:errchkjson // It holds only strings and numbers.
	return file
}

// ToRemoval returns the file whose writing closes the call.
func (c OpenCall) ToRemoval() workspace.StateFile {
	return workspace.StateFile{Dir: openCallDirectory, Name: c.Key, MaxAge: maxOpenCallAge}
}

// ReadOpenCalls returns the open calls of every conversation in ws, oldest first. ws may be nil.
func ReadOpenCalls(ws *store.Workspace) []OpenCall {
	return slices.DeleteFunc(readUnclosedCalls(ws), func(call OpenCall) bool {
		return time.Since(call.Time.Std()) >= maxOpenCallAge || !call.findEndTime().IsZero()
	})
}

// readUnclosedCalls is ReadOpenCalls, but includes the calls whose closing event will not come.
func readUnclosedCalls(ws *store.Workspace) (calls []OpenCall) {
	if ws == nil {
		return nil
	}
	entries, _ := os.ReadDir(workspace.StateFile{Dir: openCallDirectory}.Path(ws))
	for _, entry := range entries {
		call := OpenCall{Key: entry.Name()}
		data, _ := os.ReadFile(call.ToRemoval().Path(ws)) // the call may have been closed since
		if json.Unmarshal(data, &call) == nil {
			calls = append(calls, call)
		}
	}
	slices.SortFunc(calls, func(a, b OpenCall) int { return cmp.Compare(a.Time, b.Time) })
	return calls
}

// findEndTime returns the past time after which an interrupted or rejected call changed nothing, or the zero time.
func (c OpenCall) findEndTime() time.Time {
	failureTime := c.Ref.FindFailureTime()
	if failureTime.IsZero() || time.Since(failureTime) < interruptGracePeriod {
		return time.Time{}
	}
	return failureTime.Add(interruptGracePeriod)
}

// recordInterruptedCalls records the changes of the calls that have ended without an event, and closes those calls.
func (h *Host) recordInterruptedCalls(ctx context.Context) (lostPaths []format.Path, err error) {
	var ended []OpenCall
	var until time.Time
	for _, call := range readUnclosedCalls(h.Writer.Workspace) {
		endTime := call.findEndTime()
		if !endTime.IsZero() {
			ended = append(ended, call)
		}
		if endTime.After(until) {
			until = endTime
		}
	}
	if len(ended) == 0 || !h.hasFullSnapshot() {
		return nil, nil
	}
	request := h.newScanRequest(CombineLabels(ended))
	request.Until = until
	result, err := h.Maintenance.Snapshots.Scan(ctx, request)
	for _, call := range ended {
		if err == nil && ctx.Err() == nil {
			err = call.ToRemoval().Write(h.Writer.Workspace)
		}
	}
	return result.LostPaths, err
}

// CombineLabels returns the labels of changes that any of calls may have made: the turn of the last call, and the
// commands of that turn. It returns the zero value for no call.
func CombineLabels(calls []OpenCall) ScanLabels {
	if len(calls) == 0 {
		return ScanLabels{}
	}
	labels := calls[len(calls)-1].Labels
	var commands []string
	for _, call := range slices.Backward(calls) {
		if call.Labels.Turn == labels.Turn && len(commands) < maxCombinedCommands {
			commands = append(commands, call.Labels.Command)
		}
	}
	labels.Command = strings.Join(slices.Compact(commands), " & ")
	return labels
}
