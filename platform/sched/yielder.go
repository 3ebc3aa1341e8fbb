package sched

import (
	"runtime"
	"time"
)

// PeriodicYielder prevents Go's sysmon thread from preempting a loop that only makes system calls. After 10 ms without
// a reschedule, sysmon takes the loop's P and then wakes fifty times, which costs as much as the loop's own work. The
// zero value is ready for use.
type PeriodicYielder struct{ lastYield time.Time }

// YieldIfDue calls runtime.Gosched if it has not done so for 8 ms. The loop calls it in each iteration.
func (y *PeriodicYielder) YieldIfDue() {
	if time.Since(y.lastYield) > 8*time.Millisecond {
		runtime.Gosched()
		y.lastYield = time.Now()
	}
}
