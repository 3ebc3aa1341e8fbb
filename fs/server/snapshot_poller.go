package server

import (
	"context"
	"time"

	"stet/engine/format"
	"stet/engine/snapshot"
	"stet/platform"
)

const (
	// firstPollDelay keeps the first snapshot underneath a mount away from a command that exits at once.
	firstPollDelay = 20 * time.Millisecond
	// minPollInterval is also how long the tree must be unchanged before a scan.
	minPollInterval = time.Second
	// pollIntervalFactor bounds the share of a processor that polling uses in a large tree.
	pollIntervalFactor = 50
	// maxScanDelay bounds the wait for a tree that changes constantly, as one with a log file does.
	maxScanDelay = time.Minute
	// backingUserInterval is how often the processes underneath a mount are listed.
	backingUserInterval = time.Minute
	// backingSnapshotTimeout bounds the wait of `stet mount` and `stet run` for the first snapshot underneath.
	backingSnapshotTimeout = 10 * time.Second
)

// requestPolling makes the server scan the tree whenever it has changed and is quiet again, for as long as a run
// relies on snapshots or a process is underneath the mount.
func (m *snapshotManager) requestPolling() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// waitForBackingSnapshot returns when the backing directory has a snapshot, when that has failed or is no longer
// needed, or after backingSnapshotTimeout.
func (m *snapshotManager) waitForBackingSnapshot(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, backingSnapshotTimeout)
	defer cancel()
	abandonedCount := m.abandonedCount.Load()
	for m.getBackingFilter() == nil && m.abandonedCount.Load() == abandonedCount && ctx.Err() == nil {
		time.Sleep(firstPollDelay)
	}
}

// watch serves requestPolling until ctx ends.
func (m *snapshotManager) watch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.wake:
			poller := &treePoller{manager: m, lastScanTime: time.Now()}
			poller.run(ctx)
			m.backingFilter.Store(nil)
			if len(m.wake) == 0 {
				m.abandonedCount.Add(1)
			}
		}
	}
}

// treePoller detects changes by a fingerprint of the directories that differ from the snapshot. Where there is a
// watcher, a poll examines only the directories that have had an event.
type treePoller struct {
	manager *snapshotManager

	previousFingerprint, scannedFingerprint uint64
	lastScanTime                            time.Time // or of the last poll that found no change

	checkedMount    *activeMount
	lastUserCheck   time.Time
	hasBackingUsers bool
}

// run polls until nothing needs it.
func (p *treePoller) run(ctx context.Context) {
	m := p.manager
	for delay := firstPollDelay; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		delay = minPollInterval
		isBypassed := p.isMountBypassed()
		switch {
		case isBypassed && m.getBackingFilter() == nil:
			logFailure("take a snapshot underneath the mount", m.beginBackingSnapshot())
		case !isBypassed && m.host.findSnapshotRun() == nil:
			return
		case !m.isInToolCall.Load() || m.host.findSnapshotRun() == nil:
			delay = max(delay, pollIntervalFactor*p.scanIfQuiet())
		}
	}
}

// isMountBypassed reports whether a process can change the workspace without entering its mount.
func (p *treePoller) isMountBypassed() bool {
	s := p.manager.server
	mount := s.mounts.getCurrent()
	if mount != p.checkedMount || time.Since(p.lastUserCheck) > backingUserInterval {
		info, _ := s.mounts.describe()
		p.checkedMount = mount
		p.lastUserCheck = time.Now()
		p.hasBackingUsers = info != nil && (info.IsView || len(s.listBackingUsers(0)) > 0)
		if !p.hasBackingUsers {
			p.manager.unbypassedMount.Store(mount)
		}
	}
	return p.hasBackingUsers
}

// scanIfQuiet scans a tree that has changed since the last scan, but not since the last poll. It returns the time
// that the fingerprint took.
func (p *treePoller) scanIfQuiet() (duration time.Duration) {
	m := p.manager
	ctx := m.getBackgroundContext()
	err := m.runExclusively(ctx, func() error {
		logFailure("follow the workspace", m.host.followReplacedRoot())
		start := time.Now()
		probe := snapshot.Request{MaxWatchAge: maxWatchAge, Filter: m.host.getScanFilter()}
		fingerprint, err := m.server.scheduler.Snapshots.Probe(ctx, probe)
		duration = time.Since(start)
		isQuiet := fingerprint == p.previousFingerprint
		p.previousFingerprint = fingerprint
		switch {
		case err != nil: // the scan replaces a damaged index
		case fingerprint == 0 || fingerprint == p.scannedFingerprint:
			p.lastScanTime = start
			return nil
		case !isQuiet && start.Sub(p.lastScanTime) <= maxScanDelay:
			return nil
		}
		request := m.host.newScanRequest(ScanLabels{})
		request.MaxWatchAge = maxWatchAge
		err = m.host.recordPendingChanges(ctx, request)
		if ctx.Err() == nil {
			p.scannedFingerprint, p.lastScanTime = fingerprint, time.Now()
		}
		return err
	})
	if ctx.Err() == nil {
		logFailure("scan the workspace", err)
	}
	return duration
}

// beginBackingSnapshot copies the only copies in the backing directory. What has changed since an earlier mount is
// recorded only if the user has asked for snapshots.
func (m *snapshotManager) beginBackingSnapshot() error {
	ctx := m.getBackgroundContext()
	filter := m.host.newOnlyCopyFilter(ctx)
	err := m.runExclusively(ctx, func() error {
		request := m.host.newScanRequest(ScanLabels{})
		if !m.host.hasFullSnapshot() {
			request.SkipRecording = true
			request.Filter = filter.includes
			// A large repository must not take the budget from the uncommitted files.
			request.IsOnlyCopy = func(path format.Path, _ *platform.Stat) bool { return !isInGitDirectory(path) }
		}
		_, err := m.host.scan(ctx, request)
		if err == nil && ctx.Err() == nil {
			m.backingFilter.Store(filter)
		}
		return err
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // The next poll resumes it.
	}
	if err != nil {
		m.abandonedCount.Add(1)
	}
	return err
}
