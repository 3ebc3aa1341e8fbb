package snapshot

import (
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/journal"
	"stet/platform"
)

// knownChanges is what other transactions have recorded since the previous scan: those of a mount, the guard, an undo
// or a restore, or of a scan that was interrupted. Files are identified by inode, so renames do not affect it.
type knownChanges struct {
	inodes         map[platform.FileID]*inodeChanges
	exchangedNames map[string]bool // an exchange records only one of its two inodes
	// outsideExchanges has the paths in the workspace that were exchanged with one outside it, and when.
	// The time is 0 after a second exchange, which may have reversed the first.
	outsideExchanges map[format.Path]format.Timestamp
}

// inodeChanges summarizes the entries of one inode.
type inodeChanges struct {
	firstTime    format.Timestamp
	versions     []version     // that the entries found
	last         *format.State // the newest state that an entry left, or nil
	addedNames   []string
	removedNames []string
	renamedNames []string // that a rename took away
	isWritten    bool     // an entry replaced or extended its content
	isOpen       bool     // last belongs to a transaction that may still update it
	exitCount    int      // the renames out of the workspace, minus those into it
	isMovedIn    bool     // it came by a rename from a path that has no entry
}

type version struct {
	size  int64
	mtime platform.Time
}

// readKnownChanges reads the entries that previous does not reflect. A change in a manifest that cannot be read is
// recorded again, which loses nothing.
func readKnownChanges(writer *journal.Writer, previous *index) *knownChanges {
	known := &knownChanges{
		inodes: map[platform.FileID]*inodeChanges{}, exchangedNames: map[string]bool{},
		outsideExchanges: map[format.Path]format.Timestamp{},
	}
	_ = writer.Flush()
	reader := history.NewReader(writer.Workspace)
	defer reader.Close()
	var summaries history.Summaries
	if ids, isComplete := writer.ListRecent(previous.since); isComplete {
		summaries, _ = reader.ReadSummariesByID(ids)
	} else {
		summaries, _ = reader.ReadSummaries()
	}
	for _, summary := range summaries {
		if summary.ID == previous.txn || summary.LastTime < previous.since {
			continue
		}
		isOpen := writer.IsOpen(summary.ID)
		for change, err := range reader.ScanTransaction(summary) {
			if err == nil && !change.Speculative && change.Removal != format.Lost && change.Op != format.OpRefused {
				known.addEntry(change.Entry, isOpen)
			}
		}
	}
	return known
}

func (k *knownChanges) trackInode(id platform.FileID, entryTime format.Timestamp) *inodeChanges {
	id = normalizeID(id)
	if k.inodes[id] == nil {
		k.inodes[id] = &inodeChanges{firstTime: entryTime}
	}
	inode := k.inodes[id]
	inode.firstTime = min(inode.firstTime, entryTime)
	return inode
}

func (k *knownChanges) addEntry(entry *format.Entry, isOpen bool) {
	if entry.Op == format.OpExchange {
		k.exchangedNames[entry.From.Base()], k.exchangedNames[entry.Path.Base()] = true, true
		k.addOutsideExchange(entry)
	}
	if before := entry.Before; before != nil {
		inode := k.trackInode(before.ID, entry.Time)
		inode.versions = append(inode.versions, version{size: before.Size, mtime: before.Mtime})
		inode.isWritten = inode.isWritten || entry.Op.IsDestructive() || entry.Op == format.OpAppend
		if entry.Op == format.OpRename {
			inode.countExit(entry)
			inode.renamedNames = append(inode.renamedNames, entry.From.Base())
		}
		if entry.Op.IsRemoval() {
			inode.removedNames = append(inode.removedNames, entry.Path.Base())
		}
	}
	if after := entry.After; after != nil {
		inode := k.trackInode(after.ID, entry.Time)
		if inode.last == nil || !after.Ctime.Std().Before(inode.last.Ctime.Std()) {
			inode.last, inode.isOpen = after, isOpen
		}
		isCreation := entry.Op == format.OpCreate || entry.Op == format.OpLink
		inode.isWritten = inode.isWritten || isCreation
		inode.isMovedIn = inode.isMovedIn || entry.MovedIn || entry.From.IsExternal() && !entry.Path.IsExternal()
		if isCreation || entry.Op == format.OpRename || entry.Before != nil && entry.Before.ID != after.ID {
			inode.addedNames = append(inode.addedNames, entry.Path.Base())
		}
	}
}

