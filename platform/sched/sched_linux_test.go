package sched

import (
	"math"
	"os"
	"testing"
	"time"
)

func TestExceedsCPUCount(t *testing.T) {
	const cpuCount = 2
	for loadavg, expected := range map[string]bool{
		"9.00 9.00 9.00 2/345 6789\n": false,
		"0.00 0.00 0.00 3/345 6789\n": true,
		"":                            true,
	} {
		if actual := exceedsCPUCount([]byte(loadavg), cpuCount); actual != expected {
			t.Errorf("exceedsCPUCount(%q, %d) = %v, expected %v", loadavg, cpuCount, actual, expected)
		}
	}
}

func TestKernelLoadavgParses(t *testing.T) {
	loadavg, err := os.ReadFile("/proc/loadavg")
	if err != nil || exceedsCPUCount(loadavg, math.MaxInt) {
		t.Errorf("parse /proc/loadavg: text %q, read error %v", loadavg, err)
	}
}

func TestWatchdogExpiresAfterEachReset(t *testing.T) {
	const timeout = 5 * time.Millisecond
	watchdog, err := NewWatchdog(timeout)
	if err != nil {
		t.Fatal(err)
	}
	defer watchdog.Close()
	for range 3 {
		start := time.Now()
		watchdog.Reset()
		watchdog.Wait()
		if elapsed := time.Since(start); elapsed < timeout {
			t.Errorf("Wait returned after %v, expected at least %v", elapsed, timeout)
		}
	}
	watchdog.Stop()
	watchdog.Wait()
}
