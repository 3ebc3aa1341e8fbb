package history

import (
	"stet/engine/format"
	"stet/platform"
)

// Change is an entry as a query returns it.
type Change struct {
	*format.Entry
	Summary *Summary        // of the entry's transaction
	Caller  *format.Process // nil if it is not known
	// QueryPath is the entry's path in the terms of the query. It differs from Path if the query followed a rename.
	QueryPath format.Path
	// Shrinkage compares the file that the entry left with ReplacedSize, the size of the previous content.
	Shrinkage    Shrinkage
	ReplacedSize int64

	renameTime format.Timestamp // when the file was renamed from QueryPath to Path, or 0
	sortTime   format.Timestamp // for [Reader.LoadChanges]: Time, but never before an earlier entry of the transaction
}

// LostPath returns the path that the change destroyed or moved to the desktop's trash, or "".
func (c *Change) LostPath() format.Path {
	switch {
	case c.Op.IsDestructive():
		return c.Path
	case c.Summary.IsTrashMove(c.Entry):
		return c.From
	}
	return ""
}

// MovesDirectory reports whether entry may have renamed the paths below its own.
func MovesDirectory(entry *format.Entry) bool {
	return entry.Op == format.OpExchange || entry.Op == format.OpRename && entry.IsDirectory()
}

// LossRank orders captures by how likely each is the version that a user asks for. A higher rank wins.
type LossRank int

// The ranks. A restore or an undo replaces the damaged version, so its capture is not the default while another exists.
const (
	RankReplacedByRestore LossRank = iota
	RankReplacedByUndo
	RankLost
)

// GetLossRank returns the rank of the capture c in a query for queryPath.
func (c *Change) GetLossRank(queryPath format.Path) LossRank {
	switch {
	case c.Summary.Kind == format.TxnRestore:
		return RankReplacedByRestore
	case c.Summary.Kind == format.TxnUndo && (c.Op != format.OpUnlink || c.QueryPath != queryPath):
		return RankReplacedByUndo
	}
	return RankLost
}

// IsBetterDefault reports whether c is a better default version of queryPath than other: it has the higher rank or,
// with equal ranks, is newer. Among restores the oldest wins, so that repeating a restore selects the same version.
func (c *Change) IsBetterDefault(other *Change, queryPath format.Path) bool {
	rank, otherRank := c.GetLossRank(queryPath), other.GetLossRank(queryPath)
	switch {
	case rank != otherRank:
		return rank > otherRank
	case rank == RankReplacedByRestore:
		return c.Time < other.Time
	}
	return c.Time > other.Time
}

// Shrinkage classifies a loss of content after which the file still exists.
type Shrinkage uint8

// The values of [Shrinkage].
const (
	NotShrunk Shrinkage = iota
	Shrunk              // to less than half
	Emptied
)

// minShrunkBytes keeps an edit to a very small file from counting as [Shrunk].
const minShrunkBytes = 32

func classifyShrinkage(replacedSize int64, after *format.State) Shrinkage {
	switch {
	case replacedSize <= 0 || after == nil || after.Kind != platform.KindFile:
		return NotShrunk
	case after.Size == 0:
		return Emptied
	case after.Size < replacedSize/2 && replacedSize-after.Size >= minShrunkBytes:
		return Shrunk
	}
	return NotShrunk
}

// sizeTracker pairs a removal with the next entry that puts a file at the same path.
type sizeTracker struct {
	removedPath format.Path
	removedSize int64
}

// trackReplacedSize returns the size of the content that entry.After replaced, or 0. It must be called for each entry
// in order.
func (t *sizeTracker) trackReplacedSize(entry *format.Entry) int64 {
	addsName := entry.Op == format.OpRename || entry.Op == format.OpCreate || entry.Op == format.OpLink
	switch {
	case entry.Op.IsRemoval():
		*t = sizeTracker{entry.Path, entry.Size()}
	case entry.Op.IsDestructive():
		return entry.Size()
	case addsName && entry.Path == t.removedPath:
		t.removedPath = ""
		return t.removedSize
	}
	return 0
}
