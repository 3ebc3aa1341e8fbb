package history

import (
	"hash/crc64"
	"path"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/platform"
)

const (
	// minRepeats is the length from which equal transactions count as a series.
	minRepeats = 3
	// maxRepeatedPaths bounds the paths that a transaction of a series destroys.
	maxRepeatedPaths = 64
)

var pathHashTable = crc64.MakeTable(crc64.ECMA)

// lossSet computes an order-independent hash of the distinct paths that a transaction destroyed.
type lossSet struct {
	paths []format.Path
	sum   uint64
}

// add inserts a path and returns the set's hash, which is 0 once there are more than maxRepeatedPaths.
func (l *lossSet) add(lost format.Path) int64 {
	if len(l.paths) <= maxRepeatedPaths && !slices.Contains(l.paths, lost) {
		l.paths = append(l.paths, lost)
		l.sum += crc64.Checksum([]byte(lost), pathHashTable)
	}
	if len(l.paths) > maxRepeatedPaths {
		return 0
	}
	return int64(l.sum >> 1)
}

// seriesKey is equal for the transactions in which one process group repeatedly rewrites the same paths.
type seriesKey struct {
	session    format.SessionID
	group      platform.PID
	lossHash   int64
	hasEmptied bool
}

// markRepeats sets RepeatCount and NewestRepeat. The receiver is sorted newest first.
func (s Summaries) markRepeats() {
	series := map[seriesKey]Summaries{}
	for _, txn := range s {
		if txn.isBackgroundRewrite() {
			key := seriesKey{txn.Session, txn.Group, txn.lossHash, txn.Emptied > 0}
			series[key] = append(series[key], txn)
		}
	}
	for _, members := range series {
		if len(members) < minRepeats {
			continue
		}
		for _, txn := range members {
			txn.RepeatCount, txn.NewestRepeat = len(members), members[0].ID
		}
	}
}

// isBackgroundRewrite reports whether the transaction may be one iteration of a long-running program. An agent's edits
// and an interactive shell's redirections also come from one process group, but each is a separate decision.
func (s *Summary) isBackgroundRewrite() bool {
	if s.Kind != format.TxnCommand || s.Group == 0 || s.lossHash == 0 ||
		s.Role == format.RoleAgent || s.UndoneBy != "" {
		return false
	}
	replacesAll := s.Deleted+s.Directories <= s.Created+s.Renamed
	return replacesAll && s.Refused+s.Unseen+len(s.Problems) == 0 && !s.isInteractiveShell()
}

// isInteractiveShell reports whether the transaction is named after a shell that has no script or command argument.
func (s *Summary) isInteractiveShell() bool {
	args, _ := s.Command.Args()
	if len(args) == 0 || s.Role == format.RoleToolCall || !strings.HasSuffix(path.Base(args[0]), "sh") {
		return false
	}
	hasOperand := slices.ContainsFunc(args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	return !hasOperand || slices.Contains(args, "-i") || slices.Contains(args, "--init-file")
}
