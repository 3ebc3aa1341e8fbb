package onlycopy

import (
	"context"
	"strings"

	"stet/engine/format"
)

// LiveFiles classifies the files that exist in a workspace, without reading their content. It does not look for
// duplicates, so two equal files are both only copies. It is not safe for concurrent use.
type LiveFiles struct {
	caches      *CacheDirectories
	isCommitted map[format.Path]bool
}

// ReadLiveFiles asks git which files of the workspace at root are unchanged since the last commit. The files of a
// nested repository are only copies.
func ReadLiveFiles(ctx context.Context, root string) *LiveFiles {
	files := &LiveFiles{caches: NewCacheDirectories(root), isCommitted: map[format.Path]bool{}}
	if newRepositoryLocator(root).find(".") == "" {
		return files
	}
	git := repository{directory: root}
	git.scanOutput(ctx, "", 0, func(record string) bool {
		// Any other tag marks a file whose changes git does not report.
		if path, isChecked := strings.CutPrefix(record, "H "); isChecked {
			files.isCommitted[format.Path(path)] = true
		}
		return true
	}, "ls-files", "-v", "-z")
	isComplete := git.scanOutput(ctx, "", 0, func(path string) bool {
		delete(files.isCommitted, format.Path(path))
		return true
	}, "diff-index", "--relative", "--name-only", "--ignore-submodules", "-z", "HEAD", "--")
	if !isComplete {
		clear(files.isCommitted)
	}
	return files
}

// Classify returns OnlyCopy, InGit or Rebuildable for the file at path.
func (f *LiveFiles) Classify(path format.Path) Class {
	switch {
	case f.caches.Find(path) != "":
		return Rebuildable
	case f.isCommitted[path]:
		return InGit
	}
	return OnlyCopy
}
