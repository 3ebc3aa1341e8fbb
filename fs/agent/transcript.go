package agent

import (
	"bytes"
	"os"
	"time"

	"github.com/tidwall/gjson"
)

// transcriptTailSize is how much of a transcript is searched. Little follows an interrupted call until the next prompt.
const transcriptTailSize = 1 << 20

// CallRef locates a tool call in the transcript of its conversation.
type CallRef struct {
	Transcript string `json:"transcript"` // an absolute path
	ID         string `json:"id"`
}

// FindFailureTime returns when the call failed, or was rejected or interrupted, or else the zero time. Claude Code
// sends no event for the last two, but writes them to its transcript.
func (r CallRef) FindFailureTime() time.Time {
	info, err := os.Stat(r.Transcript)
	if err != nil || !info.Mode().IsRegular() || r.ID == "" {
		return time.Time{}
	}
	file, err := os.Open(r.Transcript)
	if err != nil {
		return time.Time{}
	}
	defer func() { _ = file.Close() }()
	tail := make([]byte, min(info.Size(), transcriptTailSize))
	byteCount, _ := file.ReadAt(tail, info.Size()-int64(len(tail)))
	for line := range bytes.Lines(tail[:byteCount]) {
		if !bytes.Contains(line, []byte(r.ID)) {
			continue
		}
		for _, block := range gjson.GetBytes(line, "message.content").Array() {
			if block.Get("tool_use_id").Str == r.ID && block.Get("is_error").Bool() {
				return gjson.GetBytes(line, "timestamp").Time()
			}
		}
	}
	return time.Time{}
}
