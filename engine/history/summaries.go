package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"stet/engine/format"
)

// Summaries is a list of one workspace's transactions. A [Reader] returns it newest first.
type Summaries []*Summary

// ErrUnknownID is wrapped by the error for an ID that no transaction or session has. Its text is a hint to the user.
var ErrUnknownID = errors.New("`stet list --all` shows the IDs")

// LastSession is the user's name for the newest run that changed a file.
const LastSession = "last"

// Filter returns a new list of the transactions that predicate accepts.
func (s Summaries) Filter(predicate func(*Summary) bool) Summaries {
	result := Summaries{}
	for _, txn := range s {
		if predicate(txn) {
			result = append(result, txn)
		}
	}
	return result
}

// FilterByID returns a new list of the transactions that are in ids.
func (s Summaries) FilterByID(ids []format.TxnID) Summaries {
	sortedIDs := slices.Sorted(slices.Values(ids))
	return s.Filter(func(txn *Summary) bool {
		_, isSelected := slices.BinarySearch(sortedIDs, txn.ID)
		return isSelected
	})
}

// sortAndLink sorts newest first, and sets the fields that refer to other transactions.
func (s Summaries) sortAndLink() {
	slices.SortFunc(s, func(a, b *Summary) int {
		if a.Time == b.Time {
			return cmp.Compare(a.ID, b.ID)
		}
		return cmp.Compare(b.Time, a.Time)
	})
	s.markUndone()
	s.markRepeats()
}

// markUndone sets UndoneBy and SkippedBy. The receiver is sorted newest first.
func (s Summaries) markUndone() {
	undoneBy, skippedBy := map[format.TxnID]format.TxnID{}, map[format.TxnID]format.TxnID{}
	for _, txn := range s {
		txn.UndoneBy, txn.SkippedBy = undoneBy[txn.ID], skippedBy[txn.ID]
		if txn.UndoneBy != "" || txn.Outcome == "" {
			continue
		}
		for _, id := range txn.Completed {
			undoneBy[id] = txn.ID
		}
		for _, id := range txn.Undoes {
			isUndecided := undoneBy[id] == "" && skippedBy[id] == ""
			if isUndecided && txn.Outcome != format.OutcomeComplete {
				skippedBy[id] = txn.ID
			}
			if txn.Outcome != format.OutcomeSkipped {
				undoneBy[id] = txn.ID
			}
		}
	}
}

// IsFullyUndone reports whether the transaction has been undone, and its newest undo skipped none of its paths.
func (s *Summary) IsFullyUndone() bool { return s.UndoneBy != "" && s.SkippedBy == "" }

// IsPartlyUndone reports whether the transaction has been undone, but its newest undo skipped one of its paths.
func (s *Summary) IsPartlyUndone() bool { return s.UndoneBy != "" && s.SkippedBy != "" }

// FindTransaction returns the transaction whose ID is input, or has input as a unique prefix.
func (s Summaries) FindTransaction(input string) (*Summary, error) {
	return s.findByPrefix("transaction", input, func(txn *Summary) string { return string(txn.ID) })
}

// FindSession returns the session that input names: an ID, a unique prefix of one, or [LastSession].
func (s Summaries) FindSession(input string) (format.SessionID, error) {
	if input == LastSession {
		for _, txn := range s {
			if txn.isRunChange() {
				return txn.Session, nil
			}
		}
		return "", fmt.Errorf("no run has changed a file in this workspace; %w", ErrUnknownID)
	}
	txn, err := s.findByPrefix("session", input, func(txn *Summary) string { return string(txn.Session) })
	if err != nil {
		return "", err
	}
	return txn.Session, nil
}

// findByPrefix returns a transaction for which getID returns input, or the only ID that starts with it. idKind names
// the ID in errors.
func (s Summaries) findByPrefix(idKind, input string, getID func(*Summary) string) (*Summary, error) {
	const maxListedIDs = 5
	prefix := format.NormalizeID(input)
	var match *Summary
	var ids []string
	for _, txn := range s {
		id := getID(txn)
		if prefix == "" || !strings.HasPrefix(id, prefix) {
			continue
		}
		if id == prefix {
			return txn, nil
		}
		match = txn
		ids = append(ids, id)
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	switch len(ids) {
	case 0:
		return nil, fmt.Errorf("there is no %s %q; %w", idKind, input, ErrUnknownID)
	case 1:
		return match, nil
	}
	return nil, fmt.Errorf("the prefix %q matches %d %s IDs, such as %s; use a longer prefix",
		input, len(ids), idKind, strings.Join(ids[:min(len(ids), maxListedIDs)], ", "))
}
