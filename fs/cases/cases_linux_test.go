package cases

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"stet/cmd/stet/stettest"
)

// frontEnd is shell code that runs `python3 -c "$0"` through a front end, with "$@" as flags for stet.
type frontEnd struct {
	name, script    string
	missingFeatures feature
}

const (
	overWorkspace = `stet run --no-guard "$@" -- python3 -c "$0"`
	separateView  = `cd ..; mkdir view; stet mount project view "$@" >&2
		trap 'stet unmount project >&2' EXIT; (cd view; python3 -c "$0")`
)

func TestMain(m *testing.M) {
	if err := os.Setenv("STET_TEST_TAGS", buildTags); err != nil {
		panic(err)
	}
	stettest.Main(m)
}

func TestCases(t *testing.T) {
	if testing.Short() {
		t.Skip("the test mounts a filesystem")
	}
	for _, front := range frontEnds {
		t.Run(front.name, func(t *testing.T) {
			t.Parallel()
			s := stettest.New(t)
			cases := slices.DeleteFunc(slices.Clone(table), func(r testCase) bool {
				return front.missingFeatures&r.requires != 0
			})
			program, flags := []string{prelude}, []string(nil)
			for i, r := range cases {
				dir := filepath.Join(s.Project, strconv.Itoa(i))
				if err := populateDir(dir); err != nil {
					t.Fatal(err)
				}
				program = append(program, fmt.Sprintf("run_case('%d', %q, %q)", i, r.code, r.postcondition))
				flags = append(flags, "--protect", filepath.Join(dir, "sealed"))
			}
			args := append([]string{"-ec", front.script, strings.Join(program, "\n")}, flags...)
			results := strings.Split(s.Run(t, "sh", args...), "\n")
			recorded := readEntries(t, s)
			for i, r := range cases {
				t.Run(r.name, func(t *testing.T) { r.check(t, results[i], recorded[strconv.Itoa(i)]) })
			}
		})
	}
}

func populateDir(dir string) (err error) {
	for _, name := range []string{"empty", "full", "sealed"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(dir, name), 0o755))
	}
	for _, name := range []string{"a", "b", "full/f", "sealed/f"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(filepath.Base(name)+"-old"), 0o644))
	}
	return errors.Join(err, os.Symlink("a", filepath.Join(dir, "l")))
}

type entry struct{ Op, Path, Kind, SHA256 string }

// readEntries returns what was recorded, oldest first, by the directory of the testCase.
func readEntries(t *testing.T, s *stettest.Sandbox) map[string][]entry {
	t.Helper()
	decode := func(into any, args ...string) {
		if err := json.Unmarshal([]byte(s.Run(t, "stet", append(args, "--json")...)), into); err != nil {
			t.Fatal(err)
		}
	}
	var transactions []struct{ ID string }
	decode(&transactions, "list", "--all")
	byCase := map[string][]entry{}
	for _, txn := range slices.Backward(transactions) {
		var shown struct{ Entries []entry }
		decode(&shown, "show", "--all", txn.ID)
		for _, e := range shown.Entries {
			dir, path, _ := strings.Cut(e.Path, "/")
			e.Path = path
			byCase[dir] = append(byCase[dir], e)
		}
	}
	return byCase
}

func (r testCase) check(t *testing.T, result string, recorded []entry) {
	t.Helper()
	if expected := fmt.Sprintf("%d True", r.expectedErrno); result != expected {
		t.Errorf("errno, and whether %s: got %s, expected %s",
			cmp.Or(r.postcondition, "True"), result, expected)
	}
	var actual, expected []string
	for _, e := range recorded {
		if e.Kind != "file" {
			e.SHA256 = ""
		}
		actual = append(actual, strings.TrimSpace(e.Op+" "+e.Path+" "+e.SHA256))
	}
	for _, e := range r.entries {
		words := strings.Fields(e)
		if len(words) == 3 {
			words[2] = fmt.Sprintf("%x", sha256.Sum256([]byte(words[2])))
		}
		expected = append(expected, strings.Join(words, " "))
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("recorded %q, expected %q", actual, expected)
	}
}
