package transport

import (
	"runtime"
	"time"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stet/platform/sched"
)

// MaxTransferSize is the size in bytes of the largest read or write request.
const MaxTransferSize = 1 << 20

const (
	contentOffset = 4096
	bufferSize    = MaxTransferSize + 1<<16
	outHeaderSize = uint32(unsafe.Sizeof(fuse.OutHeader{}))

	// spinDuration is how long a worker polls for the next request before it sleeps, if a CPU is idle.
	spinDuration = 200 * time.Microsecond
	// maxSpinMisses is the number of consecutive waits longer than spinDuration after which a worker stops polling.
	maxSpinMisses = 4
	// loadSampleInterval is how often a worker samples the CPU load.
	loadSampleInterval = time.Millisecond
	// backlogThreshold is the number of caller changes without an empty queue at which another worker starts.
	backlogThreshold = 32
)

// worker serves one request at a time. Its buffers are mapped, so only the pages in use take memory.
type worker struct {
	conn          *Conn
	memory        []byte
	requestBuffer []byte
	replyBuffer   []byte
	pacer         sched.PeriodicYielder
	isTracing     bool

	lastSampleTime time.Time
	spinMissCount  int    // consecutive waits that polling would not have shortened
	backlog        int    // caller changes since the queue was last empty
	lastThreadID   uint32 // the sender of the last request
}

func newWorker(conn *Conn) (*worker, error) {
	memory, err := unix.Mmap(-1, 0, 2*bufferSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE)
	// File content follows the headers, and copying it is up to four times as fast if it starts on a page boundary.
	return &worker{
		conn: conn, memory: memory, isTracing: isTraceEnabled(),
		requestBuffer: memory[contentOffset-unsafe.Sizeof(fuse.WriteIn{}) : bufferSize],
		replyBuffer:   memory[bufferSize+contentOffset-outHeaderSize:],
	}, nil
}

func (w *worker) close() {
	_ = unix.Munmap(w.memory)
}

// header returns the header of the current request.
func (w *worker) header() *fuse.InHeader {
	return (*fuse.InHeader)(unsafe.Pointer(&w.requestBuffer[0]))
}

func (w *worker) run() {
	for request := w.waitForRequest(); request != nil; request = w.waitForRequest() {
		w.serveRequest(request)
	}
}

func (w *worker) serveRequest(request []byte) {
	w.conn.stallAlarm.Reset()
	if w.isTracing {
		traceRequest(w.header())
	}
	threadID := w.header().Pid // 0 for the kernel
	if threadID != 0 && threadID != w.lastThreadID {
		w.lastThreadID = threadID
		w.backlog++
	}
	w.dispatch(request)
}

// adaptToLoad samples the CPU load, and starts another worker if callers are queueing while a CPU is idle.
func (w *worker) adaptToLoad() {
	c := w.conn
	w.lastSampleTime = time.Now()
	c.load.takeSample()
	if w.backlog >= backlogThreshold && c.load.hasIdleCPU() && int(c.workerCount.Load()) < runtime.GOMAXPROCS(0)/2 {
		c.spawnWorker()
	}
	w.pacer.YieldIfDue()
}

// waitForRequest returns the next request, or nil if the connection has stopped or another worker is waiting.
func (w *worker) waitForRequest() []byte {
	c := w.conn
	if request := w.tryReadRequest(); request != nil {
		return request
	}
	if !c.hasIdleWorker.CompareAndSwap(false, true) {
		return nil
	}
	defer c.hasIdleWorker.Store(false)
	w.backlog = 0
	shouldSpin := w.spinMissCount < maxSpinMisses && c.load.hasIdleCPU()
	for start := time.Now(); !c.stopped.Load(); {
		if shouldSpin && time.Since(start) <= spinDuration {
			sched.Yield()
		} else {
			pollFDs := [...]unix.PollFd{
				{Fd: int32(c.deviceFD), Events: unix.POLLIN},
				{Fd: int32(c.stopFD), Events: unix.POLLIN},
			}
			_, _ = unix.Poll(pollFDs[:], -1)
		}
		request := w.tryReadRequest()
		if request == nil {
			continue
		}
		if time.Since(start) <= spinDuration {
			w.spinMissCount = 0
		} else {
			w.spinMissCount++
		}
		return request
	}
	return nil
}

// tryReadRequest returns a queued request, or nil. It does not block.
func (w *worker) tryReadRequest() []byte {
	c := w.conn
	if c.stopped.Load() {
		return nil
	}
	buffer, capacity := unsafe.Pointer(&w.requestBuffer[0]), len(w.requestBuffer)
	size, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(c.deviceFD), uintptr(buffer), uintptr(capacity))
	switch errno {
	case 0:
		return w.requestBuffer[:size]
	case unix.ENODEV, unix.ECONNABORTED:
		c.Stop()
	}
	return nil
}

// dispatch passes request to the handler, and writes the reply.
func (w *worker) dispatch(request []byte) {
	size, status := w.conn.handler.Protocol.HandleRequest([][]byte{request}, [][]byte{w.replyBuffer})
	reply := w.replyBuffer[:size]
	if !status.Ok() {
		reply = asBytes(&fuse.OutHeader{Length: outHeaderSize, Status: -int32(status), Unique: w.header().Unique})
	}
	if w.isTracing {
		traceFailure(reply)
	}
	// The load is sampled here because the caller is asleep, and so are the guard's receivers. When a request
	// arrives, those of the caller's trapped call are often still runnable.
	if time.Since(w.lastSampleTime) >= loadSampleInterval {
		w.adaptToLoad()
	}
	if len(reply) > 0 {
		_, _ = unix.Write(w.conn.deviceFD, reply) // fails only if the mount has ended
	}
}
