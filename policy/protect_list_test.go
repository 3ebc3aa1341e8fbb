package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestProtectListFollowsGitignoreSyntax(t *testing.T) {
	home, options := newHome(t)
	options.Workspace = filepath.Join(home, "project")
	files := []string{
		"!a", "#b", "a.db", "data/raw.csv", "data/tmp/keep.csv", "data/tmp/x", "logs", "src/data/d", "src/deep/b.db",
		"src/logs/l", "v1.txt", "node_modules/data/n", ".git/logs/HEAD", "target/CACHEDIR.TAG", "target/t.db",
	}
	createFiles(t, options.Workspace, files...)
	for list, expected := range map[string]string{
		"data":                           "data/raw.csv data/tmp/keep.csv data/tmp/x src/data/d",
		"/data":                          "data/raw.csv data/tmp/keep.csv data/tmp/x",
		"./data/tmp":                     "data/tmp/keep.csv data/tmp/x",
		"logs":                           "logs src/logs/l",
		"logs/":                          "src/logs/l",
		"*.db":                           "a.db src/deep/b.db",
		"/*.db":                          "a.db",
		"**/*.db":                        "a.db src/deep/b.db target/t.db",
		"src/**/b.db":                    "src/deep/b.db",
		"src/*.db":                       "",
		"data/tmp/**":                    "data/tmp/keep.csv data/tmp/x",
		"*.db !src/**":                   "a.db",
		"!a.db *.db":                     "a.db src/deep/b.db",
		"/data/* !/data/tmp":             "data/raw.csv",
		"/data !tmp/ data/tmp/keep.csv":  "data/raw.csv data/tmp/keep.csv",
		"v[[:digit:]].txt [!b].db":       "a.db v1.txt",
		"{data/tmp,src/{data,logs}}/?":   "data/tmp/x src/data/d src/logs/l",
		"~/project/a.db ../project/logs": "a.db logs",
		`\!a \#b`:                        "!a #b",
	} {
		if strings.Contains(list, `\`) && os.IsPathSeparator('\\') {
			continue
		}
		options.WorkspaceLists = [][]string{strings.Fields(list)}
		rules := loadRules(t, options).SelectUserRoots()
		sealed := slices.DeleteFunc(slices.Clone(files), func(name string) bool {
			return rules.Decide(Query{Operation: Unlink, Path: filepath.Join(options.Workspace, name)}) == nil
		})
		if actual := strings.Join(sealed, " "); actual != expected {
			t.Errorf("protect %q seals %q; expected %q", list, actual, expected)
		}
	}
}

func TestWorkspaceListCannotNegateUserList(t *testing.T) {
	_, options := newHome(t)
	options.Config.Protect = []string{filepath.Join(options.Workspace, "data", "raw")}
	options.WorkspaceLists = [][]string{{"!data/raw", "!a"}}
	rules := loadRules(t, options)
	for _, name := range []string{"data/raw/a", "data"} {
		if rules.Decide(Query{Operation: RenameAway, Path: filepath.Join(options.Workspace, name)}) == nil {
			t.Errorf("%s can be renamed", name)
		}
	}
}

func TestPatternExpansionIsBounded(t *testing.T) {
	_, options := newHome(t)
	for pattern, expected := range map[string]string{
		strings.Repeat("{a,b}", 40): "more than 10000 patterns",
		strings.Repeat("a", 5000):   "longer than 4096 bytes",
	} {
		options.WorkspaceLists, options.Protect = [][]string{{pattern}}, nil
		if _, err := Load(options); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("protect %.20q: got %v; expected %q", pattern, err, expected)
		}
		options.WorkspaceLists, options.Protect = nil, []string{pattern}
		if _, err := Load(options); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("--protect %.20q: got %v; expected %q", pattern, err, expected)
		}
	}
	// A backtracking matcher needs exponential time for these.
	createFiles(t, options.Workspace, strings.Repeat("a/", 30)+strings.Repeat("a", 60))
	patterns := []string{strings.Repeat("**/a/", 15) + "b", strings.Repeat("*a", 25) + "*b"}
	options.WorkspaceLists, options.Protect = [][]string{patterns}, nil
	if unmatched := loadRules(t, options).Unmatched; !slices.Equal(unmatched, patterns) {
		t.Errorf("unmatched entries: got %q; expected %q", unmatched, patterns)
	}
}
