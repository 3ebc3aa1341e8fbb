package sched

import (
	"bytes"
	"runtime"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

var openLoadavg = sync.OnceValues(func() (int, error) {
	return unix.Open("/proc/loadavg", unix.O_RDONLY|unix.O_CLOEXEC, 0)
})

// IsCPUSaturated reports whether there are more runnable threads than CPUs. The calling thread is counted.
func IsCPUSaturated() bool {
	var buffer [128]byte
	fd, _ := openLoadavg()
	length, _ := unix.Pread(fd, buffer[:], 0)
	return exceedsCPUCount(buffer[:max(length, 0)], runtime.NumCPU())
}

// exceedsCPUCount compares cpuCount with the runnable count in the text of /proc/loadavg. Invalid text gives true.
func exceedsCPUCount(loadavg []byte, cpuCount int) bool {
	prefix, _, _ := bytes.Cut(loadavg, []byte("/"))
	_, field, _ := bytes.CutLast(prefix, []byte(" "))
	runnableCount, err := strconv.Atoi(string(field))
	return err != nil || runnableCount > cpuCount
}
