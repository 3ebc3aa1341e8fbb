//go:build linux

package reliability

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"stet/cmd/stet/stettest"
)

// mountCommands gives the command that mounts a fresh filesystem of each kind on $DISK.
var mountCommands = map[string]string{
	"ext4":  `truncate -s 96M image && mkfs.ext4 -q -m 0 -b 4096 image && mount -o loop image "$DISK"`,
	"xfs":   `truncate -s 320M image && mkfs.xfs -q image && mount -o loop image "$DISK"`,
	"btrfs": `truncate -s 200M image && mkfs.btrfs -q image && mount -o loop image "$DISK"`,
	"tmpfs": `mount -t tmpfs -o size=96M tmpfs "$DISK"`,
	"overlay": `mkdir lower upper work &&
		mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay "$DISK"`,
}

// newDiskFixture returns a fixture whose project and store are on a filesystem of their own, $DISK.
func newDiskFixture(t *testing.T, kind string, directoryCount, fileCount int) *projectFixture {
	sandbox := stettest.New(t)
	requireRoot(t)
	disk := filepath.Join(sandbox.Root, "disk")
	sandbox.Project = filepath.Join(disk, "project")
	sandbox.Env = append(sandbox.Env, "DISK="+disk, "STET_HOME="+filepath.Join(disk, "store"))
	fixture := &projectFixture{T: t, Sandbox: sandbox}
	fixture.runScript(`mkdir "$DISK" && ` + mountCommands[kind])
	t.Cleanup(func() {
		// A server that is finishing its hashes keeps the disk busy briefly.
		fixture.runScript(`for _ in $(seq 100); do umount -R "$DISK" 2>/dev/null && exit; sleep 0.1; done
			umount -Rl "$DISK"; false`)
	})
	return newProjectFixture(t, sandbox, directoryCount, fileCount)
}

func TestEveryFilesystem(t *testing.T) {
	for kind := range mountCommands {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			fixture := newDiskFixture(t, kind, 3, 6)
			fixture.runScript(`cd "$P"; echo linked >d0/linked; ln d0/linked d0/hardlink
				ln -s f1 d0/link; head -c 16M /dev/urandom >large`)
			fixture.recordOriginal()
			for _, p := range phases[:2] {
				fixture.runScript(p.command)
				fixture.assertNothingLost()
				fixture.assertOriginalTree(fixture.runScript(undoLastRun))
			}
			if kind != "xfs" && kind != "btrfs" {
				return
			}
			hasGrown := fixture.runScript(`used() { sync -f "$DISK"; df --output=used -BM "$DISK" | tr -dc 0-9; }
				before=$(used); stet -C "$P" run -- sh -c 'printf X 1<>large' 2>/dev/null
				echo $(($(used) - before > 8))`)
			if hasGrown != "0\n" {
				t.Error("overwriting a byte of a large file allocated over 8 MiB, expected a reflink")
			}
		})
	}
}

func TestFullDisk(t *testing.T) {
	for _, kind := range []string{"ext4", "tmpfs"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			fixture := newDiskFixture(t, kind, 2, 30)
			fixture.runScript(`head -c 4M /dev/urandom >"$P/large"; head -c 6M /dev/urandom >"$P/moved"`)
			fixture.recordOriginal()
			output := fixture.runScript(`stet -C "$P" run --no-guard -- sh -c '
				fill() { cat /dev/zero >>"$DISK/filler"; sync -f "$DISK"; cat /dev/zero >>"$DISK/filler"; } 2>/dev/null
				fill; rm -r d0 moved || exit
				fill; echo X | dd of=large conv=notrunc; dd of=large </dev/null; true'`)
			if strings.Count(output, ": No space left on device") != 2 {
				t.Errorf("calls whose capture cannot fit must fail with ENOSPC:\n%s", output)
			}
			fixture.runScript(`cat /dev/zero >>"$DISK/filler"; stet -C "$P" list | grep 'rm -r'`)
			fixture.runScript(`stet -C "$P" restore moved && cat /dev/zero >>"$DISK/filler"; test -s "$P/moved"`)
			undoOutput, _ := fixture.tryScript(undoLastRun)
			fixture.assertOriginalTree(undoOutput)
			fixture.runScript(`rm "$DISK/filler"`)
			fixture.assertNothingLost()
		})
	}
}

// TestPowerCut recovers from a copy of a live filesystem's device, taken without a sync.
func TestPowerCut(t *testing.T) {
	const fileCount = 100
	fixture := newDiskFixture(t, "ext4", 3, fileCount)
	fixture.runScript(`sync -f "$DISK"; stet mount "$P"`)
	overwrite := func(path string, sync bool) {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		fixture.requireNoError(err)
		_, err = f.WriteAt([]byte("overwritten"), 0)
		fixture.requireNoError(err)
		if sync {
			fixture.requireNoError(f.Sync())
		}
		fixture.requireNoError(f.Close())
	}
	overwrite(fixture.path("d2/f7"), true)
	overwriteTimes := map[string]time.Time{}
	for f := range fileCount {
		time.Sleep(25 * time.Millisecond) // the server's periodic sync, in another process, runs on real time
		fixture.requireNoError(os.Remove(fixture.path("d0/f%d", f)))
		overwrite(fixture.path("d1/f%d", f), false)
		overwriteTimes[fmt.Sprintf("d1/f%d", f)] = time.Now()
	}
	// Any fsync commits the filesystem's journal, which makes the moves durable without their records.
	cutTime := time.Now()
	fixture.runScript(`server=$(stet -C "$P" status --json | jq .pid); kill -STOP $server
		dd if=/dev/zero of="$DISK/other" count=1 conv=fsync status=none; cp image cut; kill -CONT $server
		stet unmount "$P"
		for _ in $(seq 100); do umount "$DISK" 2>/dev/null && break; sleep 0.1; done
		mount -o loop cut "$DISK"`)

	for _, path := range fixture.findLostFiles() {
		if filepath.Base(filepath.Dir(path)) != "d1" {
			t.Errorf("%s was moved, or overwritten and synced, and is lost", path)
		}
	}
	for _, txn := range fixture.listTransactions() {
		for _, e := range fixture.listEntries(txn.ID) {
			if _, ok := fixture.originalPaths[e.SHA256]; ok {
				delete(overwriteTimes, e.Path)
			}
		}
	}
	var oldestAge time.Duration
	for _, overwriteTime := range overwriteTimes {
		oldestAge = max(oldestAge, cutTime.Sub(overwriteTime))
	}
	t.Logf("%d of %d copies were not on the disk; the oldest was %v old", len(overwriteTimes), fileCount, oldestAge)
	if len(overwriteTimes) == fileCount {
		t.Error("the periodic sync made no copy durable")
	}
}
