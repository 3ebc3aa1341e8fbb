package catalog

import (
	"stet/engine/format"
	"stet/engine/history"
)

// HasRecordedDirectory reports whether any history shows that the absolute path directory was a directory.
func (c *Catalog) HasRecordedDirectory(directory string) bool {
	for _, source := range c.listAll() {
		if source.Location.Workspace == nil {
			continue
		}
		path := c.ResolvePath(source, directory)
		for change, err := range c.scanPath(source, path) {
			if err == nil && isEvidenceOfDirectory(change, path) {
				return true
			}
		}
	}
	return false
}

// isEvidenceOfDirectory reports whether change, a result of a query for path, is of that directory or of a descendant.
// The query also yields the renames of the ancestors of path, which show nothing about it.
func isEvidenceOfDirectory(change history.Change, path format.Path) bool {
	if change.Op == format.OpRefused {
		return false
	}
	for _, name := range []format.Path{change.Path, change.From, change.QueryPath} {
		if name != "" && name.IsWithin(path) && (name != path || change.IsDirectory() && !change.Op.IsRename()) {
			return true
		}
	}
	return change.IsDirectory() && (change.Path == path || change.From == path)
}
