package rpc

import (
	"bytes"
	"encoding/gob"

	"stet/engine/store"
	"stet/platform"
)

// Protocol must change whenever a request or response type does, unless the zero value of each new field is
// correct: gob matches fields by name, so a renamed field arrives as zero without an error.
const Protocol = 2

// The field names of these messages are the same in every protocol version, for the sake of [Method.AnyProtocol].
type (
	// hello is the server's first message.
	hello struct {
		Protocol int
		PID      platform.PID
	}

	// request starts a call. With an empty Operation, it cancels the call in progress.
	request struct {
		Operation string
		Body      []byte
	}

	// reply reports progress or, if Progress is nil, completes a call. A zero Progress is a keepalive.
	reply struct {
		Progress *store.Progress
		Body     []byte
		Err      *Error
	}

	// envelope lets gob encode a value of any type, including a nil pointer and a struct without fields.
	envelope[T any] struct {
		Value   T
		Present bool
	}
)

func encodeBody[T any](value T) ([]byte, error) {
	var buffer bytes.Buffer
	err := gob.NewEncoder(&buffer).Encode(envelope[T]{Value: value})
	return buffer.Bytes(), err
}

func decodeBody[T any](body []byte) (T, error) {
	var decoded envelope[T]
	err := gob.NewDecoder(bytes.NewReader(body)).Decode(&decoded)
	return decoded.Value, err
}
