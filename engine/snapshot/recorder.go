package snapshot

import (
	"cmp"
	"fmt"
	"slices"

	"stet/engine/format"
	"stet/platform"
)

// maxDirectRenamePasses bounds the length of a chain of renames that is recorded without a temporary name.
const maxDirectRenamePasses = 8

// recorder turns a comparison into a sequence of entries that would, if performed, change the old tree into the new.
type recorder struct {
	comparison *comparison
	known      *knownChanges
	output     *entryWriter
	// linkSources has a file for each inode with several names.
	linkSources map[platform.FileID]*file
}

// recordDifferences writes the entries. It stops at the first error.
func (r *recorder) recordDifferences() error {
	r.linkSources = map[platform.FileID]*file{}
	for _, f := range r.comparison.kept {
		if f.old != nil && f.new.isFile() && f.new.stat.Links > 1 {
			r.linkSources[normalizeID(f.new.stat.ID)] = f
		}
	}
	r.recordRemovals(false)
	r.recordDirectRenames()
	for _, f := range r.comparison.kept {
		r.recordNewName(f)
		if f.old != nil {
			r.recordModification(f)
		}
	}
	r.recordRemovals(true)
	return r.output.err
}

// recordRemovals records the removed files whose keepsDescendant has the given value.
func (r *recorder) recordRemovals(keepsDescendant bool) {
	for _, f := range r.comparison.removed {
		if f.keepsDescendant != keepsDescendant {
			continue
		}
		op := format.OpUnlink
		if f.old.isDirectory() {
			op = format.OpRmdir
		}
		if !isExcluded(f.old) && !r.known.hasRemoval(f) {
			r.output.writeCapture(op, f.getPath(), f.old, nil)
		}
		f.parent = nil
	}
}

// isExcluded reports whether a filter has kept the content of n out of the snapshot.
func isExcluded(n *node) bool { return n.gap == ReasonExcluded && !isRecoverable(n) }

// isRecoverable reports whether the snapshot has all that the removal of n destroys.
func isRecoverable(n *node) bool {
	if n.isDirectory() {
		return n.dir != nil
	}
	return n.hasContent() || n.isFile() && n.stat.Size == 0
}

func (f *file) hasNewName() bool { return f.parent == f.newParent && f.name == f.new.name }

// isNewNameOccupied reports whether another file still has the new name of f.
func (f *file) isNewNameOccupied() bool {
	return f.occupant != nil && f.occupant.parent == f.newParent && f.occupant.name == f.new.name
}

// recordDirectRenames records the renames whose destination exists and is free.
func (r *recorder) recordDirectRenames() {
	pending := slices.DeleteFunc(slices.Clone(r.comparison.kept), func(f *file) bool {
		return f.old == nil || f.hasNewName() || f.newParent.old == nil
	})
	for range maxDirectRenamePasses {
		pending = slices.DeleteFunc(pending, func(f *file) bool {
			isPossible := !f.isNewNameOccupied() && !f.newParent.isWithin(f)
			if isPossible {
				r.recordRename(f, f.newParent, f.new.name)
			}
			return isPossible
		})
	}
}

// recordNewName records the rename or the creation that gives f its new name. Its new parent already has its own.
func (r *recorder) recordNewName(f *file) {
	if f.hasNewName() {
		return
	}
	if f.isNewNameOccupied() {
		// The files form a cycle, as in a swap, so the real renames also used a temporary name.
		temporaryName := fmt.Sprintf(".stet-moved-%s", format.NewID())
		if f.newParent == r.comparison.top {
			temporaryName = f.new.name + temporaryName
		}
		r.recordRename(f.occupant, f.newParent, temporaryName)
	}
	if f.old != nil {
		r.recordRename(f, f.newParent, f.new.name)
		return
	}
	f.parent, f.name = f.newParent, f.new.name
	// Undo removes what an entry created, so a file that cannot be captured gets none.
	if !f.isBaseline && (f.new.gap == "" || f.new.gap == ReasonPending) {
		r.recordCreation(f)
	}
}

func (r *recorder) recordRename(f, parent *file, name string) {
	entry := format.Entry{Op: format.OpRename, From: f.getPath(), Before: format.StateOf(&f.old.stat)}
	f.parent, f.name = parent, name
	entry.Path = f.getPath()
	if !r.known.hasRename(f) {
		r.output.writeEntry(entry, &cmp.Or(f.new, f.old).stat)
	}
}

func (r *recorder) recordCreation(f *file) {
	entry := format.Entry{Op: format.OpCreate, Path: f.getPath()}
	if f.new.isFile() && f.new.stat.Links > 1 {
		id := normalizeID(f.new.stat.ID)
		if source := r.linkSources[id]; source != nil {
			entry.Op, entry.From = format.OpLink, source.getPath()
		} else {
			r.linkSources[id] = f
		}
	}
	created := r.known.findCreated(f.new)
	switch {
	case r.known.wasMovedInWithAncestor(f), r.known.wasExchangedIn(f):
	case created == nil:
		r.output.writeEntry(entry, &f.new.stat)
	case f.new.isFile() && !r.known.hasResult(f.new) && !hasSameSizeAndMtime(&created.stat, &f.new.stat):
		r.output.writeCapture(format.OpOverwrite, entry.Path, created, &f.new.stat)
	}
}

// recordModification records a change of the content or the metadata of f.
func (r *recorder) recordModification(f *file) {
	old, current := f.old, f.new
	switch {
	case isExcluded(old), r.known.wasExchangedIn(f):
	case old.isFile() && hasDifferentContent(old, current):
		if !r.known.hasOverwrite(f) {
			r.output.writeContentChange(f.getPath(), old, current)
		}
	case hasDifferentMetadata(old, current) && !r.known.hasResult(current):
		r.output.writeEntry(format.Entry{Op: format.OpChmod, Path: f.getPath(), Before: old.getState()}, &current.stat)
	}
}

func hasDifferentContent(old, current *node) bool {
	switch {
	case old.isCaptured && current.isCaptured:
		return old.content.digest != current.content.digest
	case old.hasContent():
		return !isSameVersion(&old.stat, &current.stat) // without a digest, any change may be a write
	}
	return !isSameInode(&old.stat, &current.stat) || !hasSameSizeAndMtime(&old.stat, &current.stat)
}

func hasDifferentMetadata(old, current *node) bool {
	hasOwnMtime := old.isFile() || old.getKind() == platform.KindSymlink
	return !hasSamePermissions(&old.stat, &current.stat) || hasOwnMtime && old.stat.Mtime != current.stat.Mtime ||
		old.isCaptured && current.isCaptured && !hasSameXattrs(old, current)
}
