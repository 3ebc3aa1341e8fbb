package server

import (
	"context"
	"sync"
	"time"

	"stet/engine/maintenance"
	"stet/policy/config"
)

// maintenanceTimeout is how long a command waits for retention, so that the next command sees its result.
const maintenanceTimeout = 500 * time.Millisecond

// maintenanceRunner runs retention and compression in the background, one pass at a time.
type maintenanceRunner struct {
	serverCtx  context.Context
	scheduler  *maintenance.Scheduler
	background *sync.WaitGroup

	mu   sync.Mutex
	done chan struct{} // of the pass in progress, or nil
}

func newRetentionPolicy(settings config.Config) maintenance.Policy {
	return maintenance.Policy{Keep: settings.Keep, Budget: settings.Budget.Of, Compress: settings.Compress}
}

// start begins a pass, unless one is in progress.
func (r *maintenanceRunner) start(settings config.Config) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.done != nil {
		return
	}
	r.done = make(chan struct{})
	r.background.Go(func() {
		err := r.scheduler.ApplyPolicy(r.serverCtx, newRetentionPolicy(settings))
		if r.serverCtx.Err() == nil {
			logFailure("apply the retention policy", err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		close(r.done)
		r.done = nil
	})
}

// getDone returns a channel that is closed once the pass in progress, if any, is complete.
func (r *maintenanceRunner) getDone() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.done != nil {
		return r.done
	}
	done := make(chan struct{})
	close(done)
	return done
}

// waitBriefly waits up to maintenanceTimeout for the pass in progress.
func (r *maintenanceRunner) waitBriefly() {
	select {
	case <-r.getDone():
	case <-time.After(maintenanceTimeout):
	}
}

// storeResults only logs a failure, because a missing result only prevents a later merge.
func storeResults(ctx context.Context, scheduler *maintenance.Scheduler, request maintenance.ResultRequest) {
	err := scheduler.StoreResults(ctx, request)
	if ctx.Err() == nil {
		logFailure("store the changed text files", err)
	}
}
