//go:build !linux

package platform

// Thread is a handle to a calling process; only Linux identifies callers by thread. It is not safe for concurrent use.
type Thread struct {
	pid         PID
	lastProcess Process
}

// OpenThread opens the process with id pid.
func OpenThread(pid PID) (*Thread, error) {
	if _, err := readIdentity(pid); err != nil {
		return nil, err
	}
	return &Thread{pid: pid}, nil
}

// Close releases the thread's resources.
func (*Thread) Close() {}

// IsUnchanged reports whether the last result of ReadProcess is still valid: the process
// exists, has the same process group, and has not called exec.
func (t *Thread) IsUnchanged() bool {
	current, err := readIdentity(t.pid)
	return err == nil && current.Start == t.lastProcess.Start && current.Group == t.lastProcess.Group &&
		current.Name == t.lastProcess.Name
}

// ReadProcess describes the caller's process.
func (t *Thread) ReadProcess() (p Process, err error) {
	t.lastProcess, err = ReadProcess(t.pid)
	return t.lastProcess, err
}

// ReadProcess describes a process.
func ReadProcess(pid PID) (Process, error) {
	p, err := readIdentity(pid)
	if err == nil {
		p.readDetails()
	}
	return p, err
}

// ReadParent returns the parent and the start time of a process, at a fraction of ReadProcess's cost.
func ReadParent(pid PID) (parent PID, start uint64, err error) {
	p, err := readIdentity(pid)
	return p.Parent, p.Start, err
}

// ListDescendants returns nil: only on Linux do orphans stay descendants of a run.
func ListDescendants(PID) []Process { return nil }

// ListBlockedThreads returns nil: only Linux shows where a thread waits.
func ListBlockedThreads() []BlockedThread { return nil }
