package guard

import (
	"testing"

	"stet/fs/intercept"
)

func TestCreationTable(t *testing.T) {
	open := intercept.Call{Thread: 1, Path: "/d/f"}
	for name, c := range map[string]struct {
		open, other, query intercept.Call
		expected           bool
	}{
		"just created":       {open: open, other: intercept.Call{Path: "/d/g"}, query: open, expected: true},
		"another thread":     {open: open, query: intercept.Call{Thread: 17, Path: "/d/f"}},
		"another path":       {open: open, query: intercept.Call{Thread: 1, Path: "/d/g"}},
		"replaced":           {open: open, other: intercept.Call{Path: "/g", To: "/d/f"}, query: open},
		"parent renamed":     {open: open, other: intercept.Call{Path: "/d", To: "/e"}, query: open},
		"the open may fail":  {open: intercept.Call{Thread: 1, Path: "/d/f", KernelErrno: true}, query: open},
		"past the age limit": {open: open, query: intercept.Call{Thread: 1, Path: "/d/f", TranslatedAt: 1e9}},
	} {
		var table creationTable
		table.update(&c.open, true)
		table.update(&c.other, false)
		if actual := table.contains(&c.query); actual != c.expected {
			t.Errorf("%s: contains = %t, expected %t", name, actual, c.expected)
		}
	}
}
