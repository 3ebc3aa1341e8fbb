package gitdir_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stet/engine/rewind/gitdir"
)

func TestClassify(t *testing.T) {
	topic := gitdir.Component{Kind: gitdir.Ref, Name: "refs/heads/topic"}
	for path, expected := range map[string]gitdir.Component{
		"refs/heads/topic":          topic,
		"refs/heads/topic.lock":     topic,
		"logs/refs/heads/topic":     topic,
		"logs/HEAD":                 gitdir.MainWorktree,
		"index":                     gitdir.MainWorktree,
		"MERGE_HEAD":                gitdir.MainWorktree,
		"refs/bisect/bad":           gitdir.MainWorktree,
		"worktrees/other/logs/HEAD": {Kind: gitdir.Worktree, Name: "worktrees/other"},
		"objects/ab/cdef":           {Kind: gitdir.Objects},
		"packed-refs":               {Kind: gitdir.PackedRefs},
		"config":                    {Kind: gitdir.Independent},
		"FETCH_HEAD":                {Kind: gitdir.Independent},
	} {
		if actual := gitdir.Classify(path, false); actual != expected {
			t.Errorf("Classify(%q) = %v, expected %v", path, actual, expected)
		}
	}
}

func TestParsersAgreeWithGit(t *testing.T) {
	for _, objectFormat := range []string{"sha1", "sha256"} {
		t.Run(objectFormat, func(t *testing.T) {
			root := t.TempDir()
			runScript := func(script string) string {
				command := exec.CommandContext(t.Context(), "sh", "-ec", script)
				command.Dir, command.Env = root, []string{"HOME=" + root, "PATH=" + os.Getenv("PATH")}
				output, err := command.CombinedOutput()
				if err != nil {
					t.Fatalf("%s: %v\n%s", script, err, output)
				}
				return string(output)
			}
			readFile := func(name string) []byte {
				content, err := os.ReadFile(filepath.Join(root, ".git", name))
				if err != nil {
					t.Fatal(err)
				}
				return content
			}
			runScript(`git init -q -b main --object-format=` + objectFormat + `
				git config user.name test; git config user.email test@example.com
				mkdir dir; for name in a dir/long-name dir/longer-name; do echo $name >$name; git add $name; done
				git commit -qm first; git tag -am tag v1; git gc -q`)
			blobs := gitdir.ParseObjectIDs([]byte(runScript(`git ls-files -s`)))
			hashSize := gitdir.ParseHashSize(readFile("config"))
			for _, version := range []string{"2", "4"} {
				runScript(`git update-index --index-version ` + version)
				actual := gitdir.ParseIndexObjectIDs(readFile("index"), hashSize)
				if len(blobs) != 3 || !slices.Equal(actual, blobs) {
					t.Errorf("index version %s names %v, expected %v", version, actual, blobs)
				}
			}
			packIndex := strings.NewReader(runScript(`cat .git/objects/pack/*.idx`))
			for _, blob := range blobs {
				if !gitdir.PackContains(packIndex, blob) || gitdir.PackContains(packIndex, blob[2:]+"00") {
					t.Errorf("PackContains does not distinguish %s from a missing object", blob)
				}
			}
			expectedRefs := runScript(`git show-ref --dereference`)
			encoded := gitdir.ParsePackedRefs(readFile("packed-refs")).Encode()
			if err := os.WriteFile(filepath.Join(root, ".git", "packed-refs"), encoded, 0o600); err != nil {
				t.Fatal(err)
			}
			if actual := runScript(`git show-ref --dereference`); actual != expectedRefs {
				t.Errorf("re-encoded packed-refs has %q, expected %q", actual, expectedRefs)
			}
		})
	}
}
