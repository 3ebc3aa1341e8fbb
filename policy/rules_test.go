package policy

import (
	"bytes"
	"encoding/gob"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy/programs"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func createFiles(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		writeFile(t, filepath.Join(dir, name), name)
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	requireNoError(t, os.WriteFile(path, []byte(text), 0o600))
}

// newHome creates a temporary home directory with a workspace, and makes that the working directory.
func newHome(t *testing.T) (home string, options LoadOptions) {
	t.Helper()
	home = filepath.Join(pathutil.Canonical(t.TempDir()), "home")
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	createFiles(t, home, "ws/.git/HEAD", "ws/data/raw/a", ".ssh/id", ".ssh/known_hosts", ".claude/log",
		".config/app/rc", "share/stet/m")
	t.Chdir(filepath.Join(home, "ws"))
	return home, LoadOptions{Workspace: filepath.Join(home, "ws"),
		StoreDirs: []string{filepath.Join(home, "share", "stet")}}
}

// loadRules returns the rules after a gob round trip, as the server receives them.
func loadRules(t *testing.T, options LoadOptions) *Rules {
	t.Helper()
	loaded, err := Load(options)
	requireNoError(t, err)
	var encoded bytes.Buffer
	var rules Rules
	requireNoError(t, gob.NewEncoder(&encoded).Encode(loaded))
	requireNoError(t, gob.NewDecoder(&encoded).Decode(&rules))
	return &rules
}

// parseLineage reads "rm x < sh -c y < git commit" as a caller and its ancestors.
func parseLineage(cwd, text string) Lineage {
	var lineage Lineage
	for command := range strings.SplitSeq(text, " < ") {
		lineage = append(lineage, platform.Process{Cwd: cwd, Args: strings.Fields(command)})
	}
	return lineage
}

type decisionCase struct {
	operation   Operation
	path        string // relative to the home directory
	origin      Origin
	commandLine string
	expected    Level // empty if allowed
}

func checkDecisions(t *testing.T, rules *Rules, decisions ...decisionCase) {
	t.Helper()
	for _, test := range decisions {
		var actual Level
		refusal := rules.Decide(Query{
			Operation: test.operation, Path: filepath.Join(rules.Home, test.path), Origin: test.origin,
			Caller: parseLineage(rules.Workspace, test.commandLine),
		})
		if refusal != nil {
			actual = refusal.Level
			if refusal.Rule == "" || refusal.OverrideHint == "" {
				t.Errorf("%+v: Rule or OverrideHint is empty: %+v", test, refusal)
			}
		}
		if actual != test.expected {
			t.Errorf("%+v: level = %q", test, actual)
		}
	}
}

func TestLevels(t *testing.T) {
	_, options := newHome(t)
	options.Protect = []string{"data/raw/"}
	checkDecisions(t, loadRules(t, options),
		decisionCase{Unlink, ".ssh/id", Preexisting, "git", Sealed},
		decisionCase{Overwrite, ".ssh/id", Preexisting, "vim", Sealed},
		decisionCase{Append, ".ssh/id", Preexisting, "sh", ""},
		decisionCase{Unlink, ".ssh/new", CreatedByTool, "rm", ""},
		decisionCase{Unlink, ".sshx", Preexisting, "rm", ""},
		decisionCase{RenameOver, ".ssh/known_hosts", Preexisting, "ssh-keygen", ""},
		decisionCase{Unlink, ".ssh/known_hosts.old", Preexisting, "ssh-keygen", ""},
		decisionCase{Unlink, ".ssh/known_hosts", Preexisting, "rm", ToolState},
		decisionCase{Unlink, ".aws/sso/cache/t.json", Preexisting, "aws", ""},
		decisionCase{Unlink, ".claude/log", Preexisting, "rm", ToolState},
		decisionCase{Truncate, ".claude/log", Preexisting, "sh", ""},
		decisionCase{Rmdir, ".claude", Preexisting, "claude", ToolState},
		decisionCase{Rmdir, ".codex", CreatedByTool, "rm", ""},
		decisionCase{Create, "share/stet/x", CreatedByTool, "vim", Sealed},
		decisionCase{Append, ".config/stet/config.toml", Preexisting, "sh", Sealed},
		decisionCase{RenameAway, "share", Preexisting, "git", Sealed},
		decisionCase{RenameAway, "ws/data", Preexisting, "mv", Sealed},
		decisionCase{Truncate, "ws/data/raw/a", Preexisting, "sh", Sealed},
		decisionCase{Unlink, "ws/.stet.toml", Preexisting, "rm", ""},
		decisionCase{RenameAway, "ws", Preexisting, "mv", Anchor},
		decisionCase{Rmdir, "", Preexisting, "git", Anchor},
		decisionCase{Unlink, "notes", Preexisting, "rm", ""},
	)
}

