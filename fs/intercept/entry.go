package intercept

import (
	"os"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/fs/agent"
	"stet/platform"
	"stet/policy"
)

// policyOperations maps each operation of the format to that of the rules.
var policyOperations = map[format.Op]policy.Operation{
	format.OpUnlink: policy.Unlink, format.OpRmdir: policy.Rmdir, format.OpRenameOver: policy.RenameOver,
	format.OpTruncate: policy.Truncate, format.OpOverwrite: policy.Overwrite, format.OpAppend: policy.Append,
	format.OpCreate: policy.Create, format.OpLink: policy.Create, format.OpChmod: policy.SetAttributes,
	format.OpRename: policy.RenameAway, format.OpExchange: policy.RenameAway,
}

// newEntry returns an entry for op on path, with its classification flags set.
func (r *request) newEntry(op format.Op, path format.Path) format.Entry {
	isHousekeeping := policy.IsHousekeeping(string(path), policyOperations[op], r.caller.program)
	return format.Entry{
		Op: op, Path: path,
		Housekeeping: isHousekeeping || r.isOwnTemporary(path),
		Speculative:  r.options.Speculative,
		AgentState:   r.isAgentState(op, path),
		FastForward:  r.isFastForward(op, path),
		Lossless:     r.isLossless(op, path),
	}
}

// recordIntent records the intent of a change that destroys no data.
func (r *request) recordIntent(e format.Entry) (*journal.Intent, error) {
	manifest, process, err := r.getManifest(&e)
	if err != nil {
		return nil, err
	}
	return manifest.Record(e, process)
}

// recordEvent records and commits an entry that has no outcome. An error is ignored: it must not fail the request.
func (r *request) recordEvent(e format.Entry) {
	intent, err := r.recordIntent(e)
	if err == nil {
		intent.Commit(nil)
	}
}

// isAgentState reports whether the request is part of an agent's maintenance of its own state.
func (r *request) isAgentState(op format.Op, path format.Path) bool {
	session := r.caller.session
	return session.agentFiles.IsOwnState(session.Rules, agent.Change{
		Act:        policyOperations[op],
		Path:       string(path),
		Outside:    path.IsExternal(),
		Caller:     r.caller,
		CallerKind: r.caller.kind,
		Stat:       func() *platform.Stat { return r.interceptor.Tree().StatPath(path) },
	})
}

const (
	// reflogTailSize is how much of the end of a reflog is read to find its last line.
	reflogTailSize = 8 << 10
	// maxComparedSize is the size of the largest reflog or git configuration that is compared with its replacement.
	maxComparedSize = 4 << 20
)

// isFastForward reports whether op replaces the git ref at path without making any commit unreachable.
func (r *request) isFastForward(op format.Op, path format.Path) bool {
	if op != format.OpRenameOver {
		return false
	}
	reflog, isRef := policy.ReflogPath(string(path))
	if !isRef {
		return false
	}
	tree := r.interceptor.Tree()
	oldValue, _ := readTail(tree, path, reflogTailSize)
	newValue, _ := readTail(tree, path+".lock", reflogTailSize)
	reflogTail, _ := readTail(tree, format.Path(reflog), reflogTailSize)
	return policy.IsFastForward(oldValue, newValue, reflogTail)
}

// isLossless reports whether op is git's removal or replacement of a file whose data stays in the repository.
func (r *request) isLossless(op format.Op, path format.Path) bool {
	return policy.IsLosslessGitChange(string(path), policyOperations[op], r.caller.process, r.readFile)
}

// readFile is a [policy.FileReader].
func (r *request) readFile(path string) (string, bool) {
	return readTail(r.interceptor.Tree(), format.Path(path), maxComparedSize)
}

// readTail returns the last maxSize bytes of the regular file at path, or "" if it cannot be read, and whether they are
// its whole content.
func readTail(tree *store.Tree, path format.Path, maxSize int64) (content string, isComplete bool) {
	at, err := tree.Open(path)
	if err != nil {
		return "", false
	}
	defer at.Dir.Close()
	status, _ := at.Stat()
	if status == nil || status.Kind() != platform.KindFile {
		return "", false
	}
	file, err := at.Dir.Open(at.Name, os.O_RDONLY, 0)
	if err != nil {
		return "", false
	}
	defer func() { _ = file.Close() }()
	tail := make([]byte, min(status.Size, maxSize))
	count, _ := file.ReadAt(tail, status.Size-int64(len(tail)))
	return string(tail[:count]), int64(count) == status.Size
}

// SetScanFlags sets the classification flags of an entry that a snapshot scan found, and whose caller is therefore
// unknown. inToolCall reports that an agent's tool call made the change. readBefore returns the previous
// content, or nil if that is large or not available.
func SetScanFlags(tree *store.Tree, entry *format.Entry, inToolCall bool, readBefore func() []byte) {
	operation, path := policyOperations[entry.Op], string(entry.Path)
	entry.Housekeeping = policy.IsHousekeeping(path, operation, nil)
	getStat := func() *platform.Stat {
		state := entry.Subject()
		if state == nil {
			return nil
		}
		return &platform.Stat{Mode: state.Kind.Mode() | state.Mode, Size: state.Size}
	}
	change := agent.Change{Act: operation, Path: path, Outside: entry.Path.IsExternal(), Stat: getStat}
	entry.AgentState = agent.IsScannedState(change, inToolCall)
	readOld := func() (string, bool) {
		content := readBefore()
		return string(content), content != nil
	}
	readFile := func(path string) (string, bool) { return readTail(tree, format.Path(path), maxComparedSize) }
	readNew := func() (string, bool) { return readFile(path) }
	openDirectory := func(path string) (platform.Dir, error) {
		at, err := tree.Open(format.Path(path))
		if err != nil {
			return platform.Dir{}, err
		}
		defer at.Dir.Close()
		return at.Dir.OpenDir(at.Name)
	}
	switch entry.Op {
	case format.OpCreate:
		entry.ShadowsRef = policy.ShadowsPackedRef(path, path, readFile)
	case format.OpUnlink:
		entry.Lossless = policy.IsLosslessRefRemoval(path, readOld, readFile) ||
			policy.IsPackedObjectRemoval(path, openDirectory)
	case format.OpRmdir:
		entry.Lossless = policy.IsPackedObjectRemoval(path, openDirectory)
	case format.OpOverwrite:
		entry.Lossless = policy.IsLosslessGitEdit(path, readOld, readNew)
		if reflog, isRef := policy.ReflogPath(path); isRef && !entry.Lossless {
			oldValue, _ := readOld()
			newValue, _ := readNew()
			reflogTail, _ := readTail(tree, format.Path(reflog), reflogTailSize)
			entry.FastForward = policy.IsFastForwardSeries(oldValue, newValue, reflogTail)
		}
	default:
	}
}
