//go:build !linux

package platform

// OpenDescendant opens the directory at a clean, slash-separated path below d, following no symlink.
func (d Dir) OpenDescendant(path string) (Dir, error) { return d.openByComponents(path) }
