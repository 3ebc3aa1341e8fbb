package gofuse_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"stet/cmd/stet/stettest"
)

func (fx *mountFixture) waitForOutput(script, expected string) {
	fx.Helper()
	fx.waitUntil(script+" prints "+expected, func() bool {
		return fx.runShell("{ "+script+"; } 2>/dev/null || true") == expected
	})
}

func (fx *mountFixture) listNames() string {
	entries, _ := os.ReadDir(fx.dir)
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return strings.Join(names, " ")
}

var backingChangeChecks = map[string]func(*mountFixture){
	"names changed on the backing show": func(fx *mountFixture) {
		fx.runShell("touch gone old; ls -l; ! test -e new; ! test -e made")
		requireEqual(fx, fx.listNames(), "gone old")
		fx.requireNoError(os.Remove(fx.backingPath("gone")))
		fx.requireNoError(os.Rename(fx.backingPath("old"), fx.backingPath("new")))
		fx.requireNoError(os.Mkdir(fx.backingPath("made"), 0o755))
		fx.waitUntil("the listing", func() bool { return fx.listNames() == "made new" })
		fx.waitForOutput("ls -d gone old new made", "made\nnew")
	},
	"content and mode changed on the backing show in an open file": func(fx *mountFixture) {
		fx.writeFile(fx.mountPath("f"), "before")
		f := fx.openFile(fx.mountPath("f"), os.O_RDONLY)
		requireEqual(fx, readContent(f), "before")
		fx.writeAt(fx.openFile(fx.backingPath("f"), os.O_WRONLY), 0, "AFTER!")
		fx.requireNoError(os.Chmod(fx.backingPath("f"), 0o600))
		fx.waitUntil("the content", func() bool { return readContent(f) == "AFTER!" })
		fx.waitUntil("the mode", func() bool { return fx.statFile(f).Mode&0o777 == 0o600 })
	},
	"a change through a link outside shows": func(fx *mountFixture) {
		outside := fmt.Sprintf("/proc/self/fd/9/outside-%d", os.Getpid())
		fx.requireNoError(os.Mkdir(outside, 0o755))
		fx.writeFile(outside+"/f", "1")
		fx.requireNoError(os.Link(outside+"/f", fx.backingPath("f")))
		fx.waitForOutput("stat -c %s f", "1")
		fx.writeFile(outside+"/f", "333")
		fx.waitForOutput("stat -c %s f", "3")
	},
	"opening never gives stale content": func(fx *mountFixture) {
		for i := range 50 {
			content := strings.Repeat("x", i*3000%7001) + fmt.Sprint(i)
			if i%2 == 0 {
				fx.writeFile(fx.backingPath("f"), content)
			} else {
				fx.writeFile(fx.backingPath("tmp"), content)
				fx.requireNoError(os.Rename(fx.backingPath("tmp"), fx.backingPath("f")))
			}
			requireEqual(fx, fx.readFile(fx.mountPath("f")) == content, true)
			fx.openFile(fx.mountPath("f"), os.O_RDONLY)
		}
	},
	"creating finds a name created on the backing": func(fx *mountFixture) {
		_, err := os.Stat(fx.mountPath("f"))
		fx.requireError(err, unix.ENOENT)
		fx.writeFile(fx.backingPath("f"), "theirs")
		_, err = fx.openFile(fx.mountPath("f"), os.O_WRONLY|os.O_CREATE|os.O_APPEND).WriteString(" ours")
		fx.requireNoError(err)
		requireEqual(fx, fx.readFile(fx.backingPath("f")), "theirs ours")
	},
	"a directory moved on the backing stays usable through its descriptors": func(fx *mountFixture) {
		fx.runShell("mkdir a; touch a/f")
		dir := fx.openFile(fx.mountPath("a"), os.O_RDONLY)
		fx.requireNoError(os.Rename(fx.backingPath("a"), fx.backingPath("b")))
		fx.waitUntil("mkdir in it", func() bool { return unix.Mkdirat(int(dir.Fd()), "sub", 0o755) == nil })
		fx.waitForOutput("ls b", "f\nsub")
	},
	"appends through mount and backing lose nothing": func(fx *mountFixture) {
		const lines = 300
		fx.writeFile(fx.mountPath("log"), "")
		var writers sync.WaitGroup
		for i, f := range []*os.File{
			fx.openFile(fx.mountPath("log"), os.O_WRONLY|os.O_APPEND),
			fx.openFile(fx.backingPath("log"), os.O_WRONLY|os.O_APPEND),
		} {
			writers.Go(func() {
				for range lines {
					_, _ = fmt.Fprintf(f, "a line from writer %d\n", i)
				}
			})
		}
		writers.Wait()
		fx.waitForOutput("sort log | uniq -c | tr -s ' '", "300 a line from writer 0\n 300 a line from writer 1")
	},
	"a watcher from before the mount sees changes": func(fx *mountFixture) {
		watcher, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		fx.requireNoError(err)
		defer func() { fx.requireNoError(unix.Close(watcher)) }()
		_, err = unix.InotifyAddWatch(watcher, fx.backing, unix.IN_CLOSE_WRITE)
		fx.requireNoError(err)
		fx.writeFile(fx.mountPath("saved"), "x")
		events := make([]byte, 4096)
		fx.waitUntil("an event", func() bool {
			n, _ := unix.Read(watcher, events)
			return n > 0 && strings.Contains(string(events[:n]), "saved")
		})
	},
}

