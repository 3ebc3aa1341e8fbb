package agent

import (
	"stet/platform"
	"stet/policy"
)

// generatedSkills is the one generated directory among the agents' files that snapshots cover.
var generatedSkills = []string{"**/skills/.system"}

// IsScannedState is [StateClassifier.IsOwnState] for a change that a snapshot scan found, whose caller is unknown.
// change.Stat returns the created or removed file. inToolCall reports that an agent's tool call made the change.
func IsScannedState(change Change, inToolCall bool) bool {
	if change.Outside {
		return matchTree(generatedSkills, change.Path)
	}
	if !inToolCall || change.Act != policy.Create && change.Act != policy.Unlink {
		return false
	}
	stat := change.Stat()
	if stat == nil || stat.Size > 0 {
		return false
	}
	isPlaceholder := stat.Kind() == platform.KindFile && stat.Mode&0o222 == 0
	return isPlaceholder || change.Act == policy.Create && matchesAnyAdapter(change.Path, getScaffolding, matchExactly)
}
