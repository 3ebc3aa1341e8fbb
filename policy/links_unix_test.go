//go:build unix

package policy

import (
	"os"
	"testing"
)

func TestSymlinkedRoot(t *testing.T) {
	_, options := newHome(t)
	requireNoError(t, os.Symlink("data/raw", "link"))
	options.Protect = []string{"link"}
	checkDecisions(t, loadRules(t, options),
		decisionCase{Unlink, "ws/link", Preexisting, "git", Sealed},
		decisionCase{Unlink, "ws/data/raw/a", Preexisting, "git", Sealed},
	)
}
