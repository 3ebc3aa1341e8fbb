package pathutil

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Exists reports whether path names a file. A dangling symlink exists.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Canonical resolves the symlinks in the longest existing prefix of an absolute path.
func Canonical(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return CanonicalNoFollow(path)
}

// CanonicalNoFollow is [Canonical], except that it does not follow a symlink in the last component.
func CanonicalNoFollow(path string) string {
	path = filepath.Clean(path)
	dir := filepath.Dir(path)
	if dir == path {
		return path
	}
	return filepath.Join(Canonical(dir), filepath.Base(path))
}

// Resolve returns the canonical path at which the kernel finds name from the working directory dir. It does not follow
// a symlink in the last component, even before a trailing slash. It returns "" if name is relative and dir is "".
func Resolve(dir, name string) string {
	if !filepath.IsAbs(name) {
		if dir == "" {
			return ""
		}
		name = dir + Separator + name // filepath.Join would remove "symlink/.." lexically
	}
	for !IsRoot(name) && os.IsPathSeparator(name[len(name)-1]) {
		name = name[:len(name)-1]
	}
	parent, base := filepath.Split(name)
	return filepath.Join(Canonical(parent), base)
}

// DetectFoldCase reports whether the filesystem at path ignores case or Unicode normalization form. It writes nothing:
// it looks for a variant of an existing name that can be looked up but is not a separate directory entry.
func DetectFoldCase(path string) bool {
	if DefaultFoldCase {
		return true
	}
	for ancestor := range Ancestors(path) {
		dir, name := filepath.Split(ancestor)
		variants := listNameVariants(name)
		if len(variants) > 0 && Exists(ancestor) {
			return slices.ContainsFunc(variants, func(variant string) bool {
				return Exists(dir+variant) && !hasBothEntries(dir, name, variant)
			})
		}
	}
	return false
}

// listNameVariants returns the case and normalization variants that differ from name.
func listNameVariants(name string) []string {
	variants := []string{strings.ToUpper(name), strings.ToLower(name), norm.NFC.String(name), norm.NFD.String(name)}
	return slices.DeleteFunc(variants, func(variant string) bool { return variant == name })
}

func hasBothEntries(dir, first, second string) bool {
	entries, _ := os.ReadDir(dir)
	isOther := func(entry fs.DirEntry) bool { return entry.Name() != first && entry.Name() != second }
	return len(slices.DeleteFunc(entries, isOther)) == 2
}
