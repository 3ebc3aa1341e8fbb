package server

import (
	"context"
	"slices"
	"time"
)

const (
	// standbyTimeout bounds a standby request that is never released, as when the user rejects the agent's command.
	// It is long because the agent may first wait for the user's approval.
	standbyTimeout = 30 * time.Minute
	// standbyStorePollInterval is how often a server on standby checks that its store exists.
	standbyStorePollInterval = time.Second
)

var (
	// BeginStandbyOp keeps the server running until [EndStandbyOp] is called with the same key, or standbyTimeout.
	BeginStandbyOp = newPeerOperation("begin-standby", (*peer).beginStandby)
	// EndStandbyOp releases the standby requests that have the requested key.
	EndStandbyOp = newPeerOperation("end-standby", (*peer).endStandby)
)

// standbyRequest keeps a server running with no client, no run and no mount.
type standbyRequest struct {
	key    string
	cancel context.CancelFunc
}

func (p *peer) beginStandby(_ context.Context, key string) (Empty, error) {
	p.server.addStandby(key, standbyTimeout)
	return Empty{}, nil
}

// renewStandby replaces the standby requests that have key. The caller is a client, so the server stays running.
func (s *Server) renewStandby(key string, timeout time.Duration) {
	s.cancelStandby(key)
	s.addStandby(key, timeout)
}

func (s *Server) addStandby(key string, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	request := &standbyRequest{key, cancel}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.standbyRequests = append(s.standbyRequests, request)
	go func() {
		defer cancel()
		s.watchStore(ctx, standbyStorePollInterval)
		s.removeStandby(request)
		s.shutDownIfIdle()
	}()
}

func (s *Server) removeStandby(request *standbyRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.standbyRequests = slices.DeleteFunc(s.standbyRequests, func(other *standbyRequest) bool {
		return other == request
	})
}

func (p *peer) endStandby(_ context.Context, key string) (Empty, error) {
	p.server.cancelStandby(key)
	return Empty{}, nil
}

func (s *Server) cancelStandby(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, request := range s.standbyRequests {
		if request.key == key {
			request.cancel()
		}
	}
}
