package policy

import (
	"io/fs"
	"path/filepath"
	"slices"

	"stet/platform"
	"stet/platform/pathutil"
)

// maxIndexedEntries limits the directory entries that are visited in each sealed root, to bound a run's start-up time.
const maxIndexedEntries = 20_000

// SealedFile identifies a file in a sealed root, so that the rule also applies to its hard links.
type SealedFile struct {
	ID   platform.FileID
	Root string
	// Mounted is true if ID was read through the workspace's mount, which has its own device number.
	Mounted bool
}

// decideHardLink refuses a change to a sealed file's content through a hard link outside its root.
func (r *Rules) decideHardLink(query Query) *Refusal {
	for _, file := range r.SealedFiles[query.ID.Ino] {
		isSameDevice := file.ID.Dev == query.ID.Dev || file.Mounted && pathutil.IsWithin(query.Path, r.Workspace)
		isReusedInode := file.ID.Birth != query.ID.Birth && file.ID.Birth != 0 && query.ID.Birth != 0
		if !isSameDevice || isReusedInode {
			continue
		}
		for root := range r.candidateRoots(file.Root) {
			_, isInside := root.matchPath(query.Path)
			if root.Path == file.Root && !isInside && (query.Operation.IsDestructive() || root.Source == FromStet) {
				return root.newRefusal(Sealed, "is sealed, and this is another name for a file in it")
			}
		}
	}
	return nil
}

// IndexSealedFiles fills r.SealedFiles. It skips the store, whose objects are never linked to a live file.
func (r *Rules) IndexSealedFiles() {
	r.SealedFiles = map[uint64][]SealedFile{}
	workspace, _ := platform.StatPath(r.Workspace)
	parent, _ := platform.StatPath(filepath.Dir(r.Workspace))
	for _, root := range slices.Concat(r.Roots, r.SortedRoots) {
		if root.Level != Sealed || !root.Exists {
			continue
		}
		r.visitSealedFiles(&root, func(stat *platform.Stat) {
			isMounted := workspace.Mount != parent.Mount && stat.Mount == workspace.Mount
			file := SealedFile{ID: stat.ID, Root: root.Path, Mounted: isMounted}
			r.SealedFiles[stat.ID.Ino] = append(r.SealedFiles[stat.ID.Ino], file)
		})
	}
}

// visitSealedFiles calls visit for each regular file that root seals, up to maxIndexedEntries. It uses
// filepath.WalkDir, whose sorted order makes the result deterministic at that limit.
func (r *Rules) visitSealedFiles(root *Root, visit func(*platform.Stat)) {
	entryCount := 0
	_ = filepath.WalkDir(root.Path, func(path string, entry fs.DirEntry, readErr error) error {
		entryCount++
		if entryCount > maxIndexedEntries {
			return fs.SkipAll
		}
		if readErr == nil && entry.IsDir() && r.isStetRoot(path) {
			return fs.SkipDir
		}
		relativePath, isInside := root.matchPath(path)
		if readErr == nil && isInside && entry.Type().IsRegular() && !matchTree(root.ToolStatePatterns, relativePath) {
			stat, err := platform.StatPath(path)
			if err == nil && stat.ID.Ino != 0 {
				visit(&stat)
			}
		}
		return nil
	})
}

func (r *Rules) isStetRoot(path string) bool {
	return slices.ContainsFunc(r.Roots, func(root Root) bool { return root.Source == FromStet && root.Path == path })
}
