package ui

import (
	"fmt"
	"iter"
	"strings"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/review"
	"stet/platform"
)

// DescribeVersion returns the kind and size of version, such as "a file of 3 kB".
func DescribeVersion(version *history.Version) string {
	switch {
	case version == nil:
		return "missing"
	case version.Kind == platform.KindDir:
		return "a directory"
	case version.Kind == platform.KindFile && version.Size == 0:
		return "an empty file"
	case version.Kind == platform.KindFile:
		return "a file of " + FormatBytes(version.Size)
	}
	return "a " + string(version.Kind)
}

// FormatDiff yields the lines of difference as a unified diff, or a one-line description if it has no hunks. The lines
// have no newline, and file content is not escaped.
func FormatDiff(path format.Path, difference history.Difference) iter.Seq2[Style, string] {
	return func(yield func(Style, string) bool) {
		if difference.Old != nil && difference.New != nil && difference.Old.Kind == difference.New.Kind &&
			difference.Old.Kind != platform.KindSymlink && difference.Old.Mode != difference.New.Mode &&
			!yield(Bold, fmt.Sprintf("%s had mode %04o, and has %04o now", Escape(path), difference.Old.Mode,
				difference.New.Mode)) {
			return
		}
		if difference.IsEqual {
			return
		}
		if difference.Hunks == "" {
			sentence := fmt.Sprintf("%s was %s, and is %s now", Escape(path), DescribeVersion(difference.Old),
				DescribeVersion(difference.New))
			if difference.IsBinary {
				sentence = "Binary file " + sentence
			}
			yield(Bold, sentence)
			return
		}
		if !yield(Bold, "--- "+formatDiffLabel("a/", path, difference.Old)) ||
			!yield(Bold, "+++ "+formatDiffLabel("b/", path, difference.New)) {
			return
		}
		for line := range strings.Lines(difference.Hunks) {
			if !yield(GetHunkLineStyle(line), strings.TrimSuffix(line, "\n")) {
				return
			}
		}
	}
}

// formatDiffLabel formats path as git does in a diff header, so that patch can parse it.
func formatDiffLabel(prefix string, path format.Path, version *history.Version) string {
	label := prefix + strings.TrimPrefix(string(path), "/")
	switch {
	case version == nil:
		return "/dev/null"
	case Escape(label) != label:
		return review.QuotePatchName(label)
	case strings.Contains(label, " "):
		return label + "\t"
	}
	return label
}

var hunkLineStyles = map[byte]Style{'-': Red, '+': Green, '@': Cyan, '\\': Faint}

// GetHunkLineStyle returns the style of a line of a hunk, which is not empty.
func GetHunkLineStyle(line string) Style { return hunkLineStyles[line[0]] }
