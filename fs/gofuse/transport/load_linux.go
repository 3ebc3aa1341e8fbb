package transport

import (
	"sync/atomic"

	"stet/platform/sched"
)

// loadEstimator tells whether a worker can occupy a CPU without delaying another program.
type loadEstimator struct {
	level atomic.Int32 // incremented by each sample that finds no idle CPU, and decremented by the others
}

const maxLoadLevel = 6

func (l *loadEstimator) hasIdleCPU() bool { return l.level.Load() < maxLoadLevel/2 }

func (l *loadEstimator) takeSample() {
	step := int32(-1)
	if sched.IsCPUSaturated() {
		step = 1
	}
	l.level.Store(min(max(l.level.Load()+step, 0), maxLoadLevel))
}
