package rewind_test

import "testing"

func TestLaterDirectoryRenames(t *testing.T) {
	const setup = `mkdir -p src/sub; echo 1 >src/a; echo 2 >src/sub/b
		run 'echo x >src/a; rm src/sub/b; echo new >src/c'; id=$(get_newest)
		`
	runScripts(t, map[string]string{
		"undo": setup + `run 'mv src lib'; undo; assert_content lib/a 1; assert_content lib/sub/b 2
			assert_absent src lib/c`,
		"two renames": setup + `run 'mkdir pkg; mv src pkg/lib; mv pkg/lib/sub pkg/sub; mkdir src; echo mine >src/a'
			undo $id; assert_content pkg/lib/a 1; assert_content pkg/sub/b 2; assert_content src/a mine
			undo $(get_newest); assert_content pkg/lib/a x; assert_absent pkg/sub/b`,
		"rename undone": setup + `run 'mv src lib'; undo $(get_newest); undo $id; assert_content src/a 1
			assert_absent lib`,
		"renamed and removed": `mkdir d; echo 1 >d/a; run 'rm d/a'; id=$(get_newest); run 'mv d old; mkdir d; rm -r old'
			undo $id; assert_content d/a 1; assert_absent old`,
		"renamed by both": `mkdir a; echo 1 >a/f; run 'echo x >a/f; mv a b'; id=$(get_newest); run 'mv b c'
			assert_fails 'skipped c' undo $id; assert_content c/f 1; undo --force $id; assert_content a/f 1
			assert_absent b c`,
		"restore by id": setup + `run 'mv src lib'; stet restore --force --id $id; assert_content lib/a 1
			assert_content lib/sub/b 2; assert_absent src`,
		"replaced directory stays": `mkdir d; run 'rmdir d; mkdir d; echo 1 >d/a'; undo --session last
			run 'echo 2 >d/b'; undo --session last; assert_absent d/b; test -d d`,
		"name reused": `mkdir d; echo 1 >d/a; run 'rm -r d'; id=$(get_newest); run 'mkdir d; mv d e'
			stet restore --id $id; assert_content d/a 1; assert_absent e/a`,
	})
}

func TestHardLinksAreReverted(t *testing.T) {
	const setup = `mkdir -p ~/cache/deep env; echo 1 >~/cache/deep/m; ln ~/cache/deep/m env/m
		`
	runScripts(t, map[string]string{
		"name removed": setup + `run 'echo x >env/m; rm -r env'; undo; assert_content ~/cache/deep/m 1
			[[ env/m -ef ~/cache/deep/m ]]`,
		"name removed later": setup + `run 'echo x >>env/m; touch env/n; rm env/n'; id=$(get_newest); rm env/m
			assert_fails 'removed since' undo $id; assert_content ~/cache/deep/m 1`,
		"other link changed": setup + `run 'echo x >env/m; rm env/m'; echo mine >~/cache/deep/m
			assert_fails 'changed since' undo; assert_content ~/cache/deep/m mine; assert_content env/m 1`,
		"every link removed":   `echo 1 >a; run 'ln a b; echo x >b; rm a b'; undo; assert_content a 1; assert_absent b`,
		"only a new link left": `echo 1 >a; run 'ln a b; echo x >b; rm a'; undo; assert_content a 1; assert_absent b`,
		"written after a link came and went": `echo 1 >a
			MODE=--no-mount run 'exec 3<>a; ln a b; rm b; mkdir d; echo new >&3'; undo; assert_content a 1`,
		"restore": setup + `run 'echo x >env/m'; stet restore --force env/m; assert_content ~/cache/deep/m 1
			stet restore --force env/m; assert_content ~/cache/deep/m 1; [[ env/m -ef ~/cache/deep/m ]]`,
		"restore a removed name": setup + `run 'echo x >env/m; rm env/m'; stet restore --force env/m
			assert_content ~/cache/deep/m 1; assert_content env/m 1`,
	})
}

