package review

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"stet/engine/format"
)

// gitMode is the mode of a file as git writes it. It is empty for a missing file.
type gitMode string

const (
	regularMode    gitMode = "100644"
	executableMode gitMode = "100755"
	symlinkMode    gitMode = "120000"
)

// patchSide is a file before or after a patch.
type patchSide struct {
	path    format.Path
	mode    gitMode
	content []byte
}

func (s patchSide) exists() bool { return s.mode != "" }

// computeBlobID returns git's name for the content, which `git apply` requires for a binary file.
func (s patchSide) computeBlobID() string {
	if !s.exists() {
		return strings.Repeat("0", 2*sha1.Size)
	}
	digest := sha1.New()
	_, _ = fmt.Fprintf(digest, "blob %d\x00", len(s.content))
	digest.Write(s.content)
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// QuotePatchName returns name as a patch has it. It uses octal escapes, because git and patch parse neither \x nor \u.
func QuotePatchName(name string) string {
	var quoted []byte
	for _, b := range []byte(name) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	if len(quoted) == len(name) {
		return name
	}
	return `"` + string(quoted) + `"`
}

func formatHeader(from, to format.Path) string {
	return "diff --git " + QuotePatchName("a/"+string(from)) + " " + QuotePatchName("b/"+string(to)) + "\n"
}

func formatRenameLines(from, to format.Path) string {
	return "rename from " + QuotePatchName(string(from)) + "\nrename to " + QuotePatchName(string(to)) + "\n"
}

func formatRename(from, to format.Path) string {
	return formatHeader(from, to) + "similarity index 100%\n" + formatRenameLines(from, to)
}

func formatLabel(prefix string, side patchSide) string {
	label := QuotePatchName(prefix + string(side.path))
	switch {
	case !side.exists():
		return "/dev/null"
	case strings.Contains(label, " "):
		return label + "\t"
	}
	return label
}

// formatFilePatch returns the patch from before to after, of which at least one exists.
func formatFilePatch(before, after patchSide) string {
	if before.exists() && after.exists() && (before.mode == symlinkMode) != (after.mode == symlinkMode) {
		// git has no change of type other than a deletion and an addition.
		return formatFilePatch(before, patchSide{path: before.path}) +
			formatFilePatch(patchSide{path: after.path}, after)
	}
	text := formatHeader(before.path, after.path)
	unchangedMode := ""
	switch {
	case !before.exists():
		text += "new file mode " + string(after.mode) + "\n"
	case !after.exists():
		text += "deleted file mode " + string(before.mode) + "\n"
	case before.mode != after.mode:
		text += "old mode " + string(before.mode) + "\nnew mode " + string(after.mode) + "\n"
	default:
		unchangedMode = " " + string(before.mode)
	}
	if before.path != after.path {
		text += formatRenameLines(before.path, after.path)
	}
	isEqual := bytes.Equal(before.content, after.content)
	if !isEqual || before.exists() != after.exists() {
		text += "index " + before.computeBlobID() + ".." + after.computeBlobID() + unchangedMode + "\n"
	}
	switch {
	case isEqual:
		return text
	case isBinary(before.content) || isBinary(after.content):
		return text + "GIT binary patch\n" + formatLiteral(after.content) + formatLiteral(before.content)
	}
	hunks := udiff.Unified("", "", string(before.content), string(after.content))
	return text + "--- " + formatLabel("a/", before) + "\n+++ " + formatLabel("b/", after) + "\n" +
		strings.TrimPrefix(hunks, "--- \n+++ \n")
}

// formatLiteral returns a binary hunk that replaces a whole file with content.
func formatLiteral(content []byte) string {
	const (
		bytesPerLine = 52
		lineLengths  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		base85Digits = "0123456789" + lineLengths + "!#$%&()*+-;<=>?@^_`{|}~"
	)
	var compressed bytes.Buffer
	writer := zlib.NewWriter(&compressed)
	_, _ = writer.Write(content) // a buffer cannot fail
	_ = writer.Close()
	text := fmt.Appendf(nil, "literal %d\n", len(content))
	for line := range slices.Chunk(compressed.Bytes(), bytesPerLine) {
		text = append(text, lineLengths[len(line)-1])
		for group := range slices.Chunk(line, 4) {
			var padded [4]byte
			var digits [5]byte
			copy(padded[:], group)
			value := binary.BigEndian.Uint32(padded[:])
			for index := len(digits) - 1; index >= 0; index-- {
				digits[index] = base85Digits[value%85]
				value /= 85
			}
			text = append(text, digits[:]...)
		}
		text = append(text, '\n')
	}
	return string(text) + "\n"
}
