package simulate

import (
	"path/filepath"
	"slices"

	"stet/platform/pathutil"
	"stet/policy/shell"
)

// overlay is the real filesystem plus what a command has added so far. It hides nothing that the command removes,
// because any part of a command may fail. A parameter called path is canonical; one called name need not be.
type overlay struct {
	nodes map[string]*node
}

// node is what a command has added at one path, or below it.
type node struct {
	origins     []Origin
	linkTarget  string // of a new symlink
	isDirectory bool
	children    []string // the names in it that have nodes too
}

// Origin is a file or a directory that exists before the command, and is moved, copied or linked to another path.
type Origin struct {
	Path      string
	Effect    shell.Effect
	IsUnknown bool // Path is the operand as written
}

// isOriginal reports whether the destination gets the file itself, and not a copy.
func (o Origin) isOriginal() bool { return o.Effect != shell.Copy }

// maxNodes is the node count above which a directory is transferred without the nodes below it.
const maxNodes = 100_000

// ensureNode returns the node for path, and adds it and its ancestors if they are missing.
func (o *overlay) ensureNode(path string) *node {
	if existing := o.nodes[path]; existing != nil {
		return existing
	}
	added := &node{}
	o.nodes[path] = added
	if parentPath := filepath.Dir(path); parentPath != path {
		parent := o.ensureNode(parentPath)
		parent.isDirectory = true
		parent.children = append(parent.children, filepath.Base(path))
	}
	return added
}

// getOrigins returns what has been transferred to path, alone or with an ancestor.
func (o *overlay) getOrigins(path string) (origins []Origin) {
	for ancestor := path; ancestor != filepath.Dir(ancestor); ancestor = filepath.Dir(ancestor) {
		if o.nodes[ancestor] == nil {
			continue
		}
		for _, origin := range o.nodes[ancestor].origins {
			origin.Path += path[len(ancestor):]
			if ancestor == path || !origin.IsUnknown && existsOnDisk(origin.Path) {
				origins = append(origins, origin)
			}
		}
	}
	return origins
}

// getTreeOrigins is like getOrigins, but adds what has been transferred to any descendant of path.
func (o *overlay) getTreeOrigins(path string) []Origin {
	origins := o.getOrigins(path)
	for _, descendant := range o.listDescendants(path) {
		origins = append(origins, o.nodes[filepath.Join(path, descendant)].origins...)
	}
	return origins
}

// listDescendants returns the relative paths of the nodes below directory.
func (o *overlay) listDescendants(directory string) (descendants []string) {
	if o.nodes[directory] == nil {
		return nil
	}
	for _, child := range o.nodes[directory].children {
		descendants = append(descendants, child)
		for _, descendant := range o.listDescendants(filepath.Join(directory, child)) {
			descendants = append(descendants, filepath.Join(child, descendant))
		}
	}
	return descendants
}

// recordTransfer records that the tree at from is moved, copied or linked to the path to.
func (o *overlay) recordTransfer(from, to string, effect shell.Effect) {
	if pathutil.IsWithin(to, from) {
		return
	}
	origins := o.getOrigins(from)
	if existsOnDisk(from) {
		origins = append(origins, Origin{Path: from, Effect: effect})
	}
	o.ensureNode(to).mergeSource(o.nodes[from], origins, effect)
	for _, descendant := range o.listDescendants(from) {
		if len(o.nodes) < maxNodes {
			source := o.nodes[filepath.Join(from, descendant)]
			o.ensureNode(filepath.Join(to, descendant)).mergeSource(source, source.origins, effect)
		}
	}
}

// mergeSource adds to n what effect transfers from source, which is nil for a path that only the disk has.
func (n *node) mergeSource(source *node, origins []Origin, effect shell.Effect) {
	for _, origin := range origins {
		if effect != shell.Move && origin.isOriginal() {
			origin.Effect = effect
		}
		if !slices.Contains(n.origins, origin) {
			n.origins = append(n.origins, origin)
		}
	}
	if source == nil {
		source = &node{}
	}
	n.isDirectory = n.isDirectory || source.isDirectory
	if effect == shell.Move {
		n.linkTarget = source.linkTarget
	}
}
