package policy

import (
	"slices"
	"strings"
)

// IsFastForwardSeries is [IsFastForward] for a ref that may have been updated several times: the last lines of
// reflogTail must lead from oldValue to newValue, and each must keep every commit reachable.
func IsFastForwardSeries(oldValue, newValue, reflogTail string) bool {
	for _, line := range slices.Backward(strings.Split(strings.TrimSuffix(reflogTail, "\n"), "\n")) {
		if IsFastForward(oldValue, newValue, line) {
			return true
		}
		previousValue, _, _ := strings.Cut(line, " ")
		if !IsFastForward(previousValue, newValue, line) {
			break
		}
		newValue = previousValue
	}
	return false
}
