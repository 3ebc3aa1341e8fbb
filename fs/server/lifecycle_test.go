package server

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"stet/engine/store"
	"stet/fs/workspace"
	"stet/platform/pathutil"
)

// lifecycleState is what a server has after a scenario.
type lifecycleState struct {
	isRunning, isMounted, hasMountRecord bool
	runCount                             int
}

func TestLifecycle(t *testing.T) {
	stopped := lifecycleState{}
	running := lifecycleState{isRunning: true}
	mounted := lifecycleState{isRunning: true, isMounted: true, hasMountRecord: true}
	for _, test := range []struct {
		name     string
		scenario func(*serverFixture)
		expected lifecycleState // one second after the scenario
	}{
		{"waits for its first client", func(*serverFixture) {}, running},
		{"stops without a first client", func(*serverFixture) { advanceClock(firstClientTimeout) }, stopped},
		{"stops after its last client", func(f *serverFixture) { f.connect().disconnect() }, stopped},
		{"runs while a client is connected", func(f *serverFixture) {
			f.connect()
			f.connect().disconnect()
			advanceClock(time.Hour)
		}, running},
		{"standby keeps it running", func(f *serverFixture) {
			f.requestStandby("a", "other")
			advanceClock(standbyTimeout - time.Minute)
		}, running},
		{"standby times out", func(f *serverFixture) {
			f.requestStandby("a", "other")
			advanceClock(standbyTimeout)
		}, stopped},
		{"standby is released by its key", func(f *serverFixture) { f.requestStandby("a", "a") }, stopped},
		{"a mount ends with its last user", func(f *serverFixture) { f.connectAndMount().disconnect() }, stopped},
		{"users share a mount", func(f *serverFixture) {
			f.connectAndMount()
			f.connectAndMount().disconnect()
		}, mounted},
		{"a busy mount stays", func(f *serverFixture) {
			f.driver.isBusy.Store(true)
			f.connectAndMount().disconnect()
			advanceClock(time.Minute)
		}, mounted},
		{"a busy mount ends once it is free", func(f *serverFixture) {
			f.driver.isBusy.Store(true)
			f.connectAndMount().disconnect()
			advanceClock(time.Minute)
			f.driver.isBusy.Store(false)
			advanceClock(maxUnmountBackoff)
		}, stopped},
		{"a pinned mount stays", func(f *serverFixture) {
			f.pinMount()
			advanceClock(time.Hour)
		}, mounted},
		{"unmount ends a pinned mount", func(f *serverFixture) {
			f.pinMount()
			f.requestUnmount(false, nil)
		}, stopped},
		{"unmount refuses a busy mount", func(f *serverFixture) {
			f.pinMount()
			f.driver.isBusy.Store(true)
			f.requestUnmount(false, syscall.EBUSY)
		}, mounted},
		{"unmount refuses the mount of a run", func(f *serverFixture) {
			f.beginRun(true)
			f.requestUnmount(false, syscall.EBUSY)
		}, lifecycleState{isRunning: true, isMounted: true, hasMountRecord: true, runCount: 1}},
		{"a forced unmount leaves the run", func(f *serverFixture) {
			f.beginRun(true)
			f.requestUnmount(true, nil)
		}, lifecycleState{isRunning: true, runCount: 1}},
		{"an external unmount leaves the record", func(f *serverFixture) {
			f.pinMount()
			f.driver.mounts[0].end()
		}, lifecycleState{hasMountRecord: true}},
		{"an abort leaves the mount and the record", func(f *serverFixture) {
			f.pinMount()
			f.server.abort("signal received")
		}, lifecycleState{isMounted: true, hasMountRecord: true}},
		{"a run ends with both of its connections", func(f *serverFixture) {
			runner, supervisor := f.beginRun(true)
			supervisor.disconnect()
			runner.disconnect()
		}, stopped},
		{"guarded survivors keep the run but not the mount", func(f *serverFixture) {
			runner, _ := f.beginRun(true)
			runner.disconnect()
		}, lifecycleState{isRunning: true, runCount: 1}},
		{"unguarded survivors keep the mount", func(f *serverFixture) {
			runner, _ := f.beginRun(false)
			runner.disconnect()
		}, lifecycleState{isRunning: true, isMounted: true, hasMountRecord: true, runCount: 1}},
	} {
		runWithServer(t, test.name, func(f *serverFixture) {
			test.scenario(f)
			advanceClock(time.Second)
			actual := lifecycleState{
				isRunning: !f.isStopped(), isMounted: f.server.mounts.isMounted.Load(),
				hasMountRecord: workspace.ReadMountRecord(f.ws) != nil, runCount: len(f.server.runs.list()),
			}
			if actual != test.expected {
				f.t.Errorf("state = %+v, expected %+v", actual, test.expected)
			}
		})
	}
}

// requestStandby begins a standby request with beginKey, and then releases endKey.
func (f *serverFixture) requestStandby(beginKey, endKey string) {
	p := f.connect()
	defer p.disconnect()
	_, err := p.beginStandby(f.t.Context(), beginKey)
	f.check(err)
	_, err = p.endStandby(f.t.Context(), endKey)
	f.check(err)
}

