package guard

import (
	"io"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"stet/platform/sched"
)

// side is one end of a channel.
type side uint32

const (
	supervisorSide side = iota
	serverSide
)

const (
	sharedBufferSize = 4096
	// spinTimeout is how long a side polls the shared buffer before it blocks. Waking a thread on another core takes
	// longer than most replies do. The server's wait includes the caller's own work between two calls.
	spinTimeout = 300 * time.Microsecond
	// maxSkippedSpins bounds the number of waits that skip spinning after a spin has timed out.
	maxSkippedSpins = 64
)

// sharedBuffer is the memory that both sides map. Only the side that equals owner may access size and chunk.
type sharedBuffer struct {
	owner     atomic.Uint32
	isBlocked [2]atomic.Bool
	size      uint32 // of the whole message, which may span several chunks
	chunk     [sharedBufferSize - 16]byte
}

// shmChannel carries one request and its reply at a time between the supervisor and the server, through shared memory.
// wakeFD is a socket: a byte wakes the blocked peer, and EOF means that the peer has exited.
type shmChannel struct {
	side       side
	memory     []byte
	shared     *sharedBuffer
	wakeFD     int
	buf        []byte
	isShutDown atomic.Bool // the server accepts no more requests

	skipCount int // remaining waits that do not spin
	backoff   int // the value of skipCount after the next spin that times out
}

// openChannel maps memoryFD, and takes ownership of wakeFD.
func openChannel(s side, memoryFD, wakeFD int) (*shmChannel, error) {
	memory, err := unix.Mmap(memoryFD, 0, sharedBufferSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		_ = unix.Close(wakeFD)
		return nil, err
	}
	shared := (*sharedBuffer)(unsafe.Pointer(&memory[0]))
	return &shmChannel{side: s, memory: memory, shared: shared, wakeFD: wakeFD}, nil
}

// shutDown makes the goroutine that serves the channel return.
func (c *shmChannel) shutDown() {
	_ = unix.Shutdown(c.wakeFD, unix.SHUT_RDWR)
	c.isShutDown.Store(true)
}

func (c *shmChannel) close() {
	_ = unix.Munmap(c.memory)
	_ = unix.Close(c.wakeFD)
}

// send copies message to the shared buffer, and passes ownership to the peer.
func (c *shmChannel) send(message []byte) error {
	c.shared.size = uint32(len(message))
	for {
		message = message[copy(c.shared.chunk[:], message):]
		c.passOwnership()
		if len(message) == 0 {
			return nil
		}
		if err := c.waitForOwnership(); err != nil {
			return err
		}
	}
}

// receive waits for a message, which is valid until the next one.
func (c *shmChannel) receive() ([]byte, error) {
	c.buf = c.buf[:0]
	for {
		if err := c.waitForOwnership(); err != nil {
			return nil, err
		}
		remaining := int(c.shared.size) - len(c.buf)
		c.buf = append(c.buf, c.shared.chunk[:min(remaining, len(c.shared.chunk))]...)
		if remaining <= len(c.shared.chunk) {
			return c.buf, nil
		}
		c.passOwnership()
	}
}

func (c *shmChannel) passOwnership() {
	peer := 1 - c.side
	c.shared.owner.Store(uint32(peer))
	if c.shared.isBlocked[peer].CompareAndSwap(true, false) {
		// If the peer has exited, the next wait returns the error.
		_ = retryOnEINTR(func() error { return unix.Send(c.wakeFD, []byte{0}, unix.MSG_NOSIGNAL) })
	}
}

func (c *shmChannel) isOwner() bool { return c.shared.owner.Load() == uint32(c.side) }

// waitForOwnership blocks until this side owns the buffer. It returns an error if the peer has exited.
func (c *shmChannel) waitForOwnership() error {
	c.spin()
	for isBlocked := &c.shared.isBlocked[c.side]; !c.isOwner(); {
		isBlocked.Store(true)
		if c.isOwner() && isBlocked.CompareAndSwap(true, false) {
			break
		}
		var wakeByte [1]byte
		err := retryOnEINTR(func() error {
			n, err := unix.Read(c.wakeFD, wakeByte[:])
			if n == 0 {
				return io.EOF
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// spin polls for ownership for up to spinTimeout. It backs off exponentially while that times out, as it does when
// calls are rare or all cores are busy.
func (c *shmChannel) spin() {
	if c.skipCount > 0 || runtime.NumCPU() == 1 {
		c.skipCount--
		return
	}
	for start := time.Now(); !c.isOwner(); {
		if time.Since(start) > spinTimeout {
			c.skipCount, c.backoff = c.backoff, min(2*c.backoff+1, maxSkippedSpins)
			return
		}
		sched.Yield()
	}
	c.backoff /= 2
}
