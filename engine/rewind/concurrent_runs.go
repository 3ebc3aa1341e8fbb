package rewind

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
)

// checkConcurrentRuns fails if the first of candidates is not clearly the one that the user means. selectorSyntax is
// the argument that resolves the ambiguity.
func (h Host) checkConcurrentRuns(candidates history.Summaries, selectorSyntax string) error {
	concurrent := h.findConcurrentRuns(candidates)
	if len(concurrent) <= 1 {
		return nil
	}
	var table strings.Builder
	for _, txn := range concurrent {
		args, _ := txn.Command.Args()
		command := strings.Join(strings.Fields(strings.Join(args, " ")), " ")
		lastTime := txn.LastTime.Std().Format(time.DateTime)
		fmt.Fprintf(&table, "  %s  session %s  %s  %.60s\n", txn.ID, txn.Session, lastTime, command)
	}
	return fmt.Errorf("several runs overlapped in time, so the selection is ambiguous:\n%sname one by its %s",
		&table, selectorSyntax)
}

// findConcurrentRuns returns txns[0], and the first transaction of each other run that overlapped its run in time.
func (h Host) findConcurrentRuns(txns history.Summaries) (concurrent history.Summaries) {
	isOtherSession := func(txn *history.Summary) bool { return txn.Session != txns[0].Session }
	if len(txns) == 0 || !txns[0].InRun || !slices.ContainsFunc(txns, isOtherSession) {
		return nil
	}
	intervals := h.getSessionIntervals(txns)
	first := intervals[txns[0].Session]
	for _, txn := range txns {
		other, exists := intervals[txn.Session]
		if exists && txn.InRun && other.start <= first.end && first.start <= other.end {
			concurrent = append(concurrent, txn)
			delete(intervals, txn.Session)
		}
	}
	return concurrent
}

type timeInterval struct{ start, end format.Timestamp }

// getSessionIntervals returns when each session of txns began and ended.
func (h Host) getSessionIntervals(txns history.Summaries) map[format.SessionID]timeInterval {
	intervals := map[format.SessionID]timeInterval{}
	for _, txn := range txns {
		interval, exists := intervals[txn.Session]
		if !exists {
			interval.start = txn.Time
		}
		intervals[txn.Session] = timeInterval{min(interval.start, txn.Time), max(interval.end, txn.LastTime)}
	}
	events, _ := h.Writer.Workspace.ReadEvents() // after an error, the times of the transactions are used alone
	hasEnded := map[format.SessionID]bool{}
	for _, event := range events {
		interval, exists := intervals[event.Session]
		switch {
		case exists && event.Kind == store.EventRun:
			intervals[event.Session] = timeInterval{min(interval.start, event.Time), interval.end}
		case exists && event.Kind == store.EventRunEnd:
			intervals[event.Session] = timeInterval{interval.start, max(interval.end, event.Time)}
			hasEnded[event.Session] = true
		}
	}
	for _, session := range h.Running {
		if interval, exists := intervals[session]; exists && !hasEnded[session] {
			intervals[session] = timeInterval{interval.start, math.MaxInt64}
		}
	}
	return intervals
}
