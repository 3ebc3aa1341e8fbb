package review

import (
	"cmp"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/onlycopy"
	"stet/platform"
	"stet/platform/toolfiles"
)

// Status is the net effect on a path.
type Status string

// The statuses.
const (
	Added    Status = "added"
	Modified Status = "modified"
	Deleted  Status = "deleted"
	Renamed  Status = "renamed"
)

// Change is the net change of one path. Directories appear only if they were renamed.
type Change struct {
	Path   format.Path
	From   format.Path // the earlier path of a file that was renamed
	Status Status
	// CacheDirectory is the dependency or cache directory that contains Path, or "".
	CacheDirectory format.Path
	// Loss is the version that the change destroyed, or nil. Of several, it is the newest only copy.
	Loss *Loss

	before, after *file // nil where the path did not exist
	losses        []*Loss
}

// Loss is a version that was destroyed, and that the reviewed transactions had not written themselves.
type Loss struct {
	// Capture is the entry that destroyed it.
	Capture *history.Change
	// First is the entry whose Before is the version. It differs from Capture if the file was appended to in between.
	First *history.Change
	// Class is where else its bytes are.
	Class onlycopy.Class
	// IsRestored is set if a later restore or undo has brought it back.
	IsRestored bool

	path format.Path
}

// Path returns the path to which the lost version is restored. For a renamed file, that is its earlier path.
func (l *Loss) Path() format.Path { return l.path }

// Size returns the size of the lost version.
func (l *Loss) Size() int64 { return l.First.Size() }

func (l *Loss) isOnlyCopy() bool { return l.Class == onlycopy.OnlyCopy && !l.IsRestored }

// IsOnlyCopy reports whether the change destroyed bytes that now exist at most in the store.
func (c *Change) IsOnlyCopy() bool { return c.Loss != nil && c.Loss.isOnlyCopy() }

// IsAppend reports whether the file only grew at its end.
func (c *Change) IsAppend() bool {
	return c.Status == Modified && c.before == c.after && c.after.capture == nil &&
		c.after.getSize() > c.before.first.Size()
}

// IsReplacedByMove reports whether the path now has a file that existed under another name.
func (c *Change) IsReplacedByMove() bool {
	return c.Status == Modified && c.after.origin != "" && c.after.origin != c.Path
}

// IsDirectory reports whether the change is the rename of a directory.
func (c *Change) IsDirectory() bool { return c.after != nil && c.after.kind == platform.KindDir }

// Cause returns the entry that destroyed Loss or, without one, the last entry of the file.
func (c *Change) Cause() *history.Change {
	if c.Loss != nil {
		return c.Loss.Capture
	}
	return cmp.Or(c.after, c.before).last
}

// GetReplaceableResult returns the state in which the change left the file, if it is safe to replace that with the
// lost version. It is nil for a part of a git directory or of a database, which must change together with other files,
// and for a file that was moved. root is the path of the workspace.
func (c *Change) GetReplaceableResult(root string) *format.State {
	_, _, isInGit := cutGitDirectory(c.Path)
	if c.after == nil || c.From != "" || isInGit || c.IsReplacedByMove() || toolfiles.IsDatabaseFile(c.Path.In(root)) {
		return nil
	}
	return c.after.last.After
}

// Size returns the size of the lost version of an only copy or a deleted file, and otherwise the final size.
func (c *Change) Size() int64 {
	switch {
	case c.Loss != nil && (c.after == nil || c.IsOnlyCopy()):
		return c.Loss.Size()
	case c.after != nil:
		return c.after.getSize()
	}
	return c.before.first.Size()
}

// selectLoss sets Loss, once losses have been classified.
func (c *Change) selectLoss() {
	c.Loss = nil
	for _, loss := range c.losses {
		if c.Loss == nil || loss.Class == onlycopy.OnlyCopy || loss.IsRestored {
			c.Loss = loss
		}
	}
}

// Changes is a list of net changes.
type Changes []*Change

// Filter returns a new list of the changes that predicate accepts.
func (c Changes) Filter(predicate func(*Change) bool) (result Changes) {
	for _, change := range c {
		if predicate(change) {
			result = append(result, change)
		}
	}
	return result
}

// ListOnlyCopies returns the changes that lost an only copy: first those outside git directories, then the deleted
// before the replaced, then by path.
func (c Changes) ListOnlyCopies() Changes {
	var ranked [4]Changes
	for _, change := range c {
		if !change.IsOnlyCopy() {
			continue
		}
		rank := 0
		if change.Status != Deleted {
			rank++
		}
		if _, _, isInGit := cutGitDirectory(change.Path); isInGit {
			rank += 2
		}
		ranked[rank] = append(ranked[rank], change)
	}
	for _, changes := range ranked {
		changes.sortByPath()
	}
	return slices.Concat(ranked[:]...)
}

func (c Changes) sortByPath() {
	slices.SortFunc(c, func(a, b *Change) int { return cmp.Compare(a.Path, b.Path) })
}
