package simulate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"stet/platform/pathutil"
	"stet/policy/shell"
)

// formatSteps lists each step that may destroy as PATH, followed by <ORIGIN for each origin. An unknown path is ?.
func formatSteps(steps []Step, root string) string {
	var texts []string
	for _, step := range steps {
		if !step.MayDestroy() {
			continue
		}
		text := step.Path
		if text == "" {
			text = "?"
		}
		for _, origin := range step.Origins {
			text += "<" + origin.Path
		}
		texts = append(texts, text)
	}
	return filepath.ToSlash(strings.ReplaceAll(strings.Join(texts, " "), root+string(filepath.Separator), ""))
}

func TestStepsSeeEarlierChanges(t *testing.T) {
	root := pathutil.Canonical(t.TempDir())
	if err := os.CopyFS(root, fstest.MapFS{"a": {}, "b": {}, "source/x": {}, "target/x": {}}); err != nil {
		t.Fatal(err)
	}
	for command, expected := range map[string]string{
		"rm a absent":                    "a",
		"mv a new; rm new":               "new<a",
		"mv source new; echo > new/x":    "new/x<source/x",
		"mkdir new; mv a new; rm new/*":  "new/a<a",
		"cp a new; rm new":               "",
		"ln -s b link; echo > link":      "b",
		"cp -r source/. target":          "target/x",
		`ln -s "$X" link; rm -r link/`:   "?",
		`cp a "$X"`:                      "?",
		`cp "$@"`:                        "?",
		`mkdir new; cp $(ls) new; x >$X`: "",
	} {
		simulation := New(func(string) bool { return false })
		env := &shell.Environment{
			Directory: root, Disk: simulation, LookupEnv: func(string) (string, bool) { return "", false },
		}
		_, err := shell.ClassifyIn(command, env)
		if actual := formatSteps(simulation.Steps, root); err != nil || actual != expected {
			t.Errorf("%s: got %q, %v; expected %q", command, actual, err, expected)
		}
	}
}
