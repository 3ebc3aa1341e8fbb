package platform

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// maxCommandLineSize is the number of bytes that are read from /proc/PID/cmdline.
const maxCommandLineSize = 256 << 10

// Thread is an open handle to one thread, with which cached data about its process is revalidated in a single system
// call. It is not safe for concurrent use.
type Thread struct {
	tid      PID
	dir      string
	stat     File
	lastStat threadStat

	fullCheckCount int       // the number of checks that read the stat file
	lastFullCheck  time.Time // zero if that check found a change
	pageMap        *File     // /proc/TID/pagemap, which refers to the address space at the time of the open
}

const (
	// fastCheckThreshold is the number of full checks before the fast check is used. It excludes a child of vfork,
	// which shares its parent's address space for a few calls.
	fastCheckThreshold = 16
	// fastCheckInterval is the maximum time between full checks. It is too short for a thread id to be reused.
	fastCheckInterval = 5 * time.Millisecond
)

// threadStat holds the fields of /proc/PID/stat that identify a process and its program.
type threadStat struct {
	name          [16]byte
	parent, group PID
	start, args   uint64
}

// OpenThread opens the thread with id tid.
func OpenThread(tid PID) (*Thread, error) {
	id := strconv.Itoa(int(tid))
	// The per-task stat file avoids summing over all threads.
	fd, err := unix.Open("/proc/"+id+"/task/"+id+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return &Thread{tid: tid, dir: "/proc/" + id + "/", stat: File{fd}}, nil
}

// Close releases the thread's resources.
func (t *Thread) Close() {
	_ = t.stat.Close()
	if t.pageMap != nil {
		_ = t.pageMap.Close()
	}
}

// IsUnchanged reports whether the last result of ReadProcess is still valid: the thread
// exists, has the same process group, and has not called exec.
func (t *Thread) IsUnchanged() bool {
	if t.pageMap != nil && time.Since(t.lastFullCheck) < fastCheckInterval && t.checkPageMap() {
		return true
	}
	t.fullCheckCount++
	if t.fullCheckCount == fastCheckThreshold {
		if fd, err := unix.Open(t.dir+"pagemap", unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			t.pageMap = &File{fd}
		}
	}
	current, err := t.readStat()
	current.parent = t.lastStat.parent
	if err != nil || current != t.lastStat {
		t.lastFullCheck = time.Time{}
		return false
	}
	t.lastFullCheck = time.Now()
	return true
}

// checkPageMap is the fast check, at a fifth of the cost of a full one. A one-byte read of the page map fails with
// EINVAL while its address space exists, and returns EOF after exec or exit.
func (t *Thread) checkPageMap() bool {
	var buffer [1]byte
	_, err := unix.Pread(t.pageMap.fd, buffer[:], 0)
	group, _ := unix.Getpgid(int(t.tid))
	return errors.Is(err, unix.EINVAL) && PID(group) == t.lastStat.group
}

// ReadProcess describes the thread's process. It reads nothing but /proc.
func (t *Thread) ReadProcess() (Process, error) {
	var err error
	t.lastStat, err = t.readStat()
	if err != nil {
		return Process{}, err
	}
	_, tgid, _ := strings.Cut(readProcFile(t.dir+"status", 512), "\nTgid:\t")
	tgid, _, _ = strings.Cut(tgid, "\n")
	pid, err := strconv.ParseInt(tgid, 10, 32)
	if err != nil {
		return Process{}, unix.ESRCH
	}
	if t.dir != "/proc/"+tgid+"/" {
		return ReadProcess(PID(pid))
	}
	p := Process{PID: PID(pid), Parent: t.lastStat.parent, Group: t.lastStat.group, Start: t.lastStat.start}
	p.Name = unix.ByteSliceToString(t.lastStat.name[:])
	p.Exe, _ = os.Readlink(t.dir + "exe")
	p.Cwd, _ = os.Readlink(t.dir + "cwd")
	if line := strings.TrimRight(readProcFile(t.dir+"cmdline", maxCommandLineSize), "\x00"); line != "" {
		p.Args = strings.Split(line, "\x00")
	}
	return p, nil
}

// ReadProcess describes a process, given its id or that of one of its threads.
func ReadProcess(pid PID) (Process, error) {
	t, err := OpenThread(pid)
	if err != nil {
		return Process{}, err
	}
	defer t.Close()
	return t.ReadProcess()
}

// ReadParent returns the parent and the start time of a process, at a fraction of ReadProcess's cost.
func ReadParent(pid PID) (parent PID, start uint64, err error) {
	t, err := OpenThread(pid)
	if err != nil {
		return 0, 0, err
	}
	defer t.Close()
	s, err := t.readStat()
	return s.parent, s.start, err
}

func (t *Thread) readStat() (threadStat, error) {
	var buf [1024]byte
	var s threadStat
	n, err := unix.Pread(t.stat.fd, buf[:], 0)
	if err != nil {
		return s, err
	}
	open, end := bytes.IndexByte(buf[:n], '('), bytes.LastIndexByte(buf[:n], ')')
	if open < 0 || end < open {
		return s, unix.ESRCH
	}
	copy(s.name[:], buf[open+1:end])
	var fields [49]uint64 // numbered as in proc_pid_stat(5)
	field := 2
	for _, c := range buf[end+1 : n] {
		if c == ' ' {
			field++
			if field == len(fields) {
				break
			}
		} else if c >= '0' && c <= '9' {
			fields[field] = fields[field]*10 + uint64(c-'0')
		}
	}
	s.parent = PID(fields[4])
	s.group = PID(fields[5])
	s.start = fields[22]
	s.args = fields[48]
	return s, nil
}

// readProcFile returns up to limit bytes of a file in /proc, or "" if it cannot be read.
func readProcFile(path string, limit int) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = unix.Close(fd) }()
	for size := min(2048, limit); ; size = limit {
		buf := make([]byte, size)
		n, err := unix.Pread(fd, buf, 0)
		if err != nil {
			return ""
		}
		if n < size || size == limit {
			return string(buf[:n])
		}
	}
}
