package maintenance

import (
	"cmp"
	"io"
	"path/filepath"
	"slices"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform/toolfiles"
)

// cacheDirectoryNames are the directories that need no tag. Ignore rules do not show that a file can be rebuilt.
var cacheDirectoryNames = []string{"node_modules", "__pycache__"}

// matchCacheEntries returns a predicate for the entries of manifest that lie in a cache or dependency directory.
// It looks for live CACHEDIR.TAG files in tree, unless that is nil.
func matchCacheEntries(
	workspace *store.Workspace, tree *store.Tree, manifest *format.Manifest,
) func(*format.Entry) bool {
	workspacePath := format.Path(filepath.ToSlash(workspace.Path()))
	isTagged := map[format.Path]bool{}
	for entry := range manifest.Entries() {
		if entry.Path.Base() == toolfiles.CacheTagName && entry.Method != "" {
			isTagged[entry.Path.Parent()] = entry.Removal != "" || isStoredTag(workspace, entry)
		}
	}
	return func(entry *format.Entry) bool {
		// The workspace and its ancestors are never caches, even with a tag.
		for dir := entry.Path.Parent(); dir.Parent() != dir && !workspacePath.IsWithin(dir); dir = dir.Parent() {
			if slices.Contains(cacheDirectoryNames, dir.Base()) {
				return true
			}
			if _, found := isTagged[dir]; !found {
				isTagged[dir] = hasLiveTag(tree, dir, manifest.LastEntryTime)
			}
			if isTagged[dir] {
				return true
			}
		}
		return false
	}
}

func hasTagSignature(reader io.Reader) bool {
	prefix, _ := io.ReadAll(io.LimitReader(reader, int64(len(toolfiles.CacheTagSignature))))
	return string(prefix) == toolfiles.CacheTagSignature
}

// isStoredTag reports whether the captured content of entry begins with the signature.
func isStoredTag(workspace *store.Workspace, entry *format.Entry) bool {
	content, err := workspace.OpenContent(entry)
	if err != nil {
		return false
	}
	defer content.Close()
	reader, err := content.NewReader()
	return err == nil && hasTagSignature(reader)
}

// hasLiveTag reports whether the directory path has a tag with the signature that was created no later than asOf.
func hasLiveTag(tree *store.Tree, path format.Path, asOf format.Timestamp) bool {
	if tree == nil {
		return false
	}
	dir, err := tree.OpenDir(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	file, err := dir.OpenReadOnly(toolfiles.CacheTagName)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	stat, err := file.Stat()
	if err != nil {
		return false
	}
	createdAt := format.Timestamp(cmp.Or(stat.ID.Birth, stat.Ctime.Std().UnixNano()))
	return createdAt <= asOf && hasTagSignature(format.NewFileReader(file))
}
