package gofuse_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"stet/cmd/stet/stettest"
)

// watchMount watches the fixture's directory in the mount. The returned function waits until the events for name since
// its last call include all of mask.
func (fx *mountFixture) watchMount() (waitForEvents func(name string, mask uint32)) {
	fx.listNames() // the server watches only directories that are in use
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	fx.requireNoError(err)
	fx.Cleanup(func() { _ = unix.Close(fd) })
	_, err = unix.InotifyAddWatch(fd, fx.dir, unix.IN_ALL_EVENTS)
	fx.requireNoError(err)
	masks := map[string]uint32{}
	return func(name string, mask uint32) {
		fx.Helper()
		fx.waitUntil("inotify events for "+name, func() bool {
			buffer := make([]byte, 4096)
			size, _ := unix.Read(fd, buffer)
			for rest := buffer[:max(size, 0)]; len(rest) > 0; {
				end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
				eventName := bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")
				masks[string(eventName)] |= binary.NativeEndian.Uint32(rest[4:])
				rest = rest[end:]
			}
			return masks[name]&mask == mask
		})
		delete(masks, name)
	}
}

var eventChecks = map[string]func(*mountFixture){
	"changes on the backing raise inotify events": func(fx *mountFixture) {
		if limit, _ := os.ReadFile("/proc/sys/user/max_fanotify_marks"); string(limit) == "2\n" {
			fx.Skip("an unwatched directory raises no events")
		}
		fx.runShell("echo old >edited; echo old >replaced; touch removed; mkdir old-directory")
		waitForEvents := fx.watchMount()

		fx.writeFile(fx.backingPath("edited"), "new")
		expectedMtime := fx.statPath(fx.backingPath("edited")).Mtim
		waitForEvents("edited", unix.IN_MODIFY|unix.IN_CLOSE_WRITE)
		requireEqual(fx, fx.readFile(fx.mountPath("edited")), "new")
		requireEqual(fx, fx.statPath(fx.backingPath("edited")).Mtim, expectedMtime)

		fx.requireNoError(os.Chmod(fx.backingPath("edited"), 0o600))
		waitForEvents("edited", unix.IN_ATTRIB)

		fx.writeFile(fx.backingPath("temporary"), "saved")
		fx.requireNoError(os.Rename(fx.backingPath("temporary"), fx.backingPath("replaced")))
		waitForEvents("replaced", unix.IN_MODIFY|unix.IN_CLOSE_WRITE)
		requireEqual(fx, fx.readFile(fx.mountPath("replaced")), "saved")

		fx.writeFile(fx.backingPath("created"), "content")
		waitForEvents("created", unix.IN_CREATE|unix.IN_CLOSE_WRITE)
		fx.requireNoError(os.Symlink("created", fx.backingPath("symlink")))
		waitForEvents("symlink", unix.IN_CREATE)
		fx.requireNoError(os.Remove(fx.backingPath("removed")))
		waitForEvents("removed", unix.IN_DELETE)

		fx.requireNoError(os.Rename(fx.backingPath("old-directory"), fx.backingPath("directory")))
		waitForEvents("old-directory", unix.IN_DELETE|unix.IN_ISDIR)
		waitForEvents("directory", unix.IN_CREATE|unix.IN_ISDIR)
		requireEqual(fx, fx.listNames(), "created directory edited replaced symlink")
		requireEqual(fx, fx.readFile(fx.mountPath("symlink")), "content")
	},
}

func TestRelayedEventsAreNotRecorded(t *testing.T) {
	skipIfShort(t)
	output := stettest.New(t).Run(t, "bash", "-ec", `
		echo old >edited; touch removed; exec 9<.; cd ..
		stet mount project 9<&- >&2; trap 'stet unmount project 9<&- >&2' EXIT
		ls project >/dev/null
		coproc timeout 60 inotifywait -m -e create,close_write,delete --format '%e %f' project 2>&1
		read -r <&"${COPROC[0]}"; read -r <&"${COPROC[0]}"
		expect_event() { until test "$event" = "$1"; do read -r event <&"${COPROC[0]}" || exit; done; }
		echo new >/proc/self/fd/9/edited; expect_event 'CLOSE_WRITE,CLOSE edited'
		mkdir /proc/self/fd/9/created; expect_event 'CREATE,ISDIR created'
		rm /proc/self/fd/9/removed; expect_event 'DELETE removed'
		kill "$COPROC_PID"
		stet -C project list --all --json | jq length`)
	if output != "0\n" {
		t.Errorf("the transaction count is %q, expected 0", output)
	}
}

func TestUndoRaisesEvents(t *testing.T) {
	skipIfShort(t)
	output := stettest.New(t).Run(t, "bash", "-ec", `echo content >file; stet run -- bash -ec '
		rm file
		coproc timeout 60 inotifywait -e close_write --format %f . 2>&1
		exec 3<&"${COPROC[0]}"; read -r <&3; read -r <&3
		stet undo --yes >&2
		cat - file <&3'`)
	if expected := "file\ncontent\n"; output != expected {
		t.Errorf("got %q, expected %q", output, expected)
	}
}
