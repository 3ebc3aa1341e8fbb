package workspace

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"stet/engine/format"
	"stet/platform/pathutil"
)

// MakeAbsolute resolves path against the current directory. If that directory has been deleted, it uses $PWD.
func MakeAbsolute(path string) (string, error) {
	if filepath.IsAbs(path) || filepath.VolumeName(path) != "" {
		return filepath.Abs(path)
	}
	workingDirectory, err := os.Getwd()
	if err != nil {
		workingDirectory = os.Getenv("PWD")
		if !filepath.IsAbs(workingDirectory) {
			return "", fmt.Errorf("cannot determine the current directory: %w; name the workspace with -C", err)
		}
	}
	return ResolvePath(pathutil.Canonical(workingDirectory), path), nil
}

// ResolvePath resolves input, a path from the user, against base. It expands ~, which a shell keeps in --flag=~/x.
func ResolvePath(base, input string) string {
	if filepath.IsAbs(input) {
		return filepath.Clean(input)
	}
	// Windows also has X:, which stands for that drive's root, and \dir, on the current drive.
	drive := filepath.VolumeName(input)
	if drive != "" || input != "" && os.IsPathSeparator(input[0]) {
		return filepath.Join(cmp.Or(drive, filepath.VolumeName(base))+string(filepath.Separator), input[len(drive):])
	}
	first, rest, _ := strings.Cut(filepath.ToSlash(input), "/")
	if first == "~" && !pathutil.Exists(filepath.Join(base, first)) {
		home, err := os.UserHomeDir()
		if err == nil {
			return filepath.Join(home, rest)
		}
	}
	return filepath.Join(base, input)
}

// LiteralPath resolves input against l.Dir, and follows no symlink.
func (l *Location) LiteralPath(input string) string { return ResolvePath(l.Dir, input) }

// Abs returns the canonical form of input, resolved against l.Dir. A final symlink is followed only before a slash.
func (l *Location) Abs(input string) string {
	path := ResolvePath(l.Dir, input)
	if input != "" && os.IsPathSeparator(input[len(input)-1]) {
		return pathutil.Canonical(path)
	}
	return pathutil.CanonicalNoFollow(path)
}

// Path returns the form in which the history records input. The file need not exist.
func (l *Location) Path(input string) format.Path {
	path := l.Abs(input)
	if l.Mount != nil && pathutil.IsWithin(path, l.Mount.Point) {
		return format.PathOf(l.Mount.Point, path)
	}
	return format.PathOf(l.Root, path)
}
