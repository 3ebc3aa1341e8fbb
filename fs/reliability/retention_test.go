//go:build linux

package reliability

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

// layerFlags select the mount alone and the guard alone.
var layerFlags = []string{"--no-guard", "--no-mount"}

func forEachLayer(t *testing.T, test func(t *testing.T, runCommand string)) {
	for _, flag := range layerFlags {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			test(t, fmt.Sprintf(`stet -C "$P" run %s -- `, flag))
		})
	}
}

func (f *projectFixture) measureMegabytes(directory string) int {
	f.Helper()
	output := f.runScript(`du -sB1MB "` + directory + `" 2>/dev/null | cut -f1`)
	megabytes, err := strconv.Atoi(strings.TrimSpace(output))
	f.requireNoError(err)
	return megabytes
}

func TestRebuildsDoNotFillDisk(t *testing.T) {
	forEachLayer(t, func(t *testing.T, runCommand string) {
		fixture := newDiskFixture(t, "tmpfs", 1, 2)
		fixture.runScript(`mkdir "$P/node_modules"; echo patched >"$P/node_modules/bundle"`)
		fixture.recordOriginal()
		// 40 builds write more than the disk holds.
		output := fixture.runScript(runCommand + `sh -ec 'for _ in $(seq 40); do
			rm -r node_modules; mkdir node_modules; head -c 2M /dev/urandom >node_modules/bundle; done'`)
		if !strings.Contains(output, "have expired") {
			t.Errorf("the summary line claims that everything is kept:\n%s", output)
		}
		// The last pass of early expiry may follow the end of the run.
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
			megabytes := fixture.measureMegabytes("$DISK/store")
			if megabytes <= 11 {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("the store has %d MB, expected at most 90%% of a 10 MB budget and the reserve", megabytes)
			}
		}
		fixture.assertOriginalTree(fixture.runScript(undoLastRun))
	})
}

func TestRowUpdatesStoreOnlyChangedBlocks(t *testing.T) {
	forEachLayer(t, func(t *testing.T, runCommand string) {
		fixture := newDiskFixture(t, "tmpfs", 1, 2)
		// With this budget nothing expires early.
		fixture.runScript(`mkdir -p ~/.config/stet; echo 'budget = "1 GB"' >~/.config/stet/config.toml
			sqlite3 "$P/app.db" 'create table t as select hex(randomblob(100)) v from generate_series(1, 24000)'`)
		fixture.recordOriginal()
		fixture.runScript(runCommand + `bash -emc 'for row in $(seq 1 260 23401); do
			sqlite3 app.db "update t set v = hex(randomblob(100)) where rowid = $row"; done'`)
		if megabytes := fixture.measureMegabytes("$DISK/store"); megabytes >= 30 {
			t.Errorf("91 updates of one row take %d MB, expected less than 30", megabytes)
		}
		if history := fixture.runScript(`stet -C "$P" list --all`); strings.Contains(history, "expired") {
			t.Errorf("versions have expired:\n%s", history)
		}
		fixture.assertOriginalTree(fixture.runScript(undoLastRun))
	})
}

func TestRunWarnsAsSoonAsNothingMayExpire(t *testing.T) {
	fixture := newDiskFixture(t, "tmpfs", 1, 2)
	fixture.runScript(`head -c 12M /dev/urandom >"$P/video"`)
	fixture.recordOriginal()
	// The command ends only after it has seen the warning.
	output := fixture.runScript(`stet -C "$P" run -- sh -c 'rm video
		until grep -q budget "$DISK/stderr"; do sleep 0.1; done' \
		2>"$DISK/stderr" && cat "$DISK/stderr"`)
	if strings.Contains(output, "purge") {
		t.Errorf("the warning suggests a purge of the only copy:\n%s", output)
	}
	fixture.assertOriginalTree(fixture.runScript(undoLastRun))
}

func TestRunExplainsCopyRefusedAtFloor(t *testing.T) {
	forEachLayer(t, func(t *testing.T, runCommand string) {
		fixture := newDiskFixture(t, "tmpfs", 1, 2)
		fixture.runScript(`head -c 46M /dev/urandom >"$P/large"`)
		fixture.recordOriginal()
		output, err := fixture.tryScript(runCommand + `sh -c 'printf X 1<>large'`)
		if err == nil || !strings.Contains(output, "a copy of the old content (48 MB) would leave less than") {
			t.Errorf("the write returned %v, expected a failure that names the copy:\n%s", err, output)
		}
		fixture.assertOriginalTree(output)
	})
}

func TestGuardKeepsFilesOnTheirFilesystem(t *testing.T) {
	fixture := newDiskFixture(t, "tmpfs", 1, 2)
	output := fixture.runScript(`set -e; data=$PWD/data; mkdir "$data"; mount -t tmpfs -o size=200M tmpfs "$data"
		trap 'umount -l "$data"' EXIT
		mkdir "$data/set"; for name in a b c d; do head -c 20M /dev/urandom >"$data/set/$name"; done
		sha256sum "$data"/set/* >sums
		stet -C "$P" run -- sh -c 'rm -r "$0/set" && ! rm -r "$0"/.stet-*' "$data" 2>&1
		test "$(du -sm "$DISK/store" | cut -f1)" -le 3
		` + undoLastRun + `; sha256sum -c sums`)
	if !strings.Contains(output, "Operation not permitted") {
		t.Errorf("the object root was not protected:\n%s", output)
	}
}
