package textmerge_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"stet/engine/textmerge"
)

func encodeUTF16(order binary.AppendByteOrder, text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestMerge(t *testing.T) {
	const conflict = "conflict"
	cases := map[string]struct{ base, ours, theirs, expected string }{
		"separate lines":     {"a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n"},
		"equal changes":      {"a\nb\nc\n", "A\nb\nC\n", "A\nb\nc\n", "A\nb\nC\n"},
		"mixed line endings": {"a\r\nb\nc\r\n", "A\r\nb\nc\r\n", "a\r\nb\nC\r\n", "A\r\nb\nC\r\n"},
		"Latin-1":            {"\xe9\nb\nc\n", "\xe8\nb\nc\n", "\xe9\nb\n\xfc\n", "\xe8\nb\n\xfc\n"},
		"byte order mark":    {"\ufeffa\nb\nc\n", "\ufeffa\nb\nC\n", "\ufeffA\nb\nc\n", "\ufeffA\nb\nC\n"},
		"UTF-16LE": {
			encodeUTF16(binary.LittleEndian, "a\r\n上\r\nc"), encodeUTF16(binary.LittleEndian, "😀\r\n上\r\nc"),
			encodeUTF16(binary.LittleEndian, "a\r\n上\r\nĊ"), encodeUTF16(binary.LittleEndian, "😀\r\n上\r\nĊ"),
		},
		"converted to UTF-16BE": {
			"a\nb\nc\n", encodeUTF16(binary.BigEndian, "é\nb\nc\n"), "a\nb\nü\n",
			encodeUTF16(binary.BigEndian, "é\nb\nü\n"),
		},
		"no final newline":    {"a\nb\nc", "A\nb\nc", "a\nb\nC", "A\nb\nC"},
		"inserted paragraph":  {"a\n\nb\n", "A\n\nb\n", "a\n\nnew\n\nb\n", "A\n\nnew\n\nb\n"},
		"adjacent lines":      {"a\nb\n", "A\nb\n", "a\nB\n", conflict},
		"one insertion point": {"a\nb\n", "a\nx\nb\n", "a\ny\nb\n", conflict},
		"edit of a deletion":  {"a\nb\nc\nd\ne\n", "a\nb\nC\nd\ne\n", "a\ne\n", conflict},
	}
	for name, c := range cases {
		merged, conflicts, err := textmerge.Merge([]byte(c.base), []byte(c.ours), []byte(c.theirs))
		if len(conflicts) > 0 {
			merged = append(merged, conflict...)
		}
		if err != nil || string(merged) != c.expected {
			t.Errorf("%s: Merge returned %q, %v; expected %q", name, merged, err, c.expected)
		}
	}
}

func TestMergeRejectsOtherContent(t *testing.T) {
	const loneSurrogate, oddLength, utf32 = "\xff\xfe\x00\xd8", "\xff\xfea", "\xff\xfe\x00\x00a\x00\x00\x00"
	tooLarge := strings.Repeat("a", textmerge.MaxSize+1)
	for _, content := range []string{"a\x00\n", loneSurrogate, oddLength, utf32, tooLarge} {
		_, _, err := textmerge.Merge([]byte("a\n"), []byte(content), []byte("b\n"))
		if !errors.Is(err, textmerge.ErrNotText) {
			t.Errorf("Merge of %.10q returned %v, expected ErrNotText", content, err)
		}
	}
}

func TestMergeBoundsWork(t *testing.T) {
	var builder strings.Builder
	for index := range 5000 {
		fmt.Fprintf(&builder, "line %d\n\n", index)
	}
	base := builder.String()
	merged, _, err := textmerge.Merge([]byte(base), []byte("first\n"+base), []byte(base+"last\n"))
	if err != nil || string(merged) != "first\n"+base+"last\n" {
		t.Errorf("Merge of a large text returned %d bytes, %v", len(merged), err)
	}
	repeated := bytes.Repeat([]byte("x\n"), 20_000)
	_, _, err = textmerge.Merge(repeated, repeated[:len(repeated)/2], append([]byte("y\n"), repeated...))
	if !errors.Is(err, textmerge.ErrTooComplex) {
		t.Errorf("Merge of repeated lines returned %v, expected ErrTooComplex", err)
	}
}

// TestMergeAgreesWithGit checks that git makes every merge that Merge makes, and that Merge makes most of git's.
func TestMergeAgreesWithGit(t *testing.T) {
	if testing.Short() {
		t.Skip("needs git")
	}
	random, directory := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	generateLines := func(count int) (lines []string) {
		for range count {
			lines = append(lines, []string{"\n", "}\n", fmt.Sprintln(random.IntN(30))}[min(random.IntN(4), 2)])
		}
		return lines
	}
	editLines := func(lines []string) []byte {
		for range 1 + random.IntN(2) {
			start := random.IntN(len(lines) - 1)
			lines = slices.Concat(lines[:start], generateLines(random.IntN(3)), lines[start+random.IntN(3):])
		}
		return []byte(strings.Join(lines, ""))
	}
	var mergeCount, gitMergeCount int
	for range 150 {
		lines := generateLines(20)
		base, ours, theirs := []byte(strings.Join(lines, "")), editLines(lines), editLines(lines)
		merged, conflicts, err := textmerge.Merge(base, ours, theirs)
		if err != nil {
			t.Fatal(err)
		}
		expected, isClean := mergeWithGit(t, directory, ours, base, theirs)
		if isClean {
			gitMergeCount++
		}
		if len(conflicts) > 0 {
			continue
		}
		mergeCount++
		if !isClean || !bytes.Equal(merged, expected) {
			t.Errorf("Merge(%q, %q, %q) returned %q, git returned %q", base, ours, theirs, merged, expected)
		}
	}
	t.Logf("Merge made %d merges, git %d", mergeCount, gitMergeCount)
	if mergeCount < gitMergeCount*9/10 {
		t.Error("expected at least 90% of git's merges")
	}
}

func mergeWithGit(t *testing.T, directory string, versions ...[]byte) (merged []byte, isClean bool) {
	t.Helper()
	args := []string{"merge-file", "--stdout"}
	for index, content := range versions {
		path := filepath.Join(directory, fmt.Sprint(index))
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, path)
	}
	command := exec.CommandContext(t.Context(), "git", args...)
	command.Dir = directory
	merged, err := command.Output()
	if _, hasExited := errors.AsType[*exec.ExitError](err); err != nil && !hasExited {
		t.Fatal(err)
	}
	return merged, err == nil
}
