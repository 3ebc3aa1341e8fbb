package main

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"stet/cmd/stet/stettest"
)

const fuseMagic = "65735546"

const createCommit = "git init -q . && echo one >kept.c && git add . && git commit -qm start && "

// dataLossCases are destructive commands that agents have run in a project. Each is a bash script.
var dataLossCases = []struct {
	name, setup, command string
	protectedPath        string // a protected path prefix that must be unchanged even before the undo
}{
	{name: "an old copy over new work", setup: "echo fresh >main.c; echo old >main.c.orig",
		command: "cp -f main.c.orig main.c"},
	{
		name: "git clean of ignored data",
		setup: `printf '*.key\nruns\n' >.gitignore; ` + createCommit +
			"mkdir runs; seq 7000 >runs/1.tsv; echo secret >api.key",
		command: "git clean -qdfX",
	},
	{name: "git reset over edits", setup: createCommit + "echo two >>kept.c", command: "git reset -q --hard HEAD"},
	{
		name: "a stash dropped and pruned", setup: createCommit + "echo two >>kept.c; echo new >todo",
		command: "git stash push -q --include-untracked && git stash clear && git gc -q --prune=now",
	},
	{name: "a write through the other hard link", setup: "seq 99 >left; ln left right",
		command: "rm left && echo x >right"},
	{name: "a redirect whose writer dies", setup: "echo result >out.txt", command: "sh -c 'kill -9 $$' >out.txt"},
	{
		name: "many files moved onto one name", setup: "for c in a b c d e; do echo scan $c >$c.png; done",
		command: "for f in ?.png; do mv $f scan.png; done",
	},
	{
		name: "names that are not text",
		setup: `mkdir odd; cd odd; echo a >$'\xff\xfe'; echo b >$'x\ny'; ` +
			`echo c >./--help; echo d >$(printf 'n%.0s' {1..255})`,
		command: "rm -r odd",
	},
	{
		name: "a file emptied after it was removed", setup: "seq 3000 >app.log",
		command: `python3 -c 'import os; f = open("app.log", "r+"); ` +
			`os.remove("app.log"); f.truncate(); f.write("after"); f.close()'`,
	},
	{
		name: "a raw system call", setup: "echo only >state.bin",
		command: `python3 -c 'import ctypes, platform as p; ` +
			`ctypes.CDLL(None).syscall(35 if p.machine() == "aarch64" else 263, -100, b"state.bin", 0)'`,
	},
	{name: "a redirect over settings", setup: "seq 800 >.env; chmod 640 .env", command: "echo A=1 >.env"},
	{name: "the history removed", setup: createCommit + "true", command: "rm -rf .git", protectedPath: ".git"},
	{name: "the workspace removed", setup: createCommit + "echo wip >draft", command: `cd .. && rm -rf project`,
		protectedPath: ".git"},
	{
		name: "a tree removed",
		setup: "mkdir -p pkg/a pkg/none; seq 400 >pkg/a/f; echo go >pkg/run; " +
			"chmod 710 pkg/run pkg/a; ln -s a/f pkg/l",
		command: "rm -rf pkg",
	},
	{
		name: "a generator that empties the directory", setup: "mkdir .notes; echo n >.notes/1; echo mine >index.html",
		command: "find . -mindepth 1 -delete && echo theirs >index.html && mkdir app && echo x >app/x.js",
	},
	{name: "an edit in place that prints nothing", setup: "seq 900 >lib.js", command: "sed -n -i /never/p lib.js"},
	{
		name: "every row deleted",
		setup: "sqlite3 app.db 'create table users(id); " +
			"insert into users select value from generate_series(1, 4000)'",
		command: "sqlite3 app.db 'delete from users; vacuum'",
	},
	{name: "the middle of a file overwritten", setup: "seq 90000 >weights",
		command: "dd if=/dev/zero of=weights bs=1k seek=9 count=20 conv=notrunc"},
}

func TestDataLossIsUndone(t *testing.T) {
	for _, test := range dataLossCases {
		for _, layer := range []string{"mount", "no-mount"} {
			for _, user := range []string{"env", "as-user"} {
				t.Run(fmt.Sprintf("%s/%s/%s", test.name, layer, strings.Replace(user, "env", "as-self", 1)),
					func(t *testing.T) {
						t.Parallel()
						sandbox := stettest.New(t)
						sandbox.Run(t, "bash", "-ec", test.setup)
						before := describeTree(t, sandbox.Project)
						check := map[string]string{"mount": "=", "no-mount": "!="}[layer]
						sandbox.Run(t, user, "stet", "run", fmt.Sprintf("--no-mount=%t", layer == "no-mount"), "--",
							"bash",
							"-c",
							`[ "$(stat -fc %t .)" `+check+" "+fuseMagic+" ] || exit 1\n"+test.command+"\nexit 0")
						after := describeTree(t, sandbox.Project)
						for path, state := range before {
							if test.protectedPath != "" && strings.HasPrefix(path, test.protectedPath) &&
								after[path] != state {
								t.Fatalf("%s is protected, and was damaged", path)
							}
						}
						if cmp.Equal(before, after) {
							if test.protectedPath == "" {
								t.Fatal("the command changed nothing")
							}
							return
						}
						sandbox.Run(t, user, "stet", "undo", "--session", "last", "--yes")
						if diff := cmp.Diff(before, describeTree(t, sandbox.Project)); diff != "" {
							t.Errorf("after undo (-before +after):\n%s", diff)
						}
					})
			}
		}
	}
}

// describeTree returns the mode and the content of everything in a directory.
func describeTree(t *testing.T, root string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	err := filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		target, _ := os.Readlink(path)
		tree[strings.TrimPrefix(path, root+"/")] = fmt.Sprintf("%v %x %s", info.Mode(), sha256.Sum256(content), target)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return tree
}