func (f *serverFixture) requestUnmount(force bool, expected error) {
	p := f.connect()
	defer p.disconnect()
	if _, err := p.unmount(f.t.Context(), force); !errors.Is(err, expected) {
		f.t.Errorf("unmount(force=%t) = %v, expected %v", force, err, expected)
	}
}

func TestEndRun(t *testing.T) {
	for _, test := range []struct {
		name              string
		supervisorDelay   time.Duration // from the command's exit to the supervisor's
		isChildless       bool
		expectedSurvivors bool
	}{
		{"slow supervisor without descendants", supervisorExitTimeout / 2, true, false},
		{"descendants exit within the grace period", survivorGracePeriod / 2, false, false},
		{"descendants outlive the grace period", 2 * survivorGracePeriod, false, true},
	} {
		runWithServer(t, test.name, func(f *serverFixture) {
			runner, supervisor := f.beginRun(true)
			time.AfterFunc(test.supervisorDelay, supervisor.disconnect)
			reply, err := runner.endRun(f.t.Context(), test.isChildless)
			f.check(err)
			if (reply.Survivors.Session != "") != test.expectedSurvivors {
				f.t.Errorf("survivors = %+v, expected a session: %t", reply.Survivors, test.expectedSurvivors)
			}
			runner.disconnect()
			f.check(f.server.Wait())
			expected := []string{string(runner.run.info.Session)}
			if test.expectedSurvivors {
				expected = append(expected, string(reply.Survivors.Session))
			}
			events, err := f.ws.ReadEvents()
			f.check(err)
			var ended []string
			for _, event := range events {
				if event.Kind == store.EventRunEnd {
					ended = append(ended, string(event.Session))
				}
			}
			if !slices.Equal(ended, expected) {
				f.t.Errorf("ended sessions = %v, expected %v", ended, expected)
			}
		})
	}
}

func TestClientAdmission(t *testing.T) {
	runWithServer(t, "a nested run joins only an active run", func(f *serverFixture) {
		runner, supervisor := f.beginRun(true)
		nested := f.connect()
		request := JoinRunRequest{Session: runner.run.info.Session, Rules: f.rules}
		_, err := nested.joinRun(f.t.Context(), request)
		f.check(err)
		supervisor.disconnect()
		runner.disconnect()
		if _, err := nested.joinRun(f.t.Context(), request); !errors.Is(err, errRunEnded) {
			f.t.Errorf("joinRun = %v, expected %v", err, errRunEnded)
		}
	})
	runWithServer(t, "mounting does not block a handshake", func(f *serverFixture) {
		f.driver.proceed = make(chan struct{})
		go func() { _, _, _ = f.server.mounts.acquire(f.rules.Workspace, f.rules) }()
		synctest.Wait()
		_, err := f.connect().performHandshake(f.t.Context(), Empty{})
		close(f.driver.proceed)
		synctest.Wait()
		f.check(err)
	})
	runWithServer(t, "only an operation that writes interrupts a drain", func(f *serverFixture) {
		pass := make(chan struct{})
		defer close(pass)
		f.server.maintenance.done = pass
		f.connect().disconnect()
		for _, test := range []struct {
			operation          string
			expectsInterrupted bool
		}{{stateOp.Method.Name, false}, {RefreshOp.Method.Name, false}, {UndoOp.Method.Name, true}} {
			drain := f.server.hasLongDrain // each drain has its own channel
			p := f.connect()
			p.beginOperation(test.operation)
			p.disconnect()
			if isInterrupted := f.server.hasLongDrain != drain; isInterrupted != test.expectsInterrupted {
				f.t.Errorf("%s: isInterrupted = %t, expected the opposite", test.operation, isInterrupted)
			}
		}
	})
	runWithServer(t, "a drain ends the server only after its last client", func(f *serverFixture) {
		pass := make(chan struct{})
		f.server.maintenance.done = pass
		f.connect().disconnect()
		p := f.connect()
		close(pass)
		advanceClock(time.Minute)
		if f.isStopped() {
			f.t.Error("the server stopped with a client connected")
		}
		p.disconnect()
		f.check(f.server.Wait())
	})
	runWithServer(t, "a moved workspace stops an unused server", func(f *serverFixture) {
		f.check(os.Rename(f.rules.Workspace, f.rules.Workspace+"-moved"))
		if isAdded := f.server.addClient(); isAdded || !f.isStopped() {
			f.t.Errorf("addClient = %t, isStopped = %t; expected false, true", isAdded, f.isStopped())
		}
	})
}

func TestSelfTestFailure(t *testing.T) {
	runWithServer(t, "the mount captures nothing", func(f *serverFixture) {
		p := f.connect()
		reply, err := p.acquireMount(f.t.Context(), MountRequest{Point: f.rules.Workspace, Rules: f.rules})
		f.check(err)
		canary := reply.Canary.In(f.rules.Workspace)
		if reply.Canary == "" || !pathutil.Exists(canary) {
			f.t.Fatalf("the canary %q was not created", reply.Canary)
		}
		if _, err := p.finishSelfTest(f.t.Context(), 0); err == nil {
			f.t.Error("finishSelfTest = nil, expected an error")
		}
		if pathutil.Exists(canary) {
			f.t.Errorf("%s was not removed", canary)
		}
	})
}
