package simulate

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"stet/platform/pathutil"
	"stet/policy/shell"
)

// Step is what a command does to one path.
type Step struct {
	Change  shell.Change
	Path    string   // canonical; empty if it is known only when the command runs
	Source  string   // the path that is moved or copied to Path, if that is known
	Origins []Origin // what earlier steps have transferred to Path
}

// MayDestroy reports whether there is anything for the step to destroy.
func (s Step) MayDestroy() bool {
	return s.Path == "" || existsOnDisk(s.Path) || slices.ContainsFunc(s.Origins, Origin.isOriginal)
}

// Simulation turns a command's changes into steps, each on the filesystem as the earlier ones leave it.
// It implements [shell.Disk].
type Simulation struct {
	Steps []Step
	// NamedPaths are the paths that the command names, other than to write to them.
	NamedPaths []string

	overlay      overlay
	isCovered    func(path string) bool
	removedPaths map[string]bool // moved away or deleted
	movedPaths   map[string]bool
}

// New returns an empty simulation. It does not list the files that a copy overwrites where isCovered is true.
func New(isCovered func(path string) bool) *Simulation {
	return &Simulation{
		overlay:      overlay{nodes: map[string]*node{}},
		isCovered:    isCovered,
		removedPaths: map[string]bool{},
		movedPaths:   map[string]bool{},
	}
}

// Canonical implements [shell.Disk].
func (s *Simulation) Canonical(name string) string { return s.overlay.canonicalize(name) }

// Exists implements [shell.Disk].
func (s *Simulation) Exists(name string) bool {
	return s.overlay.hasPath(s.overlay.resolveName("", name))
}

// IsDir implements [shell.Disk].
func (s *Simulation) IsDir(name string) bool { return s.overlay.isRealDirectory(s.Canonical(name)) }

// ReadDir implements [shell.Disk].
func (s *Simulation) ReadDir(name string) ([]fs.DirEntry, error) {
	return s.overlay.readDirectory(name)
}

// ReadScript implements [shell.Disk].
func (s *Simulation) ReadScript(path string) (string, bool) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > shell.MaxCommandSize {
		return "", false
	}
	content, err := os.ReadFile(path)
	return string(content), err == nil
}

// Apply implements [shell.Disk].
func (s *Simulation) Apply(change shell.Change) {
	path := s.resolveOperand(change.Directory, change.Target)
	switch {
	case change.Effect == shell.CreateDirectory:
		if path != "" && (s.removedPaths[path] || !s.overlay.hasPath(path)) {
			s.overlay.ensureNode(path).isDirectory = true
			delete(s.removedPaths, path)
		}
	case change.Effect == shell.Unmount:
		if path != "" {
			s.addStep(Step{Change: change, Path: s.Canonical(path)})
		}
	case len(change.Sources) > 0:
		s.applyTransfer(change, path)
	case path == "" && isRedirect(change):
		s.applyInVisitedDirectories(change)
	case path == "":
		s.addStep(Step{Change: change})
	case change.Effect == shell.Overwrite:
		s.applyWrite(change, "", path)
	default:
		s.NamedPaths = append(s.NamedPaths, path)
		s.applyRemoval(change, path)
	}
}

// unknownLinkTarget stands for the target of a symlink that is known only when the command runs.
var unknownLinkTarget = filepath.Join(filepath.VolumeName(os.TempDir())+string(filepath.Separator), "stet-unknown-link")

// addStep records step. It drops a redirect to an unknown path, which is too common to deny.
func (s *Simulation) addStep(step Step) {
	if pathutil.IsWithin(step.Path, unknownLinkTarget) {
		step.Path, step.Change.Target.Known = "", false
	}
	if step.Path != "" || !isRedirect(step.Change) {
		s.Steps = append(s.Steps, step)
	}
}

func isRedirect(change shell.Change) bool { return change.Operator != "" || change.Verb == "tee" }

// resolveOperand returns the path of operand, or "" if it is unknown.
func (s *Simulation) resolveOperand(directory string, operand shell.Operand) string {
	if !operand.Known {
		return ""
	}
	return s.overlay.resolveName(directory, operand.Text)
}

// applyInVisitedDirectories applies a redirect in an unknown directory to each directory that the shell has been in.
func (s *Simulation) applyInVisitedDirectories(change shell.Change) {
	for _, directory := range change.VisitedDirectories {
		path := s.resolveOperand(directory, change.Target)
		if path != "" && s.overlay.hasPath(path) {
			s.applyWrite(change, "", path)
		}
	}
}

func (s *Simulation) applyWrite(change shell.Change, source, path string) {
	change.Effect = shell.Overwrite
	path = s.Canonical(path)
	s.addStep(Step{Change: change, Path: path, Source: source, Origins: s.overlay.getOrigins(path)})
	if !s.overlay.hasPath(path) && s.overlay.isRealDirectory(filepath.Dir(path)) {
		s.overlay.ensureNode(path)
	}
}

func (s *Simulation) applyRemoval(change shell.Change, path string) {
	if change.Effect == shell.DeleteTree && endsInSlash(change.Target.Text) && s.overlay.readLink(path) != "" {
		// With the slash, rm empties the directory that the symlink refers to.
		directory := s.Canonical(path)
		if directory == unknownLinkTarget {
			s.addStep(Step{Change: change, Path: directory})
		}
		entries, _ := s.ReadDir(directory)
		for _, entry := range entries {
			change.Target.Text = entry.Name()
			s.applyRemoval(change, filepath.Join(directory, entry.Name()))
		}
		return
	}
	change.Conditional = change.Conditional || s.movedPaths[path]
	step := Step{Change: change, Path: path}
	removesFile := change.Effect != shell.DeleteEmptyDirectory && !s.overlay.isRealDirectory(path)
	if change.Effect == shell.DeleteTree || removesFile {
		step.Origins = s.overlay.getTreeOrigins(path)
	}
	s.removedPaths[path] = true
	s.addStep(step)
}

func endsInSlash(path string) bool { return path != "" && os.IsPathSeparator(path[len(path)-1]) }
