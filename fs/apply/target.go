package apply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stet/engine/format"
	"stet/engine/store"
	"stet/fs/workspace"
	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy/config"
)

// recentWindow is how long after a modification a file is assumed to be still in use.
const recentWindow = 5 * time.Minute

var (
	errSymlink = errors.New("it is a symlink or junction; name what it points to, or remove the link itself with rm")
	errDevice  = errors.New("it is a device, which other programs need and whose data cannot be captured")
)

// Target is one path of a plan.
type Target struct {
	Argument     string // as given on the command line
	Abs          string // canonical; empty if Argument cannot be resolved
	DenialReason string // empty if the removal is allowed
	Kind         platform.Kind
	Items        int // the number of descendants of a directory; otherwise 1
	Bytes        int64
	RecentPath   string // a file in the target that was modified within recentWindow, if any
	IsNested     bool   // another target contains or equals it, so the plan's totals exclude it

	path           format.Path
	nestedRoots    []string              // of the workspaces that the target is or contains
	otherLocations []*workspace.Location // the enclosing and nested workspaces, except the command's own
}

// resolvePath sets either Abs or DenialReason. It does not clean Argument first, because that would turn
// missing/../x into an existing x.
func (t *Target) resolvePath(workingDirectory string) {
	rawPath := t.Argument
	if !filepath.IsAbs(rawPath) {
		rawPath = workingDirectory + string(filepath.Separator) + rawPath
	}
	_, err := os.Lstat(rawPath)
	switch {
	case t.Argument == "":
		t.DenialReason = "the path is empty, as from an unset variable"
	case err == nil:
		t.Abs = pathutil.Resolve(workingDirectory, t.Argument)
	case strings.ContainsAny(t.Argument, "*?["):
		t.DenialReason = "it is an unexpanded wildcard; let the shell expand it, or name each path"
	case errors.Is(err, os.ErrNotExist):
		t.DenialReason = "it is missing: the path does not exist"
	default:
		t.DenialReason = "it cannot be resolved: " + errors.Unwrap(err).Error()
	}
}

// scanTree measures the target and finds the workspaces in it. An error is a reason to deny the target.
func (t *Target) scanTree(ctx context.Context, resolver *workspace.Resolver) error {
	parent, err := platform.OpenDir(filepath.Dir(t.Abs))
	if err != nil {
		return err
	}
	defer parent.Close()
	parentStat, err := parent.Stat(".")
	if err != nil {
		return err
	}
	t.Abs = filepath.Join(filepath.Dir(t.Abs), parent.ResolveNameCase(filepath.Base(t.Abs)))
	recentSince := time.Now().Add(-recentWindow)
	root := store.PathAt{Dir: parent, Name: filepath.Base(t.Abs), Path: t.path}
	return walkTree(ctx, root, func(file store.PathAt, stat *platform.Stat) error {
		t.countFile(file.Path, stat, recentSince)
		t.detectWorkspace(resolver, file, stat)
		switch {
		case t.Kind == platform.KindSymlink:
			return errSymlink
		case t.Kind == platform.KindChar, t.Kind == platform.KindBlock:
			return errDevice
		case stat.Mount != parentStat.Mount:
			return fmt.Errorf("%s is a mount point; unmount it, or name what is in it", file.Path)
		}
		return nil
	}, nil)
}

// countFile adds the file at path to the target's totals. The first file is the target itself.
func (t *Target) countFile(path format.Path, stat *platform.Stat, recentSince time.Time) {
	if t.Kind == "" {
		t.Kind = stat.Kind()
	}
	if path != t.path || t.Kind != platform.KindDir {
		t.Items++
	}
	if stat.Kind() == platform.KindFile {
		t.Bytes += stat.Size
	}
	if stat.Mtime.Std().After(recentSince) && (t.RecentPath == "" || t.RecentPath == string(t.path)) {
		t.RecentPath = string(path)
	}
}

// detectWorkspace extends nestedRoots if file is a directory with a history, or a workspace's configuration file.
func (t *Target) detectWorkspace(resolver *workspace.Resolver, file store.PathAt, stat *platform.Stat) {
	isConfigFile := file.Name == config.WorkspaceFile && file.Path != t.path
	if !isConfigFile && stat.Kind() != platform.KindDir {
		return
	}
	root := t.Abs + filepath.FromSlash(string(file.Path[len(t.path):]))
	if isConfigFile {
		root = filepath.Dir(root)
	}
	if (isConfigFile || resolver.HasHistory(root, stat.ID)) && !slices.Contains(t.nestedRoots, root) {
		t.nestedRoots = append(t.nestedRoots, root)
	}
}
