package review_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/review"
)

var patchedPaths = []format.Path{"a", "b", "c d", "e\"f"}

func readFiles(recorder *enginetest.Recorder) map[format.Path]string {
	files := map[format.Path]string{}
	for _, path := range patchedPaths {
		if content, err := os.ReadFile(path.In(recorder.Root)); err == nil {
			files[path] = string(content)
		}
	}
	return files
}

func generateContent(random *rand.Rand) string {
	pieces := []string{"one\n", "two\r\n", "\n", "-- three\n", "four", "five\n", "\x00\xff"}
	var content strings.Builder
	for range random.IntN(6) {
		content.WriteString(pieces[random.IntN(len(pieces))])
	}
	return content.String()
}

func changeRandomFile(recorder *enginetest.Recorder, random *rand.Rand) {
	path, other := patchedPaths[random.IntN(len(patchedPaths))], patchedPaths[random.IntN(len(patchedPaths))]
	switch action := random.IntN(4); {
	case recorder.Stat(path) == nil || action == 0:
		recorder.Write(path, generateContent(random))
	case action == 1:
		recorder.Append(path, generateContent(random))
	case action == 2 || path == other:
		recorder.Unlink(path)
	default:
		recorder.Rename(path, other)
	}
}

func TestReversedPatchRestoresFiles(t *testing.T) {
	if testing.Short() {
		t.Skip("needs git")
	}
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, recorder := rand.New(rand.NewPCG(seed, 0)), enginetest.NewRecorder(t)
			for _, path := range patchedPaths[1:] {
				recorder.WriteUnrecorded(path, []byte(generateContent(random)))
			}
			expected := readFiles(recorder)
			for range 2 {
				recorder.Begin("change")
				for range 1 + random.IntN(4) {
					changeRandomFile(recorder, random)
				}
			}
			recorder.End()
			var text strings.Builder
			reviewer := review.NewReviewer(recorder.Writer.Workspace, recorder.Root, "")
			for patch, err := range reviewer.ScanPatches(recorder.ReadSummaries()) {
				recorder.Check(err)
				text.WriteString(patch.Text)
			}
			command := exec.Command("git", "apply", "-R", "--allow-empty", "--whitespace=nowarn")
			command.Dir, command.Stdin = recorder.Root, strings.NewReader(text.String())
			if output, err := command.CombinedOutput(); err != nil {
				t.Fatalf("git apply: %v: %s\n%s", err, output, &text)
			}
			if difference := cmp.Diff(expected, readFiles(recorder)); difference != "" {
				t.Errorf("files differ (-expected +actual):\n%s\n%s", difference, &text)
			}
		})
	}
}
