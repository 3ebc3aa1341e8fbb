package stettest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// commandTimeout bounds each command, so that a hang fails one test and not the whole run.
const commandTimeout = 5 * time.Minute

// Sandbox is a temporary directory that contains a home directory and a project directory.
type Sandbox struct {
	Root, Home, Project string
	// Env is the whole environment of the sandbox's commands. Its PATH has stet,
	// and as-user, which runs its arguments as an ordinary user.
	Env []string
	// Damaged disables verification in Close, for a test that corrupts the store deliberately.
	Damaged bool
}

// New returns a sandbox. When the test ends it is checked as by Close.
func New(tb testing.TB) *Sandbox {
	tb.Helper()
	Binary(tb)
	// Socket paths under root have a length limit, and an ordinary user must be able to reach it.
	root, err := os.MkdirTemp("", "stet-")
	if err != nil {
		tb.Fatal(err)
	}
	s, err := At(root)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := errors.Join(s.Close(), os.RemoveAll(root)); err != nil {
			tb.Error(err)
		}
	})
	return s
}

// At creates a sandbox in an existing directory. Binary must have been called.
func At(root string) (*Sandbox, error) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Root: root, Home: filepath.Join(root, "home"), Project: filepath.Join(root, "project")}
	tmp := filepath.Join(root, ".tmp")
	s.Env = []string{
		"PATH=" + binDir + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + s.Home, "USERPROFILE=" + s.Home, "TMPDIR=" + tmp, "STET_SANDBOX=" + root,
		"SHELL=/bin/sh", "LANG=C.UTF-8", "TZ=UTC", "GORACE=atexit_sleep_ms=0 halt_on_error=1",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + root,
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	if testing.CoverMode() != "" {
		s.Env = append(s.Env, "GOCOVERDIR="+getCoverageDirectory())
	}
	return s, errors.Join(os.MkdirAll(s.Home, 0o755), os.MkdirAll(s.Project, 0o755), os.MkdirAll(tmp, 0o755))
}

// Command returns a command that runs in the project, with the sandbox's environment.
func (s *Sandbox) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	if own, err := exec.LookPath(filepath.Join(binDir, name)); err == nil {
		name = own
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.Project, s.Env, 5*time.Second
	return cmd
}

// Run runs a command that must succeed, and returns its standard output.
func (s *Sandbox) Run(tb testing.TB, name string, args ...string) string {
	tb.Helper()
	out, err := s.runInDirectory(s.Project, name, args...)
	if err != nil {
		tb.Fatal(err)
	}
	return out
}

func (s *Sandbox) runInDirectory(dir, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	var stderr strings.Builder
	cmd := s.Command(ctx, name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %q: %w\n%s%s", name, args, err, out, &stderr)
	}
	return string(out), err
}

// Close removes leaked mounts and stet processes, and returns an error if there were any or if `stet verify` fails. It
// makes the sandbox's directories writable, so that they can be removed.
func (s *Sandbox) Close() error {
	err := s.cleanUpLeaks()
	if !s.Damaged {
		err = errors.Join(err, s.verifyStores())
	}
	_ = filepath.WalkDir(s.Root, func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return err
}

// verifyStores checks each workspace of the default store, as the user who owns it.
func (s *Sandbox) verifyStores() error {
	files, err := filepath.Glob(filepath.Join(s.Home, ".local/share/stet/workspaces/*/workspace.json"))
	for _, file := range files {
		var ws struct{ Path string }
		if data, _ := os.ReadFile(file); json.Unmarshal(data, &ws) != nil {
			continue // its name is not UTF-8
		}
		command := []string{"stet", "-C", ws.Path, "verify"}
		if isOwnedByOtherUser(file) {
			command = append([]string{"as-user"}, command...)
		}
		_, verifyErr := s.runInDirectory(s.Root, command[0], command[1:]...)
		err = errors.Join(err, verifyErr)
	}
	return err
}
