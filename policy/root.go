package policy

import (
	"stet/platform/pathutil"
	"stet/policy/config"
)

// Level is the strength of a root's protection.
type Level string

// The protection levels.
const (
	Sealed    Level = "sealed"     // preexisting files cannot be removed, replaced or overwritten
	ToolState Level = "tool state" // general-purpose programs cannot remove preexisting files
	Anchor    Level = "anchor"     // only the root itself cannot be removed or renamed
)

// Source is the setting that makes a path a root.
type Source int

// The sources of a root.
const (
	FromDefault Source = iota
	FromStet           // the store and the configuration
	FromFlag
	FromConfig
)

// Root is a protected path. A path that is reached through a symlink has one Root for each alias.
type Root struct {
	Path              string
	Level             Level
	Source            Source
	Exists            bool // Path existed at the start of the session
	FoldCase          bool // the filesystem ignores case or Unicode normalization form
	IsGitDir          bool
	Exceptions        []string // subtrees to which the root does not apply
	ToolStatePatterns []string // the parts of a sealed root that have the level ToolState
	LoadError         string   // set if the root is sealed because its configuration failed to load
}

// matchPath returns path relative to the root, and whether the root applies to path.
func (r *Root) matchPath(path string) (string, bool) {
	relativePath, isWithin := pathutil.Relative(path, r.Path, r.FoldCase)
	if !isWithin || pathutil.IsWithinAny(path, r.Exceptions, r.FoldCase) {
		return "", false
	}
	return relativePath, true
}

// newRefusal returns a refusal whose Rule is the root's path followed by predicate.
func (r *Root) newRefusal(level Level, predicate string) *Refusal {
	return &Refusal{Level: level, Root: r.Path, Rule: r.Path + " " + predicate, OverrideHint: r.formatOverrideHint()}
}

func (r *Root) formatOverrideHint() string {
	switch r.Source {
	case FromStet:
		return "this cannot be overridden: use `stet purge` to free space, and edit the configuration outside a run"
	case FromFlag:
		return "start the run or mount without --protect " + Quote(r.Path)
	case FromConfig:
		return "outside a run, take the path out of `protect` in the configuration or " + config.WorkspaceFile +
			", and start a new run"
	default:
		return "start the run with --unprotect " + Quote(r.Path) +
			", or add that path to `unprotect` in your own configuration"
	}
}
