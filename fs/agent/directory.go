package agent

import (
	"cmp"
	"path/filepath"
)

// UserDirectory returns the path of the agent's directory for a user with the given home directory and environment.
func (a *Adapter) UserDirectory(home string, getenv func(string) string) string {
	parent := cmp.Or(getenv(a.Identity.HomeVariable), home)
	return cmp.Or(getenv(a.Identity.DirectoryVariable), filepath.Join(parent, a.Identity.Directory))
}
