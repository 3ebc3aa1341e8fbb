package tracker

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"stet/fs/intercept"
	"stet/platform"
)

const (
	// maxCallTicks is more CPU time, in ticks of 10 ms, than a call uses before its effect is visible.
	maxCallTicks = 5
	// callTimeout is how long a call may stay pending while /proc says nothing about its thread.
	callTimeout = 30 * time.Second
)

// idleFunctions are parts of the names of kernel functions in which a thread sleeps outside any trapped call.
var idleFunctions = []string{
	"futex", "poll", "select", "nanosleep", "do_wait", "pipe_", "sigtimedwait", "sigsuspend", "pause", "wait_woken",
	"accept", "unix_stream", "kernel_clone", "vfork", "lock_inode_wait", "setlk", "wait_for_partner",
}

// threadProbe finds out from /proc whether a thread has left a call that shows no effect.
type threadProbe struct {
	firstTime  time.Time // of the first look
	firstTicks int       // the thread's CPU time then
}

// hasLeftCall reports whether the thread of call, which was told to continue, is known to have returned from it.
func (t *threadProbe) hasLeftCall(call *intercept.Call) bool {
	stat, err := readThreadFile(call.Thread, "stat")
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ESRCH) {
		return true
	}
	// The fields after the name are numbered from 3 in proc_pid_stat(5).
	const stateIndex, userTimeIndex, systemTimeIndex = 0, 14 - 3, 15 - 3
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= systemTimeIndex {
		return false
	}
	userTicks, _ := strconv.Atoi(fields[userTimeIndex])
	systemTicks, _ := strconv.Atoi(fields[systemTimeIndex])
	if t.firstTime.IsZero() {
		t.firstTime = time.Now()
		t.firstTicks = userTicks + systemTicks
	}
	// A thread stops or exits only between calls.
	if strings.ContainsAny(fields[stateIndex], "TtZX") || userTicks+systemTicks-t.firstTicks >= maxCallTicks {
		return true
	}
	if fields[stateIndex] == "R" {
		return false
	}
	return isBlockedElsewhere(call) || time.Since(t.firstTime) > callTimeout
}

// isBlockedElsewhere reports whether the thread of call sleeps in another system call.
func isBlockedElsewhere(call *intercept.Call) bool {
	if text, err := readThreadFile(call.Thread, "syscall"); err == nil {
		field, _, _ := strings.Cut(text, " ")
		number, err := strconv.Atoi(field)
		return err == nil && number != call.Number
	}
	// Yama lets only an ancestor read that file, and the server is none.
	function, _ := readThreadFile(call.Thread, "wchan")
	return slices.ContainsFunc(idleFunctions, func(part string) bool { return strings.Contains(function, part) })
}

func readThreadFile(thread platform.PID, name string) (string, error) {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/%s", thread, thread, name))
	return string(bytes.TrimSpace(content)), err
}
