package platform_test

import (
	"bufio"
	"io"
	"os/exec"
	"testing"

	"stet/platform"
)

// After many checks IsUnchanged uses the fast check, which must detect the same changes.
func TestThreadDetectsExecAndGroupChange(t *testing.T) {
	if testing.Short() {
		t.Skip("needs perl")
	}
	for name, change := range map[string]string{
		"the same program again": `exec $^X, "-e", '$| = 1; print "\n"; <STDIN>'`,
		"another group":          `setpgrp; print "\n"; <STDIN>`,
	} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.Command("perl", "-e", `$| = 1; print "\n"; sysread STDIN, $_, 1; `+change)
			in, out := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
			requireNoError(t, cmd.Start())
			defer func() {
				requireNoError(t, in.Close())
				requireNoError(t, cmd.Wait())
			}()
			must(out.ReadByte())
			thread := must(platform.OpenThread(platform.PID(cmd.Process.Pid)))
			defer thread.Close()
			must(thread.ReadProcess())
			for range 100 {
				expectEqual(t, "unchanged before", thread.IsUnchanged(), true)
			}
			must(io.WriteString(in, "\n"))
			changed := make(chan struct{})
			go func() {
				_, _ = out.ReadByte()
				close(changed)
			}()
			for waiting := true; waiting; thread.IsUnchanged() {
				select {
				case <-changed:
					expectEqual(t, "unchanged afterwards", thread.IsUnchanged(), false)
					waiting = false
				default:
				}
			}
		})
	}
}
