package rewind_test

import (
	"fmt"
	"slices"
	"testing"
)

// scenarios are undone exactly, redone exactly, and undone again.
var scenarios = map[string]struct{ setup, damage string }{
	"tree": {
		`mkdir -p d/{a,empty}; seq 500 >d/a/f; ln -s a/f d/l; mkfifo d/p; : >d/zero; chmod 4750 d/a/f; chmod 2700 d/a
			touch -d 2001-01-01 d/a/f
		python3 -c 'import os; os.setxattr("d/zero", "user.k", b"v"); os.setxattr("d/a", "user.k", b"w")'
		truncate -s 9M d/holes; echo 1 >d/$'caf\xe9\n'`,
		`rm -rf d`,
	},
	"edits": {
		`for f in a b c d e; do seq 99 >$f; done`,
		`echo x >a; echo x >>b; chmod 600 c; sed -i s/1/2/ d; echo x >>e; echo y >e; echo new >f; mkdir -p g/h
			echo new >g/h/i; echo t >tmp; rm tmp`,
	},
	"renames": {
		`mkdir -p x/y z; echo 1 >x/y/f; echo 2 >z/g; for f in a b l l.1 l.2; do echo $f >$f; done`,
		`mv a t; mv b a; mv t b; mv x t; mv z x; mv t z; echo more >>z/y/f; rm x/g; mv l.2 l.3; mv l.1 l.2; mv l l.1
			echo new >l`,
	},
	"inside out": {
		`mkdir -p a/b c/d; echo 1 >a/b/f; echo 2 >a/g; echo 3 >c/d/h; echo 4 >k`,
		`mv a/b t; rm -r a; mv t a; mv c/d d; mv c d/c; mv k t; mkdir k; mv t k/k`,
	},
	"rebuilt directory": {
		`mkdir -p out/sub dist; echo 1 >out/sub/a; echo 2 >out/b; echo 3 >dist/c; chmod 700 out`,
		`rm -r out; mkdir -p out/sub; echo x >out/sub/a; mkdir out/b; mkdir tmp; echo y >tmp/c; rm -r dist
			mv tmp dist`,
	},
	"many onto one": {`for n in 1 2 3; do echo $n >img$n; done`, `for f in img?; do mv $f one; done`},
	"hard links": {
		`for f in a c e g i; do seq 9 >$f; done; ln a b; ln c d; ln e f; ln i j`,
		`echo x >a; rm c d; rm e; ln g h; echo y >h; rm h; echo z >>i; rm i`,
	},
	"read-only": {
		`mkdir -p ro/sub keep; echo 1 >ro/sub/f; echo 2 >keep/g; echo 3 >h; chmod 444 ro/sub/f h
			chmod 555 ro/sub ro keep`,
		`chmod -R u+w ro keep h; rm -r ro keep/g; chmod u-w keep; echo x >>h; chmod 444 h; mkdir -p new/x
			chmod 555 new`,
	},
	"no access": {`mkdir -p d/e; echo 1 >d/e/f; echo 2 >d/g`, `chmod 600 d/e/f d/e; chmod 000 d/g d; rm -f none`},
	"deep": {
		`python3 -c 'import os
for _ in range(30): os.mkdir("d"*200); os.chdir("d"*200)
open("f", "w").write("deep")'`,
		`rm -r d*`,
	},
	"git commit": {`init_repo; echo 2 >other`, `git add -A; git commit -qm second; git checkout -qb topic
		git rm -q tracked; git commit -qm third; git gc -q --prune=now`},
	"sqlite": {
		`sqlite3 a.db 'pragma journal_mode=wal; create table t(x); insert into t values (1)'`,
		`sqlite3 a.db 'delete from t; vacuum'`,
	},
}

