package journal

import (
	"maps"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

const (
	// maxCachedProcesses bounds Txn.processes. An evicted process is recorded again under a new number.
	maxCachedProcesses = 1024
	// maxArgsBytes bounds the recorded arguments of one process.
	maxArgsBytes = 128 << 10
)

// processRef identifies a process record in a manifest.
type processRef struct {
	number  int
	hasRole bool
}

// DeclareProcess records a process that has a role. It must precede the entries that name the same pointer.
func (t *Txn) DeclareProcess(process *platform.Process, role format.ProcessRole) error {
	t.writer.mu.Lock()
	defer t.writer.mu.Unlock()
	record := newProcessRecord(t.processCount+1, process)
	record.Role = role
	if err := t.writeLocked(format.Record{Process: record}); err != nil {
		return err
	}
	t.cacheProcessLocked(process, processRef{number: record.N, hasRole: role != ""})
	t.observer.ProcessDeclared(record.N, record.ToPlatform(), role)
	return nil
}

// cacheProcessLocked stores the newest recorded process. One that has a role is never evicted, because it would be
// recorded again without it.
func (t *Txn) cacheProcessLocked(process *platform.Process, ref processRef) {
	if len(t.processes) >= maxCachedProcesses {
		maps.DeleteFunc(t.processes, func(_ *platform.Process, cached processRef) bool { return !cached.hasRole })
	}
	t.processes[process] = ref
	t.processCount = ref.number
}

// newProcessRecord returns the record of process, with its arguments redacted and truncated to maxArgsBytes.
func newProcessRecord(number int, process *platform.Process) *format.Process {
	record := &format.Process{N: number, PID: process.PID, Name: format.Text(process.Name)}
	remainingBytes := maxArgsBytes
	for _, arg := range store.RedactArgs(process.Args) {
		if len(arg) >= remainingBytes {
			record.Args = append(record.Args, format.Text(arg[:remainingBytes]+"..."))
			break
		}
		record.Args = append(record.Args, format.Text(arg))
		remainingBytes -= len(arg) + 1
	}
	return record
}
