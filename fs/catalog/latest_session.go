package catalog

import (
	"cmp"
	"errors"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
)

// findSession resolves input. For "", it returns the latest session. The user's own edits that a scan found, and files
// that were merely created outside a run, do not hide an earlier session. No change made beside a run hides that run.
func findSession(source *History, input string) (format.SessionID, error) {
	reader := source.Reader()
	if input != "" {
		return reader.FindSession(input)
	}
	var fallback format.SessionID
	var readErr error
	for txn, err := range reader.ScanByLastActivity() {
		if err != nil {
			readErr = err
			continue
		}
		switch {
		case !isReviewable(txn):
		case txn.Kind == format.TxnScan && txn.Deleted == 0:
			fallback = cmp.Or(fallback, txn.Session)
		case txn.InRun || txn.Turn != "":
			return txn.Session, nil
		case txn.IsNotable():
			return cmp.Or(findConcurrentRun(source, txn.LastTime), txn.Session), nil
		default:
			fallback = cmp.Or(fallback, txn.Session)
		}
	}
	if fallback == "" {
		return "", errors.Join(ErrNothingToReview, readErr)
	}
	return fallback, nil
}

// isReviewable reports whether txn is no restore or undo, and has something that a review shows.
func isReviewable(txn *history.Summary) bool {
	return !txn.IsRewind() && (txn.CountChanges() > txn.AgentState || txn.Refused+txn.Unseen+len(txn.Problems) > 0)
}

// findConcurrentRun returns the run with the latest reviewable transaction among those that were active at timestamp,
// or "" if there is none.
func findConcurrentRun(source *History, timestamp format.Timestamp) format.SessionID {
	events, _ := source.Location.Workspace.ReadEvents() // a run whose event cannot be read does not count
	startTimes := map[format.SessionID]format.Timestamp{}
	for _, event := range events {
		switch {
		case event.Time > timestamp:
		case event.Kind == store.EventRun:
			startTimes[event.Session] = event.Time
		case event.Kind == store.EventRunEnd:
			delete(startTimes, event.Session)
		case event.Kind == store.EventMount:
			clear(startTimes) // a run whose server was killed has no end
		}
	}
	since := timestamp
	for _, startTime := range startTimes {
		since = min(since, startTime)
	}
	for txn, err := range source.Reader().ScanByLastActivity() {
		if err != nil {
			continue
		}
		if txn.LastTime < since {
			break
		}
		if startTimes[txn.Session] != 0 && isReviewable(txn) {
			return txn.Session
		}
	}
	return ""
}
