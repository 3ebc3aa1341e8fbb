package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy"
)

// Locate finds the workspace that contains directory, "" being the current one: the enclosing mount, else the nearest
// directory with a history, else the result of [LocateRun]. A directory that has a history need not exist.
func Locate(directory string) (*Location, error) {
	location, table, err := locateMount(directory)
	if err != nil || location.Mount != nil {
		return location, err
	}
	histories, listErr := store.ListWorkspaces(location.Home)
	for candidate := range listCandidateRoots(location.Dir, location.Home) {
		stat, _ := platform.StatPath(candidate)
		if !hasHistory(histories, candidate, stat.ID) {
			continue
		}
		err := location.setRoot(candidate, table)
		if err != nil || location.Workspace != nil {
			return location, err
		}
	}
	if err := CheckDirectory(location.Dir); err != nil {
		return nil, errors.Join(err, listErr)
	}
	return location, location.setRoot(findRunRoot(location.Dir), table)
}

// LocateRun finds the workspace of a run in directory: the enclosing mount, else the git top level, else directory.
func LocateRun(directory string) (*Location, error) { return locateWith(directory, findRunRoot) }

// LocateExact finds the workspace of `stet mount`: the enclosing mount, else directory.
func LocateExact(directory string) (*Location, error) {
	return locateWith(directory, func(directory string) string { return directory })
}

// LocateMount finds the workspace whose mount contains directory. If there is none, only Home and Dir are set.
func LocateMount(directory string) (*Location, error) {
	location, _, err := locateMount(directory)
	return location, err
}

// LocateHistory returns the location of a workspace that was found in the store.
func LocateHistory(ws *store.Workspace) (*Location, error) {
	table, err := readMountTable(ws.Home)
	if err != nil {
		return nil, err
	}
	location := &Location{Home: ws.Home, Dir: ws.Path(), Root: ws.Path(), Workspace: ws, Mount: table.Find(ws)}
	if location.Mount != nil {
		return location, nil
	}
	stat, err := platform.StatPath(location.Root)
	location.IsMissing = err != nil || stat.Kind() != platform.KindDir
	if !location.IsMissing && stat.ID != ws.Identity {
		// The directory at that path may belong to another workspace by now.
		current, err := store.FindWorkspace(ws.Home, location.Root, stat.ID)
		location.IsMissing = err != nil || current.ID != ws.ID
	}
	return location, nil
}

func locateWith(directory string, findRoot func(directory string) string) (*Location, error) {
	location, table, err := locateMount(directory)
	if err != nil || location.Mount != nil {
		return location, err
	}
	if err := CheckDirectory(location.Dir); err != nil {
		return nil, err
	}
	return location, location.setRoot(findRoot(location.Dir), table)
}

// locateMount is [LocateMount], and also returns the mount table.
func locateMount(directory string) (*Location, MountTable, error) {
	home, err := store.ResolveHome()
	if err != nil {
		return nil, nil, err
	}
	directory, err = MakeAbsolute(directory)
	if err != nil {
		return nil, nil, err
	}
	table, err := readMountTable(home)
	if err != nil {
		return nil, nil, err
	}
	location := &Location{Home: home, Dir: pathutil.Canonical(directory)}
	location.Mount = table.findNewest(func(mount MountInfo) bool {
		return pathutil.IsWithin(location.Dir, mount.Point)
	})
	if location.Mount == nil {
		return location, table, nil
	}
	location.Workspace, err = location.Mount.OpenWorkspace()
	if err != nil {
		return nil, nil, &OrphanedMountError{Point: location.Mount.Point, cause: err}
	}
	location.Home = location.Workspace.Home
	if !location.Mount.IsView {
		// A parent directory may have been renamed since the workspace was mounted.
		location.Workspace.Root = format.Text(location.Mount.Point)
	}
	location.Root = location.Workspace.Path()
	return location, table, nil
}

// OrphanedMountError reports a mount whose history cannot be opened.
type OrphanedMountError struct {
	Point string
	cause error
}

func (e *OrphanedMountError) Error() string {
	return fmt.Sprintf("%s is mounted by stet, but its history cannot be opened: %v; "+
		"its owner can run `stet unmount %s`", e.Point, e.cause, policy.Quote(e.Point))
}

// listCandidateRoots yields the ancestors of directory that can be its workspace, the nearest first. It stops at one
// above the repository that contains home, so that a run in the user's home directory does not absorb every repository.
func listCandidateRoots(directory, home string) iter.Seq[string] {
	return func(yield func(string) bool) {
		gitRoot := findGitRoot(directory)
		for candidate := range pathutil.Ancestors(directory) {
			isAboveRepository := gitRoot != "" && !pathutil.IsWithin(candidate, gitRoot)
			if isAboveRepository && pathutil.IsWithin(pathutil.Canonical(home), candidate) {
				return
			}
			if !yield(candidate) {
				return
			}
		}
	}
}

// hasHistory reports whether one of histories has the path directory or the identity id.
func hasHistory(histories []*store.Workspace, directory string, id platform.FileID) bool {
	return slices.ContainsFunc(histories, func(ws *store.Workspace) bool {
		return ws.Path() == directory || ws.Identity == id
	})
}

// CheckDirectory fails unless path is an existing directory.
func CheckDirectory(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("there is no directory %s; `stet status --everywhere` lists the workspaces", path)
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is not a directory; name the directory that contains it", path)
	}
	return nil
}

// findGitRoot returns the top level of the repository that contains directory, or "".
func findGitRoot(directory string) string {
	for candidate := range pathutil.Ancestors(directory) {
		if isRepository(candidate) {
			return candidate
		}
	}
	return ""
}

// isRepository reports whether directory is a top level. Like git, it ignores a .git directory without HEAD.
func isRepository(directory string) bool {
	dotGit := filepath.Join(directory, ".git")
	info, err := os.Stat(dotGit)
	return err == nil && (!info.IsDir() || pathutil.Exists(filepath.Join(dotGit, "HEAD")))
}

func findRunRoot(directory string) string { return cmp.Or(findGitRoot(directory), directory) }
