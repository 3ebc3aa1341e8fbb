package pathutil

import (
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

const (
	// Separator is [filepath.Separator] as a string.
	Separator = string(filepath.Separator)
	// DefaultFoldCase is true if every filesystem of this operating system is case-insensitive.
	DefaultFoldCase = runtime.GOOS == "windows"
)

// EqualFold reports whether two names are equal, ignoring case and Unicode normalization form.
func EqualFold(a, b string) bool { return strings.EqualFold(norm.NFC.String(a), norm.NFC.String(b)) }

// Relative returns path relative to dir, and whether path is dir or a descendant of it. The relative path of dir itself
// is "". An empty path or dir never matches. If foldCase is set, components are compared with [EqualFold].
func Relative(path, dir string, foldCase bool) (string, bool) {
	if path == "" || dir == "" {
		return "", false
	}
	if os.IsPathSeparator(dir[len(dir)-1]) {
		dir = dir[:len(dir)-1]
	}
	if path == dir {
		return "", true
	}
	if strings.HasPrefix(path, dir) && os.IsPathSeparator(path[len(dir)]) {
		return path[len(dir)+1:], true
	}
	if !foldCase {
		return "", false
	}
	for hasMore := true; hasMore; {
		var component, expected string
		expected, dir, hasMore = strings.Cut(dir, Separator)
		component, path, _ = strings.Cut(path, Separator)
		if !EqualFold(component, expected) {
			return "", false
		}
	}
	return path, true
}

// IsWithin reports whether path is dir or a descendant of it. It folds case according to [DefaultFoldCase].
func IsWithin(path, dir string) bool { return IsWithinFold(path, dir, DefaultFoldCase) }

// IsWithinFold is [IsWithin] with explicit case folding.
func IsWithinFold(path, dir string, foldCase bool) bool {
	_, isWithin := Relative(path, dir, foldCase)
	return isWithin
}

// IsWithinAny reports whether [IsWithinFold] is true for at least one of dirs.
func IsWithinAny(path string, dirs []string, foldCase bool) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return IsWithinFold(path, dir, foldCase) })
}

// Rebase replaces the prefix oldDir of path with newDir. It returns false if path is not within oldDir.
func Rebase(path, oldDir, newDir string) (string, bool) {
	suffix, isWithin := Relative(path, oldDir, DefaultFoldCase)
	if !isWithin {
		return "", false
	}
	return filepath.Join(newDir, suffix), true
}

// IsRoot reports whether path is "/" or the root of a Windows volume.
func IsRoot(path string) bool {
	return path != "" && len(path) <= len(filepath.VolumeName(path))+1 && filepath.IsAbs(path)
}

// Ancestors yields a clean path, then each of its ancestors up to and including the root.
func Ancestors(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for current := path; yield(current); {
			parent := filepath.Dir(current)
			if parent == current {
				return
			}
			current = parent
		}
	}
}
