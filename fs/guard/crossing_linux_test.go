package guard

import "testing"

// crossingHelpers are Python functions for calls that must not fall back to a copy, as mv does.
const crossingHelpers = `import errno
def rename2(source, target, flags):
    if c.renameat2(-100, source.encode(), -100, target.encode(), flags):
        raise OSError(ctypes.get_errno(), "renameat2")
def expect_error(code, function, *args):
    try:
        function(*args)
    except OSError as error:
        assert error.errno == code, (args, error)
    else:
        assert False, args
def read(path):
    with open(path) as file:
        return file.read()
def write(path, text, mode="w"):
    with open(path, mode) as file:
        file.write(text)
`

const crossingSetup = `put in 1; put d/sub/f 2; put ~/out 3; put ~/e/sub/f 4; mkdir empty ~/empty; ln -s in link
`

func TestCrossingIsUndone(t *testing.T) {
	for name, statements := range map[string]string{
		"files": `inode = os.stat("in").st_ino
assert not os.path.exists("new") and "new" not in os.listdir()
os.rename("in", "../moved"); os.rename("../out", "new"); os.rename("link", "../link")
assert not os.path.exists("in") and os.stat("../moved").st_ino == inode and read("new") == "1\n2\n3\n"
assert sorted(os.listdir()) == ["d", "empty", "new"] and os.readlink("../link") == "in"
write("../moved", "outside"); write("new", "inside")`,
		"directories": `assert read("d/sub/f") == "1\n2\n"
os.rename("d/", "../empty"); os.rename("../e", "empty/")
assert not os.path.exists("d/sub/f") and len(read("empty/sub/f")) == 8
write("../empty/sub/f", "changed"); write("../empty/sub/g", "new"); os.rename("../empty", "d")
assert read("d/sub/f") == "changed" and sorted(os.listdir("d/sub")) == ["f", "g"]
os.remove("d/sub/f")`,
		"replacements": `reader = open("in")
os.rename("../out", "in")
assert read("in") == "1\n2\n3\n" and reader.read() == "1\n" and os.fstat(reader.fileno()).st_nlink == 0
write(f"/proc/self/fd/{reader.fileno()}", "not the stored copy")
os.rename("d/sub/f", "../e/sub/f")
assert read("../e/sub/f") == "1\n2\n"`,
		"flags": `expect_error(errno.EEXIST, rename2, "in", "../out", 1)
rename2("link", "../link", 1); rename2("in", "../out", 2); rename2("../e", "d", 2)
assert read("in") == "1\n2\n3\n" and read("../out") == "1\n" and len(read("d/sub/f")) == 8`,
		"links": `assert os.stat("in").st_nlink == 1
os.link("in", "../alias"); os.link("../out", "alias")
assert os.stat("in").st_nlink == 2 and os.stat("alias").st_nlink == 2
os.rename("in", "../alias")
write("../alias", "outside"); write("alias", "inside")
assert os.stat("in").st_size == 7
assert read("in") == "outside" and read("../out") == "inside"
os.remove("in"); write("../alias", "after the removal", "r+")`,
		"a descriptor whose last link is outside": `os.link("in", "../e/alias"); os.link("../out", "alias")
os.rename("../e", "../f")
for path in ["in", "alias"]:
    descriptor = os.open(path, os.O_RDWR); os.remove(path); os.write(descriptor, b"x")
assert read("../f/alias") == "x\n" and read("../out") == "x\n2\n3\n"`,
		"a read-only descriptor": `descriptor = os.open("in", os.O_RDONLY); link = f"/proc/self/fd/{descriptor}"
os.rename("in", "../moved"); os.fchmod(descriptor, 0o600); write(link, "reopened")
assert os.stat("../moved").st_mode == 0o100600 and read("../moved") == read(link) == "reopened"
os.remove("../moved"); os.fchmod(descriptor, 0o400)`,
		"a reader whose last link is outside": `os.link("../out", "alias"); descriptor = os.open("alias", os.O_RDONLY)
os.remove("alias"); os.fchmod(descriptor, 0o600); write(f"/proc/self/fd/{descriptor}", "reopened")
assert os.stat("../out").st_mode == 0o100600 and read("../out") == "reopened"`,
		"temporary files": `directory = os.environ["TMPDIR"] + "/build"
os.mkdir(directory); write(directory + "/a", "a"); write(directory + "/b", "b")
os.rename(directory + "/a", "in"); os.link("d/sub/f", directory + "/c"); write(directory + "/c", "c")
os.rename(directory, "build")`,
		"open descriptors": `descriptors = [os.open(path, os.O_RDWR) for path in ["in", "d/sub/f", "../out"]]
os.rename("in", "../moved"); os.rename("d", "../d"); os.rename("../out", "new")
for descriptor, path in zip(descriptors, ["../moved", "../d/sub/f", "new"]):
    os.ftruncate(descriptor, 0); os.write(descriptor, b"later"); os.fchmod(descriptor, 0o600)
    assert read(path) == "later" and os.fstat(descriptor).st_mode == os.stat(path).st_mode == 0o100600`,
		"working directories": `project = os.getcwd()
os.chdir("d/sub")
expect_error(errno.EXDEV, os.rename, project + "/d", project + "/../d")
os.chdir(project + "/../e/sub"); os.rename(project + "/../e", project + "/e")
assert os.getcwd() == project + "/e/sub"
os.rename("f", project + "/in")
assert len(read(project + "/in")) == 8 and os.listdir(project + "/e/sub") == []`,
	} {
		runAsBothUsers(t, name, crossingSetup+`before=$(state . "$TMPDIR")
			stet run -- bash -c "$1"
			stet undo --session last --yes
			diff <(echo "$before") <(state . "$TMPDIR")
			stet verify`, wrapPython(crossingHelpers+statements))
	}
}

