package format

import (
	"bytes"
	"slices"

	"stet/platform"
)

// State is a file's metadata at one time.
type State struct {
	Kind  platform.Kind   `json:"kind"`
	Mode  platform.Mode   `json:"mode"` // permissions only
	UID   uint32          `json:"uid"`
	GID   uint32          `json:"gid"`
	Size  int64           `json:"size"` // 0 for all but regular files
	Mtime platform.Time   `json:"mtime"`
	Ctime platform.Time   `json:"ctime"`
	ID    platform.FileID `json:"id"`
	Links uint32          `json:"links,omitempty"` // only for a regular file with several
	Flags uint32          `json:"flags,omitempty"`
	Rdev  uint64          `json:"rdev,omitempty"`

	// These are read only for Entry.Before, and not for a rename.
	Atime  platform.Time `json:"atime,omitzero"`
	Target Text          `json:"target,omitempty"`
	Xattrs []Xattr       `json:"xattrs,omitempty"`
}

// Xattr is an extended attribute.
type Xattr struct {
	Name  Text   `json:"name"`
	Value []byte `json:"value"`
}

// StateOf returns the fields of a state that st provides, or nil if st is nil.
func StateOf(st *platform.Stat) *State {
	if st == nil {
		return nil
	}
	s := &State{
		Kind: st.Kind(), Mode: st.Mode & platform.ModePerm, UID: st.UID, GID: st.GID,
		Mtime: st.Mtime, Ctime: st.Ctime, ID: st.ID, Flags: st.Flags, Rdev: st.Rdev,
	}
	if s.Kind == platform.KindFile {
		s.Size = st.Size
		if st.Links > 1 {
			s.Links = st.Links
		}
	}
	return s
}

// DescribeFile returns the complete state of f, whose status is st.
func DescribeFile(f platform.File, st *platform.Stat) (*State, error) { return ReadState(st, f.Xattrs) }

// ReadState is StateOf, with the atime and the extended attributes that readXattrs returns.
func ReadState(st *platform.Stat, readXattrs func() ([]platform.Xattr, error)) (*State, error) {
	s := StateOf(st)
	s.Atime = st.Atime
	xattrs, err := readXattrs()
	for _, xattr := range xattrs {
		s.Xattrs = append(s.Xattrs, Xattr{Name: Text(xattr.Name), Value: xattr.Value})
	}
	return s, err
}

// Differs reports whether st is a regular file other than the one that s describes, or another version of it.
func (s *State) Differs(st *platform.Stat) bool {
	return st.Kind() == platform.KindFile && (!IsSameFile(st.ID, s.ID) || st.Size != s.Size || st.Mtime != s.Mtime)
}

// IsSameFile compares two identities that may be separated by a reboot, which can change device numbers.
func IsSameFile(a, b platform.FileID) bool {
	return a.Ino == b.Ino && a.Birth == b.Birth && (a.Dev == b.Dev || a.Birth != 0)
}

// HasSameXattrs reports whether a and b hold the same attributes, in any order.
func HasSameXattrs(a, b []Xattr) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(x Xattr) bool {
		return !slices.ContainsFunc(b, func(y Xattr) bool { return x.Name == y.Name && bytes.Equal(x.Value, y.Value) })
	})
}
