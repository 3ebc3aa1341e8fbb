// Package lineindex owns the file that maps keys to the lines of one large manifest, so that a query of one path does
// not read all of them. Of stet's packages it imports only platform, engine/format and engine/store.
//
// The file is a cache. It is a table of 8-byte offsets, followed by the sections that they delimit. A section is a list
// of unsigned varints, followed by a CRC-32 that also covers the section's number and the manifest's [Stamp]:
//
//	section 0        the number of buckets and of groups
//	section 1        the extents that every query needs: the header, the roots, the end
//	next, buckets    pairs of a key and a group, for the keys that are equal modulo the number of buckets
//	next, groups     the extents of all lines about groupSize consecutive entries, and of their processes
//
// A lookup verifies each section that it reads, so it fails if the file is stale, torn or damaged.
package lineindex
