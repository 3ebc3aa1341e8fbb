package snapshot

import (
	"iter"
	"strings"

	"stet/engine/format"
	"stet/platform"
	"stet/platform/dirwatch"
)

// node is one name in the index. Its stat is zero for an extra path that does not exist, and for a name that could
// not be examined, which has a gap.
type node struct {
	name    string
	stat    platform.Stat
	content blob       // of a captured regular file that is not empty
	details *details   // nil if there are none
	dir     *directory // nil unless it is a directory that has been listed
	gap     Reason     // why the last scan did not cover it, or empty

	isCaptured bool // content and details belong to stat
	isRacy     bool // its content or listing may have changed again without a change of its timestamps

	// These are not saved.
	isMissing bool // the pack of content is not in the store
	needsCopy bool
}

// details is the metadata that a stat does not return.
type details struct {
	target format.Text
	xattrs []format.Xattr
}

// directory is a listing. The top directory lists the scanned paths: "." and each extra path.
type directory struct {
	nodes []node // sorted by name
	// savedKey is the key under which the index file has exactly these nodes, or empty.
	savedKey string
	// hasChanges reports that the walker found a difference or a file to copy, at any depth.
	hasChanges bool
	// token is current while no event contradicts nodes.
	token dirwatch.Token
	// isStale reports that a partial walk must examine the directory, or one below it.
	isStale bool
}

// list returns the nodes of d, which may be nil.
func (d *directory) list() []node {
	if d == nil {
		return nil
	}
	return d.nodes
}

// find returns the node called name, or nil. d may be nil.
func (d *directory) find(name string) *node {
	nodes := d.list()
	low, high := 0, len(nodes)
	for low < high { // slices.BinarySearchFunc would copy a node for each comparison
		middle := (low + high) / 2
		switch order := strings.Compare(nodes[middle].name, name); {
		case order == 0:
			return &nodes[middle]
		case order < 0:
			low = middle + 1
		default:
			high = middle
		}
	}
	return nil
}

// location is a node with the directory that lists it.
type location struct {
	*node
	parent     *directory
	parentPath format.Path // empty for the top directory
}

func (l location) getPath() format.Path { return joinPath(l.parentPath, l.name) }

// joinPath returns the path of name in parent, which is empty for the top directory.
func joinPath(parent format.Path, name string) format.Path {
	if parent == "" {
		return format.Path(name)
	}
	return parent.Join(name)
}

// walkNodes yields every node below top, each directory before its children.
func walkNodes(top *directory) iter.Seq[location] {
	return func(yield func(location) bool) { top.yieldNodes("", yield) }
}

func (d *directory) yieldNodes(path format.Path, yield func(location) bool) bool {
	for index := range d.list() {
		n := &d.nodes[index]
		if !yield(location{node: n, parent: d, parentPath: path}) {
			return false
		}
		if n.dir != nil && !n.dir.yieldNodes(joinPath(path, n.name), yield) {
			return false
		}
	}
	return true
}

func (n *node) getKind() platform.Kind { return n.stat.Kind() }
func (n *node) isFile() bool           { return n.stat.Mode&platform.ModeType == platform.ModeFile }
func (n *node) isDirectory() bool      { return n.stat.Mode&platform.ModeType == platform.ModeDir }
func (n *node) isAbsent() bool         { return n.stat.Mode == 0 }

// getBaseName returns the last element of the name, which is a path for a node of the top directory.
func (n *node) getBaseName() string { return format.Path(n.name).Base() }

// hasContent reports whether the store has what stat describes.
func (n *node) hasContent() bool { return n.isCaptured && !n.isMissing }

// adoptContent makes n refer to what was captured for source.
func (n *node) adoptContent(source *node) {
	n.content, n.details = source.content, source.details
	n.isCaptured, n.isMissing, n.isRacy = source.isCaptured, source.isMissing, source.isRacy
}

// dropContent makes n a gap.
func (n *node) dropContent(reason Reason) {
	n.adoptContent(&node{})
	n.gap = reason
}

func (n *node) getDetails() details {
	if n.details == nil {
		return details{}
	}
	return *n.details
}

// getState returns the complete state of n, for an entry's Before.
func (n *node) getState() *format.State {
	state, details := format.StateOf(&n.stat), n.getDetails()
	state.Atime, state.Target, state.Xattrs = n.stat.Atime, details.target, details.xattrs
	return state
}

// extractDetails returns the details of state, or nil if it has none.
func extractDetails(state *format.State) *details {
	if state.Target == "" && len(state.Xattrs) == 0 {
		return nil
	}
	return &details{target: state.Target, xattrs: state.Xattrs}
}

func hasSameXattrs(a, b *node) bool {
	return format.HasSameXattrs(a.getDetails().xattrs, b.getDetails().xattrs)
}

// isSameInode reports whether a and b describe one file.
func isSameInode(a, b *platform.Stat) bool {
	return format.IsSameFile(a.ID, b.ID) && a.Mode&platform.ModeType == b.Mode&platform.ModeType
}

// isSameVersion reports whether nothing shows a change between a and b.
func isSameVersion(a, b *platform.Stat) bool {
	return isSameInode(a, b) && a.Ctime == b.Ctime && a.Links == b.Links && hasSameSizeAndMtime(a, b) &&
		hasSamePermissions(a, b)
}

func hasSameSizeAndMtime(a, b *platform.Stat) bool { return a.Size == b.Size && a.Mtime == b.Mtime }

func hasSamePermissions(a, b *platform.Stat) bool {
	return a.Mode == b.Mode && a.UID == b.UID && a.GID == b.GID && a.Flags == b.Flags
}

// normalizeID returns a map key that is equal for identities that [format.IsSameFile] considers equal.
func normalizeID(id platform.FileID) platform.FileID {
	if id.Birth != 0 {
		id.Dev = 0
	}
	return id
}
