package platform

import (
	"slices"
	"strconv"
	"strings"
)

// ListDescendants returns the live descendants of ancestor, each parent before its children.
func ListDescendants(ancestor PID) []Process {
	children := map[PID][]PID{}
	for _, name := range readDirNames("/proc") {
		pid, err := strconv.ParseInt(name, 10, 32)
		if err != nil {
			continue
		}
		if parent, _, err := ReadParent(PID(pid)); err == nil {
			children[parent] = append(children[parent], PID(pid))
		}
	}
	var descendants []Process
	for queue := children[ancestor]; len(queue) > 0; queue = queue[1:] {
		pid := queue[0]
		queue = append(queue, children[pid]...)
		delete(children, pid) // a reused PID could form a cycle
		if process, err := ReadProcess(pid); err == nil && !IsZombie(pid) {
			descendants = append(descendants, process)
		}
	}
	return descendants
}

// blockingFunctions are parts of the names of the kernel functions in which a thread waits for a FUSE server or a
// seccomp supervisor, either directly or behind another thread's lookup or inode lock.
var blockingFunctions = []string{"request_wait_answer", "fuse", "seccomp", "d_alloc_parallel", "lookup", "rwsem"}

// ListBlockedThreads returns the threads of this process that wait for a FUSE server or a seccomp supervisor.
func ListBlockedThreads() []BlockedThread {
	var threads []BlockedThread
	for _, id := range readDirNames("/proc/self/task") {
		directory := "/proc/self/task/" + id
		function := readProcFile(directory+"/wchan", 128)
		if slices.ContainsFunc(blockingFunctions, func(part string) bool { return strings.Contains(function, part) }) {
			_, switchCounts, _ := strings.Cut(readProcFile(directory+"/status", 16<<10), "voluntary_ctxt_switches:")
			threads = append(threads, BlockedThread{ID: id, SwitchCounts: switchCounts})
		}
	}
	return threads
}
