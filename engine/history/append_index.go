package history

import (
	"errors"
	"io"

	"stet/engine/format"
	"stet/platform"
)

// ErrNoCopy reports that the content of a file was changed without a capture.
var ErrNoCopy = errors.New("it was changed where stet could not see, so there is no copy of its earlier content")

// AppendIndex maps each state in which an append first found a file to the checksum of the file's tail. An append
// captures nothing, because the earlier content is a prefix of the later one. The checksum detects an unrecorded edit
// that breaks this rule.
type AppendIndex map[appendKey]format.Checksum

type appendKey struct {
	file platform.FileID
	size int64
}

// Add indexes entry if it is an append. entry may be nil.
func (x AppendIndex) Add(entry *format.Entry) {
	if entry == nil || entry.Op != format.OpAppend {
		return
	}
	key := appendKey{entry.Before.ID, entry.Before.Size}
	if _, exists := x[key]; !exists {
		x[key] = entry.TailChecksum
	}
}

// IsPrefix reports whether appends alone can have turned the file with the state previous into content, which has the
// given size.
func (x AppendIndex) IsPrefix(previous *format.State, content io.ReaderAt, size int64) bool {
	checksum, hasAppend := x[appendKey{previous.ID, previous.Size}]
	if !hasAppend {
		return size == previous.Size || previous.Size == 0
	}
	return size >= previous.Size && (checksum == 0 || checksum == format.ComputeTailChecksum(content, previous.Size))
}
