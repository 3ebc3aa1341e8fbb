package tracker

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"stet/fs/intercept"
	"stet/platform"
)

func newRename(from, to string, flags platform.RenameFlags) intercept.Call {
	return intercept.Call{Kind: intercept.CallRename, Path: from, To: to, Rename: flags}
}

func newOpen(path string, flags int) intercept.Call {
	return intercept.Call{Kind: intercept.CallOpen, Path: path, Flags: flags}
}

func newCall(kind intercept.CallKind, path string) intercept.Call {
	return intercept.Call{Kind: kind, Path: path}
}

// perform has the kernel perform call, whose paths are relative to the workspace.
func (f *fixture) perform(call intercept.Call) error {
	path, to := f.getPath(call.Path), f.getPath(call.To)
	switch call.Kind {
	case intercept.CallUnlink:
		return unix.Unlink(path)
	case intercept.CallRmdir:
		return unix.Rmdir(path)
	case intercept.CallRename:
		return unix.Renameat2(unix.AT_FDCWD, path, unix.AT_FDCWD, to, uint(call.Rename))
	case intercept.CallLink:
		return unix.Link(path, to)
	case intercept.CallMakeNode:
		return unix.Mkdir(path, 0o755)
	case intercept.CallTruncate:
		return unix.Truncate(path, call.Size)
	case intercept.CallSetAttributes:
		return unix.Chmod(path, 0o700)
	default:
		fd, err := unix.Open(path, call.Flags|unix.O_NOFOLLOW, 0o644)
		if err != nil {
			return err
		}
		return unix.Close(fd)
	}
}

func TestPredictedErrnoEqualsKernelErrno(t *testing.T) {
	names := []string{"a", "absent", "empty", "full", "full/f", "full/absent", "symlink"}
	var calls []intercept.Call
	for _, path := range names {
		calls = append(calls,
			newCall(intercept.CallUnlink, path),
			newCall(intercept.CallRmdir, path), newCall(intercept.CallMakeNode, path),
			newOpen(path, os.O_RDWR), newOpen(path, os.O_RDWR|os.O_CREATE), newOpen(path, os.O_CREATE|os.O_EXCL))
		for _, to := range names {
			calls = append(calls, newRename(path, to, 0),
				newRename(path, to, platform.RenameNoReplace), newRename(path, to, platform.RenameExchange))
		}
	}
	f := newFixture(t)
	before := f.readStatus("a")
	thread := f.startThread()
	var admitted []intercept.Call
	for _, call := range calls {
		predicted := thread.admit(call)
		if predicted == nil {
			admitted = append(admitted, call)
		} else if actual := f.perform(call); !errors.Is(actual, predicted) {
			t.Fatalf("%+v: predicted %v, and the kernel returned %v", call, predicted, actual)
		}
	}
	thread.exit()
	f.expectEntries()
	if links := f.readStatus("a").Links; links != before.Links {
		t.Errorf("link count = %d, expected %d", links, before.Links)
	}
	for _, call := range admitted {
		if err := newFixture(t).perform(call); err != nil {
			t.Errorf("%+v: predicted success, and the kernel returned %v", call, err)
		}
	}
}

func TestUncertainCallKeepsCtime(t *testing.T) {
	f := newFixture(t)
	before, thread := f.readStatus("a"), f.startThread()
	call := newCall(intercept.CallUnlink, "a")
	call.Privilege, call.UID = intercept.PrivilegeLower, before.UID+1
	f.check(thread.admit(call))
	thread.exit()
	f.expectEntries()
	if after := f.readStatus("a"); after.Ctime != before.Ctime {
		t.Errorf("ctime = %v, expected %v", after.Ctime, before.Ctime)
	}
}

func TestLaterCallWaitsForPendingCall(t *testing.T) {
	for name, c := range map[string]struct {
		first, second intercept.Call
		secondError   error
		entries       []string
	}{
		"same path": {
			newRename("a", "c", 0), newCall(intercept.CallUnlink, "c"), nil, []string{"rename c", "unlink c a"},
		},
		"same victim": {
			newRename("a", "b", 0), newRename("full/f", "b", 0), nil,
			[]string{"rename-over b b", "rename b", "rename-over b a", "rename b"},
		},
		"same source": {newRename("a", "c", 0), newRename("a", "b", 0), unix.ENOENT, []string{"rename c"}},
		"ancestor": {
			newCall(intercept.CallUnlink, "full/f"), newCall(intercept.CallRmdir, "full"), nil,
			[]string{"unlink full/f full/f", "rmdir full"},
		},
		"descendant": {
			newRename("full", "moved", 0), newCall(intercept.CallUnlink, "full/f"), ErrStale, []string{"rename moved"},
		},
		"path becomes a symlink": {
			newRename("symlink", "c", 0), newOpen("c", os.O_CREATE|os.O_TRUNC), ErrStale, []string{"rename c"},
		},
		"same inode": {
			newCall(intercept.CallTruncate, "a"), newCall(intercept.CallUnlink, "link"), nil,
			[]string{"truncate a a", "unlink link "},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.check(os.Link(f.getPath("a"), f.getPath("link")))
			first, second := f.startThread(), f.startThread()
			f.check(first.admit(c.first))
			result := make(chan error, 1)
			go func() { result <- second.admit(c.second) }()
			waitUntil(func() bool {
				return len(result) > 0 || len(f.tracker.table.selectCalls(func(*pendingCall) bool { return true })) == 2
			})
			f.check(f.perform(c.first))
			if err := <-result; !errors.Is(err, c.secondError) {
				t.Fatalf("second call: error = %v, expected %v", err, c.secondError)
			}
			if c.secondError == nil {
				f.check(f.perform(c.second))
			}
			f.expectEntries(c.entries...)
		})
	}
}