var limitChecks = map[string]func(*mountFixture){
	"changes show when events overflow": func(fx *mountFixture) {
		if testing.Short() {
			return
		}
		fx.runShell("mkdir noise; touch noise/f gone; echo 1 >f; ls -l; ! test -e new")
		var status struct{ PID int }
		fx.requireNoError(json.Unmarshal([]byte(fx.runShell("stet status --json")), &status))
		fx.requireNoError(unix.Kill(status.PID, unix.SIGSTOP))
		func() {
			defer func() { fx.requireNoError(unix.Kill(status.PID, unix.SIGCONT)) }()
			for i := range 17_000 {
				fx.requireNoError(os.Link(fx.backingPath("noise/f"), fx.backingPath(fmt.Sprint("noise/", i))))
			}
			fx.requireNoError(os.Rename(fx.backingPath("gone"), fx.backingPath("new")))
			fx.writeFile(fx.backingPath("f"), "333")
		}()
		fx.waitForOutput("stat -c %n:%s f gone new; ls", "f:3\nnew:0\nf\nnew\nnoise")
	},
	"more files are open than the server has descriptors": func(fx *mountFixture) {
		requireEqual(fx, fx.runShell(`cat >hold.py <<'END'
import os, sys
children, (ready_read, ready_write), (start_read, start_write) = [], os.pipe(), os.pipe()
for index in range(3):
    if pid := os.fork():
        children.append(pid)
        continue
    os.close(start_write)
    os.makedirs(f"d{index}")
    files = [os.open(f"d{index}/{i}", os.O_RDWR | os.O_CREAT) for i in range(450)]
    os.write(ready_write, b"x"); os.close(ready_write)
    os.read(start_read, 1)
    os.rename(f"d{index}", f"e{index}"); os.unlink(f"e{index}/0"); os.chmod(f"e{index}/1", 0)
    for f in files:
        os.write(f, b"data"); os.fsync(f) if f % 150 == 0 else None
    sys.exit(any(os.fstat(f).st_size != 4 for f in files))
os.close(ready_write)
while os.read(ready_read, 1): pass
os.close(start_write)
print([os.waitpid(pid, 0)[1] for pid in children])
END
python3 hold.py`), "[0, 0, 0]")
	},
}

// An inner filesystem must be there before the mount, so it has a sandbox of its own.
func TestInnerFilesystemsKeepInodeNumbersDistinct(t *testing.T) {
	skipIfShort(t)
	actual := stettest.New(t).Run(t, "unshare", "-m", "sh", "-ec", `
		mkdir a b; mount -t tmpfs -o size=1m tmpfs a; mount -t tmpfs -o size=2m tmpfs b; echo 1 >a/f; echo 2 >b/f
		stet run --no-guard -- sh -ec 'stat -c %i a b a/f b/f | sort -u | wc -l; stat -f -c %b b
			mv a/f b/g; rm b/f; ls b'
		stet restore b/f >/dev/null; cat b/f`)
	if expected := "4\n512\ng\n2\n"; actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}
