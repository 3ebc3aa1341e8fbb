package rewind_test

import "testing"

func TestMergeKeepsOtherEdits(t *testing.T) {
	// write_file changes a file in place, and sed -i replaces it.
	const setup = `write_file() { printf "$2" >"$1"; }; export -f write_file; write_file f 'a\nb\nc\nd\ne\n'
`
	cases := map[string]string{
		"later run, repeat, redo and force": `
			run 'write_file f "A\nb\nc\nd\ne\n"'; first=$(get_newest)
			run 'sed -i s/e/E/ f; chmod 755 f'
			stet undo --dry-run $first | grep -q 'merge  *f'
			stet undo --dry-run --json $first | grep -q '"merged": *true'
			undo $first; merge=$(get_newest); assert_content f 'a\nb\nc\nd\nE'; test -x f
			undo $first; assert_content f 'a\nb\nc\nd\nE'; test $(get_newest) = $merge
			undo $merge; assert_content f 'A\nb\nc\nd\nE'
			undo $first; assert_content f 'a\nb\nc\nd\nE'
			undo --force $first; assert_content f 'a\nb\nc\nd\ne'
			undo $first; assert_content f 'a\nb\nc\nd\ne'`,
		"saved by rename with a backup": `
			run 'sed -i.bak s/a/A/ f'; first=$(get_newest)
			run 'echo z >>f'
			undo $first; assert_content f 'a\nb\nc\nd\ne\nz'; assert_absent f.bak
			undo $first; assert_content f 'a\nb\nc\nd\ne\nz'`,
		"between two edits of the selection": `
			cat >"$TMPDIR/edit" <<-EOF
				sed -i s/a/A/ f; touch "$TMPDIR/ready"
				until [ -e "$TMPDIR/done" ]; do sleep 0.01; done; sed -i s/e/E/ f
			EOF
			run bash "$TMPDIR/edit" &
			until [ -e "$TMPDIR/ready" ]; do sleep 0.01; done
			run 'sed -i s/c/C/ f'; touch "$TMPDIR/done"; wait; cd "$PWD"
			session=$(stet list --json | python3 -c 'import json, sys; print(json.load(sys.stdin)[-1]["session"])')
			undo --session $session; assert_content f 'a\nb\nC\nd\ne'
			undo --session $session; assert_content f 'a\nb\nC\nd\ne'`,
		"after the run has ended": `
			run 'sed -i s/a/A/ f; echo z >>f'; sed -i s/c/C/ f
			undo --session last; assert_content f 'a\nb\nC\nd\ne'
			sed -i s/C/CC/ f; undo --session last; assert_content f 'a\nb\nCC\nd\ne'`,
		"after the unmount": `
			project=$PWD; cd /; stet mount "$project"; sed -i s/a/A/ "$project/f"; stet unmount "$project"
			cd "$project"; sed -i s/e/E/ f
			undo; assert_content f 'a\nb\nc\nd\nE'`,
		"purge removes what a run left": `
			run 'mkdir node_modules; echo dependency >node_modules/m; echo secret >g; sed -i s/a/private/ f'
			store=~/.local/share/stet/workspaces; test -z "$(grep -rlx dependency $store)"
			grep -rqx secret $store; grep -rqx private $store; stet verify
			stet purge --force --yes --path g; stet purge --force --yes --path f
			test -z "$(grep -rlx -e secret -e private $store)"`,
		"renamed and edited": `
			run 'mv f g; sed -i s/a/A/ g'; sed -i s/e/E/ g
			undo --session last; merge=$(get_newest); assert_content f 'a\nb\nc\nd\nE'; assert_absent g
			session=$(get_newest 1 session); undo --session $session; assert_content f 'a\nb\nc\nd\nE'
			undo $merge; assert_content g 'A\nb\nc\nd\nE'; assert_absent f
			undo --session $session; assert_content f 'a\nb\nc\nd\nE'; assert_absent g
			undo --force --session $session; assert_content f 'a\nb\nc\nd\ne'`,
		"only renamed": `
			run 'mv f g'; first=$(get_newest); echo z >>g
			undo $first; assert_content f 'a\nb\nc\nd\ne\nz'; assert_absent g
			undo $first; assert_content f 'a\nb\nc\nd\ne\nz'`,
		"in a renamed directory": `
			mkdir d; mv f d; run 'sed -i s/a/A/ d/f; mv d e'; sed -i s/e/E/ e/f
			undo --session last; assert_content d/f 'a\nb\nc\nd\nE'; assert_absent e`,
		"renamed later": `
			run 'sed -i s/a/A/ f'; first=$(get_newest); run 'mv f f~; sed s/e/E/ f~ >f; rm f~; mkdir d; mv f d/g'
			undo $first; merge=$(get_newest); assert_content d/g 'a\nb\nc\nd\nE'; assert_absent f
			undo $first; test $(get_newest) = $merge; undo $merge; assert_content d/g 'A\nb\nc\nd\nE'`,
		"renamed after the run": `
			cp f other; run 'sed -i s/a/A/ f; echo z >>other'; mv f g; echo y >>g; mv other moved
			undo --session last; undo --session last; assert_absent f other
			assert_content g 'a\nb\nc\nd\ne\ny'; assert_content moved 'a\nb\nc\nd\ne'`,
		"saved with a backup and renamed after the run": `
			run 'sed -i s/a/A/ f'; sed -i.bak s/e/E/ f; mv f g
			assert_fails 'skipped f' undo --session last; assert_content f.bak 'A\nb\nc\nd\ne'`,
		"backup made later": `
			run 'sed -i s/a/A/ f'; first=$(get_newest); run 'sed -i.bak s/e/E/ f'
			undo $first; assert_content f 'a\nb\nc\nd\nE'; assert_content f.bak 'A\nb\nc\nd\ne'`,
		"renamed and removed later": `
			run 'sed -i s/a/A/ f'; first=$(get_newest); run 'mv f g; rm g'
			assert_fails 'skipped f' undo $first; undo --force $first; assert_content f 'a\nb\nc\nd\ne'`,
		"hard link": `
			ln f l; run 'write_file f "A\nb\nc\nd\ne\n"'; echo z >>l
			undo --session last; merge=$(get_newest); assert_content l 'a\nb\nc\nd\ne\nz'; [[ f -ef l ]]
			undo --session last; test $(get_newest) = $merge; undo $merge; assert_content l 'A\nb\nc\nd\ne\nz'`,
		"hard link broken later": `
			ln f l; run 'write_file f "A\nb\nc\nd\ne\n"'; sed -i s/e/E/ f
			undo --session last; assert_content f 'a\nb\nc\nd\nE'; assert_content l 'a\nb\nc\nd\ne'`,
		"UTF-16": `
			encode() { printf "$1" | iconv -t UTF-16; }; export -f encode; encode 'a\r\nb\r\nc' >f
			run 'encode "A\r\nb\r\nc" >f'; encode 'A\r\nb\r\nC' >f
			undo --session last; encode 'a\r\nb\r\nC' | cmp - f`,
		"append": `
			run 'echo z >>f'; first=$(get_newest)
			run 'sed -i s/a/A/ f'
			undo $first; assert_content f 'A\nb\nc\nd\ne'`,
		"conflict": `
			run 'sed -i s/c/C/ f; echo new >g'; first=$(get_newest 0 session)
			run 'write_file f "a\nb\n\033[2J\nd\ne\n"; echo more >>g'
			assert_fails 'conflict at line 3' undo --session $first
			assert_fails 'now     | ?x1b?2J' undo --session $first
			assert_fails 'earlier | c' undo --session $first
			assert_content f 'a\nb\n\033[2J\nd\ne'; assert_content g 'new\nmore'
			undo --force --session $first; assert_content f 'a\nb\nc\nd\ne'`,
		"binary file and git directory": `
			init_repo; cp f .git/description; write_file f 'a\nb\nc\nd\ne\n\0'
			run 'sed -i s/a/A/ f .git/description'; first=$(get_newest)
			run 'sed -i s/e/E/ f .git/description'
			assert_fails 'nothing was changed' undo $first`,
	}
	for name, script := range cases {
		cases[name] = setup + script
	}
	runScripts(t, cases)
}
