package runner

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"syscall"

	"stet/engine/format"
	"stet/engine/store"
	"stet/fs/client"
	"stet/fs/frontend"
	"stet/fs/rpc"
	"stet/fs/server"
	"stet/fs/workspace"
)

// SignalProbeCommand is the hidden command that calls [RunSignalProbe].
const SignalProbeCommand = "internal-signal-probe"

// Options describe a run.
type Options struct {
	client.RootFlags
	Dir              string // "" for the current directory
	Command          []string
	NoGuard, NoMount bool
	// Notify shows one line to the user. It may be called while the command runs.
	Notify func(string)
	// StartProgress begins to show the progress of a first snapshot, until clearLine is called.
	StartProgress func() (update func(store.Progress), clearLine func())
}

// Exit describes how a command ended.
type Exit struct {
	Status int
	Signal syscall.Signal // 0 unless a signal ended it
}

// Layers describe how a run was protected.
type Layers struct {
	Mounted, Guarded, Snapshots bool
	FallbackReason              string // why it lacked a layer that its options allowed, or ""
}

func getLayers(info *rpc.RunInfo) Layers {
	return Layers{Mounted: info.Mounted, Guarded: info.Guarded, Snapshots: info.Snapshots}
}

// Result is the outcome of a run whose command started.
type Result struct {
	Exit
	Statistics
	Layers
	Session   format.SessionID
	Survivors server.Survivors
}

// runner is one `stet run`.
type runner struct {
	options  Options
	location *workspace.Location
	outer    *client.RunRef // the enclosing run, or nil
	// inheritsGuard is set inside a survivor of a guarded run. That run's guard serves the new session too.
	inheritsGuard bool
	// guardErr and mountErr are why a layer that the options allow cannot start, or nil.
	guardErr, mountErr error
	// isOnlyUser is set if the mount check found no unrelated process in the workspace.
	isOnlyUser bool
}

// Run runs a command under protection. An error means that the command did not start.
func Run(ctx context.Context, options Options) (*Result, error) {
	outer := client.FindEnclosingRun()
	if outer != nil && len(options.Unprotect) > 0 {
		return nil, client.ErrUnprotectInRun
	}
	location, err := workspace.LocateRun(options.Dir)
	if err != nil {
		return nil, err
	}
	if err := location.CheckOutsideStore(); err != nil {
		return nil, err
	}
	r := &runner{options: options, location: location, outer: outer}
	if outer == nil {
		return r.runInNewSession(ctx)
	}
	outerInfo := outer.QueryInfo()
	if outerInfo == nil {
		if _, err := rpc.QueryState(outer.Workspace); rpc.IsUnresponsive(err) {
			return nil, err
		}
		return nil, errors.New("this is inside a run whose server has died; leave that run and start it again")
	}
	if outerInfo.SurvivorSession != "" && r.isInOuterWorkspace() {
		r.inheritsGuard = outerInfo.Guarded
	} else if r.isInOuterWorkspace() || outerInfo.Guarded {
		return r.runInOuterSession(ctx, outerInfo)
	}
	return r.runInNewSession(ctx)
}

// isGuardEnabled reports whether the system has a guard and the options allow it.
func (r *runner) isGuardEnabled() bool { return frontend.HasGuard && !r.options.NoGuard }

// isGuarded reports whether the run's command starts under a guard.
func (r *runner) isGuarded() bool { return r.inheritsGuard || r.isGuardEnabled() && r.guardErr == nil }

