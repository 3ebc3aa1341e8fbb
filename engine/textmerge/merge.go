package textmerge

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
)

// MaxSize is the size of the largest text that is merged.
const MaxSize = 8 << 20

// The reasons why [Merge] has no result.
var (
	ErrNotText    = errors.New("the content is not text of at most 8 MiB")
	ErrTooComplex = errors.New("the versions differ in too many repeated lines")
)

// Conflict is a range of lines that both sides changed differently. Each line includes its line ending.
// UTF-16 is converted to UTF-8.
type Conflict struct {
	Line         int // the number of the first line in ours, from 1
	Ours, Theirs []string
}

// Merge applies the changes from base to theirs to ours. As in git, two changes conflict unless they are equal or an
// unchanged line separates them. merged is nil exactly if there is a conflict or an error.
func Merge(base, ours, theirs []byte) (merged []byte, conflicts []Conflict, err error) {
	baseText, baseEncoding, baseErr := decodeText(base)
	ourText, encoding, ourErr := decodeText(ours)
	theirText, theirEncoding, theirErr := decodeText(theirs)
	if err := cmp.Or(baseErr, ourErr, theirErr); err != nil {
		return nil, nil, err
	}
	if encoding == baseEncoding {
		encoding = theirEncoding
	}
	merged, conflicts, err = mergeLines(baseText, ourText, theirText)
	if merged != nil {
		merged, err = encodeText(merged, encoding)
	}
	return merged, conflicts, err
}

func mergeLines(base, ours, theirs []byte) (merged []byte, conflicts []Conflict, err error) {
	switch {
	case bytes.Equal(base, ours):
		return append([]byte{}, theirs...), nil, nil
	case bytes.Equal(base, theirs), bytes.Equal(ours, theirs):
		return append([]byte{}, ours...), nil, nil
	}
	baseLines, ourLines, theirLines := splitLines(base), splitLines(ours), splitLines(theirs)
	ourIndexes, err := alignLines(baseLines, ourLines)
	if err != nil {
		return nil, nil, err
	}
	theirIndexes, err := alignLines(baseLines, theirLines)
	if err != nil {
		return nil, nil, err
	}
	merged = make([]byte, 0, len(ours))
	var baseStart, ourStart, theirStart int
	for baseEnd, ourEnd := range ourIndexes {
		theirEnd := theirIndexes[baseEnd]
		if ourEnd == unmatched || theirEnd == unmatched {
			continue
		}
		baseHunk := baseLines[baseStart:baseEnd]
		hunk, theirHunk := ourLines[ourStart:ourEnd], theirLines[theirStart:theirEnd]
		if slices.Equal(hunk, baseHunk) {
			hunk = theirHunk
		} else if !slices.Equal(theirHunk, baseHunk) && !slices.Equal(theirHunk, hunk) {
			conflicts = append(conflicts, Conflict{Line: ourStart + 1, Ours: hunk, Theirs: theirHunk})
		}
		for _, line := range hunk {
			merged = append(merged, line...)
		}
		if baseEnd < len(baseLines) {
			merged = append(merged, baseLines[baseEnd]...)
		}
		baseStart, ourStart, theirStart = baseEnd+1, ourEnd+1, theirEnd+1
	}
	if len(conflicts) > 0 {
		return nil, conflicts, nil
	}
	return merged, nil, nil
}

func splitLines(content []byte) []string { return slices.Collect(strings.Lines(string(content))) }
