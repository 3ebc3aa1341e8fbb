//go:build unix

package platform

import (
	"slices"

	"stet/platform/pathutil"
)

// findListedName finds name in the directory's listing, under any case and Unicode form.
func (d Dir) findListedName(name string) string {
	names, _ := d.Names()
	if slices.Contains(names, name) {
		return name
	}
	if i := slices.IndexFunc(names, func(n string) bool { return pathutil.EqualFold(n, name) }); i >= 0 {
		return names[i]
	}
	return name
}
