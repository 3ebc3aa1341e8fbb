package format_test

import (
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
)

func TestPathWithAnyBytesRoundTrips(t *testing.T) {
	f := enginetest.NewFixture(t)
	for _, path := range []format.Path{"caf\xe9", "a\nb\t\x01", `q"\u0041\`, "<&>\u2028é😀", " ", "\ufffd\x7f"} {
		id := f.CaptureDeletion(path, []byte("content"))
		enginetest.ExpectEqual(t, "the path", f.ReadEntries(id)[0].Path, path)
	}
}
