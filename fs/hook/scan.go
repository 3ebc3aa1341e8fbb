package hook

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stet/engine/snapshot"
	"stet/fs/agent"
	"stet/fs/client"
	"stet/fs/server"
	"stet/fs/workspace"
	"stet/platform/pathutil"
	"stet/policy/shell/simulate"
)

// How long a hook waits for a scan, which a server then completes in the background.
const (
	firstScanTimeout      = 3 * time.Second
	incompleteScanTimeout = time.Second // also at the end of a turn, for which Codex allows 3 s
	scanTimeout           = 30 * time.Second
	// scanLockTimeout additionally bounds the wait for another stet command.
	scanLockTimeout = 30 * time.Second
)

// eventScan is the scan of the agent's project at one event. Its zero value stands for no scan, and covers nothing.
type eventScan struct {
	location *workspace.Location
	reply    server.ScanReply
	err      error
	// isFirst is set if the project had no snapshot when the event arrived. The hook then protects as without one.
	isFirst bool
}

// scanAtEvent records the changes since the previous scan, unless a mount or the guard covers the project. They belong
// to the tool calls that have been open since then, or else to the user.
func scanAtEvent(ctx context.Context, event agent.HookEvent, turn turnContext) eventScan {
	if event.Tool != "" && !event.MayChangeFiles() {
		return eventScan{}
	}
	location, err := findWorkspace(event.ProjectDirectory)
	if err != nil {
		return eventScan{} // without a workspace, the check of a command denies what it would destroy
	}
	isCovered := newCoverageTest(event.ProjectDirectory)
	if isCovered(location.Root) || isCovered(event.ProjectDirectory) {
		return eventScan{}
	}
	calls, ended := selectCalls(server.ReadOpenCalls(location.Workspace), event, turn)
	if event.Kind == agent.EventStop && len(ended) == 0 {
		reply, err := client.EndTurn(ctx, location)
		return eventScan{location: location, reply: reply, err: err}
	}
	request := newScanRequest(location, event)
	request.Labels = server.CombineLabels(calls)
	scanCtx, cancel := context.WithTimeout(ctx, request.Timeout+scanLockTimeout)
	defer cancel()
	scan := eventScan{location: location, isFirst: !hasSnapshot(location)}
	scan.reply, scan.err = client.Scan(scanCtx, location, request, nil)
	closeCalls(ctx, location, ended)
	return scan
}

func hasSnapshot(location *workspace.Location) bool {
	return location.Workspace != nil && snapshot.HasIndex(location.Workspace)
}

func newScanRequest(location *workspace.Location, event agent.HookEvent) server.ScanRequest {
	request := server.ScanRequest{
		Event: server.ScanAtToolCall, Timeout: scanTimeout, ResumeTimeout: incompleteScanTimeout,
	}
	if event.Kind == agent.EventPrompt || event.Kind == agent.EventStop {
		request.Event = server.ScanAtTurnBoundary
	}
	if !hasSnapshot(location) {
		request.Timeout, request.ResumeTimeout = firstScanTimeout, 0
	} else if event.Kind == agent.EventStop {
		request.Timeout = incompleteScanTimeout
	}
	return request
}

// coversTree reports whether the snapshot has everything at and below the canonical path, which is in the workspace.
func (s eventScan) coversTree(path string) bool {
	coverage := s.reply.Coverage
	if s.isFirst || s.err != nil || !s.reply.IsComplete || coverage.GapCount > len(coverage.Gaps) ||
		!pathutil.IsWithin(path, s.location.Root) {
		return false
	}
	return !slices.ContainsFunc(coverage.Gaps, func(gap snapshot.Gap) bool {
		gapPath := filepath.FromSlash(string(gap.Path))
		if !gap.Path.IsExternal() {
			gapPath = filepath.Join(s.location.Root, gapPath)
		}
		return pathutil.IsWithin(gapPath, path) || pathutil.IsWithin(path, gapPath)
	})
}

// covers reports whether the next scan could record the loss of path. It cannot if the workspace itself is gone.
func (s eventScan) covers(path string) bool { return s.coversTree(path) && path != s.location.Root }

// coversPattern reports whether the snapshot has every path that the partly unknown operand may expand to, if it is
// relative to directory. That needs a literal start, as in build/$name: "$name" alone may be any path.
func (s eventScan) coversPattern(directory, operand string) bool {
	end := strings.IndexAny(operand, simulate.ExpansionCharacters)
	if end < 0 || end == 0 && operand[0] != '*' || strings.Contains(operand, "..") {
		return false
	}
	parent, _ := filepath.Split(operand[:end])
	if !filepath.IsAbs(parent) {
		// With a space, the text is that of a command whose output is the operand.
		if directory == "" || strings.Contains(operand[:end], " ") {
			return false
		}
		parent = filepath.Join(directory, parent)
	}
	return s.coversTree(pathutil.Canonical(parent))
}

// formatProblems returns a notice if the scan failed, or found files destroyed that it has no copy of. It may be "".
func (s eventScan) formatProblems() string {
	if s.err != nil {
		return "stet: the snapshot of this project failed, so recent changes may not be recoverable: " +
			quoteError(s.err) + "."
	}
	paths := make([]string, len(s.reply.LostPaths))
	for index, path := range s.reply.LostPaths {
		paths[index] = quoteText(string(path))
	}
	if len(paths) == 0 {
		return ""
	}
	return fmt.Sprintf("stet: no snapshot covered what was just deleted or overwritten at %s, "+
		"so stet cannot restore it.", joinFirst(paths, ", "))
}

// getAgentProject returns the directory in which the agent was started. Its shell may have left that since.
func getAgentProject(adapter *agent.Adapter, eventDirectory string) string {
	project := os.Getenv(adapter.Hook.ProjectVariable)
	if !filepath.IsAbs(project) || containsHome(project) {
		project = eventDirectory
	}
	return pathutil.Canonical(project)
}

func containsHome(directory string) bool {
	home, err := os.UserHomeDir()
	return err == nil && pathutil.IsWithin(pathutil.Canonical(home), pathutil.Canonical(directory))
}
