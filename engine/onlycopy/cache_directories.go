package onlycopy

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/platform/toolfiles"
)

const virtualenvMarker = "pyvenv.cfg"

var (
	// virtualenvNames are the children that a virtualenv owns. It may share its directory with source files.
	virtualenvNames = strings.Fields(`bin lib lib64 include share Scripts Lib Include pyvenv.cfg .gitignore`)
)

type directoryKind uint8

const (
	ordinaryDirectory directoryKind = iota
	virtualenvDirectory
	cacheDirectory
)

// CacheDirectories recognizes dependency and cache directories by their names and marker files. It is not safe for
// concurrent use.
type CacheDirectories struct {
	root      string
	rootPath  format.Path
	kinds     map[format.Path]directoryKind
	enclosing map[format.Path]format.Path // the results of Find for directories
}

// NewCacheDirectories returns the directories of the workspace at root.
func NewCacheDirectories(root string) *CacheDirectories {
	return &CacheDirectories{
		root: root, rootPath: format.Path(filepath.ToSlash(root)),
		kinds: map[format.Path]directoryKind{}, enclosing: map[format.Path]format.Path{},
	}
}

// AddMarker takes into account a file at path that may no longer exist. It calls open only for a CACHEDIR.TAG.
func (d *CacheDirectories) AddMarker(path format.Path, open func() (io.ReadCloser, error)) {
	kind := ordinaryDirectory
	switch path.Base() {
	case virtualenvMarker:
		kind = virtualenvDirectory
	case toolfiles.CacheTagName:
		if readPrefix(open, len(toolfiles.CacheTagSignature)) == toolfiles.CacheTagSignature {
			kind = cacheDirectory
		}
	}
	if kind != ordinaryDirectory && !d.containsWorkspace(path.Parent()) && kind > d.getKind(path.Parent()) {
		d.kinds[path.Parent()] = kind
		clear(d.enclosing)
	}
}

// Find returns the outermost dependency or cache directory above path, or "".
func (d *CacheDirectories) Find(path format.Path) format.Path {
	parent := getParent(path)
	if d.containsWorkspace(parent) {
		return ""
	}
	outer, isCached := d.enclosing[parent]
	if !isCached {
		outer = d.Find(parent)
		if outer == "" && d.getKind(parent) == cacheDirectory {
			outer = parent
		}
		d.enclosing[parent] = outer
	}
	if outer == "" && d.getKind(parent) == virtualenvDirectory && slices.Contains(virtualenvNames, path.Base()) {
		return parent
	}
	return outer
}

// getParent is [format.Path.Parent], without its cost for a path in the workspace.
func getParent(path format.Path) format.Path {
	if index := strings.LastIndexByte(string(path), '/'); index > 0 && !path.IsExternal() {
		return path[:index]
	}
	return path.Parent()
}

// containsWorkspace reports whether directory is the workspace, an ancestor of it or a filesystem root. Those are
// never caches, even with a marker.
func (d *CacheDirectories) containsWorkspace(directory format.Path) bool {
	return directory == "." ||
		directory.IsExternal() && (d.rootPath.IsWithin(directory) || directory.Parent() == directory)
}

func (d *CacheDirectories) getKind(directory format.Path) directoryKind {
	kind, isCached := d.kinds[directory]
	if !isCached {
		kind = d.readKind(directory)
		d.kinds[directory] = kind
	}
	return kind
}

func (d *CacheDirectories) readKind(directory format.Path) directoryKind {
	const signature = toolfiles.CacheTagSignature
	if slices.Contains(toolfiles.CacheDirectoryNames, directory.Base()) || isHomeCache(directory) ||
		toolfiles.ReadPrefix(directory.Join(toolfiles.CacheTagName).In(d.root), len(signature)) == signature {
		return cacheDirectory
	}
	if _, err := os.Lstat(directory.Join(virtualenvMarker).In(d.root)); err == nil {
		return virtualenvDirectory
	}
	return ordinaryDirectory
}

// isHomeCache reports whether directory is outside the workspace and ends in one of
// [toolfiles.HomeCacheDirectories].
func isHomeCache(directory format.Path) bool {
	return directory.IsExternal() && slices.ContainsFunc(toolfiles.HomeCacheDirectories, func(name string) bool {
		return strings.HasSuffix(string(directory), "/"+name)
	})
}

// readPrefix returns up to length bytes of the content that open returns, or "" on failure.
func readPrefix(open func() (io.ReadCloser, error), length int) string {
	reader, err := open()
	if err != nil {
		return ""
	}
	defer func() { _ = reader.Close() }()
	prefix, _ := io.ReadAll(io.LimitReader(reader, int64(length)))
	return string(prefix)
}
