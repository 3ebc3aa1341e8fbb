package intercept

import (
	"os"
	"time"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/fs/attribution"
	"stet/platform"
	"stet/policy"
)

// SpeculationSpec describes a shell command that is about to run where no layer can see its calls.
type SpeculationSpec struct {
	Session format.SessionID
	InRun   bool
	Turn    format.TurnID
	Tool    format.Text
	Rules   *policy.Rules
	Command string // the shell command that will perform the operations
	// Args, if set, is the command line of a program that performs the operations itself. It replaces Command.
	Args []string
}

// Speculation is a transaction of the operations that a command is expected to perform. Its targets are always
// copied, because they remain if the command does not run.
type Speculation struct {
	caller     Caller
	operations []speculativeOperation
	cleanups   []func()
}

type speculativeOperation struct {
	prepared *Prepared
	expected *platform.Stat // what the operation leaves at its path, as far as is known
}

// BeginSpeculation starts a transaction in writer, separate from those of any other interceptor. End must follow.
func BeginSpeculation(writer *journal.Writer, spec SpeculationSpec) *Speculation {
	interceptor := New(writer, platform.FileID{})
	session := &Session{ID: spec.Session, Rules: spec.Rules, interceptor: interceptor, startTime: time.Now()}
	if spec.InRun {
		session.Top = platform.PID(os.Getpid()) // any value other than 0 marks a run
	}
	if len(spec.Args) > 0 {
		program := newDetachedCaller(session, platform.Process{Name: "stet", Args: spec.Args})
		return &Speculation{caller: Caller{interceptor: interceptor, info: program}}
	}
	shell := newDetachedCaller(session, platform.Process{Name: "sh", Args: []string{"sh", "-c", spec.Command}})
	shell.fixedLabel = &attribution.Label{Turn: spec.Turn, Tool: spec.Tool, Command: spec.Command}
	return &Speculation{caller: Caller{interceptor: interceptor, info: shell}}
}

// Add captures the file at path, which op will destroy. For OpRenameOver, source is the file that will replace
// it, or "" if that does not exist yet.
func (s *Speculation) Add(op format.Op, path, source format.Path) error {
	interceptor := s.caller.interceptor
	at, err := interceptor.Tree().Open(path)
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, at.Dir.Close)
	target, err := at.Dir.Stat(at.Name)
	if err != nil {
		return err
	}
	operation, expected := Operation{Op: op, At: at}, &target
	if op == format.OpUnlink || op == format.OpRmdir {
		operation.Op = getRemovalOp(target.Kind() == platform.KindDir)
	}
	if op == format.OpTruncate {
		operation.File, err = at.Dir.OpenReadOnly(at.Name)
		if err != nil {
			return err
		}
		defer func() { _ = operation.File.Close() }()
		file := interceptor.TrackOpenFile(&target)
		s.cleanups = append(s.cleanups, func() { file.Close(nil) })
	}
	from, status := openExisting(interceptor.Tree(), source)
	if status != nil {
		defer from.Dir.Close()
		operation, expected = Operation{Op: format.OpRename, At: from, To: at}, status
	}
	prepared, err := s.caller.Prepare(operation, PrepareOptions{AlwaysCopy: true, SkipRules: true, Speculative: true})
	if err != nil {
		return err
	}
	s.operations = append(s.operations, speculativeOperation{prepared, expected})
	return nil
}

// openExisting returns path, opened, and its status. If no file is there, status is nil and nothing is open.
func openExisting(tree *store.Tree, path format.Path) (at store.PathAt, status *platform.Stat) {
	if path == "" {
		return at, nil
	}
	at, err := tree.Open(path)
	if err != nil {
		return at, nil
	}
	status, _ = at.Stat()
	if status == nil {
		at.Dir.Close()
	}
	return at, status
}

// End commits all operations and returns their entries, or with shouldCommit unset aborts them all.
func (s *Speculation) End(shouldCommit bool) (ids []format.ObjectID) {
	for _, operation := range s.operations {
		if !shouldCommit {
			operation.prepared.Abort()
			continue
		}
		operation.prepared.Commit(operation.expected)
		for _, step := range operation.prepared.steps {
			if step.intent != nil {
				ids = append(ids, step.intent.Object())
			}
		}
	}
	for _, cleanup := range s.cleanups {
		cleanup()
	}
	s.caller.interceptor.Close()
	return ids
}
