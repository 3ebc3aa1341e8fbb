package maintenance_test

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/store"
)

// cancelingWriter counts its input, and fails every write that is not empty.
type cancelingWriter struct{ byteCount int }

func (w *cancelingWriter) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	w.byteCount += len(data)
	return len(data), context.Canceled
}

func TestInterruptedHashReadsEachByteOnce(t *testing.T) {
	f := enginetest.NewFixture(t)
	data := bytes.Repeat([]byte("content"), mib)
	f.CaptureDeletion("large", data)
	content, err := f.Writer.Workspace.OpenContent(enginetest.ReadAllEntries(t, f.Writer.Workspace)[0])
	if err != nil {
		t.Fatal(err)
	}
	defer content.Close()
	expected, err := content.Verify()
	if err != nil {
		t.Fatal(err)
	}
	var resumable store.ResumableHash
	var writer cancelingWriter
	actual, err := resumable.VerifyInto(content, &writer)
	for errors.Is(err, context.Canceled) && writer.byteCount <= len(data) {
		actual, err = resumable.VerifyInto(content, &writer)
	}
	enginetest.ExpectEqual(t, "bytes read", writer.byteCount, len(data))
	enginetest.ExpectEqual(t, "error", err, nil)
	enginetest.ExpectEqual(t, "digest", actual, expected)
}
