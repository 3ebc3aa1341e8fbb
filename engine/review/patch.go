package review

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"

	"stet/engine/format"
	"stet/engine/history"
	"stet/platform"
)

// maxPatchedBytes bounds a file in a patch, because both of its versions are read into memory.
const maxPatchedBytes = 256 << 20

// FilePatch is the net change of one file, in the format of `git diff --binary`.
type FilePatch struct {
	*Change
	// Text is empty for a path that `git apply` would reject: one outside the workspace, or in a git directory.
	Text     string
	IsBinary bool
}

// ScanPatches yields the net change of txns for each file, by path. It continues after an error, which is for a file
// whose content is unavailable or for an unreadable manifest. Dependency and cache directories are included, so that
// reversing the patch restores every file.
func (r *Reviewer) ScanPatches(txns history.Summaries) iter.Seq2[FilePatch, error] {
	return func(yield func(FilePatch, error) bool) {
		entries, err := r.loadEntries(txns)
		if err != nil && !yield(FilePatch{}, err) || len(entries) == 0 {
			return
		}
		t := replay(entries)
		t.addMovedDescendants(r.root, entries[len(entries)-1].Time)
		changes := t.listChanges().Filter(func(change *Change) bool { return !change.IsDirectory() })
		changes.sortByPath()
		content := r.newContentSourceSince(entries[0].Time)
		defer content.reader.Close()
		for _, change := range changes {
			for _, part := range splitAtBoundary(change) {
				patch, err := content.buildPatch(part)
				if (err != nil || patch.Text != "" || !isPatchable(part.Path)) && !yield(patch, err) {
					return
				}
			}
		}
	}
}

func isPatchable(path format.Path) bool {
	_, _, isInGit := cutGitDirectory(path.Join("*"))
	return !path.IsExternal() && !isInGit
}

// splitAtBoundary turns a rename from or to a path that a patch cannot have into a deletion and an addition.
func splitAtBoundary(change *Change) Changes {
	if change.From == "" || isPatchable(change.From) && isPatchable(change.Path) {
		return Changes{change}
	}
	return Changes{
		{Path: change.From, Status: Deleted, before: change.before},
		{Path: change.Path, Status: Added, after: change.after},
	}
}

// addMovedDescendants adds the files that have no entry, but moved with a directory. It finds them on disk, and omits
// those that were created after end.
func (t *tree) addMovedDescendants(root string, end format.Timestamp) {
	assignPaths(&t.root, "")
	for _, directory := range t.files {
		isMoved := directory.origin != "" && directory.path != "" && directory.path != directory.origin
		if directory.kind != platform.KindDir || !isMoved || !directory.isVisible {
			continue
		}
		_ = filepath.WalkDir(directory.path.In(root), func(absolutePath string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return nil //nolint:nilerr // What cannot be read now is omitted.
			}
			stat, err := platform.StatPath(absolutePath)
			if err == nil && format.Timestamp(stat.ID.Birth) > end {
				return nil
			}
			path := format.PathOf(root, absolutePath)
			if moved, _, _ := t.ensureFile(path); moved.first == nil {
				rename := *directory.last
				rename.Entry = &format.Entry{Txn: rename.Txn, Time: rename.Time, Op: format.OpRename, Path: path}
				t.addEntry(moved, &rename)
			}
			return nil
		})
	}
}

func (s *contentSource) buildPatch(change *Change) (FilePatch, error) {
	patch := FilePatch{Change: change}
	if !isPatchable(change.Path) {
		return patch, nil
	}
	source := cmp.Or(change.From, change.Path)
	if f := change.after; change.From != "" && f.capture == nil && !f.isAltered {
		patch.Text = formatRename(source, change.Path)
		return patch, nil
	}
	before, beforeErr := readSide(source, change, s.openBefore)
	after, afterErr := readSide(change.Path, change, s.openAfter)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return patch, fmt.Errorf("the patch omits %s: %w", change.Path, err)
	}
	isChanged := source != change.Path || before.mode != after.mode || !bytes.Equal(before.content, after.content)
	if isChanged && (before.exists() || after.exists()) {
		patch.Text = formatFilePatch(before, after)
		patch.IsBinary = isBinary(before.content) || isBinary(after.content)
	}
	return patch, nil
}

// readSide reads one version of change. A file that git cannot represent, such as a socket, counts as missing.
func readSide(path format.Path, change *Change, open func(*Change) (*history.Version, error)) (patchSide, error) {
	side := patchSide{path: path}
	version, err := open(change)
	switch {
	case err != nil || version == nil:
		return side, err
	case version.Size > maxPatchedBytes:
		return side, fmt.Errorf("its %d bytes exceed the limit of %d", version.Size, maxPatchedBytes)
	case version.Kind == platform.KindSymlink:
		side.mode = symlinkMode
	case version.Kind != platform.KindFile:
		return side, nil
	case version.Mode&0o100 != 0:
		side.mode = executableMode
	default:
		side.mode = regularMode
	}
	side.content, err = version.ReadPrefix(version.Size)
	return side, err
}