func TestRemovedPermissions(t *testing.T) {
	const setup = `mkdir -p d/e; echo 1 >d/e/a; echo 2 >d/e/b; chmod 755 . d d/e # unprivileged
		assert_mode() { [[ $(stat -c %a "$1") == "$2" ]] || { stat -c '%n has mode %a' "$1"; return 1; }; }
		`
	const check = `undo --session last; assert_content d/e/a 1; assert_content d/e/b 2; assert_absent d/new
		assert_mode . 755; assert_mode d/e 755`
	const damage = `'rm d/e/a; echo x >d/e/b; mkdir d/new; touch d/new/f; chmod 0 d/new d/e d; chmod 644 "$PWD"'`
	runScripts(t, map[string]string{
		"mount": setup + `run ` + damage + `; ` + check,
		"guard": setup + `MODE=--no-mount run ` + damage + `
			undo --session last --dry-run; assert_mode "$PWD" 644; ` + check,
		"chmod by hand in the mount": setup + `run 'chmod 644 "$PWD"; chmod 755 "$PWD"; rm d/e/a'; ` + check,
		"home": setup + `run 'rm d/e/a; chmod 0 ~'; undo --session last; assert_content d/e/a 1
			chmod 700 ~`,
		"restore keeps modes": setup + `run 'rm d/e/a; chmod 0 d/e d'; stet restore d/e/a
			assert_mode d 0; chmod 755 d; assert_mode d/e 0; chmod 755 d/e; assert_content d/e/a 1`,
		"store unreachable": setup + `run 'rm d/e/a'; chmod 600 ~/.local ~; undo
			assert_mode ~ 600; chmod 700 ~; assert_mode ~/.local 600; chmod 700 ~/.local; assert_content d/e/a 1`,
		"access given by hand": setup + `run 'rm d/e/a; chmod 0 d/e'; chmod u+rwx d/e; ` + check,
	})
}

func TestRepeatedRestoreChangesNothing(t *testing.T) {
	const setup = `mkdir d; echo good >d/a; run 'echo bad >d/a'
		repeat() { for _ in 1 2 3; do stet restore --force "$@"; assert_content d/a good
		[[ $(stet cat d/a) == good ]]; done; }
		`
	const check = `; [[ $(stet list --all --json | grep -c '"restore"') -le 2 && $(get_newest 1 kind) == command ]]`
	runScripts(t, map[string]string{
		"file":       setup + `repeat d/a` + check,
		"directory":  setup + `repeat d` + check,
		"glob":       setup + `repeat 'd/*'` + check,
		"no path":    setup + `repeat` + check,
		"after undo": setup + `undo; repeat d/a; [[ $(get_newest 0 kind) == undo ]]`,
	})
}

func TestModificationTimes(t *testing.T) {
	const setup = `mkdir d; for f in a b c d/f; do echo 1 >$f; done; touch -d @1000 a b c d/f
		assert_old_mtime() { for f; do (( $(stat -c %Y $f) == 1000 )) || { echo "$f has a new mtime"; return 1
		}; done; }
		mark() { sleep 0.02; touch ../marker; sleep 0.02; }
		assert_new_mtime() { for f; do [[ $f -nt ../marker ]] || { echo "$f has an old mtime"; return 1; }; done; }
		`
	runScripts(t, map[string]string{
		"replaced": setup + `run 'echo x >a; sed -i s/1/x/ b; echo x >>c'; mark; undo; assert_new_mtime a b c
			undo --session last`,
		"moved back over another file": setup + `run 'mv a a.old; echo x >a; mv d d.old; mkdir d; echo x >d/f'
			id=$(get_newest)
			mark; undo $id; assert_new_mtime a d/f; assert_content a 1; assert_content d/f 1`,
		"hard link": setup + `ln a l; ln b m; run 'echo x >a; sed -i s/1/x/ b'; mark; undo; assert_new_mtime a l b
			assert_content l 1`,
		"empty path": setup + `run 'rm a; mv b moved; chmod 600 c'; undo; assert_old_mtime a b c`,
		"preserved": setup + `run 'echo x >a; echo x >b'; stet restore --force --preserve-times a
			undo --preserve-times --session last; assert_old_mtime a b`,
		"restore": setup + `run 'echo x >a; rm b'; mark; stet restore --force a b; assert_new_mtime a
			assert_old_mtime b`,
		"chain": setup + `run 'chmod 600 a; rm b'; run 'echo 2 >a'; second=$(get_newest); run 'echo 3 >>a; rm c'
			run 'echo 4 >a'
			stet restore --force a; undo $(get_newest); undo; undo; assert_content a 2; mark; undo $second; undo
			assert_content a 1; assert_content b 1; assert_new_mtime a`,
	})
}

