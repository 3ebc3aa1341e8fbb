package guard

import (
	"strings"
	"testing"
)

func TestCalls(t *testing.T) {
	const openat2 = `how = lambda flags, resolve: (ctypes.c_uint64 * 3)(flags, 0, resolve)` + "\n"
	for _, c := range []struct{ name, script, expected string }{
		{"reading", `cat f d/f; ls -lR; : <f`, ""},
		{"devices and settings", `echo >/dev/null; echo name >/proc/self/comm; echo >/dev/stdout`, ""},
		{"remove", `rm -r d/sub f`, "rmdir d/sub; unlink f"},
		{"rename", `mv f d/g`, "rename f d/g"},
		{"redirects", `echo >f; echo >>new`, "open f; open new"},
		{"truncate", `truncate -s 2 f;` + wrapPython(`os.truncate("abs", 1)`), "open f; truncate f 2; truncate f 1"},
		{"truncating a reader", wrapPython(`c.ftruncate(os.open("f", os.O_RDONLY), 0)`), ""},
		{"holes", `fallocate -l 9 f; fallocate -p -l 2 f`, "open f; open f; overwrite f"},
		{"new names", `mkdir n/; mkfifo p; ln -s x s; ln f h; echo 1<>p`, "make n; make p; make s; link f h"},
		{"sockets", wrapPython(`socket.socket(socket.AF_UNIX).bind("rel/s"); socket.socket(socket.AF_UNIX).bind("")`),
			"make d/sub/s"},
		{"metadata", `chmod 600 abs; touch -h abs; chmod 700 d/sub/..; chmod 700 rel/`,
			"alter f; alter abs; alter d; alter d/sub"},
		{"metadata by descriptor",
			wrapPython(`f = os.open("f", 0); os.fchmod(f, 0o600); os.utime(f)`), "alter f; alter f"},
		{"metadata of a new file without a writer",
			wrapPython(`open("n", "x").close(); f = os.open("n", 0); os.fchmod(f, 0o600)`), "open n; alter n"},
		{"metadata of a file that replaced a new one",
			wrapPython(`f = os.open("f", os.O_RDWR); open("n", "x"); os.rename("f", "n"); os.fchmod(f, 0o600)`),
			"open f; open n; rename f n; alter n"},
		{"O_APPEND stays set",
			wrapPython(`f = os.open("f", os.O_WRONLY | os.O_APPEND); os.set_blocking(f, False)`), "open f"},
		{"O_APPEND is bypassed",
			wrapPython(`f = os.open("f", os.O_RDWR | os.O_APPEND); mmap.mmap(f, 0); fcntl.fcntl(f, fcntl.F_SETFL, 0)`),
			"open f; overwrite f; overwrite f"},
		{"a file with no name", wrapPython(`f = os.open("d", os.O_TMPFILE | os.O_WRONLY); os.ftruncate(f, 5)
assert c.linkat(-100, b"/proc/self/fd/%d" % f, -100, b"d/named", 0x400) == 0`), "make d/named"},
		{"a removed file",
			wrapPython(`f = os.open("f", os.O_RDWR); os.unlink("f"); os.ftruncate(f, 0)`), "open f; unlink f"},
		{"openat2", wrapPython(openat2 + `d = os.open("d", 0)
for flags, resolve, path in (os.O_RDONLY, 0, b"f"), (os.O_WRONLY, 0, b"../f"), (os.O_WRONLY, 0x10, b"/../f"):
    assert c.syscall(437, d, path, how(flags, resolve), 24) >= 0`), "open f; open d/f"},
		{"io_uring",
			wrapPython(`assert c.syscall(425, 1, ctypes.create_string_buffer(120)) == -1 and ctypes.get_errno() == 38`),
			""},
		{"bad arguments", wrapPython(`c.unlink(None); c.unlink(8); c.unlink(b""); c.unlink(b"x" * 5000)
c.unlinkat(99, b"f", 0); c.ftruncate(-1, 0)`), ""},
	} {
		t.Run(c.name, func(t *testing.T) { newFakeHandler(t).expectCalls(t, c.script, c.expected) })
	}
}