func TestUndoAndRedoAreExact(t *testing.T) {
	for name, scenario := range scenarios {
		for _, mode := range []string{"", "--no-mount"} {
			t.Run(fmt.Sprint(name, mode), func(t *testing.T) {
				f := newFixture(t)
				f.Env = append(f.Env, "MODE="+mode)
				f.isUnprivileged = mode == "" && (name == "read-only" || name == "no access")
				f.runScript(scenario.setup)
				before := f.takeSnapshot()
				f.runProtected(scenario.damage)
				after := f.takeSnapshot()
				if slices.Equal(before, after) {
					t.Fatal("the damage did nothing")
				}
				f.runUndo("--session last --dry-run")
				f.assertSnapshot(after, "after a dry run")
				undo := f.runUndo("--session last")
				f.assertSnapshot(before, "after the undo")
				if again := f.runUndo("--session last"); again != "" {
					t.Errorf("undoing it again made transaction %s", again)
				}
				f.runUndo(undo)
				f.assertSnapshot(after, "after the redo")
				f.runUndo("--session last")
				f.assertSnapshot(before, "after the second undo")
			})
		}
	}
}

func TestUndoPreservesLaterChanges(t *testing.T) {
	runScripts(t, map[string]string{
		"changed since": `echo 1 >a; echo 2 >b; echo 3 >c; run 'echo x >a; rm b c; mkdir new; echo n >new/n'
			echo mine >a; echo mine >b; echo mine >new/m
			assert_fails 'skipped a' undo; assert_content a mine; assert_content b mine; assert_content c 3
			assert_content new/m mine; assert_absent new/n
			undo --force; assert_content a 1; assert_content b 2; assert_absent new
			undo $(get_newest); assert_content a mine; assert_content b mine; assert_content new/m mine`,
		"removed since": `echo 1 >a; echo 2 >b; mkdir d; echo 3 >d/c
			run 'sed -i s/1/x/ a; echo x >b; rm -r d; mkdir d; echo n >n'; rm -r a b d n
			assert_fails 'removed since' undo; assert_absent a b d; undo --force; assert_content a 1
			assert_content b 2; assert_content d/c 3`,
		"same size and time": `echo 1 >a; run 'echo x >a'; sleep 0.02; touch -r a ../t; echo y >a; touch -r ../t a
			assert_fails 'changed since' undo; assert_content a y`,
		"in between": `echo 1 >a; echo 1 >b; echo 1 >c; mkfifo ../resume ../ready
			run 'echo x >a; sed -i s/1/x/ b; echo x >c; echo >../ready; read <../resume; echo y >a; rm b' &
			read <../ready; (cd "$PWD"; echo mine >>a; echo mine >>b; echo mine >d); echo >../resume; wait
			assert_fails 'in between' undo --session $(stet list --json |
				python3 -c 'import json, sys; print(json.load(sys.stdin)[-1]["session"])')
			assert_content a y; assert_content b 'x\nmine'; assert_content c 1; assert_content d mine`,
		"old name taken": `echo 1 >a; echo 2 >c; run 'mv a b; rm c'; echo mine >a
			assert_fails 'old name' undo; assert_content a mine; assert_content b 1; assert_content c 2; undo --force
			assert_content a 1; assert_absent b`,
		"forced from a later capture": `echo 1 >a; run 'echo x >>a; mv a b'; id=$(get_newest); run 'rm b'
			assert_fails 'removed since' undo $id; undo --force $id; assert_content a 1`,
		"open for writing": `echo 1 >a; echo 2 >b; run 'echo x >a; rm b'
			sleep 60 >>a & trap "kill $!" EXIT; assert_fails "(pid $!)" undo --force; assert_content a x
			assert_content b 2
			kill $!; trap - EXIT; wait; undo; assert_content a 1`,
		"symlink swapped in": `mkdir d ../elsewhere; echo 1 >d/f; run 'rm d/f'; id=$(get_newest); rmdir d
			ln -s ../elsewhere d
			assert_fails symlink undo --force; assert_fails symlink stet restore --force --id $id
			assert_absent ../elsewhere/f`,
		"agent state": `mkdir ~/.claude; echo old >~/.claude/login; echo 1 >a
			printf '#!/bin/sh\necho new >~/.claude/login; rm a' >../claude; chmod +x ../claude; run ../claude
			id=$(get_newest 1)
			undo --session last; assert_content a 1; assert_content ~/.claude/login new; undo $id
			assert_content ~/.claude/login old`,
	})
}

