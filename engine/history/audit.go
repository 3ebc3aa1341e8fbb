package history

import (
	"cmp"
	"errors"
	"slices"

	"stet/engine/format"
	"stet/engine/store"
)

// EventRefusal is the kind of the audit record of a refusal. The record of a transaction has the transaction's kind.
const EventRefusal store.EventKind = "refusal"

// AuditRecord is a line of the audit log: an event, a refusal, or a transaction that stet made itself.
type AuditRecord struct {
	store.Event
	Txn     format.TxnID // empty for an event
	Host    format.Text
	Refusal *format.Refusal
}

// ReadAuditLog returns the records of the event log and of txns that are not older than since, oldest first. It
// returns the readable records even if it returns an error.
func (r *Reader) ReadAuditLog(txns Summaries, since format.Timestamp) ([]AuditRecord, error) {
	events, readErr := r.workspace.ReadEvents()
	var records []AuditRecord
	for _, event := range events {
		records = append(records, AuditRecord{Event: event})
	}
	for _, txn := range txns {
		if txn.LastTime < since || txn.Kind.IsObserved() && txn.Refused == 0 {
			continue
		}
		txnRecords, err := r.readAuditRecords(txn)
		records = append(records, txnRecords...)
		readErr = errors.Join(readErr, err)
	}
	records = slices.DeleteFunc(records, func(record AuditRecord) bool { return record.Time < since })
	slices.SortStableFunc(records, func(a, b AuditRecord) int { return cmp.Compare(a.Time, b.Time) })
	return records, readErr
}

// readAuditRecords returns a record for each refusal in txn, and one for txn itself unless it is a user's command.
func (r *Reader) readAuditRecords(txn *Summary) (records []AuditRecord, readErr error) {
	isCommand := txn.Kind.IsObserved()
	filter := func(entry *format.Entry) bool { return !isCommand || entry.Op == format.OpRefused }
	var paths []format.Path
	var swaps SwapResolver
	var totalBytes int64 // created or moved to the desktop's trash
	for change, err := range r.scan(Summaries{txn}, query{filter: filter}) {
		switch {
		case err != nil:
			readErr = errors.Join(readErr, err)
		case change.Op == format.OpRefused:
			records = append(records, newRefusalRecord(change))
		case txn.getDisplayPath(change.Entry) != "":
			swaps.AddEntry(txn.ID, change.Entry)
			paths = appendOutermost(paths, swaps.ResolvePath(txn.getDisplayPath(change.Entry)))
			totalBytes += change.TrashedBytes
			if change.After != nil && change.Op == format.OpCreate {
				totalBytes += change.After.Size
			}
		}
	}
	if isCommand || txn.Kind == "" {
		return records, readErr
	}
	slices.Sort(paths)
	event := store.Event{
		Time: txn.Time, Kind: store.EventKind(txn.Kind), Session: txn.Session, Owner: txn.Owner, Reason: txn.Reason,
		Txns: txn.Undoes, Paths: slices.Compact(paths), Bytes: cmp.Or(totalBytes, txn.Bytes),
	}
	return append(records, AuditRecord{Event: event, Txn: txn.ID, Host: txn.Host}), readErr
}

func newRefusalRecord(change Change) AuditRecord {
	txn := change.Summary
	event := store.Event{
		Time: change.Time, Kind: EventRefusal, Session: txn.Session, Owner: txn.Owner,
		Paths: []format.Path{change.Path},
	}
	if change.Refusal != nil {
		event.Reason = change.Refusal.Rule
	}
	if change.Caller != nil {
		event.Command = change.Caller.Args
	}
	return AuditRecord{Event: event, Txn: change.Txn, Host: txn.Host, Refusal: change.Refusal}
}

// appendOutermost adds the next path of a pre-order or post-order tree walk to paths, and keeps only the roots.
func appendOutermost(paths []format.Path, path format.Path) []format.Path {
	if len(paths) > 0 && path.IsWithin(paths[len(paths)-1]) {
		return paths
	}
	for len(paths) > 0 && paths[len(paths)-1].IsWithin(path) {
		paths = paths[:len(paths)-1]
	}
	return append(paths, path)
}
