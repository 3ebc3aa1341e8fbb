package glob

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// The limits of one call to [Expand].
const (
	maxPatternLength   = 4096
	maxPatternCount    = 10_000 // after brace expansion
	maxMatchCount      = 100_000
	maxEntryCount      = 5_000_000
	maxComparisonCount = 100_000_000
)

// Options configure [Expand].
type Options struct {
	FoldCase bool
	// MapPath returns the path through which a file is read, or "" to skip the file. nil is the identity.
	MapPath func(path string) string
}

// Result is the expansion of one pattern.
type Result struct {
	Paths []string
	Err   error // [ErrSyntax] if the pattern is invalid; Paths then has its literal matches
}

// LimitError reports that the pattern at Index exceeded a limit.
type LimitError struct {
	Index int
	Err   error
}

func (e *LimitError) Error() string { return e.Err.Error() }

// matcher is one brace alternative of the pattern at index.
type matcher struct {
	*Pattern
	index    int
	segments []segment
}

// state is a matcher with the index of the segment that the next path component must match.
type state struct {
	*matcher
	position int
}

// walker matches all patterns of one base directory in a single traversal.
type walker struct {
	options                                 Options
	results                                 []Result
	matchCount, entryCount, comparisonCount int
}

// Expand returns one result per pattern. A wildcard never follows a symlink. The error is a [*LimitError].
func Expand(patterns []Pattern, options Options) ([]Result, error) {
	if options.MapPath == nil {
		options.MapPath = func(path string) string { return path }
	}
	w := walker{options: options, results: make([]Result, len(patterns))}
	statesByBase := map[string][]state{}
	stateCount := 0
	for index := range patterns {
		states, err := w.compile(&patterns[index], index)
		stateCount += len(states)
		if stateCount > maxPatternCount {
			err = fmt.Errorf("the list expands to more than %d patterns; use wildcards", maxPatternCount)
		}
		if err != nil {
			return nil, &LimitError{index, err}
		}
		statesByBase[patterns[index].Base] = append(statesByBase[patterns[index].Base], states...)
	}
	for base, states := range statesByBase {
		if err := w.visit(base, states); err != nil {
			return nil, err
		}
	}
	return w.results, nil
}

func (w *walker) compile(pattern *Pattern, index int) ([]state, error) {
	if len(pattern.Text) > maxPatternLength {
		return nil, fmt.Errorf("the pattern is longer than %d bytes", maxPatternLength)
	}
	alternatives, hasValidBraces, err := expandBraces(pattern.Text)
	var states []state
	for _, text := range alternatives {
		segments, isValid := compileSegments(text, w.options.FoldCase)
		if !isValid || !hasValidBraces {
			w.results[index].Err = ErrSyntax
		}
		if len(segments) > 0 {
			states = append(states, state{matcher: &matcher{pattern, index, segments}})
		}
	}
	return states, err
}

// addState appends s without duplicates, and the state that follows it if s is at a globstar.
// The states of one matcher are adjacent.
func addState(states []state, s state) []state {
	for _, existing := range slices.Backward(states) {
		if existing == s {
			return states
		}
		if existing.matcher != s.matcher {
			break
		}
	}
	states = append(states, s)
	if s.segments[s.position].isGlobstar() {
		return addState(states, state{s.matcher, s.position + 1})
	}
	return states
}

func (w *walker) visit(directory string, initialStates []state) error {
	var states []state
	for _, s := range initialStates {
		states = addState(states, s)
	}
	entries := w.readEntries(directory, states)
	if len(states) > 0 && slices.ContainsFunc(entries, marksGeneratedDirectory) {
		states = slices.DeleteFunc(states, func(s state) bool { return s.AnyDepth && s.Base != directory })
	}
	for _, entry := range entries {
		w.entryCount++
		w.comparisonCount += len(states)
		if len(states) > 0 && (w.entryCount > maxEntryCount || w.comparisonCount > maxComparisonCount) {
			return &LimitError{states[0].index, fmt.Errorf(
				"the search exceeds %d directory entries or %d comparisons; anchor the patterns, as in ./data",
				maxEntryCount, maxComparisonCount)}
		}
		childStates, err := w.advance(directory, entry, states)
		if err == nil && len(childStates) > 0 {
			err = w.visit(filepath.Join(directory, entry.Name()), childStates)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// advance records the patterns that entry completes, and returns the states for its children.
func (w *walker) advance(directory string, entry fs.DirEntry, states []state) ([]state, error) {
	var childStates []state
	var completed []*matcher
	for _, s := range states {
		current := &s.segments[s.position]
		if entry.IsDir() && (current.isGlobstar() || s.AnyDepth && !isGeneratedName(entry.Name())) {
			childStates = append(childStates, s)
		}
		if current.isGlobstar() || !current.matches(entry.Name(), w.options.FoldCase) {
			continue
		}
		path := filepath.Join(directory, entry.Name())
		switch {
		case s.position+1 < len(s.segments):
			if entry.IsDir() || current.text == entry.Name() && w.isDirectory(path) {
				childStates = append(childStates, state{s.matcher, s.position + 1})
			}
		case !s.DirectoryOnly || entry.IsDir() || w.isDirectory(path):
			w.matchCount++
			if w.matchCount > maxMatchCount {
				return nil, &LimitError{s.index,
					fmt.Errorf("the list matches more than %d paths; name their directories", maxMatchCount)}
			}
			w.results[s.index].Paths = append(w.results[s.index].Paths, path)
			completed = append(completed, s.matcher)
		}
	}
	return slices.DeleteFunc(childStates, func(s state) bool {
		return !s.Nested && slices.Contains(completed, s.matcher)
	}), nil
}

// readEntries lists directory, or only looks up the names if every state is at a literal segment.
// A directory that cannot be read has no entries.
func (w *walker) readEntries(directory string, states []state) []fs.DirEntry {
	var names []string
	for _, s := range states {
		current := &s.segments[s.position]
		if s.AnyDepth || current.isGlobstar() || current.expression != nil {
			entries, _ := os.ReadDir(w.options.MapPath(directory))
			return entries
		}
		names = append(names, current.text)
	}
	slices.Sort(names)
	var entries []fs.DirEntry
	for _, name := range slices.Compact(names) {
		info, err := os.Lstat(w.options.MapPath(filepath.Join(directory, name)))
		if err == nil {
			entries = append(entries, namedEntry{fs.FileInfoToDirEntry(info), name})
		}
	}
	return entries
}

// namedEntry keeps the name that was looked up, which MapPath may have changed.
type namedEntry struct {
	fs.DirEntry
	name string
}

func (e namedEntry) Name() string { return e.name }

// isDirectory follows a symlink.
func (w *walker) isDirectory(path string) bool {
	info, err := os.Stat(w.options.MapPath(path))
	return err == nil && info.IsDir()
}

// isGeneratedName and marksGeneratedDirectory identify directories that a tool must be able to rewrite. A pattern such
// as "data" or "logs" would otherwise seal a part of them.
func isGeneratedName(name string) bool { return name == ".git" || name == "node_modules" }

func marksGeneratedDirectory(entry fs.DirEntry) bool {
	return entry.Name() == "CACHEDIR.TAG" || entry.Name() == "pyvenv.cfg"
}
