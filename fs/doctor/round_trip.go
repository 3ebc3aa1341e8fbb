package doctor

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"stet/engine/store"
	"stet/fs/client"
	"stet/fs/rpc"
	"stet/fs/server"
	"stet/fs/workspace"
	"stet/platform/pathutil"
)

// commandTimeout bounds each command of a round trip.
const commandTimeout = 30 * time.Second

const canaryName = "canary"

// canary is a file in a temporary workspace that has a store of its own.
type canary struct{ root, home, path string }

// runRoundTrip deletes a canary in a run with runFlags, and restores it. A fallback to another layer is an error.
func runRoundTrip(ctx context.Context, runFlags ...string) error {
	removeCommand := []string{"rm", canaryName}
	if runtime.GOOS == "windows" {
		removeCommand = []string{"cmd", "/c", "del", canaryName}
	}
	return testWithCanary(ctx, func(c canary) error {
		cmd, err := client.NewSelfCommand(slices.Concat([]string{"run", "--json"}, runFlags, removeCommand)...)
		if err != nil {
			return err
		}
		stderr, err := c.readCommandStderr(ctx, cmd)
		if err != nil {
			return err
		}
		if err := checkNoFallback(stderr); err != nil {
			return err
		}
		if pathutil.Exists(c.path) {
			return fmt.Errorf("the canary %s was not deleted", c.path)
		}
		return nil
	})
}

// checkNoFallback returns the reason that a run gives, in the JSON summary that ends stderr, for lacking a layer.
func checkNoFallback(stderr string) error {
	var summary struct {
		FallbackReason string `json:"fallback_reason"`
	}
	stderr = strings.TrimSpace(stderr)
	if err := json.Unmarshal([]byte(stderr[strings.LastIndexByte(stderr, '\n')+1:]), &summary); err != nil {
		return fmt.Errorf("parse the run's summary: %w", err)
	}
	if summary.FallbackReason != "" {
		return errors.New(summary.FallbackReason)
	}
	return nil
}

// testWithCanary creates a canary, calls destroy, and checks that the canary can be restored.
func testWithCanary(ctx context.Context, destroy func(canary) error) error {
	temporary, err := os.MkdirTemp("", "stet-doctor-")
	if err != nil {
		return fmt.Errorf("cannot create a canary: %w; set TMPDIR to a directory that you can write", err)
	}
	defer func() { _ = os.RemoveAll(temporary) }()
	root, content := filepath.Join(temporary, "workspace"), rand.Text()
	c := canary{root: root, home: filepath.Join(temporary, "store"), path: filepath.Join(root, canaryName)}
	if err := createRepository(root); err != nil {
		return err
	}
	if err := os.WriteFile(c.path, []byte(content), 0o600); err != nil {
		return err
	}
	location, err := workspace.LocateMount(root)
	if err == nil && location.Mount != nil {
		return fmt.Errorf("the temporary directory is inside the mount at %s; set TMPDIR to one outside it",
			location.Mount.Point)
	}
	defer stopServers(c.home)
	if err := destroy(c); err != nil {
		return err
	}
	if err := c.runStet(ctx, "restore", "--force", canaryName); err != nil {
		return fmt.Errorf("restore the canary: %w", err)
	}
	restored, err := os.ReadFile(c.path)
	if err != nil {
		return fmt.Errorf("read the restored canary: %w", err)
	}
	if string(restored) != content {
		return fmt.Errorf("the restored canary contains %.64q, expected %q", restored, content)
	}
	return nil
}

// createRepository makes root a git top level, so that a repository above it does not become the workspace.
func createRepository(root string) error {
	if err := os.MkdirAll(filepath.Join(root, ".git"), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(root, ".git", "HEAD"), nil, 0o600)
}

func (c canary) runStet(ctx context.Context, args ...string) error {
	cmd, err := client.NewSelfCommand(args...)
	if err != nil {
		return err
	}
	return c.runCommand(ctx, cmd)
}

// runCommand runs cmd in the canary's workspace, with its store and the default configuration.
// Its error is the first line that cmd printed.
func (c canary) runCommand(ctx context.Context, cmd *exec.Cmd) error {
	_, err := c.readCommandStderr(ctx, cmd)
	return err
}

// readCommandStderr is runCommand, and also returns what cmd wrote to standard error.
func (c canary) readCommandStderr(ctx context.Context, cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Dir = c.root
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	configDirectory := filepath.Join(filepath.Dir(c.home), "config")
	cmd.Env = append(cmd.Environ(), "STET_HOME="+c.home, "XDG_CONFIG_HOME="+configDirectory)
	if err := cmd.Start(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	stopKill := context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })
	defer stopKill()
	err := cmd.Wait()
	firstLine, _, _ := strings.Cut(stderr.String(), "\n")
	if err != nil && firstLine != "" {
		return "", errors.New(strings.TrimPrefix(firstLine, "stet: "))
	}
	return stderr.String(), err
}

// stopServers lets the servers of the store home exit before it is removed.
func stopServers(home string) {
	histories, _ := store.ListWorkspaces(home)
	for _, ws := range histories {
		connection, err := rpc.Dial(ws)
		if err == nil {
			_, _ = connection.Call(context.Background(), server.UnmountOp.Method, true, nil)
			connection.CloseAndWait()
		}
	}
}
