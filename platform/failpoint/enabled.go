//go:build faults

package failpoint

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
)

// The configured fault, and the number of executions of its step.
var (
	fault          = strings.Fields(os.Getenv("STET_FAULT"))
	executionCount atomic.Int64
)

// Run returns the result of step, unless STET_FAULT selects this execution.
func Run(name Name, step func() error) error {
	logFile, err := os.OpenFile(os.Getenv("STET_STEPS"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, _ = fmt.Fprintln(logFile, name)
		_ = logFile.Close()
	}
	if len(fault) != 3 || fault[0] != string(name) || fault[1] != fmt.Sprint(executionCount.Add(1)) {
		return step()
	}
	switch fault[2] {
	case "eio":
		return syscall.EIO
	case "enospc":
		return syscall.ENOSPC
	case "kill-after":
		_ = step()
	}
	self, _ := os.FindProcess(os.Getpid())
	_ = self.Kill()
	select {}
}