func (r *runner) runInNewSession(ctx context.Context) (*Result, error) {
	location, notify := r.location, r.options.Notify
	if err := checkAgents(r.options.Command, r.isGuardEnabled()); err != nil {
		return nil, err
	}
	if err := location.Register(); err != nil {
		return nil, err
	}
	ref := &client.RunRef{Session: format.NewSessionID(), Workspace: location.Workspace}
	launcher, err := newLauncher(ref, r.options.Notify)
	if err != nil {
		return nil, err
	}
	defer launcher.close()
	waitForMountCheck := r.startMountCheck()
	connection, storeDirs, err := client.Connect(ctx, location, notify)
	if errors.Is(err, server.ErrNoSocket) && location.Mount == nil {
		r.mountErr = cmp.Or(waitForMountCheck(), err)
		return r.runWithoutServer(ctx, ref, launcher)
	}
	if err != nil {
		return nil, err
	}
	defer connection.CloseAndWait()
	rules, err := client.LoadSessionRules(location, storeDirs, r.options.RootFlags, location.Dir, r.outer != nil)
	if err != nil {
		return nil, err
	}
	if r.isGuardEnabled() && !r.inheritsGuard {
		r.guardErr = launcher.checkGuard()
	}
	command, agentEnvironment, err := prepareAgents(ctx, location.Workspace, r.options.Command, r.isGuarded())
	if err != nil {
		return nil, err
	}
	info := rpc.RunInfo{
		Session: ref.Session, Top: launcher.sessionRootPID(), Command: r.options.Command,
		Guarded: r.isGuarded(),
	}
	spec := launchSpec{Command: command, Dir: location.Dir, Attach: true, Guard: info.Guarded && !r.inheritsGuard}
	info.Mounted, err = r.acquireMount(ctx, connection, rules.WithoutFlags, waitForMountCheck(), &spec)
	if err != nil {
		return nil, err
	}
	info.Snapshots = !info.Mounted && !info.Guarded
	if info.Snapshots {
		if err := r.beginSnapshots(ctx); err != nil {
			return nil, err
		}
	} else {
		r.recordEarlierChanges(ctx)
	}
	r.reportLayers(info)
	r.reportUnenforcedRoots(rules.WithFlags, getLayers(&info))
	request := server.BeginRunRequest{
		Info: info, Rules: rules.WithFlags, Config: rules.Config, MayHaveBackingUsers: !r.isOnlyUser,
	}
	beginReply, err := connection.Call(ctx, server.BeginRunOp.Method, request, nil)
	if err != nil {
		return nil, err
	}
	if len(beginReply.BackingUsers) > 0 {
		notify(client.DescribeBackingUsers(beginReply.BackingUsers, beginReply.HasBackingSnapshot))
	}
	retainedNotice := client.ReportRetainedProtection(location, notify, "")
	stopSpaceMonitor := startSpaceMonitor(location.Workspace, rules.Config.Budget.Of, notify)
	defer stopSpaceMonitor()
	spec.Env = append(buildEnvironment(ref, spec.Dir), agentEnvironment...)
	stopWatching := r.watchProtection(ctx, connection, info)
	exit, isChildless, err := launcher.runCommand(spec)
	stopWatching()
	if err != nil {
		return nil, err
	}
	reply, err := connection.Call(ctx, server.EndRunOp.Method, isChildless, nil)
	if rpc.IsUnresponsive(err) {
		notify(err.Error())
	} else if err != nil && info.Snapshots { // the server has died, or its scan has failed
		reply.Transactions = append(reply.Transactions, r.scanAfterCommand(ctx, info)...)
	}
	if reply.IsRootMoved {
		notify("the workspace was moved during the run, and its history has followed it; " +
			"snapshots did not cover the new directory at " + location.Root)
	}
	stopSpaceMonitor()
	client.ReportRetainedProtection(location, notify, retainedNotice)
	result := r.newResult(ctx, info, exit, reply.Transactions)
	result.Survivors = reply.Survivors
	return result, nil
}

// newResult returns the result of the run that info describes. txns includes its transactions.
func (r *runner) newResult(ctx context.Context, info rpc.RunInfo, exit Exit, txns []format.TxnID) *Result {
	layers := getLayers(&info)
	layers.FallbackReason = r.getFallbackReason()
	statistics := computeStatistics(ctx, r.location, info.Session, txns)
	return &Result{Exit: exit, Statistics: statistics, Layers: layers, Session: info.Session}
}

// watchProtection notifies the user at once if the mount or the server ends, until stop is called.
func (r *runner) watchProtection(ctx context.Context, connection *rpc.Connection, info rpc.RunInfo) (stop func()) {
	notify := r.options.Notify
	ctx, cancel := context.WithCancel(ctx)
	var notifyOnce sync.Once
	connection.RetryOnTimeout = func(err error) bool {
		if ctx.Err() != nil {
			return false
		}
		notifyOnce.Do(func() { notify(err.Error() + "; until then, access to files blocks") })
		return true
	}
	var watching sync.WaitGroup
	watching.Go(func() {
		isUnmounted, err := connection.Call(ctx, server.WatchOp.Method, info.Mounted, nil)
		if isUnmounted && info.Guarded {
			notify("the mount has been removed; the guard alone covers the workspace now")
		} else if isUnmounted {
			notify("the mount has been removed, and nothing protects the workspace now; " +
				"end the command and run it again")
		}
		if isUnmounted {
			_, err = connection.Call(ctx, server.WatchOp.Method, false, nil)
		}
		hasDied := err != nil && !rpc.IsUnresponsive(err)
		if hasDied && info.Snapshots {
			notify("the server has died; the snapshot is intact, and the next scan is at the end of the run")
		} else if hasDied {
			notify("the server has died; nothing is lost, but changes to files will fail. " +
				"End the command and run it again")
		}
	})
	return func() {
		cancel()
		watching.Wait()
		connection.RetryOnTimeout = nil
	}
}