func TestPaths(t *testing.T) {
	for _, c := range []struct{ name, setup, script, expected string }{
		{"absolute", "", `rm "$PWD//d/./f"`, "unlink d/f"},
		{"a last symlink is removed, not followed", "", `rm abs rel`, "unlink abs; unlink rel"},
		{"a last symlink is written through", "", `echo >abs`, "open f"},
		{"a dangling symlink", `ln -s rel/../new dangling`, `echo >dangling`, "open d/new"},
		{"dots after a symlink", "", `rm rel/../f`, "unlink d/f"},
		{"dots above the root", "", `rm "/../..$PWD/f"`, "unlink f"},
		{"a working directory", "", `cd rel; rm ../../f`, "unlink f"},
		{"a loop", `ln -s loop loop`, `! echo >loop; ! rm loop/f`, ""},
		{"trailing slashes",
			"", wrapPython(`c.unlink(b"f/"); c.rmdir(b"d/sub/."); c.open(b"f/", os.O_WRONLY); os.rmdir("d/sub//")`),
			"rmdir d/sub"},
		{"a directory descriptor", "",
			wrapPython(`d = os.open("d", 0); os.rename("d", "e"); os.unlink("f", dir_fd=d)`), "rename d e; unlink e/f"},
		{"links to descriptors", "", `exec 7<f 8<d; echo >/dev/fd/7; rm /proc/self/fd/8/f; rm /proc/thread-self/cwd/f`,
			"open f; unlink d/f; unlink f"},
		{"a name that looks removed", `mkdir 'x (deleted)'; : >'x (deleted)/f'`, `rm x*/f`, "unlink x (deleted)/f"},
		{"a name that is not text", `: >$'\xe9'`, `rm $'\xe9'`, "unlink \xe9"},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newFakeHandler(t)
			h.runUnguarded(t, c.setup)
			h.expectCalls(t, c.script, c.expected)
		})
	}
}

func TestPathLongerThanPathMax(t *testing.T) {
	h := newFakeHandler(t)
	const descend = `for _ in range(50): os.makedirs("n" * 200, exist_ok=True); os.chdir("n" * 200)` + "\n"
	h.runUnguarded(t, wrapPython(descend+`open("f", "w")`))
	deep := strings.Repeat(strings.Repeat("n", 200)+"/", 50)
	h.expectCalls(t,
		wrapPython(`for _ in range(50): os.chdir("n" * 200)`+"\n"+`os.rename("f", "g")`), "rename "+deep+"f "+deep+"g")
}

func TestSandboxes(t *testing.T) {
	const system = `--ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib ` +
		`--symlink usr/lib64 /lib64 --proc /proc --dev /dev `
	const own = `bwrap --unshare-pid ` + system
	for _, c := range []struct{ name, script, expected string }{
		{"the same path", own + `--bind "$PWD" "$PWD" rm "$PWD/f"`, "unlink f"},
		{"another path", own + `--bind d /work rm /work/f`, "unlink d/f"},
		{"another file's path", own + `--bind d "$PWD" rm "$PWD/f"`, "unlink d/f"},
		{"a bound file", own + `--bind f /file sh -c 'echo >/file'`, "open f"},
		{"an absolute symlink", own + `--bind d /work --symlink /work/f /link sh -c 'echo >/link'`, "open d/f"},
		{"its own /proc", own + `--bind d /work sh -c 'exec 7</work/f; echo >/dev/fd/7'`, "open d/f"},
		{"its own files", own + `--tmpfs /tmp sh -c 'echo >/tmp/f; rm /tmp/f'`, ""},
		{"read-only", own + `--ro-bind d /work sh -c '! rm /work/f'`, ""},
		{"a chroot",
			`unshare -r ` + wrapPython(`os.chroot("d"); os.chdir("/sub"); os.unlink("../../f"); os.rmdir("/sub")`),
			"unlink d/f; rmdir d/sub"},
		{"a chroot into a bind mount",
			`unshare -rm ` + wrapPython(`assert c.mount(b".", b"d/sub", None, 4096, None) == 0
os.chroot("d"); os.unlink("/sub/f")`), "unlink f"},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newFakeHandler(t)
			out, err := h.runGuarded(t, c.script)
			if err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			var actual []string
			for call := range strings.SplitSeq(h.formatCalls(), "; ") {
				// Building the sandbox unmounts things, and tries to make its mount points.
				if call != "unmount" && !strings.HasPrefix(call, "make ") {
					actual = append(actual, call)
				}
			}
			if strings.Join(actual, "; ") != c.expected {
				t.Errorf("calls = %s, expected %s", h.formatCalls(), c.expected)
			}
		})
	}
}
