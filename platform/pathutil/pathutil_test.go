//go:build unix

package pathutil_test

import (
	"os"
	"slices"
	"testing"

	"stet/platform/pathutil"
)

func TestRelative(t *testing.T) {
	for _, test := range []struct {
		path, dir string
		foldCase  bool
		expected  string
		isWithin  bool
	}{
		{"/a/b/c", "/a", false, "b/c", true},
		{"/a", "/a/", false, "", true},
		{"/a", "/", false, "a", true},
		{"/ab", "/a", false, "", false},
		{"/A/b", "/a", false, "", false},
		{"/A/B", "/a", true, "B", true},
		{"/e\u0301/b", "/\u00c9", true, "b", true},
		{"", "/", false, "", false},
		{"/a", "", false, "", false},
	} {
		actual, isWithin := pathutil.Relative(test.path, test.dir, test.foldCase)
		if actual != test.expected || isWithin != test.isWithin {
			t.Errorf("%+v: Relative returned %q, %v", test, actual, isWithin)
		}
	}
}

func TestRebase(t *testing.T) {
	for oldDir, expected := range map[string]string{"/a": "/new/b", "/a/b": "/new", "/": "/new/a/b", "/b": ""} {
		actual, isWithin := pathutil.Rebase("/a/b", oldDir, "/new")
		if actual != expected || isWithin != (expected != "") {
			t.Errorf("Rebase from %q = %q, %v; expected %q", oldDir, actual, isWithin, expected)
		}
	}
}

func TestAncestors(t *testing.T) {
	expected := []string{"/a/b", "/a", "/"}
	if actual := slices.Collect(pathutil.Ancestors("/a/b")); !slices.Equal(actual, expected) {
		t.Errorf("Ancestors = %q, expected %q", actual, expected)
	}
}

func TestResolveFollowsAllButTheLastComponent(t *testing.T) {
	root := pathutil.Canonical(t.TempDir())
	if err := os.MkdirAll(root+"/a/b", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("a/b", root+"/link"); err != nil {
		t.Fatal(err)
	}
	for name, expected := range map[string]string{"link/": "/link", "link/x/y": "/a/b/x/y", "link/../x": "/a/x"} {
		if actual := pathutil.Resolve(root, name); actual != root+expected {
			t.Errorf("Resolve(%q) = %q, expected %q", name, actual, root+expected)
		}
	}
}
