package platform

// MountEntry is a line of the mount table.
type MountEntry struct {
	Point, Source, Type string
	Options             string
	Dev                 uint64 // 0 if the table does not report it

	// Only Linux reports these.
	ID, ParentID int
	Root         string // the filesystem's directory that is mounted: "/", except for a bind mount
	ReadOnly     bool
}
