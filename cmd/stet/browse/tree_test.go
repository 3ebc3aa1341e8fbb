package browse

import (
	"slices"
	"testing"

	"stet/engine/format"
	"stet/engine/history"
	"stet/platform"
)

func TestTruncatedDirectoryCountsItsDescendants(t *testing.T) {
	root := &node{}
	nodes := map[format.Path]*node{".": root}
	for _, p := range []format.Path{"a/b/c/one", "a/b/two", "a/three", "/outside/deep/down/four"} {
		change := history.Change{Entry: &format.Entry{Op: format.OpUnlink, Path: p,
			Before: &format.State{Kind: platform.KindFile, Size: 10}}}
		insertChange(nodes, change, true)
	}
	root.finalizeTree()
	if root.fileCount != 4 || root.bytes != 40 || len(nodes["a/b"].children) != 0 {
		t.Errorf("the tree has %d files, %d bytes, and %d rows in a/b", root.fileCount, root.bytes,
			len(nodes["a/b"].children))
	}
	nodes["a/b"].toggleSelection()
	if selected, files := root.getSelection(true); !slices.Equal(selected, []*node{nodes["a/b"]}) || files != 2 {
		t.Errorf("selection = %v with %d files, expected [a/b] with 2", selected, files)
	}
}
