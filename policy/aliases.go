package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"stet/platform/pathutil"
)

// aliasResolver caches canonical paths by directory. Most roots share a few parents, and a hook loads the rules on
// every tool call.
type aliasResolver map[string]string

// listAliases returns the distinct paths among: path itself, path with a canonical parent, and its canonical path.
func (r aliasResolver) listAliases(path string) []string {
	path = filepath.Clean(path)
	dir := filepath.Dir(path)
	if dir == path {
		return []string{path}
	}
	if r[dir] == "" {
		dirAliases := r.listAliases(dir)
		r[dir] = dirAliases[len(dirAliases)-1]
	}
	linkPath := filepath.Join(r[dir], filepath.Base(path))
	targetPath := linkPath
	info, err := os.Lstat(linkPath)
	// On Windows, a short name such as PROGRA~1 is also an alias.
	if err == nil && (pathutil.DefaultFoldCase || info.Mode()&fs.ModeSymlink != 0) {
		targetPath = pathutil.Canonical(linkPath)
	}
	return slices.Compact([]string{path, linkPath, targetPath})
}

func (r aliasResolver) listAllAliases(paths []string) []string {
	var aliases []string
	for _, path := range paths {
		aliases = append(aliases, r.listAliases(path)...)
	}
	return aliases
}
