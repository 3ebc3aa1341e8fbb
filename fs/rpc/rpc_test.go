package rpc

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"testing"

	"stet/engine/journal"
	"stet/engine/store"
)

type progressFunc = func(store.Progress)

var lengthMethod = Method[string, int]{Name: "length"}

// connectClient returns a client of a server that serve runs.
func connectClient(t *testing.T, serve func(net.Conn)) *Client {
	t.Helper()
	clientConn, serverConn := net.Pipe()
	t.Cleanup(func() { _ = clientConn.Close() })
	go func() {
		serve(serverConn)
		_ = serverConn.Close()
	}()
	client, err := NewClient(clientConn)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func connectHandler(t *testing.T, handler func(context.Context, progressFunc, string) (int, error)) *Client {
	t.Helper()
	mux := NewMux[progressFunc]()
	lengthMethod.Handle(mux, handler)
	return connectClient(t, func(conn net.Conn) {
		mux.Serve(conn, func(progress progressFunc) progressFunc { return progress })
	})
}

func TestErrorKeepsCodesAndErrnos(t *testing.T) {
	sent := fmt.Errorf("restore: %w",
		errors.Join(journal.ErrLocked, syscall.EBUSY, &os.PathError{Op: "open", Path: "a", Err: syscall.ENOENT}))
	client := connectHandler(t, func(_ context.Context, _ progressFunc, text string) (int, error) {
		return len(text), sent
	})
	length, err := lengthMethod.Call(t.Context(), client, "abc", nil)
	if length != 3 || err == nil || err.Error() != sent.Error() {
		t.Fatalf("Call = %d, %v; expected 3, %v", length, err, sent)
	}
	for target, expected := range map[error]bool{
		journal.ErrLocked: true, syscall.EBUSY: true, os.ErrNotExist: true,
		store.ErrNoHistory: false, os.ErrPermission: false, errors.New(journal.ErrLocked.Error()): false,
	} {
		if errors.Is(err, target) != expected {
			t.Errorf("errors.Is(err, %v) = %t, expected %t", target, !expected, expected)
		}
	}
}

func TestCanceledCallReturnsItsResponse(t *testing.T) {
	client := connectHandler(t, func(ctx context.Context, progress progressFunc, _ string) (int, error) {
		progress(store.Progress{Task: "waiting"})
		<-ctx.Done()
		return 7, ctx.Err()
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	length, err := lengthMethod.Call(ctx, client, "", func(store.Progress) { cancel() })
	if length != 7 || !errors.Is(err, context.Canceled) {
		t.Errorf("Call = %d, %v; expected 7, context.Canceled", length, err)
	}
}

// serveProtocol1 answers one call as a server of protocol 1 does, with that protocol's own types.
func serveProtocol1(conn net.Conn) {
	type remoteError struct {
		Text   string
		Causes []string
		Errnos []syscall.Errno
	}
	encoder := gob.NewEncoder(conn)
	_ = encoder.Encode(struct{ Protocol, PID int }{1, 42})
	var req struct{ Operation string }
	_ = gob.NewDecoder(conn).Decode(&req)
	failure := &remoteError{req.Operation, []string{"x"}, []syscall.Errno{syscall.EBUSY}}
	_ = encoder.Encode(struct{ Err *remoteError }{failure})
}

func TestOnlyAnyProtocolMethodsReachAnotherVersion(t *testing.T) {
	client := connectClient(t, serveProtocol1)
	_, err := lengthMethod.Call(t.Context(), client, "", nil)
	if mismatch, ok := errors.AsType[*ProtocolError](err); !ok || mismatch.ServerProtocol != 1 {
		t.Fatalf("Call returned %v, expected a ProtocolError for protocol 1", err)
	}
	_, err = Method[bool, bool]{Name: "unmount", AnyProtocol: true}.Call(t.Context(), client, true, nil)
	if !errors.Is(err, syscall.EBUSY) || err.Error() != "unmount" {
		t.Errorf("Call returned %v, expected the server's EBUSY", err)
	}
}
