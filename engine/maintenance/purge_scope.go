package maintenance

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
)

// seqSet is a set of the entries of one transaction, as a sparse bitmap.
type seqSet map[format.Seq]uint64

func (s seqSet) add(seq format.Seq)           { s[seq/64] |= 1 << (seq % 64) }
func (s seqSet) contains(seq format.Seq) bool { return s[seq/64]&(1<<(seq%64)) != 0 }

// purgeScope is what a Selection matches in one workspace.
type purgeScope struct {
	selection  *Selection
	asOf       format.Timestamp
	txns       history.Summaries // oldest first
	hasContent map[format.TxnID]bool
	sessions   map[format.SessionID]bool // of txns
	turns      map[format.TurnID]bool    // of txns
	filter     entryFilter
	versions   map[format.TxnID]seqSet        // the entries for selection.Path
	digests    history.HashSet[format.Digest] // of those entries
	unreadable []string
}

// resolveSelection finds what selection matches among the transactions that began no later than asOf.
func (t *task) resolveSelection(selection *Selection, asOf format.Timestamp) (*purgeScope, error) {
	scope := &purgeScope{
		selection: selection, asOf: asOf, hasContent: map[format.TxnID]bool{}, sessions: map[format.SessionID]bool{},
		turns:    map[format.TurnID]bool{},
		versions: map[format.TxnID]seqSet{}, digests: history.HashSet[format.Digest]{},
	}
	summaries, readErr := t.reader.ReadSummaries()
	for _, id := range selection.IDs {
		if !slices.ContainsFunc(summaries, func(summary *history.Summary) bool { return summary.ID == id }) {
			return nil, errors.Join(fmt.Errorf("there is no transaction %q; %w", id, history.ErrUnknownID), readErr)
		}
	}
	if readErr != nil && len(selection.IDs) == 0 {
		scope.unreadable = append(scope.unreadable, readErr.Error())
	}
	for _, summary := range filterStoredTransactions(t.workspace, summaries) {
		scope.hasContent[summary.ID] = true
	}
	if selection.Path != "" {
		scope.findPathVersions(t.reader, summaries)
	}
	for _, summary := range slices.Backward(summaries) {
		scope.addIfSelected(summary)
	}
	if selection.Path != "" || selection.Rebuildable {
		scope.filter = scope.buildFilter(t.workspace, t.writer.Tree)
	}
	return scope, nil
}

func (s *purgeScope) addIfSelected(summary *history.Summary) {
	selection := s.selection
	matchesID := len(selection.IDs) == 0 || slices.Contains(selection.IDs, summary.ID)
	matchesAge := selection.Before == 0 || getEndTime(summary) < selection.Before
	if summary.Time > s.asOf || !matchesID || !matchesAge {
		return
	}
	if selection.Path != "" && len(summary.Problems) > 0 && s.hasContent[summary.ID] {
		s.unreadable = append(s.unreadable, fmt.Sprintf(
			"%s; transaction %s may hold a version of %s, which `stet purge --force %[2]s` removes with the rest of it",
			summary.Problems[0], summary.ID, selection.Path))
	}
	if selection.Path == "" || s.versions[summary.ID] != nil {
		s.txns = append(s.txns, summary)
		s.sessions[summary.Session] = true
		s.turns[summary.Turn] = true
	}
}

// buildFilter returns the filter for selection.Path and selection.Rebuildable.
func (s *purgeScope) buildFilter(workspace *store.Workspace, tree *store.Tree) entryFilter {
	return func(manifest *format.Manifest) func(*format.Entry) bool {
		matchesPath := func(entry *format.Entry) bool {
			return s.selection.Path == "" || s.versions[manifest.ID].contains(entry.Seq.SourceSeq())
		}
		if !s.selection.Rebuildable {
			return matchesPath
		}
		isInCacheDirectory := matchCacheEntries(workspace, tree, manifest)
		return func(entry *format.Entry) bool { return matchesPath(entry) && isInCacheDirectory(entry) }
	}
}

// findPathVersions fills in s.versions and s.digests.
func (s *purgeScope) findPathVersions(reader *history.Reader, summaries history.Summaries) {
	path := s.selection.Path
	versions, _ := reader.ListPathVersions(summaries, path) // ScanPath yields the same errors
	for _, change := range versions {
		s.addVersion(change)
	}
	for change, err := range reader.ScanPath(summaries, path) {
		switch {
		case err == nil && (change.QueryPath != path || change.Path == path):
			// Also without content: the command that wrote a secret may have only created the file or appended.
			s.addVersion(change)
		case err != nil && !isListedInProblems(summaries, err):
			s.unreadable = append(s.unreadable, err.Error())
		}
	}
}

func (s *purgeScope) addVersion(change history.Change) {
	if s.versions[change.Txn] == nil {
		s.versions[change.Txn] = seqSet{}
	}
	s.versions[change.Txn].add(change.Seq)
	if change.SHA256 != "" && change.Size() > 0 {
		s.digests.Add(change.SHA256)
	}
}

// isListedInProblems reports whether err repeats the Problems of one of summaries.
func isListedInProblems(summaries history.Summaries, err error) bool {
	return slices.ContainsFunc(summaries, func(summary *history.Summary) bool {
		return len(summary.Problems) > 0 && strings.HasPrefix(err.Error(), string(summary.Problems[0]))
	})
}

// matchesTurn reports whether turn loses its prompt.
func (s *purgeScope) matchesTurn(turn *format.Turn) bool {
	if s.selection.Rebuildable || turn.Time > s.asOf {
		return false
	}
	isByAgeOnly := len(s.selection.IDs) == 0 && s.selection.Path == ""
	return s.turns[turn.ID] || isByAgeOnly && turn.Time < s.selection.Before
}

// matchesEvent reports whether event loses its command line. That of a purge has only stet's own flags.
func (s *purgeScope) matchesEvent(event *store.Event) bool {
	if s.selection.Rebuildable || event.Kind == store.EventPurge || event.Time > s.asOf {
		return false
	}
	isByAgeOnly := len(s.selection.IDs) == 0 && s.selection.Path == ""
	return s.sessions[event.Session] || isByAgeOnly && event.Time < s.selection.Before
}
