package rewind_test

import "testing"

func TestRestore(t *testing.T) {
	runScripts(t, map[string]string{
		"newest loss": `echo 1 >a; run 'echo 2 >a'; first=$(get_newest); run 'echo x >>a; shred -u a'
			stet restore --dry-run a; assert_absent a; [[ $(stet restore a 2>&1) == *'stet show a'* ]]
			assert_content a 2; stet restore a
			assert_fails 'skipped a' stet restore a --id $first; assert_content a 2
			stet restore a --id $first --force; assert_content a 1; undo; assert_content a 2`,
		"directory": `mkdir -p d/e; echo 0 >d/old; echo 1 >d/a; echo 2 >d/e/b; echo 3 >d/c; chmod 700 d/e
			run 'rm d/old'; run 'rm -r d'
			mkdir d; echo mine >d/a; assert_fails 'skipped d/a' stet restore d/
			assert_content d/a mine; assert_content d/e/b 2; assert_content d/c 3; assert_absent d/old
			[[ $(stat -c %a d/e) == 700 ]]`,
		"part of a tree": `mkdir -p d/e; echo 1 >d/a; echo 2 >d/e/b; chmod 700 d; run 'rm -r d'
			stet restore d/e/b; assert_content d/e/b 2; assert_absent d/a; [[ $(stat -c %a d) == 700 ]]
			undo $(get_newest); assert_absent d`,
		"paths as typed": `mkdir -p d/e; for f in a b c; do echo $f >d/e/$f; done; ln -s d link; run 'rm d/e/*'
			(cd d; stet restore ./e/../e/a); stet restore link/e/b; (cd /
			stet -C "$STET_SANDBOX/project/d" restore e/c)
			assert_content d/e/a a; assert_content d/e/b b; assert_content d/e/c c
			assert_fails 'no version' stet restore unknown`,
		"by id": `for n in 1 2 3; do echo $n >img$n; done; echo s >s
			run 'for f in img?; do mv $f one; done; shred -u s'
			stet restore --id $(get_newest); [[ $(ls | xargs) == 'img1 img2 one s' ]]; assert_content img1 1
			assert_content img2 2; assert_content s s`,
		"by session": `init_repo; echo 1 >a; run 'echo 2 >a; rm a; echo made >b; rm b; git status -s'
			stet restore --session last; assert_content a 1; assert_content b made; assert_absent .git/index.lock`,
		"after a rename": `mkdir d; echo 1 >d/a; run 'rm d/a'; run 'mv d e'; stet restore e/a; assert_content e/a 1`,
		"at a time": `mkdir d; echo 1 >d/a; echo 1 >d/log; echo 1 >d/same; t1=$(get_time)
			run 'echo 2 >d/a; echo 2 >>d/log; echo 2 >d/new'; t2=$(get_time); run 'rm d/a'
			stet restore d --at $t1 --to ../out; assert_content ../out/d/a 1; assert_content ../out/d/log 1
			assert_content ../out/d/same 1; assert_absent ../out/d/new d/a
			stet restore d/a --at $t2; assert_content d/a 2; stet restore d/log --at $t1 --force
			assert_content d/log 1; assert_fails 'at that time' stet restore d/new --at $t1`,
		"elsewhere": `echo 1 >a; run 'echo 2 >a'; run 'stet restore a --to old; cat old/a'; assert_content old/a 1
			assert_content a 2; assert_fails 'cannot take' stet restore a --to a`,
		"twice": `echo 1 >a; run 'rm a'; stet restore a; echo 2 >>a; run 'rm a'; stet restore a
			assert_content a '1\n2'; stet verify`,
		"over a directory": `echo 1 >a; run 'rm a'; mkdir -p a/b; echo mine >a/b/c
			assert_fails 'skipped a' stet restore a; stet restore a --force; assert_content a 1; undo
			assert_content a/b/c mine`,
		"with its journal": `echo db >a.db; echo log >a.db-wal; run 'rm a.db*'; stet restore a.db
			assert_content a.db-wal log`,
		"lost to another workspace's run": `mkdir ~/other; echo 1 >~/other/a; run 'rm ~/other/a'; cd ~/other
			stet restore a; assert_content a 1`,
		"holes": `truncate -s 64M a; echo end >>a; run 'rm a'; stet restore a
			(( $(stat -c %b a) < 4096 && $(stat -c %s a) == 67108868 ))`,
	})
}

func TestFullDisk(t *testing.T) {
	f := newFixture(t)
	f.runScript(`mkdir disk; mount -t tmpfs -o size=24m none disk; trap 'cd /; umount "$STET_SANDBOX/project/disk"' EXIT
		export STET_HOME=$PWD/disk/store; mkdir disk/work; cd disk/work
		mkdir d; head -c 3M /dev/urandom >d/a; head -c 3M /dev/urandom >b; sha256sum d/a b >"$TMPDIR/sums"
		run 'rm -r d'; run 'rm b'; cat /dev/zero >../filler || true
		stet restore b; cat /dev/zero >>../filler || true; undo; sha256sum -c "$TMPDIR/sums"; rm ../filler
		stet verify`)
}
