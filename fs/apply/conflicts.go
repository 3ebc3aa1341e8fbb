package apply

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"stet/platform/pathutil"
)

// NameMatch describes how a destination's name matches that of an existing file.
type NameMatch string

// The kinds of match.
const (
	MatchExact        NameMatch = "same name"
	MatchIgnoringCase NameMatch = "differs only by case"
	MatchNormalized   NameMatch = "differs only by Unicode form"
)

// Conflict is a file that a move or a copy would overwrite.
type Conflict struct {
	Source      string
	Destination string // the path that Source would get
	Path        string // of the existing file, as spelled on disk
	Match       NameMatch
}

// FindMergeConflicts lists what moving or copying source into destination would overwrite. Programs differ on
// whether they transfer a directory or only its children, so both count, unless source ends in a slash.
func FindMergeConflicts(workingDirectory, source, destination string) ([]Conflict, error) {
	sourcePath := pathutil.Resolve(workingDirectory, source)
	destinationPath := pathutil.Canonical(pathutil.Resolve(workingDirectory, destination))
	if _, err := os.Lstat(sourcePath); err != nil {
		return nil, fmt.Errorf("cannot read the source: %w", err)
	}
	var finder ConflictFinder
	info, err := os.Stat(destinationPath)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the destination: %w", err)
	}
	if err != nil || !info.IsDir() {
		return finder.findConflicts(sourcePath, destinationPath)
	}
	var conflicts []Conflict
	if canonicalSource := pathutil.Canonical(sourcePath); isDirectory(canonicalSource) {
		conflicts, err = finder.findChildConflicts(canonicalSource, destinationPath)
		if err != nil {
			return nil, err
		}
	}
	if strings.HasSuffix(filepath.ToSlash(source), "/") || filepath.Base(source) == "." {
		return conflicts, nil
	}
	ownConflicts, err := finder.findConflicts(sourcePath, filepath.Join(destinationPath, filepath.Base(sourcePath)))
	return append(conflicts, ownConflicts...), err
}

// ConflictFinder finds conflicts, and reads each directory once. The zero value is ready for use.
type ConflictFinder struct {
	listings map[string]map[string][]string // by directory, then by folded name
}

func foldName(name string) string { return norm.NFC.String(cases.Fold().String(norm.NFD.String(name))) }

// ListEquivalentPaths returns the files in the directory of path whose names equal its name, ignoring case and
// Unicode form.
func (f *ConflictFinder) ListEquivalentPaths(path string) ([]string, error) {
	dir := filepath.Dir(path)
	listing, found := f.listings[dir]
	if !found {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		listing = map[string][]string{}
		for _, entry := range entries {
			key := foldName(entry.Name())
			listing[key] = append(listing[key], filepath.Join(dir, entry.Name()))
		}
		if f.listings == nil {
			f.listings = map[string]map[string][]string{}
		}
		f.listings[dir] = listing
	}
	return listing[foldName(filepath.Base(path))], nil
}

// findConflicts lists what renaming source to destination would overwrite. Two directories are merged.
func (f *ConflictFinder) findConflicts(source, destination string) (conflicts []Conflict, err error) {
	existingPaths, err := f.ListEquivalentPaths(destination)
	for _, existing := range existingPaths {
		if existing == source {
			continue
		}
		conflict := Conflict{Source: source, Destination: destination, Path: existing, Match: MatchIgnoringCase}
		if existing == destination {
			conflict.Match = MatchExact
		} else if norm.NFC.String(existing) == norm.NFC.String(destination) {
			conflict.Match = MatchNormalized
		}
		isMerge := isDirectory(source) && isDirectory(existing)
		if !isMerge || conflict.Match != MatchExact {
			conflicts = append(conflicts, conflict)
		}
		if isMerge {
			childConflicts, childErr := f.findChildConflicts(source, existing)
			conflicts = append(conflicts, childConflicts...)
			err = errors.Join(err, childErr)
		}
	}
	return conflicts, err
}

// findChildConflicts lists what moving the children of source into destination would overwrite.
func (f *ConflictFinder) findChildConflicts(source, destination string) (conflicts []Conflict, err error) {
	entries, err := os.ReadDir(source)
	for _, entry := range entries {
		name := entry.Name()
		childConflicts, childErr := f.findConflicts(filepath.Join(source, name), filepath.Join(destination, name))
		conflicts = append(conflicts, childConflicts...)
		err = errors.Join(err, childErr)
	}
	return conflicts, err
}

// isDirectory does not follow a final symlink.
func isDirectory(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
