package review

import (
	"stet/engine/format"
	"stet/platform"
)

// listChanges compares the start of the replay with its end. The changes are in the order of their first entries.
func (t *tree) listChanges() Changes {
	assignPaths(&t.root, "")
	byPath := make(map[format.Path]*Change, len(t.files))
	changes := make(Changes, 0, len(t.files))
	ensureChange := func(path format.Path) *Change {
		change := byPath[path]
		if change == nil {
			change = &Change{Path: path}
			byPath[path] = change
			changes = append(changes, change)
		}
		return change
	}
	var renamedDirectories Changes
	for _, f := range t.files {
		if f.kind == platform.KindDir {
			if f.isVisible && f.origin != "" && f.path != "" && f.path != f.origin {
				renamedDirectories = append(renamedDirectories,
					&Change{Path: f.path, From: f.origin, Status: Renamed, before: f, after: f})
			}
			continue
		}
		if f.origin != "" {
			if change := ensureChange(f.origin); change.before == nil {
				change.before = f
			}
		}
		if f.path != "" {
			ensureChange(f.path).after = f
		}
	}
	for _, loss := range t.losses {
		change := ensureChange(loss.path)
		change.losses = append(change.losses, loss)
	}
	for _, change := range changes {
		if moved := change.after; moved != nil && moved.origin != "" && change.before == nil {
			mergeRename(byPath[moved.origin], change)
		}
	}
	return append(changes.Filter((*Change).setStatus), renamedDirectories...)
}

// mergeRename turns the deletion source and the addition target into one rename, if they are of one file whose
// content was not lost. For the others, see mergeRewrittenRenames.
func mergeRename(source, target *Change) {
	if source.before == target.after && source.after == nil && len(source.losses) == 0 {
		target.From, target.before = source.Path, source.before
		source.before = nil
	}
}

// setStatus sets Status, and returns whether the user is shown the change.
func (c *Change) setStatus() bool {
	switch {
	case c.From != "":
		c.Status = Renamed
	case c.after == nil:
		c.Status = Deleted
	case c.before == nil:
		c.Status = Added
	default:
		c.Status = Modified
	}
	isVisible := c.before != nil && c.before.isVisible || c.after != nil && c.after.isVisible
	isOnlyTouched := c.Status == Modified && c.before == c.after && c.after.capture == nil && c.hasEqualSizeAndMode()
	return len(c.losses) > 0 || isVisible && !isOnlyTouched
}

// hasEqualSizeAndMode reports whether the two versions of a modified file may be the same.
func (c *Change) hasEqualSizeAndMode() bool {
	before, after := c.before.first.Before, c.after.last.After
	return before != nil && after != nil && before.Kind == after.Kind && before.Size == after.Size &&
		before.Mode == after.Mode
}
