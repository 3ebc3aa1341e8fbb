package setup

import (
	"context"
	"errors"
	"os"

	"stet/engine/format"
	"stet/fs/agent"
	"stet/fs/hook"
	"stet/fs/hook/install"
	"stet/platform/pathutil"
)

// fileState is a file's content, or its absence.
type fileState struct {
	content string
	exists  bool
}

func readFileState(path string) (fileState, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return fileState{}, nil
	}
	return fileState{content: string(content), exists: true}, err
}

// editor changes files, and captures each first.
type editor struct {
	historyDirectory string // selects the workspace whose history gets the captures
	dryRun           bool
}

// newEditor captures in the history of an agent's directory. The working directory is often the home directory, and a
// history there would become the workspace of every directory below it that is not a repository.
func newEditor(dryRun bool) *editor {
	home, _ := os.UserHomeDir() // ListTargets has checked it
	for _, adapter := range agent.All() {
		if hasUserDirectory(adapter) {
			return &editor{historyDirectory: adapter.UserDirectory(home, os.Getenv), dryRun: dryRun}
		}
	}
	return &editor{dryRun: dryRun}
}

// setFileState gives state to the file that path resolves to.
func (e *editor) setFileState(ctx context.Context, path string, state fileState) error {
	const newFileMode = 0o644
	path = pathutil.Canonical(path)
	write := func() error { return install.WriteFile(path, []byte(state.content), newFileMode) }
	switch {
	case e.dryRun:
		return nil
	case !state.exists:
		remove := func() error { return os.Remove(path) }
		return hook.CaptureAndChange(ctx, e.historyDirectory, format.OpUnlink, path, remove)
	case pathutil.Exists(path):
		return hook.CaptureAndChange(ctx, e.historyDirectory, format.OpRenameOver, path, write)
	}
	return write()
}
