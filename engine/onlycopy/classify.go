package onlycopy

import (
	"context"
	"io"

	"stet/engine/format"
	"stet/platform"
)

// Class is where else the bytes of a version are.
type Class string

// The classes.
const (
	OnlyCopy    Class = "only-copy"
	InGit       Class = "git"
	InWorkspace Class = "workspace"
	Rebuildable Class = "rebuildable" // in a dependency or cache directory
	NoContent   Class = "empty"       // an empty file, or neither a file nor a symlink
)

// Candidate is a version to classify.
type Candidate struct {
	Path   format.Path
	Kind   platform.Kind
	Size   int64         // for a symlink, the length of its target
	Digest format.Digest // empty if it is not known
	// Open returns the content, or the target of a symlink.
	Open func() (io.ReadCloser, error)
	// IsRef marks a git ref. It is InGit if the commit that it names is still reachable.
	IsRef bool

	// Class is the result of [Classifier.Classify].
	Class Class
}

// Classifier classifies versions of the files of one workspace. It is not safe for concurrent use.
type Classifier struct {
	// Hints are paths that probably hold a copy of a candidate. They are compared before the workspace is searched.
	Hints []format.Path
	// MaxSearchedFiles bounds the search of the workspace for copies.
	MaxSearchedFiles int
	// StoreDirectory is never searched, in case it is inside the workspace.
	StoreDirectory string

	root         string
	caches       *CacheDirectories
	repositories *repositoryLocator
}

const defaultMaxSearchedFiles = 30_000

// NewClassifier returns a classifier for the workspace at root.
func NewClassifier(root string) *Classifier {
	return &Classifier{
		MaxSearchedFiles: defaultMaxSearchedFiles,
		root:             root, caches: NewCacheDirectories(root), repositories: newRepositoryLocator(root),
	}
}

// Caches returns the dependency and cache directories that the classifier uses.
func (c *Classifier) Caches() *CacheDirectories { return c.caches }

// Classify sets the Class of each candidate. Those that are undecided when ctx ends are only copies.
func (c *Classifier) Classify(ctx context.Context, candidates []*Candidate) {
	for _, candidate := range candidates {
		c.caches.AddMarker(candidate.Path, candidate.Open)
	}
	for _, candidate := range candidates {
		canHaveContent := candidate.Kind == platform.KindFile || candidate.Kind == platform.KindSymlink
		switch {
		case c.caches.Find(candidate.Path) != "":
			candidate.Class = Rebuildable
		case !canHaveContent || candidate.Size == 0:
			candidate.Class = NoContent
		default:
			candidate.Class = OnlyCopy
		}
	}
	byRepository := map[string][]*Candidate{}
	for _, candidate := range candidates {
		if candidate.Class == OnlyCopy {
			directory := c.repositories.find(candidate.Path.Parent())
			byRepository[directory] = append(byRepository[directory], candidate)
		}
	}
	delete(byRepository, "")
	for directory, members := range byRepository {
		repository{directory: directory}.markCommitted(ctx, members)
	}
	c.markLiveCopies(ctx, candidates)
}
