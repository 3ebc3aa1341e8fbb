package server

import (
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/gofrs/flock"

	"stet/engine/store"
	"stet/fs/rpc"
	"stet/platform"
	"stet/platform/pathutil"
)

// endpoints are the files in the store through which clients find a server.
type endpoints struct {
	ws     *store.Workspace
	lock   *flock.Flock
	socket *net.UnixListener
	fifo   io.Closer // nil if there is none; guarded by Server.mu
}

func (e *endpoints) stopListening() {
	// If the store was deleted, the paths may belong to a new server.
	if pathutil.Exists(e.lock.Path()) {
		_ = os.Remove(rpc.SocketPath(e.ws))
		_ = os.Remove(rpc.FIFOPath(e.ws))
	}
	if e.fifo != nil {
		_ = e.fifo.Close()
	}
	if e.socket != nil {
		_ = e.socket.Close()
	}
}

// listenForSandboxes accepts clients through the FIFO. Without it the server still works for all other clients.
func (s *Server) listenForSandboxes() {
	s.mu.Lock()
	defer s.mu.Unlock()
	fifo, err := rpc.ListenPipe(rpc.FIFOPath(s.endpoints.ws), s.servePipe)
	if !errors.Is(err, errors.ErrUnsupported) {
		logFailure("listen for sandboxed clients", err)
	}
	s.endpoints.fifo = fifo
}

func (s *Server) acceptConnections() {
	for {
		conn, err := s.endpoints.socket.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			logFailure("accept a connection", err)
			time.Sleep(rpc.LockPollInterval) // out of descriptors
			continue
		}
		go s.serveSocket(conn)
	}
}

func (s *Server) serveSocket(conn *net.UnixConn) {
	defer func() { _ = conn.Close() }()
	var purpose [1]byte
	if _, err := io.ReadFull(conn, purpose[:]); err != nil {
		return
	}
	if !s.addClient() {
		return
	}
	p := &peer{server: s, pid: platform.PeerPID(conn)}
	if rpc.Purpose(purpose[0]) == rpc.PurposeGuard {
		s.interruptDrain()
		p.serveSupervisor(conn)
	} else {
		s.mux.Serve(conn, p.newHost)
	}
	p.disconnect()
}

func (s *Server) servePipe(conn rpc.Conn, pid platform.PID) {
	defer func() { _ = conn.Close() }()
	if !s.addClient() {
		return
	}
	p := &peer{server: s, pid: pid, usesPipe: true}
	s.mux.Serve(conn, p.newHost)
	p.disconnect()
}
