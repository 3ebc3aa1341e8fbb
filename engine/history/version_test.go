package history_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"stet/engine/history"
)

func TestVersionReadsOnlyItsSize(t *testing.T) {
	f := newFixture(t)
	f.recorder.Begin("sh")
	f.recorder.Write("a", "0123456789")
	f.recorder.Write("a", "new")
	captures, err := f.reader.ListPathVersions(f.recorder.ReadSummaries(), "a")
	f.recorder.Check(err)
	version, err := f.reader.OpenCaptured(captures[0].Entry)
	f.recorder.Check(err)
	version.Size = 6

	if content := f.readContent(version, nil); content != "012345" {
		t.Errorf("content = %q, expected the first 6 bytes", content)
	}
	buffer := make([]byte, 4)
	count, err := version.ReadAt(buffer, 4)
	if string(buffer[:count]) != "45" || err == nil {
		t.Errorf("ReadAt(4) = %q, %v, expected \"45\" and an error", buffer[:count], err)
	}
}

func TestVersionFailsIfItsFileShrinks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	if err := os.WriteFile(path, []byte("0123456789"), 0o600); err != nil {
		t.Fatal(err)
	}
	version, err := history.OpenLive(path)
	if err := errors.Join(err, os.Truncate(path, 3)); err != nil {
		t.Fatal(err)
	}
	if err := version.CopyTo(io.Discard); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("CopyTo = %v, expected %v", err, io.ErrUnexpectedEOF)
	}
}
