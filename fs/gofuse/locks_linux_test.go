package gofuse_test

import (
	"os"

	"golang.org/x/sys/unix"
)

func lockRange(f *os.File, cmd int, typ int16, start, length int64) error {
	return unix.FcntlFlock(f.Fd(), cmd, &unix.Flock_t{Type: typ, Start: start, Len: length})
}

func (fx *mountFixture) runPython(program string) string {
	fx.Helper()
	return fx.runShell("python3 - <<'END'\nimport errno, fcntl, os, signal\n" + program + "\nEND")
}

func (fx *mountFixture) checkBothDirections(check func(holder, other *os.File)) {
	fx.writeFile(fx.mountPath("f"), "0")
	mounted := fx.openFile(fx.mountPath("f"), os.O_RDWR)
	backing := fx.openFile(fx.backingPath("f"), os.O_RDWR)
	check(mounted, backing)
	check(backing, mounted)
}

var lockChecks = map[string]func(*mountFixture){
	"flock excludes between mount and backing": func(fx *mountFixture) {
		fx.checkBothDirections(func(holder, other *os.File) {
			fx.requireNoError(unix.Flock(int(holder.Fd()), unix.LOCK_SH), unix.Flock(int(other.Fd()), unix.LOCK_SH))
			fx.requireError(unix.Flock(int(other.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EAGAIN)
			fx.requireNoError(unix.Flock(int(holder.Fd()), unix.LOCK_UN), unix.Flock(int(other.Fd()), unix.LOCK_UN))
		})
	},
	"a record lock excludes between mount and backing, and its holder reads current content": func(fx *mountFixture) {
		fx.checkBothDirections(func(holder, other *os.File) {
			for _, content := range []string{"1", "2", "3"} {
				fx.requireNoError(lockRange(holder, unix.F_OFD_SETLK, unix.F_WRLCK, 0, 1))
				fx.requireError(lockRange(other, unix.F_OFD_SETLK, unix.F_RDLCK, 0, 1), unix.EAGAIN)
				waited := make(chan error)
				go func() { waited <- lockRange(other, unix.F_OFD_SETLKW, unix.F_RDLCK, 0, 1) }()
				fx.writeAt(holder, 0, content)
				fx.requireNoError(lockRange(holder, unix.F_OFD_SETLK, unix.F_UNLCK, 0, 0), <-waited)
				requireEqual(fx, readContent(other), content)
				fx.requireNoError(lockRange(other, unix.F_OFD_SETLK, unix.F_UNLCK, 0, 0))
			}
		})
	},
	"ranges split and merge": func(fx *mountFixture) {
		a := fx.openFile(fx.mountPath("f"), os.O_RDWR|os.O_CREATE)
		b := fx.openFile(fx.mountPath("f"), os.O_RDWR)
		fx.requireNoError(lockRange(a, unix.F_SETLK, unix.F_WRLCK, 0, 10),
			lockRange(a, unix.F_SETLK, unix.F_WRLCK, 10, 20),
			lockRange(a, unix.F_SETLK, unix.F_UNLCK, 20, 5),
			lockRange(b, unix.F_OFD_SETLK, unix.F_WRLCK, 20, 5))
		found := unix.Flock_t{Type: unix.F_RDLCK, Start: 3, Len: 1}
		fx.requireNoError(unix.FcntlFlock(b.Fd(), unix.F_OFD_GETLK, &found))
		requireEqual(fx, found, unix.Flock_t{Type: unix.F_WRLCK, Len: 20, Pid: found.Pid})
		fx.requireNoError(fx.openFile(fx.mountPath("f"), os.O_RDONLY).Close())
		fx.requireNoError(lockRange(b, unix.F_OFD_SETLK, unix.F_WRLCK, 0, 0))
	},
	"closing unlocks though a child has the file": func(fx *mountFixture) {
		requireEqual(fx, fx.runPython(`
f = open("f", "w"); fcntl.lockf(f, fcntl.LOCK_EX)
if os.fork() == 0:
    fcntl.lockf(open("f", "w"), fcntl.LOCK_EX); print("locked", flush=True); os._exit(0)
f.close(); os.wait()`), "locked")
	},
	"a wait ends at a signal or a deadlock": func(fx *mountFixture) {
		requireEqual(fx, fx.runPython(`
f, (r, w) = open("f", "w+"), os.pipe()
fcntl.lockf(f, fcntl.LOCK_EX, 1, 0)
def attempt(start):
    try: fcntl.lockf(f, fcntl.LOCK_EX, 1, start)
    except OSError as e: print(errno.errorcode[e.errno].replace("LOCK", "LK"), flush=True)
    except KeyboardInterrupt: print("interrupted", flush=True)
if os.fork() == 0:
    fcntl.lockf(f, fcntl.LOCK_EX, 1, 1)
    signal.signal(signal.SIGALRM, signal.default_int_handler); signal.setitimer(signal.ITIMER_REAL, 0.1); attempt(0)
    os.write(w, b"x"); attempt(0); os._exit(0)
os.read(r, 1); attempt(1); f.close(); os.wait()`), "interrupted\nEDEADLK")
	},
	"a database used through mount and backing keeps every row": func(fx *mountFixture) {
		// SQLite resolves its path, so the process on the backing needs a namespace without the mount.
		if !isRoot() {
			return
		}
		for _, mode := range []string{"wal", "delete"} {
			requireEqual(fx, fx.runShell(`sqlite3 `+mode+` 'pragma journal_mode=`+mode+`; create table t(a)' >/dev/null
				cat >add.py <<'END'
import sqlite3, sys
for i in range(30):
    while True:
        db = sqlite3.connect(sys.argv[1], timeout=30)
        try: db.execute("pragma synchronous=off"); db.execute("insert into t values(1)"); db.commit(); break
        except sqlite3.OperationalError as e: assert "lock" in str(e), e
        finally: db.close()
END
				python3 add.py `+mode+` & over=$!
				(cd /; unshare -m sh -ec 'umount -l "$STET_TEST_MOUNT"; cd "$0"; python3 add.py `+mode+`' \
					"$OLDPWD")
				wait $over; sqlite3 `+mode+` 'select count(*) from t; pragma integrity_check'`), "60\nok")
		}
	},
}
