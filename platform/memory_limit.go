package platform

import (
	"runtime"
	"runtime/debug"
)

// LimitMemoryGrowth makes the process collect garbage more often instead of growing by more than the state of a plan
// or a diff of 2,000,000 entries, until restore is called. It is no hard limit. That state has few pointers, so a
// collection is cheap.
func LimitMemoryGrowth() (restore func()) {
	const maxGrowthBytes = 150 << 20
	initialBytes := getHeldBytes()
	previousLimit := debug.SetMemoryLimit(initialBytes + maxGrowthBytes)
	return func() {
		if getHeldBytes() > initialBytes+maxGrowthBytes/2 {
			debug.FreeOSMemory() // otherwise the next collection would start at twice the size of the dead state
		}
		debug.SetMemoryLimit(previousLimit)
	}
}

// getHeldBytes returns the memory that the runtime has not returned to the system.
func getHeldBytes() int64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.Sys - stats.HeapReleased)
}
