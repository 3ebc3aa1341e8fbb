package tracker

import (
	"slices"
	"sync"
	"time"

	"stet/fs/intercept"
	"stet/platform"
)

// table is the tracker's shared state. Its methods do no I/O.
type table struct {
	mutex sync.Mutex
	calls []*pendingCall // oldest first
	// claims has the inodes that are in use: by a pending call, or with a nil value by a poll of the open file.
	claims map[platform.FileID]*pendingCall
	files  map[platform.FileID]*openFile
	// parked has the absolute paths of the open files for which the tracker holds no descriptor.
	parked map[*openFile]string
	// removedOpen has the former paths of files that became stored objects while a process had them open.
	removedOpen map[*intercept.Session]map[platform.FileID]string

	changes      [64]nameChange // a ring of the most recent
	changeCount  int
	pollInterval time.Duration // 0 while the timer is stopped
}

// enqueue adds p, and returns the earlier calls that must be resolved before it.
func (t *table) enqueue(p *pendingCall, timer *time.Timer) (earlier []*pendingCall) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, other := range t.calls {
		other.hasReturned = other.hasReturned || other.call.Thread == p.call.Thread
		if conflicts(&other.call, &p.call) {
			earlier = append(earlier, other)
		}
	}
	p.isStale = t.wasInvalidatedLocked(&p.call)
	t.calls = append(t.calls, p)
	if t.pollInterval != minPollInterval {
		t.pollInterval = minPollInterval
		timer.Reset(minPollInterval)
	}
	return earlier
}

// wasInvalidatedLocked reports whether a name change since call was translated may have made its paths wrong.
func (t *table) wasInvalidatedLocked(call *intercept.Call) bool {
	for age := 1; age <= min(t.changeCount, len(t.changes)); age++ {
		change := &t.changes[(t.changeCount-age)%len(t.changes)]
		// A change in the future means that the clock was set back.
		if change.time < call.TranslatedAt || change.time > time.Now().UnixNano() {
			return false
		}
		if change.invalidates(call) {
			return true
		}
	}
	return t.changeCount > len(t.changes)
}

func (t *table) isStale(p *pendingCall) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return p.isStale
}

// addChange notes a name change, before its call leaves the table.
func (t *table) addChange(change nameChange) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	change.time = time.Now().UnixNano()
	t.changes[t.changeCount%len(t.changes)] = change
	t.changeCount++
	for _, other := range t.calls {
		other.isStale = other.isStale || other.state == statePreparing && change.invalidates(&other.call)
	}
	if change.redirects && change.call.Kind == intercept.CallRename {
		t.renameParkedLocked(&change.call)
	}
}

func (t *table) markReturned(thread platform.PID) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, p := range t.calls {
		p.hasReturned = p.hasReturned || p.call.Thread == thread
	}
}

// setRunning gives up the ownership of p.
func (t *table) setRunning(p *pendingCall) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	p.state = stateRunning
}

// beginResolving returns the state of p. If that is stateRunning, the caller now owns p.
func (t *table) beginResolving(p *pendingCall) (previous state, hasReturned bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	previous = p.state
	if previous == stateRunning {
		p.state = stateResolving
	}
	return previous, p.hasReturned
}

// remove takes p and its claims out of the table.
func (t *table) remove(p *pendingCall) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	p.state = stateResolved
	t.calls = slices.DeleteFunc(t.calls, func(other *pendingCall) bool { return other == p })
	for _, id := range p.inodes {
		delete(t.claims, id)
	}
}

// selectCalls returns the calls that satisfy filter, which runs under the mutex.
func (t *table) selectCalls(filter func(*pendingCall) bool) (selected []*pendingCall) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, p := range t.calls {
		if filter(p) {
			selected = append(selected, p)
		}
	}
	return selected
}

// claim claims all of ids for claimant, or none. If one is taken, owner is its claimant.
func (t *table) claim(claimant *pendingCall, ids ...platform.FileID) (owner *pendingCall, ok bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, id := range ids {
		if owner, isClaimed := t.claims[id]; isClaimed {
			return owner, false
		}
	}
	for _, id := range ids {
		t.claims[id] = claimant
	}
	return nil, true
}

func (t *table) unclaim(id platform.FileID) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	delete(t.claims, id)
}

// schedulePoll starts timer again with twice the interval, unless there is nothing left to poll.
func (t *table) schedulePoll(timer *time.Timer) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(t.calls)+len(t.files) == 0 {
		t.pollInterval = 0
		return
	}
	t.pollInterval = min(max(2*t.pollInterval, minPollInterval), maxPollInterval)
	timer.Reset(t.pollInterval)
}
