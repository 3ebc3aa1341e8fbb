package history

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strings"

	"stet/engine/format"
)

// The queries in this file use the transaction index, so they neither stat nor read the manifests of the transactions
// that they exclude. Like [Reader.ReadSummaries], they return the readable summaries even with an error, newest
// first. RepeatCount counts only the transactions in the result.

// FindSession is [Summaries.FindSession] for the whole history.
func (r *Reader) FindSession(input string) (format.SessionID, error) {
	index := r.OpenIndex()
	prefix := format.NormalizeID(input)
	newestRows := map[format.SessionID]*indexRow{}
	for i := range index.rows {
		row := &index.rows[i]
		if input == LastSession && !row.isRunChange ||
			input != LastSession && !strings.HasPrefix(string(row.session), prefix) {
			continue
		}
		key := row.session
		if input == LastSession {
			key = ""
		}
		if newest := newestRows[key]; newest == nil || row.startTime > newest.startTime {
			newestRows[key] = row
		}
	}
	candidates := index.selectSummaries(func(row *indexRow) bool {
		return row == cmp.Or(newestRows[row.session], newestRows[""])
	})
	session, err := candidates.FindSession(input)
	if err != nil {
		return "", errors.Join(err, index.readErr)
	}
	return session, nil
}

// MayBeID reports whether input, as a user typed it, has the form of an ID or of a prefix of one.
func MayBeID(input string) bool { return format.IsValidID(format.NormalizeID(input)) }

// ScanByLastActivity yields the transactions, the most recently active first, and then an error for what could not be
// read. It reads at most a few times as many as the caller consumes. It sets no field that depends on other
// transactions.
func (r *Reader) ScanByLastActivity() iter.Seq2[*Summary, error] {
	return func(yield func(*Summary, error) bool) {
		index := r.OpenIndex()
		unread := make([]*indexRow, len(index.rows))
		for i := range index.rows {
			unread[i] = &index.rows[i]
		}
		slices.SortFunc(unread, func(a, b *indexRow) int { return cmp.Compare(b.endTime, a.endTime) })
		const batchGrowth = 4
		for batchSize := 1; len(unread) > 0; batchSize *= batchGrowth {
			var ids []format.TxnID
			for _, row := range unread[:min(batchSize, len(unread))] {
				ids = append(ids, row.id)
			}
			unread = unread[len(ids):]
			for _, txn := range index.loadSummaries(ids) {
				if !yield(txn, nil) {
					return
				}
			}
		}
		if index.readErr != nil {
			yield(nil, index.readErr)
		}
	}
}

// ReadSummariesSince returns the transactions that began or had an entry at or after since.
func (r *Reader) ReadSummariesSince(since format.Timestamp) (Summaries, error) {
	return r.querySummaries(func(row *indexRow) bool { return row.endTime >= since })
}

// ReadSessionSummaries returns the transactions of session.
func (r *Reader) ReadSessionSummaries(session format.SessionID) (Summaries, error) {
	return r.querySummaries(func(row *indexRow) bool { return row.session == session })
}

// ReadTurnSummaries returns the transactions of turn.
func (r *Reader) ReadTurnSummaries(turn format.TurnID) (Summaries, error) {
	return r.querySummaries(func(row *indexRow) bool { return row.turn == turn })
}

func (r *Reader) querySummaries(predicate func(*indexRow) bool) (Summaries, error) {
	index := r.OpenIndex()
	summaries := index.selectSummaries(predicate)
	return summaries, index.readErr
}
