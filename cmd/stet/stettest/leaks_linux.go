package stettest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
)

// cleanUpLeaks waits for the sandbox's servers to exit, then removes and reports the remaining processes and mounts.
func (s *Sandbox) cleanUpLeaks() error {
	for deadline := time.Now().Add(10 * time.Second); len(s.listProcesses()) > 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(s.Root))
	for _, pid := range s.listProcesses() {
		err = errors.Join(err, fmt.Errorf("leaked stet process %d", pid), syscall.Kill(pid, syscall.SIGKILL))
	}
	for _, m := range slices.Backward(mounts) {
		err = errors.Join(err, fmt.Errorf("leaked mount at %s", m.Mountpoint))
		if syscall.Unmount(m.Mountpoint, syscall.MNT_DETACH) != nil {
			err = errors.Join(err, exec.Command("fusermount3", "-uz", m.Mountpoint).Run())
		}
	}
	return err
}

// listProcesses returns the processes that run this test's binary with this sandbox's environment.
func (s *Sandbox) listProcesses() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if exe, _ := os.Readlink(filepath.Join("/proc", entry.Name(), "exe")); err != nil || exe != getBinaryPath() {
			continue
		}
		env, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "environ"))
		if bytes.Contains(env, []byte("STET_SANDBOX="+s.Root+"\x00")) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func isOwnedByOtherUser(path string) bool {
	var st syscall.Stat_t
	return syscall.Stat(path, &st) == nil && int(st.Uid) != os.Getuid()
}
