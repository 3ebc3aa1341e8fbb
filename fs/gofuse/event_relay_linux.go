package gofuse

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"stet/fs/gofuse/relay"
	"stet/platform"
	"stet/platform/dirwatch"
)

const (
	// maxQueuedEvents is inotify's default queue length. Further events are dropped.
	maxQueuedEvents = 16384
	// relayInterval is the pause between batches, in which repeated changes of a name merge into one event.
	relayInterval = 10 * time.Millisecond
)

// eventRelay raises inotify events in the mount for changes on the backing. See package relay.
type eventRelay struct {
	fs      *filesystem
	point   string
	token   string
	client  relay.Client
	current atomic.Pointer[relayedEvent] // the event being raised, or nil
	sendMu  sync.Mutex                   // held while the relay process uses the mount
	tasks   sync.WaitGroup

	mu        sync.Mutex
	queue     []link
	masks     map[link]uint64 // the fanotify mask of each link in queue
	isRunning bool
	isStopped bool
}

// relayedEvent is what the request handlers need to know about the event being raised.
type relayedEvent struct {
	link      link
	fileType  uint32
	mask      uint32
	isCreated atomic.Bool // the relay's creating call has arrived
}

func newEventRelay(fs *filesystem, point string) *eventRelay {
	return &eventRelay{fs: fs, point: point, token: rand.Text(), masks: map[link]uint64{}}
}

// enqueue schedules the events for a change of l, which fanotifyMask describes.
func (e *eventRelay) enqueue(l link, fanotifyMask uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, isQueued := e.masks[l]
	if e.isStopped || l.name == "." || e.fs.isHidden(l) || !isQueued && len(e.queue) >= maxQueuedEvents {
		return
	}
	if !isQueued {
		e.queue = append(e.queue, l)
	}
	e.masks[l] |= fanotifyMask
	if !e.isRunning {
		e.isRunning = true
		e.tasks.Go(e.drainQueue)
	}
}

// dequeue returns the oldest queued change. If there is none, the caller must stop draining.
func (e *eventRelay) dequeue() (l link, fanotifyMask uint64, ok bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.isStopped || len(e.queue) == 0 {
		e.isRunning = false
		e.queue = nil
		return link{}, 0, false
	}
	l = e.queue[0]
	e.queue = e.queue[1:]
	fanotifyMask = e.masks[l]
	delete(e.masks, l)
	return l, fanotifyMask, true
}

func (e *eventRelay) drainQueue() {
	time.Sleep(relayInterval)
	for {
		l, fanotifyMask, ok := e.dequeue()
		if !ok {
			return
		}
		if err := e.raiseEvent(l, fanotifyMask); err != nil {
			slog.Debug("no inotify event raised", "name", l.name, "error", err)
		}
	}
}

// raiseEvent raises the events that lead to the current state of l.
func (e *eventRelay) raiseEvent(l link, fanotifyMask uint64) error {
	stat, err := e.fs.statLink(l)
	event := relayedEvent{link: l, fileType: uint32(stat.Mode & platform.ModeType)}
	switch {
	case err == nil:
		event.mask = toInotifyMask(fanotifyMask)
	case errors.Is(err, syscall.ENOENT) && fanotifyMask&dirwatch.NameEvents != 0:
		event.mask, event.fileType = unix.IN_DELETE, unix.S_IFREG
		if fanotifyMask&unix.FAN_ONDIR != 0 {
			event.fileType = unix.S_IFDIR
		}
	default:
		return err
	}
	e.fs.nodes.mu.Lock()
	isReachable := l.parent.isWithinLocked(e.fs.nodes.root)
	path := l.buildPathLocked()
	e.fs.nodes.mu.Unlock()
	if !isReachable || event.mask == 0 {
		return nil
	}
	e.sendMu.Lock()
	defer e.sendMu.Unlock()
	e.current.Store(&event)
	defer e.current.Store(nil)
	return e.client.Send(&relay.Event{
		Point: e.point, Token: e.token, Path: string(path), FileType: event.fileType, Mask: event.mask,
	})
}

// toInotifyMask returns the events for a name that exists. A rename to the name appears as a newly written file.
func toInotifyMask(fanotifyMask uint64) uint32 {
	// The two interfaces use the same bits.
	mask := uint32(fanotifyMask) & (unix.IN_CREATE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE)
	if fanotifyMask&unix.FAN_MOVED_TO != 0 {
		mask |= unix.IN_CREATE
		if fanotifyMask&unix.FAN_ONDIR == 0 {
			mask |= unix.IN_MODIFY | unix.IN_CLOSE_WRITE
		}
	}
	return mask
}

// statLink returns the status of l on the backing.
func (fs *filesystem) statLink(l link) (platform.Stat, error) {
	r := fs.beginRequest(l.parent)
	defer r.end()
	parent, err := r.openDir(l.parent)
	if err != nil {
		return platform.Stat{}, err
	}
	return fs.statAt(parent.dir, l.name)
}

// stop discards the queue and ends the relay process. The connection must be closed, so that no call of it blocks.
func (e *eventRelay) stop() {
	e.mu.Lock()
	e.isStopped = true
	e.mu.Unlock()
	e.tasks.Wait()
	e.client.Close()
}
