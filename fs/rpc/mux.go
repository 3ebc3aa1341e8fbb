package rpc

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"stet/engine/store"
	"stet/platform"
)

const (
	// progressInterval is the minimum time between two progress reports for one task.
	progressInterval = 50 * time.Millisecond
	// keepaliveInterval is how often the server sends a reply without content during a call.
	keepaliveInterval = 500 * time.Millisecond
)

// Mux maps method names to handlers, which receive a State that is created for each call.
type Mux[State any] struct {
	handlers map[string]func(ctx context.Context, state State, body []byte) ([]byte, error)
}

// NewMux returns a Mux without handlers; see [Method.Handle].
func NewMux[State any]() *Mux[State] {
	return &Mux[State]{map[string]func(context.Context, State, []byte) ([]byte, error){}}
}

// Serve runs a client's calls, one at a time, until it disconnects, which cancels the call in progress.
// newState is given the function that reports the call's progress to the client.
func (m *Mux[State]) Serve(conn io.ReadWriter, newState func(progress func(store.Progress)) State) {
	replies := &replyWriter{encoder: gob.NewEncoder(conn)}
	if replies.encoder.Encode(hello{Protocol: Protocol, PID: platform.PID(os.Getpid())}) != nil {
		return
	}
	var running sync.WaitGroup
	defer running.Wait()
	decoder := gob.NewDecoder(conn)
	cancel := context.CancelFunc(func() {})
	for {
		var req request
		err := decoder.Decode(&req)
		cancel()
		if err != nil {
			return
		}
		if req.Operation == "" {
			continue
		}
		running.Wait()
		ctx, cancelCall := context.WithCancel(context.Background())
		cancel = cancelCall
		running.Go(func() {
			stopKeepalive := replies.startKeepalive()
			body, err := m.dispatch(ctx, newState(replies.sendProgress), req)
			stopKeepalive()
			replies.send(reply{Body: body, Err: newError(err)})
		})
	}
}

func (m *Mux[State]) dispatch(ctx context.Context, state State, req request) ([]byte, error) {
	handler := m.handlers[req.Operation]
	if handler == nil {
		return nil, fmt.Errorf("the server is another version of stet, which has no method %q; unmount and try again",
			req.Operation)
	}
	return handler(ctx, state, req.Body)
}

// replyWriter serializes the replies on one connection. It drops write errors: the read loop sees the disconnection.
type replyWriter struct {
	mu           sync.Mutex
	encoder      *gob.Encoder
	lastTask     string
	lastProgress time.Time
}

func (w *replyWriter) send(r reply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.encoder.Encode(r)
}

func (w *replyWriter) sendProgress(progress store.Progress) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if progress.Task != w.lastTask || time.Since(w.lastProgress) >= progressInterval {
		w.lastTask = progress.Task
		w.lastProgress = time.Now()
		_ = w.encoder.Encode(reply{Progress: &progress})
	}
}

// startKeepalive sends a keepalive every keepaliveInterval until stop is called.
func (w *replyWriter) startKeepalive() (stop func()) {
	ticker, stopped := time.NewTicker(keepaliveInterval), make(chan struct{})
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-stopped:
				return
			case <-ticker.C:
				w.send(reply{Progress: &store.Progress{}})
			}
		}
	}()
	return func() { close(stopped) }
}