func TestUndoKeepsAtomicGroups(t *testing.T) {
	runScripts(t, map[string]string{
		"commit on top": `init_repo; run 'echo v2 >tracked; git commit -qam agent'; echo mine >other; git add other
			git commit -qm mine
			assert_fails 'git ref was not reverted' undo --session last; git fsck --strict
			[[ $(git rev-list --count HEAD) == 3 ]]`,
		"branch on top": `init_repo; run 'echo v2 >tracked; git commit -qam agent'; git branch mine
			undo --session last; git fsck --strict
			[[ $(git rev-list --count mine) == 2 && $(git rev-list --count main) == 1 ]]`,
		"staged on top": `init_repo; run 'echo v2 >tracked; git commit -qam agent'; git rm -q --cached tracked
			assert_fails 'index' undo --session last; [[ $(git rev-list --count HEAD) == 2 ]]`,
		"refreshed index": `init_repo; echo 1 >other; git add other; git commit -qm other
			run 'echo v2 >tracked; git commit -qam agent'
			touch -d 2001-01-01 other; git status -s
			undo --session last; git fsck --strict; [[ $(git rev-list --count HEAD) == 2 && -z $(git status -s) ]]`,
		"only the index was refreshed": `init_repo; echo 1 >a; touch -d 2001-01-01 tracked; run 'git status -s; rm a'
			echo 2 >b; git add b; git commit -qm mine
			undo; assert_content a 1; [[ $(git status -s) == '?? a' ]]`,
		"pruned objects": `init_repo; echo idea >>tracked; git stash -q; stash=$(git rev-parse stash)
			run 'git stash drop -q; git gc -q --prune=now'; git commit -q --allow-empty -m mine
			assert_fails 'was not reverted' undo --session last; git fsck
			[[ $(git show stash:tracked) == *idea && $(git rev-parse stash) == $stash ]]`,
		"rows in the log": `sqlite3 a.db 'pragma journal_mode=wal; create table t(x); insert into t values (1)'
			run 'sqlite3 a.db "delete from t"'
			python3 -c 'import os, sqlite3; db = sqlite3.connect("a.db"); db.execute("insert into t values (2)")'\
'; db.commit(); os._exit(0)'
			assert_fails 'database was not reverted' undo; [[ -s a.db-wal ]]
			undo --force; [[ $(sqlite3 a.db 'pragma integrity_check; select x from t') == $'ok\n1' ]]`,
		"database directory": `mkdir db; echo 16 >db/PG_VERSION; echo 1 >db/a; echo 1 >db/b; run 'echo x >db/a'
			echo mine >db/b
			assert_fails 'database was not reverted' undo; assert_content db/a x`,
	})
}

