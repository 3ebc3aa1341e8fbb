package namespace

import (
	"encoding/binary"
	"hash/maphash"
	"iter"
)

// SlotKey is a name in a directory.
type SlotKey struct {
	Parent ID
	Name   string
}

// Rekey gives the slot id another parent and name, and so moves its file and its original path together. A file whose
// original slot had key keeps its path, but lookups no longer find that slot.
func (t *Tree) Rekey(id ID, key SlotKey) {
	node := t.Node(id)
	t.EnsureSlot(key.Parent, key.Name)
	if cell := t.findCell(node.Parent, t.Name(id)); *cell == id {
		*cell = t.addNode(node.Parent, node.name)
	}
	cell := t.findCell(key.Parent, key.Name)
	node.Parent, node.name = key.Parent, t.internName(key.Name)
	*cell = id
}

const (
	nodeChunkSize = 1 << 12
	nameChunkSize = 1 << 16
	// MaxNameLength exceeds every filesystem's limit on a name.
	MaxNameLength = 1 << 12
)

// Tree is a tree of names. It is stored in chunks, so that it grows without being copied.
type Tree struct {
	nodes  []*[nodeChunkSize]Node
	Count  ID
	names  [][]byte
	table  []ID            // slots by parent and name, with open addressing; 0 is free
	recent [1 << 14]uint32 // name offsets by hash, because a large tree repeats most names
	seed   maphash.Seed
}

// NewTree returns a tree that holds only [Workspace] and [Outside].
func NewTree() *Tree {
	tree := &Tree{table: make([]ID, 1<<8), seed: maphash.MakeSeed()}
	for range 2 {
		tree.Node(tree.addNode(None, tree.internName(""))).Flags = Known | Directory
	}
	return tree
}

// Node returns the node id.
func (t *Tree) Node(id ID) *Node { return &t.nodes[id/nodeChunkSize][id%nodeChunkSize] }

// All yields every node except the two roots, including those added during the iteration. A node comes after its
// original parent, unless [Tree.Rekey] has changed that parent.
func (t *Tree) All() iter.Seq2[ID, *Node] {
	return func(yield func(ID, *Node) bool) {
		for id := Outside + 1; id < t.Count && yield(id, t.Node(id)); {
			id++
		}
	}
}

func (t *Tree) addNode(parent ID, name uint32) ID {
	id := t.Count
	t.Count++
	if id%nodeChunkSize == 0 {
		t.nodes = append(t.nodes, new([nodeChunkSize]Node))
	}
	*t.Node(id) = Node{Parent: parent, name: name, Occupant: id, Slot: id}
	return id
}

func (t *Tree) internName(name string) uint32 {
	recent := &t.recent[maphash.String(t.seed, name)%uint64(len(t.recent))]
	if *recent != 0 && string(t.decodeName(*recent)) == name {
		return *recent
	}
	last := len(t.names) - 1
	if last < 0 || len(t.names[last])+2+len(name) > nameChunkSize {
		t.names, last = append(t.names, make([]byte, 0, nameChunkSize)), last+1
	}
	offset := last*nameChunkSize + len(t.names[last])
	t.names[last] = append(binary.LittleEndian.AppendUint16(t.names[last], uint16(len(name))), name...)
	*recent = uint32(offset)
	return *recent
}

func (t *Tree) getNameBytes(slot ID) []byte { return t.decodeName(t.Node(slot).name) }

func (t *Tree) decodeName(offset uint32) []byte {
	rest := t.names[offset/nameChunkSize][offset%nameChunkSize:]
	return rest[2 : 2+binary.LittleEndian.Uint16(rest)]
}

// Name returns the name of slot.
func (t *Tree) Name(slot ID) string { return string(t.getNameBytes(slot)) }

// findCell returns the cell of the hash table that holds the slot (parent, name), or the free cell for it.
func (t *Tree) findCell(parent ID, name string) *ID {
	for i := maphash.String(t.seed, name) + uint64(parent)*0x9e3779b97f4a7c15; ; i++ {
		cell := &t.table[i&uint64(len(t.table)-1)]
		if *cell == 0 || t.Node(*cell).Parent == parent && string(t.getNameBytes(*cell)) == name {
			return cell
		}
	}
}

// EnsureSlot returns the slot (parent, name). A new slot is occupied by its own file.
func (t *Tree) EnsureSlot(parent ID, name string) ID {
	if cell := t.findCell(parent, name); *cell != 0 {
		return *cell
	}
	if int(t.Count) > len(t.table)/4*3 {
		old := t.table
		t.table = make([]ID, 2*len(old))
		for _, slot := range old {
			if slot != 0 {
				*t.findCell(t.Node(slot).Parent, t.Name(slot)) = slot
			}
		}
	}
	slot := t.addNode(parent, t.internName(name))
	*t.findCell(parent, name) = slot
	return slot
}

// LookupSlot returns the slot (parent, name), or [None] if it does not exist.
func (t *Tree) LookupSlot(parent ID, name string) ID {
	if slot := *t.findCell(parent, name); slot != 0 {
		return slot
	}
	return None
}

// LookupChild returns the file that occupies the slot (parent, name), or [None].
func (t *Tree) LookupChild(parent ID, name string) ID {
	if slot := *t.findCell(parent, name); slot != 0 {
		return t.Node(slot).Occupant
	}
	return None
}

// SetSlot moves the file id into slot, or out of the tree if slot is [None].
func (t *Tree) SetSlot(id, slot ID) {
	if from := t.Node(id).Slot; from != None && t.Node(from).Occupant == id {
		t.Node(from).Occupant = None
	}
	t.Node(id).Slot = slot
	if slot != None {
		t.Node(slot).Occupant = id
	}
}

// AddDisplaced adds a created file that occupies slot, which is the original slot of another file.
func (t *Tree) AddDisplaced(slot ID) ID {
	id := t.addNode(t.Node(slot).Parent, t.Node(slot).name)
	t.Node(id).Flags = Known | Created | Displaced
	t.SetSlot(id, slot)
	return id
}
