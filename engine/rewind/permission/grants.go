// Package permission gives a directory's owner temporary access to it, so that undo and restore work after a
// command has removed permissions. Of stet's packages it imports only platform.
package permission

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"stet/platform"
)

// OwnerAll is the permissions that a directory's owner needs in order to list and modify it.
const OwnerAll platform.Mode = 0o700

// The permissions that a caller of [Grants.Grant] can require.
const (
	Search     platform.Mode = 0o100
	ReadSearch platform.Mode = 0o500
)

// Modes maps each directory that has a grant to its mode before the grant.
type Modes map[platform.FileID]platform.Mode

// Grants tracks the directories that have temporarily been given [OwnerAll]. It is safe for concurrent use.
type Grants struct {
	mu    sync.Mutex
	modes Modes
	// directories holds a descriptor for each grant that Revoke reverts, because the directory may be renamed.
	directories map[platform.FileID]platform.Dir
	released    []platform.FileID
}

// NewGrants returns a tracker that also knows the inherited grants, which another tracker made and revokes.
func NewGrants(inherited Modes) *Grants {
	g := &Grants{modes: Modes{}, directories: map[platform.FileID]platform.Dir{}}
	for id, mode := range inherited {
		g.modes[id] = mode
	}
	return g
}

// IsEnforced reports whether permission bits restrict this process.
func IsEnforced() bool { return os.Geteuid() > 0 }

// Grant adds [OwnerAll] to dir if this user owns it and lacks one of the required permissions. If that fails,
// the access that needs the permission reports the error.
func (g *Grants) Grant(dir platform.Dir, required platform.Mode) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// Unlike the name ".", this path needs no search permission on dir.
	self := dir.ShortPath("")
	stat, err := platform.StatPath(self)
	if err != nil || int(stat.UID) != os.Geteuid() || stat.Mode&required == required {
		return
	}
	mode := stat.Mode & platform.ModePerm
	if err := os.Chmod(self, toFileMode(mode|OwnerAll)); err != nil {
		return
	}
	duplicate, err := dir.OpenDescendant(".")
	if err != nil {
		_ = os.Chmod(self, toFileMode(mode))
		return
	}
	g.modes[stat.ID], g.directories[stat.ID] = mode, duplicate
}

// GrantAncestors grants search permission on the absolute path and on each directory above it.
// It stops at the first directory for which isExcluded returns true.
func (g *Grants) GrantAncestors(path string, isExcluded func(directory string) bool) (reached bool) {
	if parent := filepath.Dir(path); parent != path && !g.GrantAncestors(parent, isExcluded) {
		return false
	}
	if isExcluded(path) {
		return false
	}
	dir, err := platform.OpenDir(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	g.Grant(dir, Search)
	return true
}

// Modes returns the original mode of each directory that has a grant.
func (g *Grants) Modes() Modes {
	g.mu.Lock()
	defer g.mu.Unlock()
	return NewGrants(g.modes).modes
}

// Has reports whether the directory id has a grant.
func (g *Grants) Has(id platform.FileID) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, granted := g.modes[id]
	return granted
}

// Mask replaces the permissions in stat, which may be nil, with those that the directory had before its grant.
func (g *Grants) Mask(stat *platform.Stat) {
	if stat == nil || stat.Kind() != platform.KindDir {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if mode, granted := g.modes[stat.ID]; granted {
		stat.Mode = stat.Mode&^platform.ModePerm | mode
	}
}

// Release forgets the grants of the directories ids, whose modes the caller has set.
func (g *Grants) Release(ids ...platform.FileID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, id := range ids {
		if dir, owned := g.directories[id]; owned {
			dir.Close()
		} else if _, inherited := g.modes[id]; inherited {
			g.released = append(g.released, id)
		}
		delete(g.directories, id)
		delete(g.modes, id)
	}
}

// Released returns the inherited grants that were released, which their tracker must not revoke.
func (g *Grants) Released() []platform.FileID {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.released
}

// Revoke restores the original mode of each directory that this tracker granted and did not release.
func (g *Grants) Revoke() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	var errs []error
	for id, dir := range g.directories {
		if err := os.Chmod(dir.ShortPath(""), toFileMode(g.modes[id])); err != nil {
			path, _ := dir.Path()
			errs = append(errs, fmt.Errorf("restore mode %04o of %s: %w", g.modes[id], path, err))
		}
		dir.Close()
		delete(g.directories, id)
		delete(g.modes, id)
	}
	return errors.Join(errs...)
}

func toFileMode(mode platform.Mode) os.FileMode {
	result := os.FileMode(mode) & os.ModePerm
	specialBits := map[platform.Mode]os.FileMode{0o4000: os.ModeSetuid, 0o2000: os.ModeSetgid, 0o1000: os.ModeSticky}
	for bit, flag := range specialBits {
		if mode&bit != 0 {
			result |= flag
		}
	}
	return result
}
