package onlycopy_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"stet/engine/format"
	"stet/engine/onlycopy"
	"stet/platform"
)

// createRepository returns a workspace with two commits, a staged file and untracked files.
func createRepository(t *testing.T) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs git and sh")
	}
	root := t.TempDir()
	command := exec.Command("sh", "-ec", `
		git init -q; git config user.name test; git config user.email test@example.com
		echo first >a; echo same >clean; echo same >hidden; git add .; git commit -qm 1
		echo second >a; git commit -qam 2
		echo dirty >a; echo staged >b; git add b; echo changed >b
		git update-index --assume-unchanged hidden; echo edit >hidden
		mkdir -p backup env/lib node_modules/x; echo copied >backup/c; touch env/pyvenv.cfg
		echo cached >node_modules/x/d`)
	command.Dir = root
	command.Env = append(command.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return root
}

func classify(t *testing.T, root string, path format.Path, content string) onlycopy.Class {
	t.Helper()
	candidate := &onlycopy.Candidate{
		Path: path, Kind: platform.KindFile, Size: int64(len(content)),
		Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil },
	}
	onlycopy.NewClassifier(root).Classify(t.Context(), []*onlycopy.Candidate{candidate})
	return candidate.Class
}

func TestClassify(t *testing.T) {
	root := createRepository(t)
	for _, test := range []struct {
		path     format.Path
		content  string
		expected onlycopy.Class
	}{
		{path: "a", content: "second\n", expected: onlycopy.InGit},
		{path: "moved/a", content: "first\n", expected: onlycopy.InGit},
		{path: "a", content: "secont\n", expected: onlycopy.OnlyCopy},
		{path: "b", content: "staged\n", expected: onlycopy.OnlyCopy},
		{path: "c", content: "copied\n", expected: onlycopy.InWorkspace},
		{path: "d", content: "cached\n", expected: onlycopy.OnlyCopy},
		{path: "env/lib/x/y.py", content: "x", expected: onlycopy.Rebuildable},
		{path: "env/notes.md", content: "x", expected: onlycopy.OnlyCopy},
		{path: "web/node_modules/y", content: "x", expected: onlycopy.Rebuildable},
		{path: "build/y", content: "x", expected: onlycopy.OnlyCopy},
		{path: "empty", expected: onlycopy.NoContent},
	} {
		if class := classify(t, root, test.path, test.content); class != test.expected {
			t.Errorf("%s with %q is %s, expected %s", test.path, test.content, class, test.expected)
		}
	}
	t.Setenv("PATH", "")
	if class := classify(t, root, "a", "second\n"); class != onlycopy.OnlyCopy {
		t.Errorf("without git, a committed file is %s, expected an only copy", class)
	}
}

func TestLiveFiles(t *testing.T) {
	files := onlycopy.ReadLiveFiles(t.Context(), createRepository(t))
	for path, expected := range map[format.Path]onlycopy.Class{
		"clean": onlycopy.InGit, "node_modules/x/d": onlycopy.Rebuildable,
		"a": onlycopy.OnlyCopy, "b": onlycopy.OnlyCopy, "hidden": onlycopy.OnlyCopy, "backup/c": onlycopy.OnlyCopy,
	} {
		if class := files.Classify(path); class != expected {
			t.Errorf("%s is %s, expected %s", path, class, expected)
		}
	}
}

func TestLargeFileMatchesOnlyEqualContent(t *testing.T) {
	root, content := t.TempDir(), strings.Repeat("0123456789", 10_000)
	if err := os.WriteFile(filepath.Join(root, "live"), []byte("<"+content+">"), 0o600); err != nil {
		t.Fatal(err)
	}
	for delimiters, expected := range map[string]onlycopy.Class{
		"<>": onlycopy.InWorkspace, "[>": onlycopy.OnlyCopy, "<]": onlycopy.OnlyCopy,
	} {
		if class := classify(t, root, "lost", delimiters[:1]+content+delimiters[1:]); class != expected {
			t.Errorf("the content in %s is %s, expected %s", delimiters, class, expected)
		}
	}
}
