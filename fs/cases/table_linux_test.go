package cases

import "syscall"

// testCase is one operation. It runs in a directory of its own, which starts as:
//
//	a, b      files that hold their own name and "-old"
//	l         a symlink to a
//	empty/    full/f    sealed/f, a root of --protect
//
// The code is Python, which can make each system call exactly.
type testCase struct {
	name, code    string
	entries       []string // "op path", and the content if it is captured
	expectedErrno syscall.Errno
	postcondition string // an expression that must be true afterwards
	requires      feature
}

// feature is something that not every front end has.
type feature uint

const (
	renameFlags feature = 1 << iota
	allocation
	unlinkedFiles // files that are open but have no name
	exactWrites   // it sees each write, not only the opening
)

const (
	aIntact      = `read("a") == "a-old"`
	sealedIntact = `read("sealed/f") == "f-old"`
)

var table = []testCase{
	{name: "read", code: `read("a"); os.listdir("full"); os.readlink("l")`},
	{name: "open for writing", code: `os.close(os.open("a", os.O_RDWR))`, postcondition: aIntact},
	{
		name: "unlink", code: `os.unlink("a")`,
		entries: []string{"unlink a a-old"}, postcondition: `not os.path.exists("a")`,
	},
	{name: "unlink a symlink", code: `os.unlink("l")`, entries: []string{"unlink l"}, postcondition: aIntact},
	{name: "unlink nothing", code: `os.unlink("none")`, expectedErrno: syscall.ENOENT},
	{name: "unlink a directory", code: `os.unlink("empty")`, expectedErrno: syscall.EISDIR},
	{
		name: "unlink one of two links", code: `os.link("a", "c"); os.unlink("a"); write_file("c", os.O_APPEND, "+")`,
		entries: []string{"link c", "unlink a a-old", "append c"}, postcondition: `os.stat("c").st_nlink == 1`,
	},
	{
		name:    "write after unlink",
		code:    `f = os.open("a", os.O_RDWR); os.unlink("a"); os.write(f, b"NEW"); os.close(f)`,
		entries: []string{"unlink a a-old"}, requires: unlinkedFiles | exactWrites,
	},
	{name: "rmdir", code: `os.rmdir("empty")`, entries: []string{"rmdir empty"}},
	{name: "rmdir a full directory", code: `os.rmdir("full")`, expectedErrno: syscall.ENOTEMPTY},
	{name: "rename", code: `os.rename("a", "c")`, entries: []string{"rename c"}},
	{
		name: "rename over", code: `os.rename("a", "b")`,
		entries: []string{"rename-over b b-old", "rename b"}, postcondition: `read("b") == "a-old"`,
	},
	{name: "rename over a full directory", code: `os.rename("empty", "full")`, expectedErrno: syscall.ENOTEMPTY},
	{
		name: "rename a link onto another link of its file", code: `os.link("a", "c"); os.rename("a", "c")`,
		entries: []string{"link c"}, postcondition: aIntact,
	},
	{
		name:    "unlink below a renamed directory",
		code:    `os.stat("full/f"); os.rename("full", "moved"); os.unlink("moved/f")`,
		entries: []string{"rename moved", "unlink moved/f f-old"},
	},
	{
		name: "exchange", code: `rename2("a", "b", 2)`,
		entries: []string{"exchange b"}, postcondition: `read("a") == "b-old"`, requires: renameFlags,
	},
	{
		name: "rename without replacing", code: `rename2("a", "b", 1)`,
		expectedErrno: syscall.EEXIST, requires: renameFlags,
	},
	{
		name: "truncate", code: `os.truncate("a", 1)`,
		entries: []string{"truncate a a-old"}, postcondition: `read("a") == "a"`,
	},
	{
		name: "truncate a descriptor", code: `with_open("a", lambda f: os.ftruncate(f, 0))`,
		entries: []string{"truncate a a-old"},
	},
	{
		name: "open and truncate", code: `write_file("a", os.O_CREAT | os.O_TRUNC, "new")`,
		entries: []string{"truncate a a-old"}, postcondition: `read("a") == "new"`,
	},
	{
		name: "truncate through a symlink", code: `write_file("l", os.O_TRUNC, "new")`,
		entries: []string{"truncate a a-old"},
	},
	{
		name: "overwrite", code: `write_file("a", 0, "A"); write_file("a", 0, "AA")`,
		entries: []string{"overwrite a a-old"}, postcondition: `read("a") == "AAold"`,
	},
	{
		name:    "store to a mapping",
		code:    `with_open("a", lambda f: (m := mmap.mmap(f, 0), m.write(b"A"), m.flush(), m.close()))`,
		entries: []string{"overwrite a a-old"}, postcondition: `read("a") == "A-old"`,
	},
	{name: "punch a hole", code: `with_open("a", punch)`, entries: []string{"overwrite a a-old"}, requires: allocation},
	{
		name: "copy a range", code: `with_open("a", lambda f: os.copy_file_range(os.open("b", os.O_RDONLY), f, 1))`,
		entries: []string{"overwrite a a-old"}, postcondition: `read("a") == "b-old"`,
	},
	{
		name: "append", code: `write_file("a", os.O_APPEND, "+")`,
		entries: []string{"append a"}, postcondition: `read("a") == "a-old+"`,
	},
	{name: "create", code: `write_file("c", os.O_CREAT, "new")`, entries: []string{"create c"}},
	{
		name: "create what exists", code: `write_file("a", os.O_CREAT | os.O_EXCL | os.O_TRUNC, "")`,
		expectedErrno: syscall.EEXIST, postcondition: aIntact,
	},
	{
		name: "make other kinds", code: `os.mkdir("d"); os.symlink("a", "s"); os.mkfifo("p")`,
		entries: []string{"create d", "create s", "create p"},
	},
	{name: "chmod", code: `os.chmod("a", 0o600)`, entries: []string{"chmod a"}},

	newRefusedCase("unlink", `os.unlink("sealed/f")`),
	newRefusedCase("rename away", `os.rename("sealed/f", "c")`),
	newRefusedCase("rename over", `os.rename("a", "sealed/f")`),
	newRefusedCase("truncate", `os.truncate("sealed/f", 0)`),
	newRefusedCase("open and truncate", `write_file("sealed/f", os.O_TRUNC, "")`),
	newRefusedCase("overwrite", `write_file("sealed/f", 0, "F")`),
	{
		name: "sealed: rename the root", code: `os.rename("sealed", "c")`,
		entries: []string{"refused sealed"}, expectedErrno: syscall.EPERM, postcondition: sealedIntact,
	},
	{name: "sealed: append", code: `write_file("sealed/f", os.O_APPEND, "+")`, entries: []string{"append sealed/f"}},
	{
		name:    "sealed: remove what the session created",
		code:    `write_file("sealed/g", os.O_CREAT, "new"); os.unlink("sealed/g")`,
		entries: []string{"create sealed/g", "unlink sealed/g new"},
	},
}

