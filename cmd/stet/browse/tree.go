package browse

import (
	"cmp"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/review"
)

const (
	// maxExpandedRows is the number of rows up to which a tree is initially expanded.
	maxExpandedRows = 40
	// A transaction with more than maxListedEntries entries is listed only to truncatedDepth, to save memory.
	maxListedEntries = 100_000
	truncatedDepth   = 2
)

// node is a file or a directory in one item.
type node struct {
	path      format.Path
	change    *history.Change // its first capture, else its first entry; nil for an intermediate directory
	netChange *review.Change  // nil in the tree of a transaction; otherwise change is its cause
	parent    *node
	children  []*node
	depth     int

	captureCount, fileCount int // including descendants
	onlyCopyCount           int // likewise
	bytes                   int64
	isTruncated             bool // descendants are counted, but have no nodes
	isExpanded              bool
	selectedCount           int // at most captureCount
}

// getOrCreateNode returns the node for p, and creates it and its ancestors if they are missing.
func getOrCreateNode(nodes map[format.Path]*node, p format.Path) *node {
	if n, ok := nodes[p]; ok {
		return n
	}
	parent := nodes["."]
	if p.Parent() != p {
		parent = getOrCreateNode(nodes, p.Parent())
	}
	n := &node{path: p, parent: parent, depth: parent.depth + 1}
	nodes[p], parent.children = n, append(parent.children, n)
	return n
}

// insertChange adds change to the tree. If isTruncated is set, a path deeper than truncatedDepth is only counted in its
// ancestor's totals.
func insertChange(nodes map[format.Path]*node, change history.Change, isTruncated bool) {
	names := strings.SplitN(string(change.Path), "/", truncatedDepth+1)
	if !isTruncated || len(names) <= truncatedDepth || change.Path.IsExternal() {
		getOrCreateNode(nodes, change.Path).setChange(change)
		return
	}
	n := getOrCreateNode(nodes, format.Path(strings.Join(names[:truncatedDepth], "/")))
	n.isTruncated = true
	if change.Op.IsDestructive() {
		n.addToTotals(&change)
	}
}

func insertNetChange(nodes map[format.Path]*node, change *review.Change) {
	n := getOrCreateNode(nodes, change.Path)
	if !n.isCaptured() {
		n.netChange, n.change = change, change.Cause()
	}
}

func (n *node) addToTotals(change *history.Change) {
	n.captureCount, n.bytes = n.captureCount+1, n.bytes+change.Size()
	if !change.IsDirectory() {
		n.fileCount++
	}
}

func (n *node) isCaptured() bool {
	if n.netChange != nil {
		return n.netChange.Loss != nil
	}
	return n.change != nil && n.change.Op.IsDestructive()
}

func (n *node) isDirectory() bool {
	return len(n.children) > 0 || n.change == nil || n.change.IsDirectory()
}

func (n *node) setChange(change history.Change) {
	if n.change == nil || !n.isCaptured() && change.Op.IsDestructive() {
		n.change = &change
	}
	n.change.Shrinkage = max(n.change.Shrinkage, change.Shrinkage)
}

// finalizeTree computes the totals, sorts only copies and then captures first, and expands nodes breadth-first up to
// maxExpandedRows.
func (n *node) finalizeTree() {
	n.computeTotals()
	rows := len(n.children)
	for queue := slices.Clone(n.children); len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; rows+len(next.children) <= maxExpandedRows || rows == next.depth {
			next.isExpanded, rows = true, rows+len(next.children)
			queue = append(queue, next.children...)
		}
	}
}

func (n *node) computeTotals() {
	if n.isCaptured() {
		n.addToTotals(n.change)
	}
	if n.netChange != nil && n.netChange.IsOnlyCopy() {
		n.onlyCopyCount++
	}
	for _, child := range n.children {
		child.computeTotals()
		n.onlyCopyCount += child.onlyCopyCount
		n.captureCount, n.fileCount, n.bytes = n.captureCount+child.captureCount, n.fileCount+child.fileCount,
			n.bytes+child.bytes
	}
	slices.SortFunc(n.children, func(a, b *node) int {
		return cmp.Or(cmp.Compare(min(b.onlyCopyCount, 1), min(a.onlyCopyCount, 1)),
			cmp.Compare(min(b.captureCount, 1), min(a.captureCount, 1)), cmp.Compare(a.path, b.path))
	})
}

// appendVisibleRows appends the descendants of n that have no collapsed ancestor below n.
func (n *node) appendVisibleRows(rows []*node) []*node {
	for _, child := range n.children {
		rows = append(rows, child)
		if child.isExpanded {
			rows = child.appendVisibleRows(rows)
		}
	}
	return rows
}

// toggleSelection selects every capture at or under n, or deselects them if all were selected.
func (n *node) toggleSelection() {
	before := n.selectedCount
	n.setSelected(before < n.captureCount)
	for ancestor := n.parent; ancestor != nil; ancestor = ancestor.parent {
		ancestor.selectedCount += n.selectedCount - before
	}
}

func (n *node) setSelected(isSelected bool) {
	n.selectedCount = 0
	if isSelected {
		n.selectedCount = n.captureCount
	}
	for _, child := range n.children {
		child.setSelected(isSelected)
	}
}

// getSelection returns the selected nodes and their file count. A directory represents its descendants only if
// isUnfiltered is set, because a search or a review hides some of them.
func (n *node) getSelection(isUnfiltered bool) (nodes []*node, fileCount int) {
	if n.selectedCount == 0 {
		return nil, 0
	}
	if n.selectedCount == n.captureCount && n.parent != nil && (isUnfiltered || len(n.children) == 0) {
		return []*node{n}, n.fileCount
	}
	if n.selectedCount == n.captureCount && n.netChange != nil && n.isCaptured() { // a directory has replaced a file
		nodes, fileCount = []*node{n}, 1
	}
	for _, child := range n.children {
		childNodes, count := child.getSelection(isUnfiltered)
		nodes, fileCount = append(nodes, childNodes...), fileCount+count
	}
	return nodes, fileCount
}
