package format

import (
	"path"
	"path/filepath"
	"strings"

	"stet/platform/toolfiles"
)

// Path names a file in a record: relative to the workspace, which is ".", or
// absolute outside it. It is clean, slash-separated and passes through no symlink.
type Path string

// MarshalJSON implements [json.Marshaler].
func (p Path) MarshalJSON() ([]byte, error) { return Text(p).MarshalJSON() }

// UnmarshalJSON implements [json.Unmarshaler].
func (p *Path) UnmarshalJSON(data []byte) error { return (*Text)(p).UnmarshalJSON(data) }

// IsExternal reports whether the path is outside the workspace.
func (p Path) IsExternal() bool { return filepath.IsAbs(string(p)) }

// Join returns the path of name in the directory p.
func (p Path) Join(name string) Path {
	switch {
	case p == ".":
		return Path(name)
	case strings.HasSuffix(string(p), "/"):
		return p + Path(name)
	}
	return p + "/" + Path(name)
}

// Parent returns the directory that holds p. The workspace and a filesystem root are their own parents.
func (p Path) Parent() Path { return Path(filepath.ToSlash(filepath.Dir(string(p)))) }

// Base returns the last element of p.
func (p Path) Base() string { return path.Base(string(p)) }

// IsWithin reports whether p is dir or a descendant of it.
func (p Path) IsWithin(dir Path) bool {
	if dir == "." {
		return !p.IsExternal()
	}
	rest, ok := strings.CutPrefix(string(p), string(dir))
	return ok && (rest == "" || rest[0] == '/' || strings.HasSuffix(string(dir), "/"))
}

// IsValid reports whether p is clean, and either absolute or inside the workspace.
func (p Path) IsValid() bool {
	rest := string(p[len(filepath.VolumeName(string(p))):])
	return rest == path.Clean(rest) && string(p) == filepath.ToSlash(string(p)) && !strings.Contains(rest, "\x00") &&
		(p.IsExternal() || filepath.IsLocal(string(p)))
}

// In returns the absolute form of p, which was recorded for the workspace at root.
func (p Path) In(root string) string {
	switch {
	case p.IsExternal():
		return filepath.FromSlash(string(p))
	case p == ".":
		return root
	}
	const separator = string(filepath.Separator)
	return strings.TrimSuffix(root, separator) + separator + filepath.FromSlash(string(p))
}

// PathOf returns the recorded form of canonicalPath, for the workspace at root.
func PathOf(root, canonicalPath string) Path {
	p, rootPath := Path(filepath.ToSlash(canonicalPath)), Path(filepath.ToSlash(root))
	switch {
	case p == rootPath:
		return "."
	case p.IsWithin(rootPath):
		return Path(strings.TrimPrefix(string(p[len(rootPath):]), "/"))
	}
	return p
}

// CutJournalSuffix returns the path of the database, if p has the name of a database's journal.
func (p Path) CutJournalSuffix() (database Path, isJournal bool) {
	for _, suffix := range toolfiles.JournalSuffixes {
		if name, found := strings.CutSuffix(string(p), suffix); found {
			return Path(name), true
		}
	}
	return p, false
}
