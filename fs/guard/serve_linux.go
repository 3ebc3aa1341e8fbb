package guard

import (
	"errors"
	"net"
	"sync"

	"golang.org/x/sys/unix"

	"stet/fs/guard/tracker"
	"stet/fs/intercept"
	"stet/platform/sched"
)

// Serve submits the calls of the guard at the other end of conn to interceptor, as those of session. It returns when
// the supervisor has exited or conn is closed, and no call is in progress.
func Serve(conn *net.UnixConn, interceptor *intercept.Interceptor, session *intercept.Session) {
	serve(conn, tracker.For(interceptor), session)
}

// callHandler is the part of [tracker.Tracker] that handles calls.
type callHandler interface {
	Admit(*intercept.Session, intercept.Call) error
	ResolveReturned()
}

func serve(conn *net.UnixConn, handler callHandler, session *intercept.Session) {
	var channels []*shmChannel
	var servers sync.WaitGroup
	for {
		fds, err := receiveFiles(conn)
		if err != nil {
			break
		}
		channel, err := acceptChannel(fds)
		if err == nil {
			channels = append(channels, channel)
			servers.Go(func() { serveChannel(channel, handler, session) })
		}
	}
	for _, channel := range channels {
		channel.shutDown()
	}
	servers.Wait()
	for _, channel := range channels {
		channel.close()
	}
}

func serveChannel(channel *shmChannel, handler callHandler, session *intercept.Session) {
	var buf [8]byte
	for yielder := new(sched.PeriodicYielder); ; yielder.YieldIfDue() {
		request, err := channel.receive()
		if err != nil || channel.isShutDown.Load() {
			return
		}
		errno := encodeReply(handler.Admit(session, parseCall(request)))
		if channel.send(appendNumber(buf[:0], int64(errno))) != nil {
			return
		}
		handler.ResolveReturned()
	}
}

func encodeReply(err error) (errno unix.Errno) {
	switch {
	case errors.Is(err, tracker.ErrUnreachable):
		return replyUnreachable
	case errors.Is(err, tracker.ErrStale):
		return replyStale
	case errors.Is(err, tracker.ErrPerformed):
		return replyPerformed
	case err != nil && !errors.As(err, &errno):
		return unix.EIO
	}
	return errno
}
