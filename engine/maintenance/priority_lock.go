package maintenance

import (
	"sync"
	"sync/atomic"
)

// priority determines whether a task is throttled, and which tasks preempt it.
type priority int

const (
	priorityBackground priority = iota // throttled by calls and by CPU load
	priorityRetention                  // throttled by calls
	priorityForeground                 // never throttled or preempted
)

// priorityLock is a mutex whose holder can check for waiters of a higher priority.
type priorityLock struct {
	mutex        sync.Mutex
	waiterCounts [priorityForeground + 1]atomic.Int32
}

func (l *priorityLock) acquire(p priority) {
	l.waiterCounts[p].Add(1)
	l.mutex.Lock()
	l.waiterCounts[p].Add(-1)
}

func (l *priorityLock) release() { l.mutex.Unlock() }

func (l *priorityLock) hasWaiterAbove(p priority) bool {
	for higher := p + 1; higher <= priorityForeground; higher++ {
		if l.waiterCounts[higher].Load() > 0 {
			return true
		}
	}
	return false
}
