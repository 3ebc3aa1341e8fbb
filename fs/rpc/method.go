package rpc

import (
	"context"
	"errors"
	"fmt"

	"stet/engine/store"
)

// Method describes a call. Req and Res are encoded with gob, so only their exported fields are transmitted.
type Method[Req, Res any] struct {
	Name string
	// AnyProtocol permits the call to a server with another Protocol. The encoding of Req and Res must never change.
	AnyProtocol bool
}

// Call calls the method, and returns the response even with an error. If ctx is canceled, the server is told, and
// Call still waits for the response, which says how far the call got. progress may be nil.
func (m Method[Req, Res]) Call(ctx context.Context, c *Client, req Req, progress func(store.Progress)) (Res, error) {
	var res Res
	if c.hello.Protocol != Protocol && !m.AnyProtocol {
		return res, &ProtocolError{ServerProtocol: c.hello.Protocol}
	}
	body, err := encodeBody(req)
	if err != nil {
		return res, fmt.Errorf("encode the %s request: %w", m.Name, err)
	}
	r, err := c.roundTrip(ctx, request{Operation: m.Name, Body: body}, progress)
	if err != nil {
		return res, err
	}
	if len(r.Body) > 0 {
		res, err = decodeBody[Res](r.Body)
	}
	if r.Err != nil {
		return res, r.Err
	}
	return res, err
}

// Handle registers handler for the method. It panics if mux already has a method of that name.
func (m Method[Req, Res]) Handle[State any](mux *Mux[State], handler func(context.Context, State, Req) (Res, error)) {
	if mux.handlers[m.Name] != nil {
		panic("rpc: duplicate method " + m.Name)
	}
	mux.handlers[m.Name] = func(ctx context.Context, state State, body []byte) ([]byte, error) {
		req, err := decodeBody[Req](body)
		if err != nil {
			return nil, fmt.Errorf("decode the %s request: %w", m.Name, err)
		}
		res, err := handler(ctx, state, req)
		body, encodeErr := encodeBody(res)
		return body, errors.Join(err, encodeErr)
	}
}
