package server

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"stet/fs/rpc"
)

// Empty is the request or the response of an operation that has none.
type Empty struct{}

// Operation is an RPC method with its implementation. Package client runs it in the server or on a local [Host].
type Operation[Req, Res any] struct {
	Method rpc.Method[Req, Res]
	Run    func(context.Context, *Host, Req) (Res, error)
}

// Handler is an [Operation] of any request and response type.
type Handler interface {
	register(*rpc.Mux[*Host])
}

// newMux returns the server's methods: this package's operations, and extra.
func newMux(extra []Handler) *rpc.Mux[*Host] {
	handlers := []Handler{
		HandshakeOp, BeginRunOp, JoinRunOp, EndRunOp, MembershipOp,
		MountOp, FinishSelfTestOp, PinOp, UnpinOp, UnmountOp, WatchOp,
		stateOp, BackingUsersOp, RefreshOp, RecentOp, LiveRulesOp, CheckRemovalOp,
		UndoOp, RestoreOp, VerifyOp, PurgeOp, StateFilesOp,
		ScanOp, MarkOp, BeginWatchOp, EndTurnOp,
		BeginStandbyOp, EndStandbyOp, AgentEventOp,
	}
	mux := rpc.NewMux[*Host]()
	for _, handler := range slices.Concat(handlers, extra) {
		handler.register(mux)
	}
	return mux
}

// NewExclusiveOperation returns an operation that starts after all buffered calls are recorded, and never overlaps
// another exclusive one. run must access the workspace only through the writer's Tree.
func NewExclusiveOperation[Req, Res any](
	name string, run func(context.Context, *Host, Req) (Res, error),
) *Operation[Req, Res] {
	return NewSharedOperation(name, func(ctx context.Context, host *Host, req Req) (res Res, err error) {
		release, err := host.beginExclusive(ctx)
		if err != nil {
			return res, err
		}
		defer release()
		res, err = run(ctx, host, req)
		return res, errors.Join(err, host.Writer.Flush())
	})
}

// NewSharedOperation returns an operation that may overlap any other, and needs nothing flushed.
func NewSharedOperation[Req, Res any](
	name string, run func(context.Context, *Host, Req) (Res, error),
) *Operation[Req, Res] {
	return &Operation[Req, Res]{Method: rpc.Method[Req, Res]{Name: name}, Run: run}
}

// newPeerOperation returns an operation on the server itself, which cannot run on a local host.
func newPeerOperation[Req, Res any](
	name string, run func(*peer, context.Context, Req) (Res, error),
) *Operation[Req, Res] {
	return NewSharedOperation(name, func(ctx context.Context, host *Host, req Req) (Res, error) {
		return run(host.peer, ctx, req)
	})
}

// allowAnyProtocol sets [rpc.Method.AnyProtocol], for what a user needs in order to replace an old server.
func (op *Operation[Req, Res]) allowAnyProtocol() *Operation[Req, Res] {
	op.Method.AnyProtocol = true
	return op
}

func (op *Operation[Req, Res]) register(mux *rpc.Mux[*Host]) {
	name := op.Method.Name
	op.Method.Handle(mux, func(ctx context.Context, host *Host, req Req) (res Res, err error) {
		// The request is not logged, because it can contain command lines and file contents.
		slog.Debug("rpc request", "method", name, "pid", host.peer.pid)
		start := time.Now()
		err = host.peer.authorize(host, name)
		if err == nil {
			host.peer.beginOperation(name)
			res, err = op.Run(ctx, host, req)
		}
		slog.Debug("rpc reply", "method", name, "pid", host.peer.pid, "duration", time.Since(start), "error", err)
		return res, err
	})
}
