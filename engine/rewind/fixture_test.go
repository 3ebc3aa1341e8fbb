package rewind_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"stet/cmd/stet/stettest"
	"stet/platform"
)

func TestMain(m *testing.M) {
	if err := os.Setenv("STET_TEST_TAGS", "faults"); err != nil {
		panic(err)
	}
	stettest.Main(m)
}

// prelude defines the shell functions that the scripts use.
const prelude = `set -e
run() { stet run $MODE -- bash -ec "$*" 2>&1; }
undo() { stet undo --yes "$@"; }
init_repo() { git init -q -b main . && echo v1 >tracked && git add -A && git commit -qm first; }
get_newest() {
	stet list --all --json |
		python3 -c 'import json, sys; print(json.load(sys.stdin)[int(sys.argv[1])][sys.argv[2]])' "${1:-0}" "${2:-id}"
}
assert_content() { [[ $(<"$1") == "$(printf "$2")" ]] || { echo "$1 holds $(<"$1"), not $2"; return 1; }; }
assert_absent() { for p; do [[ ! -e $p && ! -L $p ]] || { echo "$p exists"; return 1; }; done; }
assert_fails() { local expected=$1 out status=0; shift; out=$("$@" 2>&1) || status=$?
	[[ $status == 1 && $out == *$expected* ]] || { echo "$*: status $status: $out"; return 1; }; }
get_time() { sleep 0.02; date +%Y-%m-%dT%H:%M:%S.%NZ; sleep 0.02; }
trap 'echo "failed at line $LINENO: $BASH_COMMAND"' ERR
`

// fixture is a sandbox in which bash scripts destroy and recover files.
type fixture struct {
	*stettest.Sandbox
	t              *testing.T
	isUnprivileged bool // the scripts run as an ordinary user
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return &fixture{Sandbox: stettest.New(t), t: t}
}

// tryScript runs a script, and returns its output and exit status.
func (f *fixture) tryScript(script string) (string, int) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	args := []string{"bash", "-c", prelude + script}
	if f.isUnprivileged {
		args = append([]string{"as-user"}, args...)
	}
	out, err := f.Command(ctx, args[0], args[1:]...).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return string(out), exit.ExitCode()
	} else if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out), 0
}

func (f *fixture) runScript(script string) string {
	f.t.Helper()
	out, status := f.tryScript(script)
	if status != 0 {
		f.t.Fatalf("%s\nexited with %d:\n%s", script, status, out)
	}
	return out
}

// runProtected runs a script under stet.
func (f *fixture) runProtected(script string) {
	f.t.Helper()
	f.runScript("run '" + strings.ReplaceAll(script, "'", `'\''`) + "'")
}

// runUndo undoes what the arguments select, and returns the undo's own ID.
func (f *fixture) runUndo(args string) string {
	f.t.Helper()
	out := f.runScript("undo --preserve-times --json " + args + " 2>\"$TMPDIR/err\" || { cat \"$TMPDIR/err\"; false; }")
	var result struct{ ID string }
	if err := json.Unmarshal([]byte(out), &result); err != nil {
		f.t.Fatalf("%v in %s", err, out)
	}
	return result.ID
}

// takeSnapshot describes every file in the project: kind, mode, owner, time, attributes, content and hard links.
func (f *fixture) takeSnapshot() []string {
	f.t.Helper()
	top, err := platform.OpenDir(f.Project)
	f.requireNoError(err)
	defer top.Close()
	return f.describeDirectory(top, "", map[platform.FileID]string{})
}

func (f *fixture) describeDirectory(dir platform.Dir, prefix string, seen map[platform.FileID]string) (lines []string) {
	names, err := dir.Names()
	f.requireNoError(err)
	slices.Sort(names)
	for _, name := range names {
		st, err := dir.Stat(name)
		f.requireNoError(err)
		attrs, err := dir.Xattrs(name)
		f.requireNoError(err)
		line := fmt.Sprintf("%q %o %d:%d %q", prefix+name, st.Mode, st.UID, st.GID, attrs)
		switch st.Kind() {
		case platform.KindDir:
			sub, err := dir.OpenDir(name)
			f.requireNoError(err)
			lines = append(append(lines, line), f.describeDirectory(sub, prefix+name+"/", seen)...)
			sub.Close()
			continue
		case platform.KindSymlink:
			target, err := dir.Readlink(name)
			f.requireNoError(err)
			line += " -> " + target
		case platform.KindFile:
			file, err := dir.OpenReadOnly(name)
			f.requireNoError(err)
			sum := sha256.New()
			_, err = io.Copy(sum, io.NewSectionReader(file, 0, st.Size))
			f.requireNoError(errors.Join(err, file.Close()))
			line += fmt.Sprintf(" %d %.6x %v %s", st.Size, sum.Sum(nil), st.Mtime, seen[st.ID])
			if seen[st.ID] == "" {
				seen[st.ID] = prefix + name
			}
		default:
			line += fmt.Sprint(" ", st.Rdev)
		}
		lines = append(lines, line)
	}
	return lines
}

func (f *fixture) requireNoError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) assertSnapshot(expected []string, when string) {
	f.t.Helper()
	if diff := cmp.Diff(expected, f.takeSnapshot()); diff != "" {
		manifests, _ := filepath.Glob(f.Home + "/.local/share/stet/workspaces/*/manifests/*")
		f.t.Fatalf("%s, with %d transactions (-expected +actual):\n%s", when, len(manifests), diff)
	}
}

// runScripts runs each script, which makes its own checks, in a fixture of its own.
func runScripts(t *testing.T, cases map[string]string) {
	t.Helper()
	for name, script := range cases {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.isUnprivileged = strings.Contains(script, "# unprivileged")
			f.Damaged = strings.Contains(script, "# damaged")
			f.runScript(script)
		})
	}
}
