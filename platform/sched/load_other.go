//go:build !linux

package sched

// IsCPUSaturated returns false: only Linux reports the number of runnable threads.
func IsCPUSaturated() bool { return false }
