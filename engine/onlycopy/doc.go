// Package onlycopy decides whether a version of a file is the only copy of its bytes. It is, unless the same bytes are
// committed in git, still exist in the workspace, or lie in a dependency or cache directory. A version that cannot be
// checked, because of an error, a limit or a missing git, is an only copy.
//
// It reads the workspace by path and starts git there, so a server must not call it for a directory that it has
// mounted. Of stet's packages it imports only platform and engine/format.
package onlycopy