func TestGitComponentsAreIndependent(t *testing.T) {
	const setup = `init_repo; git checkout -qb topic; git commit -q --allow-empty -m unmerged; git checkout -q main
		topic=$(git rev-parse topic)
		commit() { (cd "$1"; echo "$2" >"$2"; git add "$2"; git commit -qm "$2"); }
		assert_commits() { [[ $(git rev-list --count "$1") == "$2" ]] || { git log --oneline "$1"; return 1; }; }
		assert_topic() { [[ $(git rev-parse topic) == "$topic" && $(git reflog topic | wc -l) == 2 ]]; }
		`
	const fsck = `; git fsck --strict`
	runScripts(t, map[string]string{
		"deleted branch": setup + `run 'git branch -qD topic'; commit . mine
			undo --session last; assert_topic; assert_commits main 2` + fsck,
		"deleted packed branch": setup + `git branch other; git pack-refs --all; run 'git branch -qD topic'
			commit . mine; git branch -qD other; git tag -am v1 v1; git pack-refs --all
			undo --session last; assert_topic; assert_commits v1 2; undo --session last
			[[ -z $(git branch --list other) ]]` + fsck,
		"branch recreated": setup + `git pack-refs --all; run 'git branch -qD topic'; git branch topic main
			assert_fails 'refs/heads/topic' undo --session last; assert_commits topic 1; undo --force --session last
			assert_topic` + fsck,
		"new branch packed later": setup + `run 'git branch new; rm tracked'; git pack-refs --all
			undo --session last; undo --session last; [[ -z $(git branch --list new) ]]; assert_topic` + fsck,
		"gc later": setup + `run 'echo v2 >tracked; git commit -qam agent; git tag v1'; git gc -q
			undo --session last; id=$(get_newest); assert_commits main 1; [[ -z $(git tag) ]]
			undo --session last; [[ $(get_newest) == "$id" ]]; undo $id; assert_commits main 2; assert_commits v1 2
			undo --session last; assert_commits main 1; assert_topic` + fsck,
		"gc before and in a later run": setup + `git gc -q; run 'echo v2 >tracked; git commit -qam one'
			first=$(get_newest 0 session); run 'echo v3 >tracked; git commit -qam two'; second=$(get_newest 0 session)
			run 'git gc -q'; undo --session $second; assert_commits main 2; git gc -q; undo --session $second
			undo --session $first; assert_commits main 1; [[ -z $(git status -s) ]]` + fsck,
		"gc expires reflog lines": setup + `GIT_COMMITTER_DATE='2001-01-01T00:00Z' git commit -q --allow-empty -m old
			run 'echo v2 >tracked; git commit -qam agent'; git gc -q
			undo --session last; undo --session last; assert_commits main 2
			[[ $(cut -f2 .git/logs/refs/heads/main) == 'commit (initial): first' ]]` + fsck,
		"commit and gc later": setup + `run 'git commit -q --allow-empty -m one; rm tracked'
			git commit -q --allow-empty -m two; git gc -q
			assert_fails 'refs/heads/main' undo --session last; assert_commits main 3` + fsck,
		"two worktrees": setup + `git worktree add -q ../other topic
			run 'echo v2 >tracked; git commit -qam agent'; commit ../other mine
			undo --session last; assert_commits main 1; assert_commits topic 3
			[[ -z $(git status -s; git -C ../other status -s) ]]` + fsck,
		"removed worktree": setup + `git worktree add -q ../other topic
			run 'git worktree remove ../other; git branch -qD topic'; commit . mine
			undo --session last; assert_topic; [[ $(git -C ../other status -sb) == '## topic' ]]` + fsck,
		"run in a linked worktree": setup + `git worktree add -q ../other topic; cd ../other
			run 'echo v2 >tracked; git commit -qam agent'; commit ../project mine
			undo --session last; assert_commits main 2; assert_commits topic 2
			[[ -z $(git status -s; git -C ../project status -s) ]]` + fsck,
		"new worktree in use": setup + `run 'git worktree add -q ../other -b new; rm tracked'; commit ../other mine
			assert_fails 'worktree was not reverted' undo --session last
			[[ $(git -C ../other log -1 --format=%s) == mine ]]` + fsck,
		"new branch checked out": setup + `run 'git branch new; rm tracked'; git checkout -q new
			assert_fails 'checked out' undo --force --session last; assert_commits HEAD 1` + fsck,
		"forced under later commits": setup + `run 'echo v2 >tracked; git commit -qam agent'; commit . mine
			git branch keep
			undo --force --session last; assert_commits main 1; assert_commits keep 3` + fsck,
		"forced after gc": setup + `run 'echo v2 >tracked; git commit -qam agent; git gc -q'; commit . mine
			git tag keep
			undo --force --session last; assert_commits main 1; assert_commits keep 3` + fsck,
		"objects pruned later": setup + `run 'git branch -qD topic'; git reflog expire --expire=now --all
			git gc -q --prune=now
			assert_fails pruned undo --force --session last` + fsck,
		"chain": setup + `run 'echo v2 >tracked; git commit -qam one'; first=$(get_newest 0 session)
			run 'echo v3 >tracked; git commit -qam two'
			undo --session last; undo --session $first; assert_commits main 1; [[ -z $(git fsck --strict) ]]`,
		"new repository": `run 'git init -q -b main .; git commit -q --allow-empty -m agent; echo t >t; rm t'
			git commit -q --allow-empty -m mine
			assert_fails 'git directory was not reverted' undo --session last` + fsck,
	})
}
