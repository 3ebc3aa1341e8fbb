package policy

import "testing"

func TestIsFastForwardSeriesFollowsTheReflog(t *testing.T) {
	const reflog = "aa bb A <a@b> 1 +0000\tcommit (amend): one\n" +
		"bb cc A <a@b> 2 +0000\tcommit: two\n" +
		"cc dd A <a@b> 3 +0000\tcommit: three\n"
	for _, test := range []struct {
		oldValue, newValue string
		expected           bool
	}{
		{oldValue: "cc", newValue: "dd", expected: true},
		{oldValue: "bb", newValue: "dd", expected: true},
		{oldValue: "aa", newValue: "dd"},
		{oldValue: "bb", newValue: "ee"},
		{oldValue: "", newValue: "dd"},
	} {
		if actual := IsFastForwardSeries(test.oldValue+"\n", test.newValue+"\n", reflog); actual != test.expected {
			t.Errorf("IsFastForwardSeries(%q, %q) = %t, expected %t",
				test.oldValue, test.newValue, actual, test.expected)
		}
	}
}