func TestCallers(t *testing.T) {
	home, options := newHome(t)
	rules := loadRules(t, options)
	installed := filepath.Join(home, "bin", "tool")
	for expected, callers := range map[Level][]string{
		ToolState: {
			"/bin/rm x", "busybox rm x", "-bash", "python3.12 -uc x", "node -e x", "perl -ne x", "python3 clean.py",
			"python3 -m pytest",
			"bash -e " + filepath.Join(os.TempDir(), "x.sh"), "rm x < sh -c y < npm run clean", "rm x < yarn clean",
			"rm x < uv run y",
			"rm x < bash < claude < npm exec claude", "rm x < bash < claude < git rebase -x claude",
		},
		"": {
			"git gc", "claude", "vim", "install a b", "bash -e " + installed, "python3 -m pip install x",
			"python3 .venv/bin/pip install x",
			"node node_modules/@google/gemini-cli/dist/index.js", "rm x < sh hook < git commit",
			"rm x < sh postinst < dpkg -i p", "rm x < sh < npm ci",
		},
	} {
		for _, commandLine := range callers {
			checkDecisions(t, rules, decisionCase{Unlink, ".claude/log", Preexisting, commandLine, expected})
		}
	}
	if !rules.IsGeneralPurpose(parseLineage(home, "touch x")) ||
		rules.IsGeneralPurpose(parseLineage(home, "git add")) ||
		rules.IsGeneralPurpose(nil) {
		t.Error("touch is general-purpose; git and an unknown caller are not")
	}
}

func TestGitDirectory(t *testing.T) {
	_, options := newHome(t)
	rules := loadRules(t, options)
	for _, commandLine := range []string{
		"rm -rf .git", "rm -rf .git/HEAD .git/hooks .git/index.lock .git/mine .git/objects .git/rebase-merge",
		"find .git -delete",
		"find .git -name * -delete", "find .git ! -name *.lock -delete", "python3 -c shutil.rmtree('.git')",
		"python3 -c glob('.git/*')",
		"rm .git/index.lock < find .git -exec rm {} ;",
	} {
		for path, origin := range map[string]Origin{
			"HEAD": Preexisting, "index.lock": Preexisting, "hooks/pre-commit": Preexisting,
			"rebase-merge/todo": CreatedByTool,
			"objects/ab/c":      CreatedByTool, "mine": CreatedByGeneralPurpose,
		} {
			checkDecisions(t, rules, decisionCase{Unlink, "ws/.git/" + path, origin, commandLine, ToolState})
		}
	}
	checkDecisions(t, rules,
		decisionCase{Unlink, "ws/.git/index.lock", Preexisting, "rm -f .git/index.lock", ""},
		decisionCase{Unlink, "ws/.git/refs/heads/x.lock", CreatedByTool, "find . -name *.lock -delete", ""},
		decisionCase{Unlink, "ws/.git/index.lock", Preexisting, "python3 -c os.remove(join('.git','index.lock'))", ""},
		decisionCase{Unlink, "ws/.git/hooks/pre-commit", Preexisting, "rm ./.git/hooks/pre-commit", ""},
		decisionCase{Unlink, "ws/.git/rebase-merge/todo", Preexisting, "rm -rf .git/rebase-merge/", ""},
		decisionCase{Rmdir, "ws/.git/worktrees/w/rebase-apply", Preexisting, "rm -r .git/worktrees/w/rebase-apply", ""},
		decisionCase{Unlink, "ws/.git/mine", CreatedByGeneralPurpose, "rm .git/mine", ""},
		decisionCase{Unlink, "ws/.git/index", CreatedByTool, "rm .git/index", ToolState},
		decisionCase{Unlink, "ws/.git/refs/heads/hooks/x", Preexisting, "rm .git/refs/heads/hooks/x", ToolState},
		decisionCase{Unlink, "ws/.git/objects/ab/c", Preexisting, "git gc", ""},
		decisionCase{Unlink, "ws/vendor/.git/HEAD", Preexisting, "rm -rf vendor", ""},
	)
}

