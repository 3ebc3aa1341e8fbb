package server

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"syscall"
	"time"

	"stet/engine/format"
	"stet/engine/store"
	"stet/fs/frontend"
	"stet/fs/rpc"
	"stet/fs/workspace"
	"stet/platform"
)

// The delays between attempts to unmount a mount that is busy, but that no client needs.
const (
	busyProcessPollInterval = 200 * time.Millisecond // if the process that uses it is known
	minUnmountBackoff       = 20 * time.Millisecond  // otherwise the delay doubles from this
	maxUnmountBackoff       = 5 * time.Second
)

// unmountIfUnused ends a mount that no client needs. If a process still uses it, it schedules another attempt.
func (m *mountManager) unmountIfUnused() {
	m.mu.Lock()
	defer m.mu.Unlock()
	mount := m.current
	if mount == nil || mount.isPinned || mount.userCount > 0 || m.serverCtx.Err() != nil {
		return
	}
	if mount.retryTimer != nil {
		mount.retryTimer.Stop()
	}
	// Inspecting one process is far cheaper than starting the helper that unmounts.
	if mount.busyPID == 0 || !mount.info.IsUsedBy(mount.busyPID) {
		err := m.unmountLocked(false)
		if err == nil {
			return
		}
		mount.busyPID = 0
		mount.retryDelay = min(2*mount.retryDelay+minUnmountBackoff, maxUnmountBackoff)
		if users := mount.info.ListUsers(); len(users) > 0 {
			mount.busyPID = users[0].PID
			mount.retryDelay = busyProcessPollInterval
		}
		slog.Debug("unmount postponed", "error", err, "pid", mount.busyPID, "delay", mount.retryDelay)
	}
	mount.retryTimer = time.AfterFunc(mount.retryDelay, m.checkIdle)
}

// unmountOnRequest ends the mount, if any, and removes the mount record, for the `stet unmount` of process caller.
// Without force, it fails with EBUSY if one of activeRuns or another process uses the mount.
func (m *mountManager) unmountOnRequest(caller platform.PID, activeRuns []rpc.RunInfo, force bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if mount := m.current; mount != nil {
		index := slices.IndexFunc(activeRuns, func(info rpc.RunInfo) bool { return info.Mounted })
		if index >= 0 && !force {
			return fmt.Errorf("%s is in use by a run, process %d; the mount can end when that does: %w",
				mount.info.Point, activeRuns[index].PID, syscall.EBUSY)
		}
		err := m.unmountLocked(force)
		if errors.Is(err, syscall.EBUSY) {
			err = m.handleBusyMountLocked(caller)
		}
		if err != nil {
			return err
		}
	}
	logFailure("remove the mount record", workspace.RemoveMountRecord(m.ws))
	return nil
}

// handleBusyMountLocked forces the unmount if caller is the mount's only user, and otherwise names the other users.
func (m *mountManager) handleBusyMountLocked(caller platform.PID) error {
	info := &m.current.info
	users := info.ListUsers()
	if len(users) == 1 && users[0].PID == caller {
		return m.unmountLocked(true) // only the command's own executable or output is on the mount
	}
	users = slices.DeleteFunc(users, func(user workspace.Process) bool { return user.PID == caller })
	if len(users) == 0 {
		return fmt.Errorf("%s is still in use, by another user's process or a mount inside it; "+
			"end that, or add --force: %w", info.Point, syscall.EBUSY)
	}
	return fmt.Errorf("%s is in use by %s; leave the directory there, or add --force: %w",
		info.Point, users, syscall.EBUSY)
}

// unmountLocked ends the mount. Without force, it fails with EBUSY while a process uses it.
func (m *mountManager) unmountLocked(force bool) error {
	mount := m.current
	if !force && mount.info.IsUsedBySandbox() {
		return syscall.EBUSY
	}
	err := mount.filesystem.Unmount(force)
	if err != nil {
		previousPoint := mount.info.Point
		m.reloadInfoLocked()
		if mount.info.Point == previousPoint {
			return err
		}
		// A parent directory was renamed, and the front end knows only the old mount point.
		if !force && len(mount.info.ListUsers()) > 0 {
			return syscall.EBUSY
		}
		if err := frontend.ClearMount(mount.info.Point); err != nil {
			return err
		}
	}
	m.finishUnmountLocked("")
	return nil
}

// finishUnmountLocked releases the state of a mount that has ended. reason is empty if the server ended it.
func (m *mountManager) finishUnmountLocked(reason format.Text) {
	mount := m.current
	m.current = nil
	m.interceptor.SetMount(nil, 0)
	for _, unbind := range mount.unbinders {
		unbind()
	}
	m.replaceSessionLocked(emptyRules)
	isProtectionLost := reason != "" && (mount.isPinned || mount.userCount > 0)
	if mount.ownsRecord && isProtectionLost {
		logFailure("update the mount record", workspace.TouchMountRecord(m.ws))
	} else if mount.ownsRecord {
		logFailure("remove the mount record", workspace.RemoveMountRecord(m.ws))
	}
	if mount.isVerified {
		recordEvent(m.ws, store.Event{Kind: store.EventUnmount, Reason: reason})
	}
	slog.Info("unmounted", "point", mount.info.Point, "external", reason != "")
	m.isMounted.Store(false) // from here on, the server may close the writer
	close(mount.ended)
}
