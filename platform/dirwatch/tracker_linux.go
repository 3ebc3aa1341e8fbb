package dirwatch

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"stet/platform"
)

// Tracker tells which directories have changed. It has no goroutine: events stay in the kernel's queue until Update.
// Only Add is safe for concurrent use.
type Tracker struct {
	group        *Group
	mountTableFD int // reports a change of the mount table to poll
	maxWatches   int

	mu      sync.Mutex
	watches map[Key]*watch
}

// OpenTracker returns a tracker that watches nothing yet. It uses at most half of the user's fanotify marks.
func OpenTracker() (*Tracker, error) {
	text, readErr := os.ReadFile("/proc/sys/fs/fanotify/max_user_marks")
	maxMarks, parseErr := strconv.Atoi(strings.TrimSpace(string(text)))
	if err := errors.Join(readErr, parseErr); err != nil {
		return nil, err
	}
	group, err := OpenGroup()
	if err != nil {
		return nil, err
	}
	// With os.Open, the runtime's poller would consume the change.
	mountTableFD, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		group.Close()
		return nil, err
	}
	return &Tracker{group: group, mountTableFD: mountTableFD, maxWatches: maxMarks / 2, watches: map[Key]*watch{}}, nil
}

// Close ends every watch.
func (t *Tracker) Close() {
	t.forgetWatches()
	t.group.Close()
	_ = unix.Close(t.mountTableFD)
}

// Add watches dir, and returns a token that any later change outdates. It returns the zero token if dir cannot be
// watched, as on a network filesystem or past the limit.
func (t *Tracker) Add(dir platform.Dir) Token {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.watches) >= t.maxWatches {
		return Token{}
	}
	key, err := t.group.Add(dir, ChangeEvents|unix.FAN_DELETE_SELF)
	if err != nil {
		return Token{}
	}
	if t.watches[key] == nil {
		t.watches[key] = &watch{}
	}
	return Token{watch: t.watches[key]}.Renew()
}

// Update outdates the tokens of every directory that a completed system call has changed. After an overflow of the
// queue or a change of the mount table, that is all tokens.
func (t *Tracker) Update() {
	hasLostEvents := false
	t.group.ReadEvents(func(event Event) {
		hasLostEvents = hasLostEvents || event.Key == nil
		changed := t.watches[Key(event.Key)]
		if changed == nil {
			return
		}
		changed.eventCount++
		if event.Mask&unix.FAN_DELETE_SELF != 0 {
			changed.isRemoved = true
			delete(t.watches, Key(event.Key))
		}
	})
	if hasLostEvents {
		t.forgetWatches() // some of the directories may have been deleted
		_ = unix.FanotifyMark(t.group.fd, unix.FAN_MARK_FLUSH, 0, unix.AT_FDCWD, "")
	}
	readyCount, err := unix.Poll([]unix.PollFd{{Fd: int32(t.mountTableFD), Events: unix.POLLPRI}}, 0)
	if readyCount > 0 || err != nil {
		for _, changed := range t.watches {
			changed.eventCount++
		}
	}
}

func (t *Tracker) forgetWatches() {
	for _, forgotten := range t.watches {
		forgotten.isRemoved = true
	}
	clear(t.watches)
}
