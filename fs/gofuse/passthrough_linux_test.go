package gofuse_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

func (fx *mountFixture) statPath(path string) (st unix.Stat_t) {
	fx.Helper()
	fx.requireNoError(unix.Lstat(path, &st))
	return st
}

func (fx *mountFixture) statFile(f *os.File) (st unix.Stat_t) {
	fx.Helper()
	fx.requireNoError(unix.Fstat(int(f.Fd()), &st))
	return st
}

func getProcPath(f *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", f.Fd()) }

var passthroughChecks = map[string]func(*mountFixture){
	"a file opens after its parent's rename": func(fx *mountFixture) {
		requireEqual(fx, fx.runShell(`mkdir -p a/b; echo x >a/b/f; cd a/b; mv ../../a ../../c; cat f ../../c/b/f
			echo y >g; cat ../../c/b/g`), "x\nx\ny")
	},
	"a directory is deleted while it is listed": func(fx *mountFixture) {
		count := 20_000
		if testing.Short() {
			count = 600
		}
		for i := range count {
			fx.writeFile(fx.backingPath(fmt.Sprint("file", i)), "")
		}
		dir, seen := fx.openFile(fx.dir, os.O_RDONLY), 0
		for names, err := dir.Readdirnames(70); !errors.Is(err, io.EOF); names, err = dir.Readdirnames(70) {
			fx.requireNoError(err)
			for _, name := range names {
				fx.requireNoError(os.Remove(fx.mountPath(name)))
				seen++
			}
		}
		requireEqual(fx, seen, count)
	},
	"a reader outlives the name": func(fx *mountFixture) {
		fx.writeFile(fx.mountPath("f"), "old")
		f := fx.openFile(fx.mountPath("f"), os.O_RDONLY)
		fx.requireNoError(os.Remove(fx.mountPath("f")), f.Chmod(0o604))
		requireEqual(fx, fx.statFile(f).Nlink, 0)
		requireEqual(fx, fx.statFile(f).Mode&0o777, 0o604)
		requireEqual(fx, readContent(f), "old")
		err := unix.Linkat(unix.AT_FDCWD, getProcPath(f), unix.AT_FDCWD, fx.mountPath("g"), unix.AT_SYMLINK_FOLLOW)
		fx.requireError(err, unix.ENOENT)
		fx.writeAt(fx.openFile(getProcPath(f), os.O_WRONLY), 0, "newer") // verify would notice a changed object
		requireEqual(fx, readContent(f), "newer")
		requireEqual(fx, fx.statFile(f).Mode&0o777, 0o604)
		requireEqual(fx, fx.statFile(f).Nlink, 0)
	},
	"a writer outlives the name": func(fx *mountFixture) {
		f := fx.openFile(fx.mountPath("f"), os.O_RDWR|os.O_CREATE)
		fx.writeAt(f, 0, "old")
		fx.requireNoError(os.Remove(fx.mountPath("f")), f.Chmod(0o600), f.Truncate(1))
		fx.writeAt(f, 1, "ne")
		requireEqual(fx, readContent(f), "one")
		requireEqual(fx, fx.statFile(f).Nlink, 0)
		requireEqual(fx, fx.statFile(f).Mode&0o777, 0o600)
	},
	"a FIFO outlives its name": func(fx *mountFixture) {
		fx.requireNoError(unix.Mkfifo(fx.mountPath("p"), 0o600))
		f := fx.openFile(fx.mountPath("p"), os.O_RDWR)
		fx.requireNoError(os.Remove(fx.mountPath("p")))
		requireEqual(fx, fx.statFile(f).Nlink, 0)
	},
	"a directory is made again while the old one is open": func(fx *mountFixture) {
		fx.requireNoError(os.Mkdir(fx.mountPath("d"), 0o755))
		old := fx.openFile(fx.mountPath("d"), os.O_RDONLY)
		fx.requireNoError(os.Remove(fx.mountPath("d")), os.Mkdir(fx.mountPath("d"), 0o755))
		fx.writeFile(fx.mountPath("d/f"), "x")
		requireEqual(fx, fx.statFile(old).Nlink, 0)
		fx.requireError(unix.Mkdirat(int(old.Fd()), "sub", 0o755), unix.ENOENT)
		requireEqual(fx, fx.runShell("ls d"), "f")
	},
	"a file made read-only accepts writes from its creator": func(fx *mountFixture) {
		f, err := os.OpenFile(fx.mountPath("f"), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o444)
		fx.requireNoError(err)
		fx.writeAt(f, 0, "object")
		fx.requireNoError(f.Truncate(3))
		fx.requireNoError(unix.FcntlFlock(f.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}), f.Close())
		requireEqual(fx, fx.runShell("ln f g; rm -f f; cat g; stat -c ' %h %a' g"), "obj 1 444")
	},
	"inode numbers and birth times are the backing's": func(fx *mountFixture) {
		fx.runShell("mkdir d; echo x >d/f; ln d/f g; ln -s g l; mv d e")
		for _, name := range []string{".", "e", "e/f", "g", "l"} {
			var mounted, backing unix.Statx_t
			const mask = unix.STATX_BASIC_STATS | unix.STATX_BTIME
			fx.requireNoError(unix.Statx(0, fx.mountPath(name), unix.AT_SYMLINK_NOFOLLOW, mask, &mounted))
			fx.requireNoError(unix.Statx(0, fx.backingPath(name), unix.AT_SYMLINK_NOFOLLOW, mask, &backing))
			requireEqual(fx, mounted.Ino, backing.Ino)
			requireEqual(fx, mounted.Nlink, backing.Nlink)
			requireEqual(fx, mounted.Btime, backing.Btime)
		}
	},
	"a large file keeps its identity when emptied": func(fx *mountFixture) {
		fx.writeFile(fx.backingPath("f"), strings.Repeat("x", 20<<20))
		before := fx.statPath(fx.mountPath("f")).Ino
		fx.writeFile(fx.mountPath("f"), "small")
		requireEqual(fx, fx.runShell("ls -i; cat f"), fmt.Sprint(before, " f\nsmall"))
	},
	"a file that is replaced all the time always opens": func(fx *mountFixture) {
		fx.writeFile(fx.mountPath("f"), "whole")
		var stop atomic.Bool
		var readers sync.WaitGroup
		defer readers.Wait()
		defer stop.Store(true)
		for range 2 {
			readers.Go(func() {
				for !stop.Load() {
					if content, err := os.ReadFile(fx.mountPath("f")); string(content) != "whole" {
						fx.Errorf("read %q, %v", content, err)
						return
					}
				}
			})
		}
		for range 200 {
			fx.writeFile(fx.mountPath("tmp"), "whole")
			fx.requireNoError(os.Rename(fx.mountPath("tmp"), fx.mountPath("f")))
		}
	},
	"renameat2 exchanges and refuses": func(fx *mountFixture) {
		fx.runShell("mkdir d; echo in >d/f; echo out >f")
		fx.requireError(unix.Renameat2(0, fx.mountPath("f"), 0, fx.mountPath("d/f"), unix.RENAME_NOREPLACE),
			unix.EEXIST)
		fx.requireNoError(unix.Renameat2(0, fx.mountPath("f"), 0, fx.mountPath("d"), unix.RENAME_EXCHANGE))
		requireEqual(fx, fx.runShell("echo more >>d; echo more >>f/f; cat d f/f"), "out\nmore\nin\nmore")
	},
	"an O_TMPFILE file can be linked": func(fx *mountFixture) {
		f, err := os.OpenFile(fx.dir, os.O_RDWR|unix.O_TMPFILE, 0o440)
		fx.requireNoError(err)
		fx.writeAt(f, 0, "made")
		requireEqual(fx, fx.statFile(f).Nlink, 0)
		err = unix.Linkat(unix.AT_FDCWD, getProcPath(f), unix.AT_FDCWD, fx.mountPath("f"), unix.AT_SYMLINK_FOLLOW)
		fx.requireNoError(err, f.Close())
		requireEqual(fx, fx.runShell("cat f; stat -c ' %h %a' f"), "made 1 440")
	},
	"a reader sees each write": func(fx *mountFixture) {
		fx.writeFile(fx.mountPath("f"), "aaaa")
		r := fx.openFile(fx.mountPath("f"), os.O_RDONLY)
		mapped, err := unix.Mmap(int(r.Fd()), 0, 4, unix.PROT_READ, unix.MAP_SHARED)
		fx.requireNoError(err)
		requireEqual(fx, string(mapped), "aaaa")
		fx.writeAt(fx.openFile(fx.mountPath("f"), os.O_WRONLY), 1, "bbbbb")
		requireEqual(fx, readContent(r), "abbbbb")
		requireEqual(fx, string(mapped), "abbb")
		fx.requireNoError(unix.Munmap(mapped))
	},
	"a mapping reaches the backing": func(fx *mountFixture) {
		fx.writeFile(fx.mountPath("f"), "aaaa")
		f := fx.openFile(fx.mountPath("f"), os.O_RDWR|os.O_APPEND)
		mapped, err := unix.Mmap(int(f.Fd()), 0, 4, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		fx.requireNoError(err, f.Close())
		mapped[2] = 'b'
		fx.requireNoError(unix.Munmap(mapped))
		requireEqual(fx, fx.readFile(fx.backingPath("f")), "aaba")
	},
	"write and mmap changes to one page both persist": func(fx *mountFixture) {
		fx.writeFile(fx.mountPath("f"), "aaaa")
		early := fx.openFile(fx.mountPath("f"), os.O_WRONLY)
		f := fx.openFile(fx.mountPath("f"), os.O_RDWR)
		mapped, err := unix.Mmap(int(f.Fd()), 0, 4, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		fx.requireNoError(err)
		mapped[0] = 'm'
		fx.writeAt(early, 1, "e")
		mapped[2] = 'm'
		fx.writeAt(fx.openFile(fx.mountPath("f"), os.O_WRONLY), 3, "l")
		fx.requireNoError(unix.Munmap(mapped))
		requireEqual(fx, fx.readFile(fx.backingPath("f")), "meml")
	},
	"a socket works": func(fx *mountFixture) {
		l, err := new(net.ListenConfig).Listen(fx.Context(), "unix", fx.mountPath("s"))
		fx.requireNoError(err)
		c, err := new(net.Dialer).DialContext(fx.Context(), "unix", fx.mountPath("s"))
		fx.requireNoError(err)
		fx.requireNoError(c.Close(), l.Close())
	},
	"a default ACL overrides the umask": func(fx *mountFixture) {
		requireEqual(fx, fx.runShell("umask 077; touch a; setfacl -dm g::rw,o::r .\n"+
			"touch b; mkdir c; stat -c %a a b c"),
			"600\n664\n764")
	},
	"flags pass through": func(fx *mountFixture) {
		requireEqual(fx, fx.runShell("touch f; chattr +d f; lsattr f | cut -d' ' -f1 | tr -dc d"), "d")
	},
	"permissions hold for names that are cached": func(fx *mountFixture) {
		if os.Geteuid() == 0 {
			return
		}
		fx.runShell("mkdir d; echo x >d/f; cat d/f; chmod 400 d")
		fx.waitUntil("no search", func() bool {
			_, err := os.Stat(fx.mountPath("d/f"))
			return errors.Is(err, unix.EACCES)
		})
		requireEqual(fx, fx.runShell("chmod 700 d; ls d; chmod 0 d\n"+
			"ls d 2>/dev/null || echo denied; chmod 400 d"),
			"f\ndenied")
		requireEqual(fx, fx.runShell("echo d/*; chmod 700 d; chmod 200 d/f\n"+
			"cat d/f 2>/dev/null || test -r d/f || echo denied"),
			"d/f\ndenied")
	},
	"opening an unreadable directory fails": func(fx *mountFixture) {
		if os.Geteuid() == 0 {
			return
		}
		fx.runShell("mkdir d; touch d/f; ls d; chmod 300 d")
		_, err := os.Open(fx.mountPath("d"))
		fx.requireError(err, unix.EACCES)
		requireEqual(fx, fx.runShell("cat d/f; chmod 400 d; echo d/*; chmod 700 d"), "d/f")
	},
	"another user's files are that user's": func(fx *mountFixture) {
		if !isRoot() {
			return
		}
		requireEqual(fx, fx.runShell(`chmod 777 .; mkdir -m 2777 team; chgrp 77 team
			echo x >mine; install -m 6777 mine program
			setpriv --reuid 1234 --regid 99 --clear-groups \
				sh -c 'touch f team/f; mkdir team/d; ln -s f l; echo y >>program
				! echo y 2>/dev/null >>mine'
			stat -c '%u %g %a' f team/f team/d l program`),
			"1234 99 644\n1234 77 644\n1234 77 2755\n1234 99 777\n0 0 777")
	},
}
