package guard

import "testing"

// In these scripts, setsid -w starts another transaction.
func TestRunsOwnChangesAreUndone(t *testing.T) {
	for _, a := range []accident{
		{"append to a dotfile", `put ~/.bashrc; put ~/.ssh/config`, `echo x >>~/.bashrc; echo x >>~/.ssh/config`, ""},
		{"fchmod", `put ~/f`, wrapPython(`os.fchmod(os.open("../f", os.O_RDONLY), 0o600)`), ""},
		{"shared descriptor", `put ~/log`,
			`exec 3>>~/log; for i in 1 2; do echo a >&3; setsid -w sh -c 'echo b >>~/log'; done; echo a >&3`, ""},
		{"rewrite with equal bytes", `put ~/f; put ~/g`,
			`: >~/f; echo a >~/g; setsid -w sh -c ': >~/f; echo a 1<>~/g'`, ""},
		{"write to a FIFO", ``, `mkfifo ~/p; setsid -w sh -c 'cat ~/p & echo a >~/p; wait'`, ""},
		{"mprotect", `put ~/f`, wrapPython(`c.mmap.restype = ctypes.c_void_p
fd = os.open("../f", os.O_RDWR | os.O_APPEND)
address = ctypes.c_void_p(c.mmap(None, 1, mmap.PROT_READ, mmap.MAP_SHARED, fd, 0))
os.close(fd)
assert c.mprotect(address, 1, mmap.PROT_READ | mmap.PROT_WRITE) == 0
ctypes.memset(address, 0, 1)`), ""},
		{"more open files than the server may hold",
			`ulimit -n 400; mkdir ~/d; for i in {1..300}; do echo $i >~/d/$i; done`,
			wrapPython(`fds = [os.open("../d/%d" % i, os.O_RDWR) for i in range(1, 301)]
os.rename("../d", "../e")
for fd in fds: os.write(fd, b"other")`), ""},
		{"failed rename and retry in another thread", `put ~/new/a 1; put ~/live/a 2`, wrapPython(`import threading
os.chdir("..")
assert c.rename(b"new", b"live") == -1
thread = threading.Thread(target=lambda: (os.rename("live", "old"), os.rename("new", "live")))
thread.start(); thread.join()`), ""},
		{"rename races with unlink",
			`mkdir ~/d; for i in {1..100}; do echo $i >~/d/$i; done`, wrapPython(`os.chdir("../d")
if os.fork():
    for i in range(1, 101): os.rename(str(i), "x")
    os.wait()
else:
    while os.path.exists("100"): c.unlink(b"x")`), ""},
	} {
		a.checkUndo(t)
	}
}

func TestInheritedDescriptors(t *testing.T) {
	runAsBothUsers(t, "overwrite and append", `put f; put ~/g; put ~/h; before=$(state .)
		stet run -- sh -c 'echo new; echo new >&3; echo new >&4' 1<>f 3>>~/g 4<>~/h
		test "$(state .)" != "$before"
		stet undo --session last --yes
		diff <(echo "$before") <(state .)`)
	runAsBothUsers(t, "a log of the run is no change", `put f; put ~/log
		{ stet run -- sh -c 'echo output; rm f'; stet undo --session last --yes; } >>~/log 2>&1
		test -e f; grep -x output ~/log`)
}

func TestTemporaryFileOfAnotherTransactionIsCaptured(t *testing.T) {
	runAsBothUsers(t, "directory", `
		stet run -- sh -c 'mkdir $TMPDIR/d; echo work >$TMPDIR/d/f; setsid -w rm -r $TMPDIR/d'
		stet restore "$TMPDIR/d/f"
		grep -x work "$TMPDIR/d/f"`)
	runAsBothUsers(t, "in the remover's directory", `
		stet run -- sh -c 'mkdir $TMPDIR/d; setsid -w sh -c "echo work >$TMPDIR/d/f"; rm -r $TMPDIR/d'
		stet undo --yes
		grep -x work "$TMPDIR/d/f"`)
}

func TestUndoOfSessionOmitsItsOwnTemporaryFiles(t *testing.T) {
	const run = `stet run -- sh -c 'cd $TMPDIR; mkdir d; echo work >d/f; echo work >d/g; echo work >h
			setsid -w sh -c "echo more >>d/g; mv h d/h; mv old d/old; rm -r d"'
		`
	const setup = `put "$TMPDIR/old"; `
	runAsBothUsers(t, "session", setup+run+`stet undo --session last --yes
		test -e "$TMPDIR/old" -a ! -e "$TMPDIR/d" -a ! -e "$TMPDIR/h"`)
	runAsBothUsers(t, "transaction", setup+run+`stet undo --yes
		grep -x work "$TMPDIR/d/f" "$TMPDIR/h"; test -e "$TMPDIR/d/f"`)
	runAsBothUsers(t, "file of another process", `mkfifo ~/created ~/moved
		stet run -- sh -c 'mkdir $TMPDIR/d; echo >~/created; read -r _ <~/moved; setsid -w rm -r $TMPDIR/d' &
		read -r _ <~/created; put "$TMPDIR/d/f"; echo >~/moved; wait $!
		stet undo --session last --yes
		test -s "$TMPDIR/d/f"`)
}

func TestToolsOwnTemporaryFileIsNoLoss(t *testing.T) {
	runAsBothUsers(t, "removed in a later transaction", `cc -x c -o ~/tool - <<<"$1"
		stet run -- ~/tool "$TMPDIR/f"
		entries | grep -x "unlink $TMPDIR/f"
		stet list --json | jq -e 'length == 0'`, `#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char **argv) {
	if (fork()) return wait(0) < 0;
	return write(creat(argv[1], 0600), "x", 1) != 1 || setsid() < 0 || unlink(argv[1]);
}`)
}

func TestDeniedRemovalChangesNothing(t *testing.T) {
	runAsBothUsers(t, "read-only directory", `put ~/d/f; put ~/d/g; chmod 555 ~/d; before=$(stat -c '%z %h' ~/d/*)
		drop=(); [[ $(id -u) != 0 ]] || drop=(setpriv --bounding-set=-all --inh-caps=-all)
		stet run -- "${drop[@]}" sh -c '! rm -f ~/d/f && ! mv -f ~/d/f ~/d/g' 2>~/errors
		test "$(grep -c 'Permission denied' ~/errors)" = 2
		test "$(stat -c '%z %h' ~/d/*)" = "$before"
		diff <(entries) /dev/null; chmod 755 ~/d`)
}
