package intercept

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"stet/engine/format"
)

func newLargeContent() []byte { return bytes.Repeat([]byte("0123456789abcdef"), largeFileSize/16+100) }

func TestEmptiedLargeFileIsMovedAndKeepsItsIdentity(t *testing.T) {
	f := newFixture(t, map[string][]byte{"big": newLargeContent()})
	at := f.openPath("big")
	before, err := at.Dir.Stat(at.Name)
	f.check(err)
	f.check(f.write("big", os.O_TRUNC, 0, "small"))
	e := f.expectOps("truncate big")[0]
	f.expectContent(e, newLargeContent())
	if e.Method != format.Linked {
		t.Errorf("capture method = %s, expected %s", e.Method, format.Linked)
	}
	after, err := at.Dir.Stat(at.Name)
	f.check(err)
	f.RemapInode(&after)
	if after.ID != before.ID || after.Mode != before.Mode || after.Size != 5 {
		t.Errorf("status = %+v, expected size 5 and the ID and mode of %+v", after, before)
	}
}

func TestEmptiedLargeFileWithAReaderIsCopied(t *testing.T) {
	f := newFixture(t, map[string][]byte{"big": newLargeContent()})
	reader, err := os.Open(f.getAbsolutePath("big"))
	f.check(err)
	defer func() { f.check(reader.Close()) }()
	f.check(f.Truncate(ownPID, f.openPath("big"), 0))
	f.expectContent(f.expectOps("truncate big")[0], newLargeContent())
	if info, err := reader.Stat(); err != nil || info.Size() != 0 {
		t.Errorf("the reader does not see the truncation: %v", err)
	}
}

func TestLaterCapturesOfALargeFileCopyOnlyChanges(t *testing.T) {
	f := newFixture(t, map[string][]byte{"db": newLargeContent()})
	size := int64(len(newLargeContent()))
	var versions [][]byte
	for i, change := range []func() error{
		func() error { return f.write("db", 0, deltaBlockSize-2, "across two blocks") },
		func() error { return f.write("db", 0, size-3, "past the end") },
		func() error { return f.Truncate(ownPID, f.openPath("db"), size-50) },
		func() error { return f.write("db", 0, 7, "after shrinking") },
		func() error { return f.write("db", 0, 9, "after an external change") },
	} {
		if i == 4 {
			f.check(os.WriteFile(f.getAbsolutePath("db"), bytes.ToUpper(newLargeContent()), 0o600))
		}
		version, err := os.ReadFile(f.getAbsolutePath("db"))
		f.check(err)
		versions = append(versions, version)
		f.check(change())
		f.CloseTransactions()
	}
	var methods []format.Method
	for i, e := range f.readEntries() {
		f.expectContent(e, versions[i])
		methods = append(methods, e.Method)
	}
	expected := []format.Method{format.Copied, format.Delta, format.Delta, format.Delta, format.Copied}
	if !slices.Equal(methods, expected) {
		t.Errorf("captured by %v, expected %v", methods, expected)
	}
}

func TestReopeningUnlinkedFileDoesNotChangeObject(t *testing.T) {
	f := newFixture(t, map[string][]byte{"f": []byte("original")})
	reader, err := f.Open(ownPID, f.openPath("f"), os.O_RDONLY)
	f.check(err)
	f.check(f.Unlink(ownPID, f.openPath("f")))
	writer, err := f.OpenUnlinked(ownPID, reader.File(), os.O_WRONLY|os.O_TRUNC)
	f.check(err)
	f.check(writer.Close())
	if status, err := reader.File().Stat(); err != nil || status.Size != 0 {
		t.Errorf("the reader does not see the truncation: %v", err)
	}
	f.check(reader.Close())
	f.expectContent(f.expectOps("unlink f")[0], []byte("original"))
}