func TestTranslationBeforeSymlinkChangeIsStale(t *testing.T) {
	f := newFixture(t)
	write := newOpen("a", os.O_RDWR)
	write.Symlinks, write.TranslatedAt = []string{f.getPath("symlink")}, time.Now().UnixNano()
	replace := newRename("b", "symlink", 0)
	f.check(f.startThread().admit(replace))
	f.check(f.perform(replace))
	f.tracker.Flush()
	if err := f.startThread().admit(write); !errors.Is(err, ErrStale) {
		t.Errorf("error = %v, expected %v", err, ErrStale)
	}
}

func TestOpenFileIsFollowedAcrossRenames(t *testing.T) {
	for _, descriptorLimit := range []int{0, 10} {
		t.Run(fmt.Sprint("descriptor limit ", descriptorLimit), func(t *testing.T) {
			f := newFixture(t)
			f.tracker.descriptorLimit = descriptorLimit
			thread := f.startThread()
			f.check(thread.admit(newOpen("full/f", os.O_RDWR)))
			file, err := os.OpenFile(f.getPath("full/f"), os.O_RDWR, 0)
			f.check(err)
			for _, call := range []intercept.Call{newRename("full/f", "full/g", 0), newRename("full", "moved", 0)} {
				f.check(thread.admit(call))
				f.check(f.perform(call))
			}
			thread.exit()
			f.tracker.Flush()
			_, err = file.WriteString("new content")
			f.check(errors.Join(err, file.Close()))
			entries := f.expectEntries("overwrite full/f full/f", "rename full/g", "rename moved")
			if size := entries[1].After.Size; size != f.readStatus("moved/g").Size {
				t.Errorf("recorded final size = %d, expected that of the file", size)
			}
			if count := len(f.tracker.table.listFiles()); count != 0 {
				t.Errorf("%d files are still tracked", count)
			}
		})
	}
}

func TestOpenFileIsFollowedAfterOneNameIsRemoved(t *testing.T) {
	f := newFixture(t)
	f.check(os.Link(f.getPath("a"), f.getPath("link")))
	thread := f.startThread()
	f.check(thread.admit(newOpen("a", os.O_RDWR)))
	file, err := os.OpenFile(f.getPath("a"), os.O_RDWR, 0)
	f.check(err)
	f.check(thread.admit(newCall(intercept.CallUnlink, "link")))
	f.check(os.Remove(f.getPath("link")))
	f.tracker.Flush()
	_, err = file.WriteString("new content")
	f.check(errors.Join(err, file.Close()))
	entries := f.expectEntries("overwrite a a", "unlink link a")
	if size := entries[0].After.Size; size != f.readStatus("a").Size {
		t.Errorf("recorded final size = %d, expected that of the file", size)
	}
}

func TestRemovedFileThatIsOpenForReading(t *testing.T) {
	f := newFixture(t)
	f.check(os.Truncate(f.getPath("b"), 8<<20))
	largeID, thread := f.readStatus("b").ID, f.startThread()
	for _, name := range []string{"a", "b"} {
		reader, err := os.Open(f.getPath(name))
		f.check(err)
		t.Cleanup(func() { f.check(reader.Close()) })
		f.check(thread.admit(newCall(intercept.CallUnlink, name)))
		f.check(os.Remove(f.getPath(name)))
		if name == "a" { // a small file is copied, so it can be written again
			f.check(os.WriteFile(fmt.Sprint("/proc/self/fd/", reader.Fd()), []byte("new"), 0))
			f.expectEntries("unlink a a")
		}
	}
	reusedID := largeID
	reusedID.Birth++
	if err := thread.admit(intercept.Call{Kind: intercept.CallUnseen, File: reusedID}); err != nil {
		t.Errorf("write to a file that reuses the inode number: %v", err)
	}
	if err := thread.admit(intercept.Call{Kind: intercept.CallUnseen, File: largeID}); !errors.Is(err, unix.EPERM) {
		t.Errorf("write to the stored object: error = %v, expected EPERM", err)
	}
	f.session.End()
	if path := f.tracker.table.findRemovedOpen(largeID); path != "" {
		t.Errorf("%s is remembered after its session", path)
	}
}
