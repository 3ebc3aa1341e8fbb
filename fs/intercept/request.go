package intercept

import (
	"context"
	"log/slog"

	"stet/engine/format"
	"stet/platform"
)

// request is one operation of one caller, within the caller's transaction.
type request struct {
	interceptor *Interceptor
	caller      *callerInfo
	txn         *txn
	options     PrepareOptions
}

func (i *Interceptor) beginRequest(tid platform.PID) request {
	return i.beginRequestAs(i.identifyCaller(tid, nil))
}

func (i *Interceptor) beginRequestAs(info *callerInfo) request {
	key := txnKey{session: info.session, label: info.getLabel()}
	if info.process != nil {
		key.group = info.process.Group
	}
	return request{interceptor: i, caller: info, txn: i.txns.acquire(i, key)}
}

// end must be called once for every request, with no file locked.
func (r *request) end() {
	excess, shouldClose := r.interceptor.txns.release(r.txn)
	r.txn.releaseFiles(excess)
	if shouldClose {
		r.txn.close()
	}
}

// decision is the outcome of one step of a request, for the debug log.
type decision string

const (
	decisionAllowed  decision = "allowed"
	decisionRefused  decision = "refused"
	decisionCaptured decision = "captured"
	decisionPassed   decision = "passed uncaptured"
)

// trace logs a decision about op on path. It allocates nothing unless the debug level is enabled.
func (r *request) trace(outcome decision, op format.Op, path format.Path) {
	if !slog.Default().Enabled(context.Background(), slog.LevelDebug) {
		return
	}
	pid := 0
	if r.caller.process != nil {
		pid = int(r.caller.process.PID)
	}
	slog.Debug("intercept", "decision", string(outcome), "operation", string(op), "path", string(path), "pid", pid)
}
