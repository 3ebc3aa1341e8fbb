package format

import (
	"crypto/rand"
	"strings"
	"time"
)

const (
	newIDLength = 6
	maxIDLength = 32
)

// TxnID identifies a transaction.
type TxnID string

// SessionID identifies a session.
type SessionID string

// TurnID identifies a turn: one prompt to an agent, with the tool calls that follow from it.
type TurnID string

// Seq is the number of an entry in its transaction, from 1.
type Seq uint32

// Timestamp is a time in nanoseconds since 1970. No two entries of a workspace have the same one, so it orders
// entries across transactions.
type Timestamp int64

// Digest is a SHA-256 in hexadecimal.
type Digest string

// NewID returns a random ID for a transaction, a session or a workspace.
func NewID() string { return strings.ToLower(rand.Text()[:newIDLength]) }

// NewSessionID returns a random session ID.
func NewSessionID() SessionID { return SessionID(NewID()) }

// NormalizeID returns an ID, or a prefix of one, that the user typed in the form in which IDs are stored.
func NormalizeID(input string) string { return strings.ToLower(strings.TrimSpace(input)) }

// IsValidID reports whether id can identify a transaction or a workspace, and so is safe as a file name.
func IsValidID(id string) bool {
	return id != "" && len(id) <= maxIDLength && strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789") == ""
}

// Now returns the current time.
func Now() Timestamp { return TimestampOf(time.Now()) }

// TimestampOf converts t.
func TimestampOf(t time.Time) Timestamp { return Timestamp(t.UnixNano()) }

// Std converts t to a [time.Time].
func (t Timestamp) Std() time.Time { return time.Unix(0, int64(t)) }

func (d Digest) isValid() bool {
	return len(d) == 64 && strings.Trim(string(d), "0123456789abcdef") == ""
}