func TestWorktreeAndEnclosingRoot(t *testing.T) {
	home, options := newHome(t)
	options.Workspace = filepath.Join(home, ".config", "app")
	writeFile(t, filepath.Join(options.Workspace, ".git"), "gitdir: ../../ws/.git/worktrees/w\n")
	writeFile(t, filepath.Join(home, "ws/.git/worktrees/w/commondir"), "../..\n")
	checkDecisions(t, loadRules(t, options),
		decisionCase{Unlink, ".config/app/rc", Preexisting, "rm", ""},
		decisionCase{Unlink, ".config/other", Preexisting, "rm", ToolState},
		decisionCase{Unlink, ".config/app/.git", Preexisting, "rm", ToolState},
		decisionCase{Unlink, "ws/.git/HEAD", Preexisting, "rm", ToolState},
	)
}

func TestUnprotect(t *testing.T) {
	_, options := newHome(t)
	options.Unprotect, options.Config.Unprotect = []string{".git", "~/.ssh", "~/.claude/cache"}, []string{"~/.config/",
		"~/.ssh"}
	checkDecisions(t, loadRules(t, options),
		decisionCase{Rmdir, "ws/.git", Preexisting, "rm", ""},
		decisionCase{Unlink, ".ssh/id", Preexisting, "rm", ""},
		decisionCase{Unlink, ".claude/cache/x", Preexisting, "rm", ""},
		decisionCase{Unlink, ".claude/log", Preexisting, "rm", ToolState},
		decisionCase{Unlink, ".config/stet/config.toml", Preexisting, "rm", Sealed},
	)
	for _, invalid := range []LoadOptions{
		{Unprotect: []string{"~/share/stet"}}, {Unprotect: []string{"data"}},
		{Protect: []string{"typo"}}, {Protect: []string{""}},
	} {
		invalid.Workspace, invalid.StoreDirs = options.Workspace, options.StoreDirs
		if _, err := Load(invalid); err == nil {
			t.Errorf("%+v was accepted", invalid)
		}
	}
}

func TestIdentityAndFolding(t *testing.T) {
	home, options := newHome(t)
	options.Config.Protect = []string{"d*/raw", "caf\u00e9"}
	rules := loadRules(t, options)
	key, err := platform.StatPath(filepath.Join(home, ".ssh", "id"))
	requireNoError(t, err)
	hardLink := filepath.Join(home, "hard-link")
	if rules.Decide(Query{Operation: Truncate, Path: hardLink, ID: key.ID}) == nil ||
		rules.Decide(Query{Operation: Unlink, Path: hardLink, ID: key.ID}) != nil {
		t.Error("expected a hard link to a sealed file to allow Unlink and refuse Truncate")
	}
	userRules := rules.SelectUserRoots()
	userRules.Roots, userRules.SortedRoots = append(userRules.Roots, userRules.SortedRoots...), nil
	for i := range userRules.Roots {
		userRules.Roots[i].FoldCase = true
	}
	checkDecisions(t, userRules,
		decisionCase{Unlink, "ws/DATA/Raw/a", Preexisting, "git", Sealed},
		decisionCase{Unlink, "ws/cafe\u0301/a", Preexisting, "git", Sealed},
		decisionCase{Unlink, ".ssh/id", Preexisting, "rm", ""},
	)
}