func TestUndoSelection(t *testing.T) {
	runScripts(t, map[string]string{
		"further back": `echo 1 >a; run 'echo 2 >a'; run 'echo 3 >a'; run 'rm a'; run 'echo new >b'
			run 'echo t >t; rm t'
			undo; assert_content a 3; undo; assert_content a 2; undo; assert_content a 1; assert_content b new
			assert_fails 'nothing' undo
			undo $(get_newest); assert_content a 2; undo; assert_content a 1`,
		"past what has all changed": `echo 1 >a; echo 2 >b; run 'rm a'; run 'echo x >b'; id=$(get_newest); echo mine >b
			assert_fails 'skipped b' undo --dry-run; assert_fails 'skipped b' undo $id
			assert_fails 'further back' undo; assert_absent a
			[[ $(stet list | grep ^$id) == *'skipped by undo'* && $(stet list --json) != *undone_by* ]]
			undo; assert_content a 1; assert_content b mine; assert_fails nothing undo; undo --force $id
			assert_content b 2`,
		"force retries": `echo 1 >a; echo 2 >b; run 'rm a'; run 'echo x >b'; echo mine >b; assert_fails 'skipped b' undo
			sleep 60 >>b & trap "kill $!" EXIT; assert_fails "(pid $!)" undo --force; assert_absent a; kill $!
			trap - EXIT; wait
			undo --force; assert_content b 2; assert_absent a; undo; assert_content a 1`,
		"hard links across undos": `echo 1 >a; ln a b; run 'echo 2 >a'; run 'rm a'; run 'rm b'; undo; undo; undo
			assert_content b 1; [[ a -ef b ]]`,
		"needs yes": `echo 1 >a; run 'rm a'; assert_fails --yes stet undo </dev/null; assert_absent a
			assert_fails 'no transaction' undo zzzzzz`,
		"since": `echo 1 >a; echo 2 >b; run 'rm a'; t=$(get_time); run 'rm b'; run 'echo new >c'
			undo --since $t; assert_absent a c; assert_content b 2`,
		"inside run": `echo 1 >a; echo 2 >b; run 'rm a'
			run 'cat b; rm b; ! ls b; stet undo --yes; cat b; ! stet undo --yes'; assert_absent a; assert_content b 2`,
		"overlapping runs": `echo 1 >a; echo 2 >b; mkfifo ../resume ../ready
			run 'rm a; echo >../ready; read <../resume' & read <../ready; run 'rm b'
			assert_fails 'several runs' undo; echo >../resume; wait; assert_fails 'several runs' undo --session last
			assert_absent a b
			undo $(get_newest); undo; assert_content a 1; assert_content b 2`,
		"workspace gone": `mkdir d; echo 1 >d/a; run 'rm d/a'; cd ..; rm -r project
			undo -C project --dry-run; assert_absent project; undo -C project; assert_content project/d/a 1`,
		"workspace renamed": `echo 1 >a; run 'rm a'; mv ../project ../moved; cd ../moved; undo; assert_content a 1
			mv ../moved ../project`,
		"live mount": `mkdir d; echo 1 >d/a; echo 2 >b; cd ..; stet mount project
			trap 'cd /; stet unmount "$STET_SANDBOX/project"' EXIT; cd project
			rm -r d; echo longer >b; assert_absent d; assert_content b longer; undo; assert_content d/a 1
			assert_content b 2`,
	})
}

func TestDamageIsIsolated(t *testing.T) {
	const corrupt = `
		corrupt() {
			for object in $(grep -rl "$1" ~/.local/share/stet --exclude='*.jsonl' --exclude='*.cache'); do
				chmod u+w $object; sed -i "s/$1/${1^^}/" $object
			done
		}
		manifests=$(echo ~/.local/share/stet/workspaces/*/manifests) # damaged
	`
	runScripts(t, map[string]string{
		"object": `echo alpha >a; echo beta >b; echo gamma >c; run 'rm a c; echo x >b'
			stet verify` + corrupt + `corrupt alpha; corrupt beta
			assert_fails 'skipped a' undo; assert_absent a; assert_content b x; assert_content c gamma
			assert_fails 'skipped b' stet restore --force b; assert_content b x; [[ $(ls -A | xargs) == 'b c' ]]`,
		"line": `echo 1 >first; echo 2 >second
			run 'rm first second'` + corrupt + `sed -i '/"path":"first"/s/{/x/' $manifests/*
			assert_fails damaged undo --session last; assert_content second 2`,
		"path": `echo 1 >first; echo 2 >second; echo 3 >third; run 'rm first second third'` + corrupt + `
			sed -i "s|\"path\":\"first\"|\"path\":\"../first\"|; s|\"path\":\"third\"|\"path\":\"$HOME/third\"|" \
				$manifests/*
			id=$(basename $manifests/* .jsonl)
			assert_fails '' undo $id; assert_fails '' stet restore --id $id; assert_content second 2
			assert_absent ../first ~/third`,
		"purged": `echo 1 >a; echo 2 >b; run 'rm a b'; stet purge --yes --force --path a; assert_fails purged undo
			assert_content b 2`,
	})
}
