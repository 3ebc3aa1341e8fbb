package ui

import (
	"slices"
	"time"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
)

// AuditRecordJSON is a record of the audit log in JSON output.
type AuditRecordJSON struct {
	Time         time.Time        `json:"time"`
	Event        store.EventKind  `json:"event"`
	Owner        string           `json:"owner"`
	Reason       string           `json:"reason"`
	Paths        []string         `json:"paths"`
	PathsBase64  [][]byte         `json:"paths_base64,omitempty"`
	Bytes        int64            `json:"bytes"`
	ID           format.TxnID     `json:"id,omitempty"`
	Session      format.SessionID `json:"session,omitempty"`
	Transactions []format.TxnID   `json:"transactions,omitempty"`
	Command      string           `json:"command,omitempty"`
	Host         string           `json:"host,omitempty"`
	refusalJSON
}

// NewAuditRecordJSON returns the JSON object for record.
func NewAuditRecordJSON(record history.AuditRecord) *AuditRecordJSON {
	result := &AuditRecordJSON{
		Time: record.Time.Std(), Event: record.Kind, Owner: string(record.Owner), Reason: string(record.Reason),
		Paths: []string{}, Bytes: record.Bytes,
		ID: record.Txn, Session: record.Session, Transactions: record.Txns, Host: string(record.Host),
		refusalJSON: newRefusalJSON(record.Refusal),
	}
	needsBase64 := slices.ContainsFunc(record.Paths, func(p format.Path) bool { return GetNonUTF8Bytes(p) != nil })
	for _, p := range record.Paths {
		result.Paths = append(result.Paths, string(p))
		if needsBase64 {
			result.PathsBase64 = append(result.PathsBase64, []byte(p))
		}
	}
	if len(record.Command) > 0 {
		result.Command = FormatCommandLine(record.Command)
	}
	return result
}
