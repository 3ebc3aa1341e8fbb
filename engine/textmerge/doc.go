// Package textmerge merges two versions of a text with their common base, line by line. It works on bytes, so line
// endings and every ASCII-compatible encoding are preserved, as is UTF-16 with a byte order mark. It imports none of
// stet's packages.
package textmerge
