package policy

import "stet/platform"

// Operation is the effect of a system call on one path.
type Operation string

// The operations. Append, Create and SetAttributes (mode, owner, times and extended attributes) are refused only for
// stet's own files.
const (
	Unlink        Operation = "unlink"
	Rmdir         Operation = "rmdir"
	RenameAway    Operation = "rename-away" // the path is the source of a rename
	RenameOver    Operation = "rename-over" // the path is the existing target of a rename
	Truncate      Operation = "truncate"
	Overwrite     Operation = "overwrite"
	Append        Operation = "append"
	Create        Operation = "create"
	SetAttributes Operation = "alter"
)

func (o Operation) removesName() bool           { return o == Unlink || o == Rmdir || o == RenameAway }
func (o Operation) removesOrReplacesName() bool { return o.removesName() || o == RenameOver }

// IsDestructive reports whether the operation removes a name or existing content.
func (o Operation) IsDestructive() bool {
	return o.removesOrReplacesName() || o == Truncate || o == Overwrite
}

// Origin is a file's creator, relative to the start of a session.
type Origin int

// The origins of a file.
const (
	Preexisting Origin = iota
	CreatedByTool
	CreatedByGeneralPurpose // see [Rules.IsGeneralPurpose]
)

// Caller is the process that makes a system call.
type Caller interface {
	// Lineage returns the caller, then its ancestors up to the session's first process. It is empty if the caller is
	// unknown. It is called only if the decision depends on it.
	Lineage() []platform.Process
}

// Lineage is a [Caller] whose processes have already been read.
type Lineage []platform.Process

// Lineage implements [Caller].
func (l Lineage) Lineage() []platform.Process { return l }

// Query describes one operation on one path.
type Query struct {
	Operation Operation
	Path      string // absolute and canonical, with the OS's separators
	ID        platform.FileID
	Origin    Origin
	Caller    Caller
}

// Refusal explains why a [Query] is not allowed.
type Refusal struct {
	Level        Level
	Root         string
	Rule         string // a sentence for the user
	OverrideHint string // how the user can disable the rule
}