func newRefusedCase(name, code string) testCase {
	return testCase{
		name: "sealed: " + name, code: code,
		entries: []string{"refused sealed/f"}, expectedErrno: syscall.EPERM, postcondition: sealedIntact,
	}
}

// prelude runs the cases that follow it, and prints for each its errno and whether `postcondition` holds.
const prelude = `
import ctypes, mmap, os
libc = ctypes.CDLL(None, use_errno=True)
def check_result(result):
    if result: raise OSError(ctypes.get_errno(), "")
def rename2(a, b, flags): check_result(libc.renameat2(-100, a.encode(), -100, b.encode(), flags))
def punch(f): check_result(libc.fallocate64(f, 3, ctypes.c_int64(0), ctypes.c_int64(2)))
def read(name):
    with open(name) as f: return f.read()
def with_open(name, call, flags=os.O_RDWR):
    f = os.open(name, flags)
    try: call(f)
    finally: os.close(f)
def write_file(name, flags, text): with_open(name, lambda f: os.write(f, text.encode()), os.O_WRONLY | flags)
def run_case(dir, code, postcondition):
    os.chdir(dir)
    try: exec(code, globals()); errno = 0
    except OSError as e: errno = e.errno
    print(errno, eval(postcondition or "True"))
    os.chdir("..")
`