func (k *knownChanges) findInode(n *node) *inodeChanges { return k.inodes[normalizeID(n.stat.ID)] }

// hasSeen reports whether the entries account for the version old: one of them found it, or had produced it.
func (i *inodeChanges) hasSeen(old *node) bool {
	return !old.isFile() || slices.Contains(i.versions, version{size: old.stat.Size, mtime: old.stat.Mtime}) ||
		i.last != nil && i.firstTime.Std().Before(old.stat.Ctime.Std().Add(clockTick)) && i.isWritten
}

// hasRemoval reports whether the removal of f is recorded.
func (k *knownChanges) hasRemoval(f *file) bool {
	if k.hasLeftWorkspace(f) {
		return true
	}
	inode := k.findInode(f.old)
	if inode == nil || !inode.hasSeen(f.old) {
		return false
	}
	if f.old.isFile() && f.old.stat.Links > 1 && !k.wasMoved(f.old) {
		return slices.Contains(inode.removedNames, f.old.getBaseName())
	}
	return len(inode.removedNames) > 0
}

// wasMoved reports whether an entry renamed the name old.
func (k *knownChanges) wasMoved(old *node) bool {
	inode := k.findInode(old)
	return k.exchangedNames[old.getBaseName()] || inode != nil && slices.Contains(inode.renamedNames, old.getBaseName())
}

// hasRename reports whether it is recorded how f left its old name.
func (k *knownChanges) hasRename(f *file) bool {
	if f.new == nil {
		return k.hasRemoval(f)
	}
	// A comparison may pair the names of one inode differently than the entries did.
	inode := k.findInode(f.old)
	isRemoved := inode != nil && slices.Contains(inode.removedNames, f.old.getBaseName())
	if f.old.isFile() && f.old.stat.Links > 1 && (isRemoved || k.wasMoved(f.old)) {
		return true
	}
	return k.exchangedNames[f.new.getBaseName()] || k.findCreated(f.new) != nil
}

// findCreated returns the last recorded state of current, if it is recorded how it got its name, and otherwise nil.
func (k *knownChanges) findCreated(current *node) *node {
	inode := k.findInode(current)
	if inode == nil || len(inode.addedNames) == 0 {
		return nil
	}
	if name := current.getBaseName(); !slices.Contains(inode.addedNames, name) && !k.exchangedNames[name] {
		return nil
	}
	last := inode.last
	return &node{stat: platform.Stat{
		ID: last.ID, Mode: last.Kind.Mode() | last.Mode, UID: last.UID, GID: last.GID, Size: last.Size,
		Mtime: last.Mtime, Ctime: last.Ctime,
	}}
}

// hasResult reports whether an entry left the state of current, or a later one.
func (k *knownChanges) hasResult(current *node) bool {
	inode := k.findInode(current)
	if inode == nil || inode.last == nil {
		return false
	}
	last, state := inode.last, format.StateOf(&current.stat)
	isEqual := last.Mode == state.Mode && last.UID == state.UID && last.GID == state.GID &&
		(!current.isFile() || last.Size == state.Size && last.Mtime == state.Mtime)
	return isEqual || inode.isOpen || last.Ctime.Std().After(state.Ctime.Std())
}

// hasOverwrite reports whether it is recorded how the old content of f became the new.
func (k *knownChanges) hasOverwrite(f *file) bool {
	inode := k.findInode(f.old)
	return inode != nil && inode.isWritten && inode.hasSeen(f.old) && k.hasResult(f.new)
}
