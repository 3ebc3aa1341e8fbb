package plan_test

import (
	"cmp"
	"slices"
	"testing"

	"stet/engine/history"
	"stet/engine/rewind/plan"
)

type planCase struct {
	name       string
	selected   string // the operations of the transaction to undo or restore
	later      string // the operations of a later transaction
	unrecorded string // later operations without entries
	expected   string
	forced     string // the expected plan with Force, if it differs
}

const initialFiles = `write a 1; write b 1; mkdir d; write d/f 1
	; mkdir db; write db/PG_VERSION 1; write db/x 1; write db/y 1
	; mkdir .git; mkdir .git/objects; write .git/HEAD ref:refs/main
	; mkdir .git/refs; write .git/refs/main 1; write .git/refs/topic 1`

func TestBuildUndo(t *testing.T) {
	cases := []planCase{
		{name: "removed file", selected: "remove a", expected: "bring-back a"},
		{name: "removed tree", selected: "remove d/f; remove d", expected: "bring-back d; bring-back d/f"},
		{name: "overwritten file", selected: "write a 22", expected: "revert a"},
		{name: "replaced file", selected: "remove a; write a 22", expected: "revert a"},
		{name: "created tree", selected: "mkdir n; write n/f 1", expected: "remove n; remove n/f"},
		{name: "temporary file", selected: "write t 1; remove t"},
		{name: "swap", selected: "rename a t; rename b a; rename t b", expected: "move-back a; move-back b"},
		{name: "rename and back", selected: "rename d e; rename e d"},
		{
			name: "changed since", selected: "write a 22; remove b", unrecorded: "write a 333",
			expected: "bring-back b; changed a", forced: "bring-back b; revert a",
		},
		{
			name: "removed since", selected: "write a 22", unrecorded: "remove a",
			expected: "changed a", forced: "bring-back a",
		},
		{name: "occupied", selected: "remove a", unrecorded: "write a 22", expected: "occupied a", forced: "revert a"},
		{
			name: "created directory in use", selected: "mkdir n", later: "write n/f 1",
			expected: "changed n", forced: "remove n; remove n/f",
		},
		{name: "parent renamed since", selected: "write d/f 22", later: "rename d e", expected: "revert e/f"},
		{
			name: "parent renamed twice", selected: "remove d/f", later: "rename d e; rename e g",
			expected: "bring-back g/f",
		},
		{
			name: "database is atomic", selected: "write db/x 22; write db/y 22", unrecorded: "write db/y 333",
			expected: "changed db", forced: "revert db/x; revert db/y",
		},
		{
			name: "refs are independent", selected: "remove .git/refs/topic; write .git/refs/main 22",
			unrecorded: "write .git/refs/main 333",
			expected:   "bring-back .git/refs/topic; changed .git/refs/main",
			forced:     "bring-back .git/refs/topic; revert .git/refs/main",
		},
		{
			name: "objects stay after divergence", selected: "write .git/objects/new 1; write .git/refs/main 22",
			unrecorded: "write .git/refs/main 333", expected: "changed .git/refs/main", forced: "revert .git/refs/main",
		},
	}
	runPlanCases(t, cases, func(f *fixture, env plan.Environment, o plan.Options, txns history.Summaries) *plan.Plan {
		return plan.BuildUndo(f.t.Context(), env, o, plan.UndoSelection{Txns: txns})
	})
}

func TestBuildRestore(t *testing.T) {
	cases := []planCase{
		{name: "only adds", selected: "remove a; write n 1; rename b c", expected: "bring-back a"},
		{name: "overwritten file", selected: "write a 22", expected: "occupied a", forced: "revert a"},
		{name: "parent renamed since", selected: "remove d/f", later: "rename d e", expected: "bring-back e/f"},
		{
			name: "directory in the way", selected: "remove a", unrecorded: "mkdir a; write a/f 1",
			expected: "occupied a", forced: "bring-back a; remove a; remove a/f",
		},
	}
	runPlanCases(t, cases, func(f *fixture, env plan.Environment, o plan.Options, txns history.Summaries) *plan.Plan {
		p, err := plan.BuildRestore(f.t.Context(), env, o, plan.RestoreSelection{Txns: txns})
		f.requireNoError(err)
		return p
	})
}

type buildFunc func(f *fixture, env plan.Environment, options plan.Options, txns history.Summaries) *plan.Plan

// runPlanCases checks the plan of each case with and without Force, and that planning changes no file.
func runPlanCases(t *testing.T, cases []planCase, build buildFunc) {
	t.Helper()
	for _, testCase := range cases {
		t.Run(testCase.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.applyUnrecorded(initialFiles)
			txnID := f.applyRecorded(testCase.selected)
			f.applyRecorded(testCase.later)
			f.applyUnrecorded(testCase.unrecorded)
			env, txns := f.getEnvironment(txnID)
			filesBefore := f.listFiles()
			expectedPlans := map[bool]string{false: testCase.expected, true: cmp.Or(testCase.forced, testCase.expected)}
			for force, expected := range expectedPlans {
				actual := f.describePlan(build(f, env, plan.Options{Force: force, MaxListedChanges: 100}, txns))
				if actual != expected {
					t.Errorf("plan with Force=%v is %q, expected %q", force, actual, expected)
				}
			}
			if filesAfter := f.listFiles(); !slices.Equal(filesBefore, filesAfter) {
				t.Errorf("planning changed the files from %q to %q", filesBefore, filesAfter)
			}
		})
	}
}
