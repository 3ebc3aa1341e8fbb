package history_test

import (
	"testing"

	"stet/engine/history"
)

func TestPatternMatches(t *testing.T) {
	for _, test := range []struct {
		input, absolutePath, file string
		expected                  bool
	}{
		{"*.db", "/w/*.db", "data/app.db", true},
		{"data", "/w/data", "old/data/app.db", true},
		{"[id].tsx", "/w/[id].tsx", "pages/[id].tsx", true},
		{"*.db", "/w/*.db", "app.dbx", false},
		{"./*.db", "/w/*.db", "/w/data/app.db", false},
		{"src/**/*.go", "/[w]/src/**/*.go", "/[w]/src/a/b/c.go", true},
		{"../*.go", "/{w}/*.go", "/{w}/c.go", true},
	} {
		if actual := history.NewPattern(test.input, test.absolutePath).Matches(test.file); actual != test.expected {
			t.Errorf("pattern %s matches %s = %v, expected %v", test.input, test.file, actual, test.expected)
		}
	}
}
