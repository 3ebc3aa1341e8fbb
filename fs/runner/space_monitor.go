package runner

import (
	"context"
	"sync"
	"time"

	"stet/engine/maintenance"
	"stet/engine/store"
)

const (
	// spaceAlertPollInterval is how often a run reads the alerts that the server publishes.
	spaceAlertPollInterval = 250 * time.Millisecond
	// spaceWarningInterval is how long a printed warning is assumed to be still on the screen.
	spaceWarningInterval = time.Minute
)

// spaceMonitor tells the user of a run that the store is short of space.
type spaceMonitor struct {
	ws     *store.Workspace
	budget func(total int64) int64
	notify func(string)

	warnedAt        time.Time // zero before the first warning
	startedAt       time.Time
	reportedRefusal bool
}

// startSpaceMonitor warns now, as soon as nothing more may expire, and again when the returned stop is called.
func startSpaceMonitor(ws *store.Workspace, budget func(total int64) int64, notify func(string)) (stop func()) {
	monitor := &spaceMonitor{ws: ws, budget: budget, notify: notify, startedAt: time.Now()}
	monitor.reportPressure()
	ctx, cancel := context.WithCancel(context.Background())
	var polling sync.WaitGroup
	polling.Go(func() { monitor.pollAlerts(ctx) })
	return sync.OnceFunc(func() {
		cancel()
		polling.Wait()
		monitor.reportRefusal(maintenance.ReadSpaceAlerts(ws))
		monitor.reportPressure()
	})
}

func (m *spaceMonitor) pollAlerts(ctx context.Context) {
	ticker := time.NewTicker(spaceAlertPollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		alerts := maintenance.ReadSpaceAlerts(m.ws)
		m.reportRefusal(alerts)
		if alerts.Exhausted && m.warnedAt.IsZero() {
			m.reportPressure()
		}
	}
}

func (m *spaceMonitor) reportRefusal(alerts maintenance.SpaceAlerts) {
	if !m.reportedRefusal && alerts.RefusedAt.Std().After(m.startedAt) {
		m.reportedRefusal = true
		m.notify(alerts.RefusedCopy)
	}
}

func (m *spaceMonitor) reportPressure() {
	if time.Since(m.warnedAt) < spaceWarningInterval {
		return
	}
	// The server may have added an object root since the run began.
	ws, err := store.OpenWorkspace(m.ws.Home, m.ws.ID)
	if err != nil {
		return
	}
	if warning := maintenance.FormatSpaceWarning(ws, m.budget); warning != "" {
		m.notify(warning)
		m.warnedAt = time.Now()
	}
}
