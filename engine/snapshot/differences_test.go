package snapshot_test

import "testing"

func TestScanRecordsDifferences(t *testing.T) {
	const setup = "echo A >a; echo B >b; mkdir -p d/e; echo C >d/c; echo F >d/e/f; ln -s a s; echo H >h; ln h i"
	for _, test := range []struct{ script, expected string }{
		{"true", ""},
		{"rm a s", "unlink a; unlink s"},
		{"rm -r d", "unlink d/c; unlink d/e/f; rmdir d/e; rmdir d"},
		{"echo X >a", "overwrite a"},
		{"cp -p a t; echo X >a; touch -r t a; rm t", "overwrite a"},
		{"echo X >>a", "append a"},
		{"echo X >t; mv t a", "overwrite a"},
		{"cp -p a t; mv t a", ""},
		{"chmod 600 a; chmod 700 d", "chmod a; chmod d"},
		{"touch -t 200101010000 a", "chmod a"},
		{"mkdir n; : >n/empty; mkfifo n/p", "create n; create n/empty; create n/p"},
		{"mv a A", "rename a A"},
		{"mv a z; echo X >z", "rename a z; overwrite z"},
		{"mv a b", "unlink b; rename a b"},
		{"mv b z; mv a b", "rename b z; rename a b"},
		{"mv a z; echo X >a", "rename a z; create a"},
		{"mv a t; mv b a; mv t b", "rename a TEMP; rename b a; rename TEMP b"},
		{"mv d z; rm z/c", "unlink d/c; rename d z"},
		{"mkdir n; mv d n", "create n; rename d n/d"},
		{"mv d/e t; rm -r d; mv t d", "unlink d/c; rename d TEMP; rename TEMP/e d; rmdir TEMP"},
		{"rm a; mkdir a", "unlink a; create a"},
		{"ln -sfn b s", "unlink s; create s"},
		{"ln a z", "link a z"},
		{"rm i", "unlink i"},
		{"echo X >h", "overwrite h; overwrite i"},
		{"echo X >t; mv t h", "unlink h; create h"},
	} {
		t.Run(test.script, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.runShell(setup)
			f.expectEntries(f.scan(), "")
			before := f.readTree()
			f.reopen()
			f.runShell(test.script)
			result := f.scan()
			f.expectEntries(result, test.expected)
			f.expectUndo(result, before)
		})
	}
}
