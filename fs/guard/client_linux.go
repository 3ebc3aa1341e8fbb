package guard

import (
	"net"
	"sync"

	"golang.org/x/sys/unix"

	"stet/fs/intercept"
)

// client is the supervisor's end of the connection. It has one channel for each concurrent call.
type client struct {
	conn  *net.UnixConn
	mutex sync.Mutex
	idle  []*shmChannel // guarded by mutex
}

// connect creates the first channel.
func (c *client) connect() error {
	channel, err := createChannel(c.conn)
	if err == nil {
		c.releaseChannel(channel)
	}
	return err
}

// acquireChannel returns the most recently used idle channel, whose server side may still be spinning, or a new one.
func (c *client) acquireChannel() (*shmChannel, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	last := len(c.idle) - 1
	if last < 0 {
		return createChannel(c.conn)
	}
	channel := c.idle[last]
	c.idle = c.idle[:last]
	return channel, nil
}

func (c *client) releaseChannel(channel *shmChannel) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.idle = append(c.idle, channel)
}

// submit returns the server's reply to call. If the server is unreachable, a call that may destroy data fails with
// ENOTCONN, as it would on a disconnected mount.
func (c *client) submit(call intercept.Call) unix.Errno {
	errno, err := c.exchange(call)
	if err != nil && !isNonDestructive(call) {
		return unix.ENOTCONN
	}
	return errno
}

func (c *client) exchange(call intercept.Call) (unix.Errno, error) {
	channel, err := c.acquireChannel()
	if err != nil {
		return 0, err
	}
	var buf [512]byte
	var reply []byte
	err = channel.send(appendCall(buf[:0], call))
	if err == nil {
		reply, err = channel.receive()
	}
	if err != nil {
		channel.close()
		return 0, err
	}
	defer c.releaseChannel(channel)
	return unix.Errno(parseNumber(reply)), nil
}

func isNonDestructive(call intercept.Call) bool {
	const exclusive = unix.O_CREAT | unix.O_EXCL
	if call.Kind == intercept.CallOpen {
		return call.Flags&exclusive == exclusive || call.Flags&(unix.O_APPEND|unix.O_TRUNC) == unix.O_APPEND
	}
	return call.Kind == intercept.CallMakeNode || call.Kind == intercept.CallLink || call.Kind == intercept.CallUnmount
}
