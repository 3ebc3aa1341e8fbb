package gitdir

import (
	"maps"
	"slices"
	"strings"
)

// RefTable is the content of packed-refs. It maps each ref to its line, followed by its peeled line if it has one.
type RefTable map[string]string

// ParsePackedRefs parses the content of packed-refs.
func ParsePackedRefs(content []byte) RefTable {
	table, ref := RefTable{}, ""
	for line := range strings.Lines(string(content)) {
		line = strings.TrimSuffix(line, "\n")
		switch {
		case line == "" || line[0] == '#':
		case line[0] == '^':
			table[ref] += line + "\n"
		default:
			_, ref, _ = strings.Cut(line, " ")
			table[ref] = line + "\n"
		}
	}
	return table
}

// Encode returns the content of packed-refs. Its header claims no peeling, because the lines may have several sources.
func (t RefTable) Encode() []byte {
	content := []byte("# pack-refs with: sorted \n")
	for _, ref := range slices.Sorted(maps.Keys(t)) {
		content = append(content, t[ref]...)
	}
	return content
}
