package namespace

// ID is the index of a [Node] in a [Tree].
type ID int32

// The IDs with a fixed meaning.
const (
	None      ID = -1
	Workspace ID = 0
	Outside   ID = 1 // its children are the filesystem roots
)

// EntryRef identifies a manifest entry in four bytes. The zero value is no entry.
type EntryRef uint32

// Node represents two things that share an ID: a slot, which is a name in a directory, and the file that was
// originally in that slot. It is small and has no pointers, because a transaction may have millions of entries.
type Node struct {
	Parent      ID       // the directory that contains the slot
	name        uint32   // an offset into Tree.names
	Occupant    ID       // the file that is in the slot now, or None
	Slot        ID       // the slot that the file is in now, or None
	First, Last EntryRef // the file's first and last entry
	Flags       Flags
}

// Flags is a set of properties of a [Node]'s file.
type Flags uint32

// The properties that the history gives a file.
const (
	Known                  Flags = 1 << iota // an entry names the file or one below it
	Created                                  // the file did not exist before the transactions
	Displaced                                // another file owns its name, so no lookup finds its slot
	Directory                                // the file is a directory
	FirstHasContent                          // the entry First also captured the content
	Rewritten                                // the content was changed in place
	Expired                                  // the captured content has left the store
	Linked                                   // the file had several hard links
	UserData                                 // at least one entry is not housekeeping
	TouchedByOtherTxn                        // an unrelated entry follows Last
	Provisional                              // the selected version is empty, and a later one supersedes it
	SeparateVersion                          // the file had several links, but does not share their version
	Exchanged                                // the last change was an exchange, which records only the other file
	ModifiedBetweenEntries                   // an unrelated process changed the file between two entries
	Irreversible                             // that process's version cannot be restored either
)

// The planned actions on a file, and the progress of planning and executing them.
const (
	Remove         Flags = Irreversible << (iota + 1) // move the file into the store
	Move                                              // rename the file to its original slot
	Recreate                                          // create the file in its original slot
	Revert                                            // restore content or metadata in the current slot
	NewMtime                                          // set the mtime to the current time
	Replaces                                          // the file replaces its slot's occupant in one rename
	Replaced                                          // the file is that occupant
	CaseOnlyRename                                    // the original name differs from the current one only in case
	TrashInfo                                         // the file describes a trashed item, and is removed after it
	FromTrash                                         // the content is copied from a desktop's trash
	UpToDate                                          // the file needs no action
	Changed                                           // the file differs from the entry Last
	Skipped                                           // the planned actions are cancelled
	RequiredParent                                    // a file returns to this directory
	Checked                                           // the planner has chosen the action
	Relocating                                        // the executor has begun the Move or Recreate

	AnyAction = Remove | Move | Recreate | Revert
)

// Has reports whether any of flags is set.
func (n *Node) Has(flags Flags) bool { return n.Flags&flags != 0 }

// Will reports whether any of actions is planned and not skipped.
func (n *Node) Will(actions Flags) bool { return n.Has(actions) && !n.Has(Skipped) }
