//go:build linux

package reliability

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

// usesLibfuse2 is true for the cgofuse mount, where the model uses only the operations that libfuse 2 supports.
var usesLibfuse2 = strings.Contains(os.Getenv("STET_TEST_TAGS"), "cgofuse")

func renameFlags() []uint {
	if usesLibfuse2 {
		return []uint{0}
	}
	return []uint{0, 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE}
}

// restrictToLibfuse2 removes fallocate from actions. After each step it closes the handles of unlinked files, and drops
// the cached pages of hard-linked files, because each of their names has a separate page cache.
func (m *model) restrictToLibfuse2(actions map[string]func(*rapid.T)) {
	delete(actions, "punch")
	count := actions[""]
	actions[""] = func(t *rapid.T) {
		count(t)
		for i, handle := range slices.Backward(m.handles) {
			var stat unix.Stat_t
			if fd := handle[mounted]; unix.Fstat(fd, &stat) != nil {
				m.closeHandle(i)
			} else if stat.Nlink > 1 {
				requireNoError(t, unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED))
			}
		}
	}
}
