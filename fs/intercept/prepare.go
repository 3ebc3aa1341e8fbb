package intercept

import (
	"fmt"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/platform"
)

// Operation is a change to one file.
type Operation struct {
	// Op is OpUnlink, OpRmdir, OpRename, OpCreate, OpLink, OpChmod, or an edit: OpTruncate, OpOverwrite or OpAppend.
	// OpRenameOver replaces the file by one that does not exist yet.
	Op          format.Op
	At          store.PathAt
	To          store.PathAt // the new name, for OpRename and OpLink
	RenameFlags platform.RenameFlags
	Offset      int64         // for OpTruncate, the new size
	File        platform.File // for an edit, the file at At; it must be tracked with [Interceptor.TrackOpenFile]
}

// PrepareOptions adapt the capture to a layer. The zero value is the mount's.
type PrepareOptions struct {
	// PassTemporary skips the files that the transaction itself creates in temporary and cache directories.
	PassTemporary bool
	// AlwaysCopy never links a file into the store. That would change its ctime even if the operation fails.
	AlwaysCopy bool
	// SkipRules is for an operation that cannot be refused, or that the rules have allowed already.
	SkipRules bool
	// Speculative marks the entries as made before a command that may not run.
	Speculative bool
}

// Prepared is an operation that the rules allow, with its intents recorded and its target captured.
// Exactly one call of Commit or Abort must follow.
type Prepared struct {
	steps []step
}

// step is one part of an operation, in the order of the entries.
type step struct {
	intent     *journal.Intent            // nil if the step needs no entry
	commit     func(after *platform.Stat) // commits intent
	afterAbort func()                     // may be nil
}

func newPrepared(intent *journal.Intent, commit func(after *platform.Stat)) *Prepared {
	return &Prepared{steps: []step{{intent: intent, commit: commit}}}
}

func (p *Prepared) add(intent *journal.Intent, commit func(after *platform.Stat)) {
	p.steps = append(p.steps, step{intent: intent, commit: commit})
}

// Commit records that the operation happened. after is the file at its final path, or nil for none.
// An edit stays tentative until [OpenFile] sees the file change.
func (p *Prepared) Commit(after *platform.Stat) {
	for _, s := range p.steps {
		s.commit(after)
	}
}

// Abort records that the operation did not happen, and discards what was captured for it.
func (p *Prepared) Abort() {
	for _, s := range p.steps {
		if s.intent != nil {
			s.intent.Abort()
		}
		if s.afterAbort != nil {
			s.afterAbort()
		}
	}
}

// SeparateObject is [engine.Intent.Separate] for the operation's target.
func (p *Prepared) SeparateObject() (id platform.FileID, isShared bool) {
	if len(p.steps) == 0 || p.steps[0].intent == nil {
		return id, false
	}
	return p.steps[0].intent.Unshare()
}

// perform calls perform and then commits or aborts. It returns the status of the resulting file at at, or nil.
func (p *Prepared) perform(at store.PathAt, perform func() error) (*platform.Stat, error) {
	if err := perform(); err != nil {
		p.Abort()
		return nil, err
	}
	after, _ := at.Stat()
	p.Commit(after)
	return after, nil
}

// Prepare applies the rules to an operation that the caller is about to perform, and captures what it would destroy.
func (c Caller) Prepare(operation Operation, options PrepareOptions) (*Prepared, error) {
	r := c.beginRequest()
	defer r.end()
	r.options = options
	switch operation.Op {
	case format.OpUnlink, format.OpRmdir:
		return r.prepareRemove(operation.Op, operation.At)
	case format.OpRename:
		prepared, _, err := r.prepareRename(operation.At, operation.To, operation.RenameFlags)
		return prepared, err
	case format.OpRenameOver:
		return r.prepareReplacement(operation.At)
	case format.OpCreate:
		return r.prepareCreate(operation.At)
	case format.OpLink:
		return r.prepareLink(operation.At, operation.To)
	case format.OpChmod:
		return r.prepareSetAttributes(operation.At)
	case format.OpTruncate:
		return r.prepareEdit(operation.At, operation.File, edit{op: format.OpTruncate, from: operation.Offset})
	case format.OpOverwrite:
		return r.prepareEdit(operation.At, operation.File, edit{op: format.OpOverwrite})
	case format.OpAppend:
		return r.prepareEdit(operation.At, operation.File, edit{op: format.OpAppend, from: appendOffset})
	default:
		return nil, fmt.Errorf("prepare %s: unsupported operation %q", operation.At.Path, operation.Op)
	}
}