func TestFailedCrossingChangesNothing(t *testing.T) {
	for name, statements := range map[string]string{
		"errors": `expect_error(errno.ENOENT, os.rename, "absent", "../new")
expect_error(errno.ENOENT, os.rename, "in", "../absent/new")
expect_error(errno.EISDIR, os.rename, "in", "../e")
expect_error(errno.ENOTDIR, os.rename, "../e", "in")
expect_error(errno.ENOTEMPTY, os.rename, "d", "../e")
expect_error(errno.EEXIST, os.link, "../out", "in")
expect_error(errno.EPERM, os.link, "d", "../new")
expect_error(errno.EXDEV, os.rename, "in", "/dev/shm/stet-crossing-test")`,
		"protection": `for source, target in [("../.ssh/key", "key"), ("in", "../.ssh/key"), ("d", "../d"),
        ("d/sub/f", "../f"), ("../out", "d/sub/f")]:
    expect_error(errno.EPERM, os.rename, source, target)
for source, alias in [("../.ssh/key", "alias"), ("d/sub/f", "../alias")]:
    expect_error(errno.EPERM, lambda: (os.link(source, alias), write(alias, "changed")))
    if os.path.exists(alias):
        os.remove(alias)`,
		"another namespace": `for flags in [0x10000000, 0x20000]:  # CLONE_NEWUSER, CLONE_NEWNS
    if os.fork() == 0:
        if c.unshare(flags) == 0:
            expect_error(errno.EXDEV, os.rename, "in", "../new")
        os._exit(0)
    assert os.wait()[1] == 0`,
		"another user": `if os.getuid() == 0:
    os.chmod(".", 0o755); os.setgroups([1234])
    expect_error(errno.EXDEV, os.link, "in", "../new")`,
		"a Landlock domain": `if os.fork() == 0:
    handled_access = ctypes.c_uint64(1 << 11)  # LANDLOCK_ACCESS_FS_MAKE_BLOCK
    ruleset = c.syscall(444, ctypes.byref(handled_access), 8, 0)
    c.prctl(38, 1, 0, 0, 0); c.syscall(446, ruleset, 0)  # PR_SET_NO_NEW_PRIVS, landlock_restrict_self
    expect_error(errno.EXDEV, os.rename, "in", "../new")
    os.execv("/bin/sh", ["sh", "-c", "! ln in ../new"])
assert os.wait()[1] == 0
os.link("in", "../new"); os.remove("../new")`,
	} {
		runAsBothUsers(t, name, crossingSetup+`put ~/.ssh/key; before=$(state .)
			stet run $2 -- bash -c "$1"
			diff <(echo "$before") <(state .)`,
			wrapPython(crossingHelpers+statements), map[string]string{"protection": "--protect=d"}[name])
	}
}

func TestGitCrossesTheMount(t *testing.T) {
	runAsBothUsers(t, "clone and move", `repo; git worktree add -q trees/one; before=$(state .)
		stet run -- sh -ec 'git clone -q --local . ../copy; git clone -q ../copy inner
			git worktree move trees/one ../one; git -C ../one status'
		git -C ../copy fsck
		stet undo --session last --yes
		diff <(echo "$before") <(state .)`)
}

func TestCrossingRaisesEvents(t *testing.T) {
	runAsBothUsers(t, "rename", crossingSetup+`stet run -- bash -ec '
		coproc timeout 60 inotifywait -m -e create,delete --format "%e %f" . 2>&1
		exec 3<&"${COPROC[0]}"; read -r <&3; read -r <&3
		mv ../out new; read -r event <&3; test "$event" = "CREATE new"
		mv in ../moved; read -r event <&3; test "$event" = "DELETE in"
		kill $COPROC_PID'`)
}
