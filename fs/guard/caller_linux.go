package guard

import (
	"bytes"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/sys/unix"

	"stet/fs/intercept"
)

// caller is a thread that is blocked in a trapped call. A receiver reuses one for all its calls.
type caller struct {
	mounts      *mountTable
	delegation  *delegation
	creations   *creationTable
	handleCache threadHandleCache
	handles     *threadHandles // the current thread's
	tid         int
	syscall     syscallID
	args        [6]uint64
	call        intercept.Call // the result of the translation
	isCreation  bool           // the call is an open that creates its file
	openFDs     []int          // descriptors to close before the caller resumes
	buf         [unix.PathMax]byte

	options Options
	refusal unix.Errno // fails a call that is not sent to the server
}

// An operand is a file as a system call names it.
type operand struct {
	dir    int    // a descriptor of the caller, or AT_FDCWD
	addr   uint64 // of the path; 0 stands for dir itself
	isRoot bool   // dir acts as the root directory
}

func (c *caller) cwdArg(arg int) operand { return operand{dir: unix.AT_FDCWD, addr: c.args[arg]} }
func (c *caller) atArg(arg int) operand  { return operand{dir: c.intArg(arg), addr: c.args[arg+1]} }
func (c *caller) fdArg(arg int) operand  { return operand{dir: c.intArg(arg)} }
func (c *caller) intArg(arg int) int     { return int(int32(c.args[arg])) }

func (c *caller) longArg(arg int) int64 {
	if c.syscall.is32Bit() {
		return int64(c.intArg(arg))
	}
	return int64(c.args[arg])
}

// splitSizeArg returns the size that a 32-bit caller passes in two registers.
func (c *caller) splitSizeArg() int64 {
	low := 1
	if c.syscall.abi == arch.ARM.ID { // a pair starts at an even register
		low = 2
	}
	return int64(c.args[low] | c.args[low+1]<<32)
}

// readMemory fills buf from the caller's memory.
func (c *caller) readMemory(addr uint64, buf []byte) error {
	const tagBits = 0xff << 56 // arm64 ignores them
	local := unix.Iovec{Base: &buf[0]}
	local.SetLen(len(buf))
	remote := unix.RemoteIovec{Base: uintptr(addr &^ tagBits), Len: len(buf)}
	n, _, errno := unix.Syscall6(unix.SYS_PROCESS_VM_READV, uintptr(c.tid),
		uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
	switch {
	case errno != 0:
		return errno
	case int(n) < len(buf):
		return unix.EFAULT
	}
	return nil
}

// readPath reads a path from the caller's memory. Address 0 yields "".
func (c *caller) readPath(addr uint64) (string, error) {
	if addr == 0 {
		return "", nil
	}
	// No read crosses the end of a page, since the next one may not be mapped.
	const page, usual = 4096, 512
	for length := 0; length < len(c.buf); {
		from := addr + uint64(length)
		part := c.buf[length:min(len(c.buf), length+usual, length+page-int(from%page))]
		if err := c.readMemory(from, part); err != nil {
			return "", err
		}
		if end := bytes.IndexByte(part, 0); end >= 0 {
			return string(c.buf[:length+end]), nil
		}
		length += len(part)
	}
	return "", unix.ENAMETOOLONG
}

// getProcPath returns the path of one of the caller's files in /proc.
func (c *caller) getProcPath(name string) string { return "/proc/" + strconv.Itoa(c.tid) + "/" + name }

// atRoot denotes the caller's root directory as AT_FDCWD does its working directory. It is below every 32-bit argument.
const atRoot = math.MinInt32 - 1

// getDescriptorLink returns the link in /proc to one of the caller's descriptors, or for AT_FDCWD and atRoot to that
// directory.
func (c *caller) getDescriptorLink(fd int) string { return c.getProcPath(getProcLinkName(fd)) }

func getProcLinkName(fd int) string {
	switch fd {
	case unix.AT_FDCWD:
		return "cwd"
	case atRoot:
		return "root"
	}
	return "fd/" + strconv.Itoa(fd)
}

// readField returns a value from one of the caller's "name: value" files in /proc, or "".
func (c *caller) readField(file, name string) string {
	text, _ := os.ReadFile(c.getProcPath(file))
	_, rest, _ := strings.Cut(string(text), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// readNumericField is readField for a number. It returns 0 if there is none.
func (c *caller) readNumericField(file, name string, base int) uint64 {
	number, _ := strconv.ParseUint(c.readField(file, name), base, 64)
	return number
}

func (c *caller) readCapabilities() uint64 { return c.readNumericField("status", "CapEff", 16) }

// readOpenFlags returns the flags of one of the caller's descriptors.
func (c *caller) readOpenFlags(fd int) uint64 {
	return c.readNumericField("fdinfo/"+strconv.Itoa(fd), "flags", 8)
}

// openPath opens path with O_PATH. The descriptor stays open until closeDescriptors.
func (c *caller) openPath(dir int, path string, flags int) (int, error) {
	return c.trackDescriptor(func() (int, error) { return unix.Openat(dir, path, flags|unix.O_PATH|unix.O_CLOEXEC, 0) })
}

// trackDescriptor calls open, and adds its result to the descriptors that closeDescriptors closes.
func (c *caller) trackDescriptor(open func() (int, error)) (fd int, err error) {
	err = retryOnEINTR(func() error {
		fd, err = open()
		return err
	})
	if err == nil {
		c.openFDs = append(c.openFDs, fd)
	}
	return fd, err
}

// descend is openPath that also closes dir, which must be the descriptor opened last. A walk of any length therefore
// needs a constant number of descriptors.
func (c *caller) descend(dir int, path string, flags int) (int, error) {
	next, err := c.openPath(dir, path, flags)
	if err == nil {
		c.openFDs = slices.Delete(c.openFDs, len(c.openFDs)-2, len(c.openFDs)-1)
		_ = unix.Close(dir)
	}
	return next, err
}

// closeDescriptors closes the descriptors that were opened for the call, so that they keep no mount busy.
func (c *caller) closeDescriptors() {
	for _, fd := range c.openFDs {
		_ = unix.Close(fd)
	}
	c.openFDs = c.openFDs[:0]
}

// retryOnEINTR repeats call while it fails with EINTR.
func retryOnEINTR(call func() error) error {
	for {
		if err := call(); err != unix.EINTR { //nolint:errorlint // system calls return unwrapped errnos
			return err
		}
	}
}
