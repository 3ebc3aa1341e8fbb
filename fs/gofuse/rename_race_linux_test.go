package gofuse_test

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"testing"
	"time"

	"stet/cmd/stet/stettest"
)

// renameRaceProgram changes files through descriptors while another thread keeps renaming their directory.
const renameRaceProgram = `
import os, threading
descriptors = [os.open(f"d0/{i}", os.O_RDWR) for i in range(300)]
def change_files(part):
    for i, fd in enumerate(part):
        os.pwrite(fd, b"x", 0) if i % 2 else os.ftruncate(fd, 1)
threads = [threading.Thread(target=change_files, args=(descriptors[i::3],)) for i in range(3)]
os.rename("d0", "d1")
for thread in threads: thread.start()
index = 1
while any(thread.is_alive() for thread in threads):
    os.rename(f"d{index}", f"d{index + 1}"); index += 1
`

func TestEntriesHaveCurrentPathDuringDirectoryRename(t *testing.T) {
	skipIfShort(t)
	output := stettest.New(t).Run(t, "bash", "-ec", `
		mkdir d0; for i in {0..299}; do echo content >d0/$i; done
		stet run --no-guard -- python3 -c "$0" >&2
		for id in $(stet list --all --json | jq -r '.[].id'); do stet show --all --json $id; done |
			jq -s '[.[].entries[]]'`, renameRaceProgram)
	type entry struct {
		Op, Path string
		Time     time.Time
	}
	var entries []entry
	if err := json.Unmarshal([]byte(output), &entries); err != nil {
		t.Fatal(err)
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.Time.UnixNano(), b.Time.UnixNano()) })
	directory, changeCount := "d0", 0
	for _, e := range entries {
		if e.Op == "rename" {
			directory = e.Path
			continue
		}
		changeCount++
		if path.Dir(e.Path) != directory {
			t.Errorf("%s of %s is recorded after the rename to %s", e.Op, e.Path, directory)
		}
	}
	if changeCount != 300 {
		t.Errorf("%d changes are recorded, expected 300", changeCount)
	}
}
