package runner

import (
	"fmt"
	"slices"
	"strings"

	"stet/platform/pathutil"
	"stet/policy"
)

// maxListedRoots bounds the paths that reportUnenforcedRoots names, since a pattern can match thousands.
const maxListedRoots = 3

// reportUnenforcedRoots names the roots from --protect and the protect lists in which layers refuse nothing.
func (r *runner) reportUnenforcedRoots(rules *policy.Rules, layers Layers) {
	if layers.Guarded {
		return
	}
	userRules := rules.SelectUserRoots()
	if userRules == nil {
		return
	}
	var paths []string
	for _, root := range slices.Concat(userRules.Roots, userRules.SortedRoots) {
		path := root.Path
		if !pathutil.IsWithin(path, r.location.Root) {
			path = pathutil.Canonical(path) // it may be an alias of a path in the workspace
		}
		if !layers.Mounted || !pathutil.IsWithin(path, r.location.Root) {
			paths = append(paths, policy.Quote(string(r.location.Path(path))))
		}
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if len(paths) == 0 {
		return
	}
	if len(paths) > maxListedRoots {
		paths = append(paths[:maxListedRoots], fmt.Sprintf("and %d more", len(paths)-maxListedRoots))
	}
	condition := "without a mount or the guard"
	if layers.Mounted {
		condition = "outside the workspace without the guard"
	}
	r.options.Notify(fmt.Sprintf("protected, but %s only an agent's hooks can refuse `rm` there: %s",
		condition, strings.Join(paths, ", ")))
}
