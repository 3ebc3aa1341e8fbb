package maintenance

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestThrottle(t *testing.T) {
	for name, test := range map[string]struct {
		priority, waiter         priority // a waiter of priorityBackground preempts nothing
		isActive, isCPUSaturated bool
		expectedDelay            time.Duration
		expectedErr              error
	}{
		"idle":              {priority: priorityBackground},
		"background, calls": {priority: priorityBackground, isActive: true, expectedDelay: throttleDelay},
		"background, load":  {priority: priorityBackground, isCPUSaturated: true, expectedDelay: throttleDelay},
		"retention, calls":  {priority: priorityRetention, isActive: true, expectedDelay: throttleDelay},
		"retention, load":   {priority: priorityRetention, isCPUSaturated: true},
		"foreground":        {priority: priorityForeground, isActive: true, isCPUSaturated: true},
		"equal waiter":      {priority: priorityRetention, waiter: priorityRetention},
		"higher waiter": {
			priority: priorityRetention, waiter: priorityForeground, isActive: true, expectedErr: errPreempted,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				scheduler := &Scheduler{isCPUSaturated: func() bool { return test.isCPUSaturated }}
				scheduler.isActive.Store(test.isActive)
				scheduler.lock.waiterCounts[test.waiter].Add(1)
				start := time.Now()
				running := &task{
					ctx: t.Context(), scheduler: scheduler, priority: test.priority,
					sliceStart: start.Add(-2 * timeSlice),
				}
				err := running.throttle()
				delay := time.Since(start)
				if delay != test.expectedDelay || !errors.Is(err, test.expectedErr) {
					t.Errorf("throttle returned %v after %v, expected %v after %v",
						err, delay, test.expectedErr, test.expectedDelay)
				}
			})
		})
	}
}
