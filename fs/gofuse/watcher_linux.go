package gofuse

import (
	"encoding/binary"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"stet/platform"
	"stet/platform/dirwatch"
)

// batchInterval is how long events accumulate while all of them are the server's own, as nearly all are.
const batchInterval = 10 * time.Millisecond

// watcher reports backing changes in the directories that the kernel has looked up. It uses fanotify, which
// distinguishes them from the server's own changes. Without fanotify, or past its limit, flagWatched stays clear.
type watcher struct {
	fs        *filesystem
	events    *eventRelay     // set before the first request
	group     *dirwatch.Group // nil if fanotify is unavailable
	stopFD    int             // an eventfd
	serverPID int32
	done      chan struct{}

	// nodeTable.mu guards these two maps.
	dirsByKey map[dirwatch.Key]*node
	keysByDir map[*node]dirwatch.Key

	mu            sync.Mutex
	pending       map[link]uint64 // the event mask of each changed link
	hasOverflowed bool
	changeCount   uint64 // backing changes by other processes
}

func newWatcher(fs *filesystem) *watcher {
	w := &watcher{
		fs: fs, serverPID: int32(os.Getpid()),
		dirsByKey: map[dirwatch.Key]*node{}, keysByDir: map[*node]dirwatch.Key{},
	}
	group, err := dirwatch.OpenGroup()
	if err != nil {
		return w
	}
	w.stopFD, err = unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		group.Close()
		return w
	}
	w.group = group
	w.done = make(chan struct{})
	go w.run()
	return w
}

func (w *watcher) stop() {
	if w.group != nil {
		_, _ = unix.Write(w.stopFD, binary.NativeEndian.AppendUint64(nil, 1))
		<-w.done
		_ = unix.Close(w.stopFD)
		w.group.Close()
	}
}

// add starts watching n, which is open as dir, if that is possible.
func (w *watcher) add(n *node, dir platform.Dir) {
	nodes := w.fs.nodes
	nodes.mu.Lock()
	shouldWatch := w.group != nil && !n.hasFlagLocked(flagWatched) && nodes.volumes[n.volumeIndex].traits.isLocal
	nodes.mu.Unlock()
	if !shouldWatch {
		return
	}
	key, err := w.group.Add(dir, dirwatch.ChangeEvents)
	if err != nil {
		return
	}
	nodes.mu.Lock()
	defer nodes.mu.Unlock()
	// An inner bind mount may show one directory as two nodes, and an event maps to only one of them.
	if w.dirsByKey[key] == nil && nodes.containsLocked(n) {
		w.dirsByKey[key] = n
		w.keysByDir[n] = key
		n.flags |= flagWatched
	}
}

func (w *watcher) removeLocked(n *node) {
	delete(w.dirsByKey, w.keysByDir[n])
	delete(w.keysByDir, n)
}

func (w *watcher) run() {
	defer close(w.done)
	pollFDs := []unix.PollFd{{Fd: int32(w.stopFD), Events: unix.POLLIN}, {Fd: int32(w.group.Fd()), Events: unix.POLLIN}}
	for pollFDs[0].Revents == 0 {
		// Blocking in a system call costs the Go scheduler more than sleeping, so poll blocks only when idle.
		timeout := 0
		hadEvents, hadChanges := w.processEvents()
		switch {
		case hadChanges:
			time.Sleep(time.Millisecond)
		case hadEvents:
			time.Sleep(batchInterval)
		default:
			timeout = -1
		}
		_, _ = unix.Poll(pollFDs, timeout)
	}
}

// processEvents applies the queued events. It reports whether there were any, and whether any were not the server's.
func (w *watcher) processEvents() (hadEvents, hadChanges bool) {
	w.mu.Lock()
	hadEvents = w.readEventsLocked()
	pending, hasOverflowed := w.pending, w.hasOverflowed
	w.pending, w.hasOverflowed = nil, false
	w.mu.Unlock()
	if len(pending) > 0 {
		w.applyChanges(pending)
	}
	if hasOverflowed {
		w.fs.refreshSubtrees(map[*node]bool{w.fs.nodes.root: true})
	}
	// The relay's calls lock directories in the kernel, so they would delay the invalidations above.
	for l, mask := range pending {
		w.events.enqueue(l, mask)
	}
	return hadEvents, len(pending) > 0
}

// applyChanges makes the mount show changes. The name "." denotes the directory itself.
func (w *watcher) applyChanges(changes map[link]uint64) {
	fs := w.fs
	changedDirs := map[*node]struct{}{}
	for l, mask := range changes {
		isNameChanged := mask&dirwatch.NameEvents != 0
		if l.name != "." {
			fs.refreshLink(l, isNameChanged)
		}
		if isNameChanged || l.name == "." {
			changedDirs[l.parent] = struct{}{}
		}
	}
	// Listings are invalidated last, because InvalidateEntry has waited for any READDIR in progress.
	for dir := range changedDirs {
		fs.invalidateNode(dir)
	}
	for _, n := range fs.handles.listOpenNodes(func(n *node) bool { return changes[n.link]&dirwatch.NameEvents != 0 }) {
		fs.kernel.InvalidateAttrs(n.id) // its link count may have changed
	}
}

// countChanges returns the number of backing changes by other processes, including those still queued.
func (w *watcher) countChanges() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	previousCount := w.changeCount
	w.readEventsLocked()
	if w.changeCount != previousCount {
		w.fs.poller.runAsync(func() { w.processEvents() })
	}
	return w.changeCount
}

// readEventsLocked moves the queued events to w.pending, and reports whether there were any. It requires w.mu.
func (w *watcher) readEventsLocked() bool {
	return w.group != nil && w.group.ReadEvents(func(event dirwatch.Event) {
		if event.IsOverflow() {
			w.hasOverflowed = true
			w.changeCount++
		} else if event.PID != w.serverPID {
			w.addEventLocked(event)
		}
	})
}

// addEventLocked adds event to w.pending. It requires w.mu.
func (w *watcher) addEventLocked(event dirwatch.Event) {
	w.fs.nodes.mu.Lock()
	l := link{w.dirsByKey[dirwatch.Key(event.Key)], string(event.Name)}
	w.fs.nodes.mu.Unlock()
	if l.parent == nil {
		return
	}
	if w.pending == nil {
		w.pending = map[link]uint64{}
	}
	w.pending[l] |= event.Mask
	w.changeCount++
}
