package history

import (
	"encoding/binary"
	"hash/maphash"
	"iter"
	"strings"

	"stet/engine/format"
	"stet/engine/history/lineindex"
)

// replacePrefix returns the name that path, which is within from, has after from is renamed to to.
func replacePrefix(path, from, to format.Path) format.Path {
	switch {
	case path == from:
		return to
	case from == ".":
		return to.Join(string(path))
	}
	return to.Join(strings.TrimPrefix(string(path[len(from):]), "/"))
}

// walkAncestors yields path and then each directory above it. It yields nothing for an empty path.
func walkAncestors(path format.Path) iter.Seq[format.Path] {
	return func(yield func(format.Path) bool) {
		for path != "" && yield(path) && path.Parent() != path {
			path = path.Parent()
		}
	}
}

var hashSeed = maphash.MakeSeed()

// HashSet stores millions of strings as a 64-bit hash each. About one large set in ten million has a false positive,
// so it may be used for reports but not to decide what is deleted.
type HashSet[S ~string] map[uint64]struct{}

// Add inserts value.
func (s HashSet[S]) Add(value S) { s[maphash.String(hashSeed, string(value))] = struct{}{} }

// Contains reports whether value was added.
func (s HashSet[S]) Contains(value S) bool {
	_, exists := s[maphash.String(hashSeed, string(value))]
	return exists
}

// Keys are stored in the summary cache and in both indexes, so a change to them requires new names for all three.
const (
	// renameKey is the key of the entries that a [RenameIndex] reads.
	renameKey lineindex.Key = 0
	// nonBulkKey is, in a line index, the key of the entries that [Reader.LoadNonBulkChanges] reads.
	nonBulkKey lineindex.Key = 1

	keySize        = 4
	maxKeysPerTxn  = 2 * minLineIndexedEntries // most transactions with more have a line index
	fnvOffsetBasis = 2166136261
	fnvPrime       = 16777619
)

// keyBuffer holds the keys of a typical entry without an allocation.
type keyBuffer [32]lineindex.Key

// getSubtreeKey returns the key of the entries at or below path. It is FNV-1a, inlined because hash/fnv allocates.
func getSubtreeKey(path format.Path) lineindex.Key {
	key := lineindex.Key(fnvOffsetBasis)
	for index := range len(path) {
		key = (key ^ lineindex.Key(path[index])) * fnvPrime
	}
	return key
}

// getMoveKey returns the key of the entries that move a directory from or to path.
func getMoveKey(path format.Path) lineindex.Key { return ^getSubtreeKey(path) }

// getRmdirKey returns the key of the entries that remove the directory path.
func getRmdirKey(path format.Path) lineindex.Key { return getSubtreeKey(path) + 1 }

func isRenameOrReplacement(entry *format.Entry) bool {
	return entry.From != "" || entry.Op == format.OpRenameOver
}

// appendEntryKeys appends the keys under which a query finds entry.
func appendEntryKeys(keys []lineindex.Key, entry *format.Entry) []lineindex.Key {
	for _, path := range [...]format.Path{entry.Path, entry.From} {
		for ancestor := range walkAncestors(path) {
			keys = append(keys, getSubtreeKey(ancestor))
		}
		if MovesDirectory(entry) {
			keys = append(keys, getMoveKey(path))
		}
	}
	if entry.Op == format.OpRmdir {
		keys = append(keys, getRmdirKey(entry.Path))
	}
	if isRenameOrReplacement(entry) {
		keys = append(keys, renameKey)
	}
	return keys
}

// pathKeySet holds the distinct keys of a small transaction's entries, keySize bytes each.
type pathKeySet string

// fullKeySet stands for a set with more than maxKeysPerTxn keys.
const fullKeySet pathKeySet = "*"

func (s pathKeySet) isFull() bool { return s == fullKeySet }

func (s pathKeySet) getKey(offset int) lineindex.Key {
	return lineindex.Key(binary.LittleEndian.Uint32([]byte(s[offset : offset+keySize])))
}

func encodeKey(key lineindex.Key) (encoded [keySize]byte) {
	binary.LittleEndian.PutUint32(encoded[:], uint32(key))
	return encoded
}

func (s pathKeySet) contains(key lineindex.Key) bool {
	encoded := encodeKey(key)
	for start := 0; ; {
		offset := strings.Index(string(s[start:]), viewAsString(encoded[:]))
		if offset < 0 || (start+offset)%keySize == 0 {
			return offset >= 0
		}
		start += offset + 1
	}
}

const suffixCount = 1 << 12

// keyQuery is a set of keys to look for in many transactions.
type keyQuery struct {
	keys map[lineindex.Key]bool
	// mayHaveSuffix rejects nearly every other key by its low bits, much faster than the map.
	mayHaveSuffix [suffixCount]bool
}

func (q *keyQuery) add(key lineindex.Key) {
	q.keys[key] = true
	q.mayHaveSuffix[key%suffixCount] = true
}

func (s pathKeySet) intersects(query *keyQuery) bool {
	for offset := 0; offset+keySize <= len(s); offset += keySize {
		if key := s.getKey(offset); query.mayHaveSuffix[key%suffixCount] && query.keys[key] {
			return true
		}
	}
	return false
}

// withEntry returns the set with the keys of entry added.
func (s pathKeySet) withEntry(entry *format.Entry) pathKeySet {
	if s.isFull() {
		return s
	}
	var buffer keyBuffer
	for _, key := range appendEntryKeys(buffer[:0], entry) {
		if !s.contains(key) {
			encoded := encodeKey(key)
			s += pathKeySet(encoded[:])
		}
	}
	if len(s) > maxKeysPerTxn*keySize {
		return fullKeySet
	}
	return s
}
