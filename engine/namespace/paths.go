package namespace

import (
	"iter"
	"slices"
	"strings"

	"stet/engine/format"
)

// FindSlot returns the slot that path names, or [None].
func (t *Tree) FindSlot(path format.Path) ID {
	dir := t.Find(path.Parent())
	if dir == None {
		return None
	}
	return t.LookupSlot(dir, path.Base())
}

// SplitPath returns the root that path starts from, and its components.
func SplitPath(path format.Path) (root ID, names iter.Seq[string]) {
	switch {
	case path == ".":
		return Workspace, slices.Values([]string(nil))
	case path.IsExternal():
		root = Outside
	}
	return root, strings.SplitSeq(strings.TrimSuffix(string(path), "/"), "/")
}

// Find returns the file that is at path now, or [None].
func (t *Tree) Find(path format.Path) ID {
	id, names := SplitPath(path)
	for name := range names {
		id = t.LookupChild(id, name)
		if id == None {
			break
		}
	}
	return id
}

// CurrentSlot returns the slot that the file id occupies, or its original slot if it has been removed.
func (t *Tree) CurrentSlot(id ID) ID {
	if at := t.Node(id).Slot; at != None {
		return at
	}
	return id
}

// CurrentParent returns the parent directory of [Tree.CurrentSlot].
func (t *Tree) CurrentParent(id ID) ID { return t.Node(t.CurrentSlot(id)).Parent }

// CurrentPath returns the path of [Tree.CurrentSlot].
func (t *Tree) CurrentPath(id ID) format.Path { return t.buildPath(t.CurrentSlot(id), t.CurrentSlot) }

// DestinationPath returns the path of the original slot of id, with its ancestors in their current slots.
func (t *Tree) DestinationPath(id ID) format.Path { return t.buildPath(id, t.CurrentSlot) }

// OriginalPath returns the path of id once it and its ancestors are in their original slots.
func (t *Tree) OriginalPath(id ID) format.Path {
	return t.buildPath(id, func(dir ID) ID { return dir })
}

func (t *Tree) buildPath(slot ID, slotOf func(dir ID) ID) format.Path {
	if slot == Workspace {
		return "."
	}
	var reversed []byte
	for ; slot > Outside; slot = slotOf(t.Node(slot).Parent) {
		start := len(reversed)
		reversed = append(reversed, t.getNameBytes(slot)...)
		slices.Reverse(reversed[start:])
		reversed = append(reversed, '/')
	}
	reversed = reversed[:len(reversed)-1]
	slices.Reverse(reversed)
	if slot == Outside && !slices.Contains(reversed, '/') {
		reversed = append(reversed, '/')
	}
	return format.Path(reversed)
}

// IsWithin reports whether the file id is dir, or is currently below dir.
func (t *Tree) IsWithin(id, dir ID) bool {
	for id != None && id != dir {
		id = t.CurrentParent(id)
	}
	return id == dir
}

// ListDeepestFirst returns the files that match predicate, each before its current parent.
func (t *Tree) ListDeepestFirst(predicate func(*Node) bool) []ID {
	var found []ID
	depths := map[ID]int{}
	for id := range t.Count {
		if predicate(t.Node(id)) {
			found = append(found, id)
			for dir := id; dir != None; dir = t.CurrentParent(dir) {
				depths[id]++
			}
		}
	}
	slices.SortStableFunc(found, func(a, blocker ID) int { return depths[blocker] - depths[a] })
	return found
}
