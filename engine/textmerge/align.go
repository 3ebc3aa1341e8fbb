package textmerge

import "slices"

const (
	// unmatched is the index of a line that the other text lacks.
	unmatched = -1
	// maxMatchCount bounds the time and the memory of one alignment.
	maxMatchCount = 4 << 20
)

// match is a pair of equal lines.
type match struct {
	baseIndex, otherIndex int32
	rank                  int32 // the length of the longest common subsequence that precedes it
}

// alignLines returns the index in other of each line of base, and then len(other) for the end of the text.
//
// A diff library returns one of the shortest edit scripts, and with repeated lines that choice decides where a merged
// change lands. So lines are matched only if every longest common subsequence matches them, and the others count as
// changed.
func alignLines(base, other []string) ([]int, error) {
	matches, length, err := findCandidateMatches(base, other)
	if err != nil {
		return nil, err
	}
	counts, byRank := make([]int32, length), make([]match, length)
	var suffixes subsequenceRanker
	for _, m := range slices.Backward(matches) {
		if int(m.rank+1+suffixes.addIndex(-m.otherIndex)) == length {
			counts[m.rank]++
			byRank[m.rank] = m
		}
	}
	indexes := slices.Repeat([]int{unmatched}, len(base)+1)
	indexes[len(base)] = len(other)
	for rank, m := range byRank {
		if counts[rank] == 1 {
			indexes[m.baseIndex] = int(m.otherIndex)
		}
	}
	baseStart, otherStart := 0, 0
	for baseEnd, otherEnd := range indexes {
		if otherEnd != unmatched {
			alignShiftableHunk(base[baseStart:baseEnd], other[otherStart:otherEnd], indexes[baseStart:], otherStart)
			baseStart, otherStart = baseEnd+1, otherEnd+1
		}
	}
	return indexes, nil
}

// alignShiftableHunk matches the lines of base and other if they differ by one insertion or deletion. Like git, it
// chooses the last possible position for that. It stores the matches in indexes, with offset added.
func alignShiftableHunk(base, other []string, indexes []int, offset int) {
	commonCount, prefixCount := min(len(base), len(other)), 0
	for prefixCount < commonCount && base[prefixCount] == other[prefixCount] {
		prefixCount++
	}
	suffixCount := commonCount - prefixCount
	if !slices.Equal(base[len(base)-suffixCount:], other[len(other)-suffixCount:]) {
		return
	}
	for index := range prefixCount {
		indexes[index] = offset + index
	}
	for distance := 1; distance <= suffixCount; distance++ {
		indexes[len(base)-distance] = offset + len(other) - distance
	}
}

// findCandidateMatches returns a superset of the matches in the longest common subsequences, and their length. The
// order is ascending in base and then descending in other, as the algorithm of Hunt and Szymanski requires.
func findCandidateMatches(base, other []string) (matches []match, length int, err error) {
	occurrences := make(map[string][]int32, len(other))
	for index, line := range other {
		occurrences[line] = append(occurrences[line], int32(index))
	}
	// An edit script with d deletions and i insertions matches no lines whose offset is outside [-d, i].
	for slack := 8; ; slack *= 4 {
		minLength := min(len(base), len(other)) - slack
		maxDeletions, maxInsertions := len(base)-minLength, len(other)-minLength
		var prefixes subsequenceRanker
		matches = matches[:0]
		for baseIndex, line := range base {
			candidates := occurrences[line]
			start, _ := slices.BinarySearch(candidates, int32(baseIndex-maxDeletions))
			end, _ := slices.BinarySearch(candidates, int32(baseIndex+maxInsertions+1))
			if len(matches)+end-start > maxMatchCount {
				return nil, 0, ErrTooComplex
			}
			for _, otherIndex := range slices.Backward(candidates[start:end]) {
				rank := prefixes.addIndex(otherIndex)
				matches = append(matches, match{baseIndex: int32(baseIndex), otherIndex: otherIndex, rank: rank})
			}
		}
		if len(prefixes) >= minLength {
			return matches, len(prefixes), nil
		}
	}
}

// subsequenceRanker holds, for each length, the smallest last element of an increasing subsequence of that length.
type subsequenceRanker []int32

// addIndex appends index to the sequence, and returns the length of the longest increasing subsequence that it extends.
func (r *subsequenceRanker) addIndex(index int32) int32 {
	rank, _ := slices.BinarySearch(*r, index)
	if rank == len(*r) {
		*r = append(*r, index)
	} else {
		(*r)[rank] = index
	}
	return int32(rank)
}
