package gitdir

import (
	"strconv"
	"strings"
	"time"
)

// MinReflogLineSize is less than the size of any line of a reflog, which begins with two object IDs.
const MinReflogLineSize = 4 * SHA1Size

// RefUpdate is the net change that some lines of a reflog record. A value is "" where the ref did not exist.
type RefUpdate struct {
	OldValue, NewValue  ObjectID
	FirstTime, LastTime time.Time // in whole seconds
}

// ParseRefUpdate parses consecutive lines of a reflog. It returns false if there are none, or one is malformed.
func ParseRefUpdate(lines []byte) (update RefUpdate, isValid bool) {
	for line := range strings.Lines(string(lines)) {
		identity, _, _ := strings.Cut(line, "\t")
		fields := strings.Fields(identity)
		if len(fields) < 4 || len(fields[0]) != len(fields[1]) || !isHexadecimal(fields[0]+fields[1]) {
			return RefUpdate{}, false
		}
		seconds, err := strconv.ParseInt(fields[len(fields)-2], 10, 64)
		if err != nil {
			return RefUpdate{}, false
		}
		update.NewValue, update.LastTime = ParseRefValue([]byte(fields[1])), time.Unix(seconds, 0)
		if !isValid {
			update.OldValue, update.FirstTime, isValid = ParseRefValue([]byte(fields[0])), update.LastTime, true
		}
	}
	return update, isValid
}

// ParseRefValue returns the object that a loose ref or a line of packed-refs names, or "".
func ParseRefValue(content []byte) ObjectID {
	if ids := ParseObjectIDs(content); len(ids) > 0 {
		return ids[0]
	}
	return ""
}