func TestPathClassification(t *testing.T) {
	home, options := newHome(t)
	rules := loadRules(t, options)
	type classification struct{ covered, scratch, agent bool }
	for path, expected := range map[string]classification{
		"ws/x": {}, "notes": {}, "ws/.git/HEAD": {covered: true}, ".cache/x": {scratch: true}, "../x": {scratch: true},
		".claude/log": {covered: true, agent: true}, ".claude.json.backup": {agent: true},
	} {
		path = filepath.Join(home, path)
		actual := classification{rules.Covers(path), rules.IsScratch(path), isAgentPath(rules, path)}
		if actual != expected {
			t.Errorf("%s: got %+v", path, actual)
		}
	}
	query := Query{Operation: Unlink, Path: filepath.Join(home, "ws", "src", "main.go")}
	allocationCount := testing.AllocsPerRun(10, func() { rules.Decide(query) })
	if allocationCount != 0 || rules.SelectUserRoots() != nil {
		t.Errorf("%v allocations, user roots %v", allocationCount, rules.SelectUserRoots())
	}
}

func TestVariablesRelocateAgentDirectories(t *testing.T) {
	home, options := newHome(t)
	t.Setenv("CLAUDE_CONFIG_DIR", filepath.Join(home, "claude"))
	t.Setenv("CODEX_HOME", filepath.Join(home, "codex"))
	t.Setenv("GEMINI_CLI_HOME", filepath.Join(home, "gemini"))
	rules := loadRules(t, options)
	for path, expected := range map[string]bool{
		"claude/log": true, "codex/log": true, "gemini/.gemini/log": true, "gemini/notes": false,
	} {
		if actual := isAgentPath(rules, filepath.Join(home, path)); actual != expected {
			t.Errorf("isAgentPath(%s) = %v, expected %v", path, actual, expected)
		}
	}
}

func TestDefaultsOnOtherSystems(t *testing.T) {
	base := t.TempDir()
	getenv := func(name string) string { return filepath.Join(base, name) }
	for goos, expected := range map[string][]string{
		"darwin": append(joinEach(base, "Library"), "/System", "/Applications", "/usr"),
		"windows": joinEach(base, `APPDATA SystemRoot ProgramFiles ProgramData LOCALAPPDATA/Programs
			LOCALAPPDATA/Packages LOCALAPPDATA/Temp/claude`),
	} {
		for _, path := range expected {
			if !slices.Contains(hostEnvironment{goos, base, getenv}.listSystemDirs(), path) {
				t.Errorf("%s does not protect %s", goos, path)
			}
		}
	}
}

func TestHousekeeping(t *testing.T) {
	for expected, cases := range map[bool][]string{
		true: {
			".git/index.lock git", "sub/.git/index git", ".git/objects/ab/tmp_obj_1 git",
			"/r.git/objects/pack/tmp_pack_1 git",
			".main.go.swp vim", "4913 vim", "/tmp/tmux-1/default.lock tmux:", "/h/.gitconfig.lock git",
			"app.db-journal python3", "x-wal sqlite3", "a/__pycache__/m.pyc python3",
		},
		false: {
			"Cargo.lock rm", "Cargo.lock cargo", "notes.tmp rm", ".git/index rm", ".git/refs/stash git",
			".git/refs/heads/index git",
			".main.go.swp rm", ".main.go.swp git", "main.go~ vim", "app.db-wal rm", "work-journal vim",
			"my.git/x.lock rm",
		},
	} {
		for _, test := range cases {
			path, commandLine, _ := strings.Cut(test, " ")
			if IsHousekeeping(path, Unlink, new(programs.Parse(&parseLineage("", commandLine)[0]))) != expected {
				t.Errorf("%s: expected %v", test, expected)
			}
		}
	}
}

func isAgentPath(rules *Rules, path string) bool {
	_, ok := rules.AgentRelativePath(path)
	return ok
}
