package server

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"stet/engine/format"
	"stet/engine/onlycopy"
	"stet/engine/snapshot"
	"stet/fs/intercept"
	"stet/fs/rpc"
	"stet/platform"
)

// newScanRequest returns the request for a scan whose differences belong to labels.
func (h *Host) newScanRequest(labels ScanLabels) snapshot.Request {
	labels = cmp.Or(labels, CombineLabels(ReadOpenCalls(h.Writer.Workspace)))
	run := h.findSnapshotRun()
	switch {
	case labels != ScanLabels{}:
		request := h.newSessionScanRequest(format.Header{
			Kind: format.TxnCommand, Session: cmp.Or(labels.Session, h.Session), InRun: true,
			Turn: labels.Turn, Tool: labels.Tool,
		})
		request.Role = format.RoleAgent
		request.Process = &platform.Process{Name: string(labels.Tool)}
		if labels.Command != "" {
			request.Role = format.RoleToolCall
			request.Process.Args = []string{labels.Command}
		}
		return request
	case run != nil && run.SurvivorSession == "":
		return h.newRunScanRequest(run)
	case run != nil:
		return h.newSessionScanRequest(format.Header{Kind: format.TxnScan, Session: run.SurvivorSession})
	}
	return h.newSessionScanRequest(format.Header{Kind: format.TxnScan, Session: format.NewSessionID()})
}

// newRunScanRequest returns the request for a scan whose differences belong to the command of run.
func (h *Host) newRunScanRequest(run *rpc.RunInfo) snapshot.Request {
	request := h.newSessionScanRequest(format.Header{Kind: format.TxnCommand, Session: run.Session, InRun: true})
	request.Process = &platform.Process{PID: run.PID, Name: run.Command[0], Args: run.Command}
	return request
}

func (h *Host) newSessionScanRequest(header format.Header) snapshot.Request {
	tree := h.Writer.Tree
	getFilter := sync.OnceValue(func() *onlyCopyFilter { return h.newOnlyCopyFilter(context.Background()) })
	return snapshot.Request{
		Header:     header,
		Progress:   h.Progress,
		IsOnlyCopy: func(path format.Path, stat *platform.Stat) bool { return getFilter().includes(path, stat) },
		SetFlags: func(entry *format.Entry, readBefore func() []byte) {
			intercept.SetScanFlags(tree, entry, header.Tool != "", readBefore)
		},
	}
}

// findSnapshotRun returns the newest run that snapshots cover, or nil. A run whose command has exited comes last.
func (h *Host) findSnapshotRun() (found *rpc.RunInfo) {
	if h.peer == nil {
		return nil
	}
	for _, r := range slices.Backward(h.peer.server.runs.list()) {
		if r.info.Snapshots && (found == nil || found.SurvivorSession != "") {
			found = &r.info
		}
	}
	return found
}

// onlyCopyFilter selects the files of the workspace that neither git nor a build could bring back. That includes git
// directories, since a repository may be the only copy of its commits.
type onlyCopyFilter struct {
	// gitTime precedes the query of git, in seconds. A file that has changed since then may differ from its commit.
	gitTime int64

	mu    sync.Mutex
	files *onlycopy.LiveFiles
}

func (h *Host) newOnlyCopyFilter(ctx context.Context) *onlyCopyFilter {
	const timestampGranularity = 2 // seconds, on FAT
	root := h.Writer.Tree.Root
	if h.peer != nil && platform.CanMountOverDirectory {
		// The server must not enter its own mount. Without a path that bypasses it, only names are classified.
		root = h.Writer.Tree.Backing.ShortPath(".")
		if runtime.GOOS != "linux" && h.peer.server.mounts.isMounted.Load() {
			root = os.DevNull
		}
	}
	gitTime := format.Now().Std().Unix() - timestampGranularity
	return &onlyCopyFilter{gitTime: gitTime, files: onlycopy.ReadLiveFiles(ctx, root)}
}

// includes reports whether the file at path is an only copy, or whether the directory at path may contain one.
func (f *onlyCopyFilter) includes(path format.Path, stat *platform.Stat) bool {
	if isInGitDirectory(path) { // a branch may have the name of a cache directory
		return true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if stat.Kind() == platform.KindDir {
		return f.files.Classify(path.Join("child")) != onlycopy.Rebuildable
	}
	class := f.files.Classify(path)
	return class == onlycopy.OnlyCopy || class == onlycopy.InGit && stat.Ctime[0] >= f.gitTime
}

// isInGitDirectory reports whether path is a .git or is inside one.
func isInGitDirectory(path format.Path) bool { return strings.Contains("/"+string(path)+"/", "/.git/") }
