package policy

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestErrorNamesInvalidEntry(t *testing.T) {
	_, options := newHome(t)
	t.Setenv("NOPE", "")
	for _, entry := range []string{
		"$NOPE/doc", "${NOPE}/*", "%NOPE%/doc", "~bob/doc", "data/[raw", "[", "missing/{a,b", "*/[a",
	} {
		options.Config.Protect = []string{"data", entry}
		if _, err := Load(options); err == nil || !strings.Contains(err.Error(), strconv.Quote(entry)) {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}

func TestEntriesMatchSpecialCharacters(t *testing.T) {
	home, options := newHome(t)
	options.Workspace = filepath.Join(home, "ws [old]")
	names := []string{"$NOPE/doc", "~bob", "data/[raw", "a.db", "app/[id]/page.ts"}
	createFiles(t, options.Workspace, names...)
	options.Config.Protect = []string{"$NOPE/doc", "~bob", "data/[raw", "*.db", "app/[id]/*.ts", "dta", "*.csv",
		"./$later"}
	r := loadRules(t, options)
	for _, name := range names {
		if !r.Covers(filepath.Join(options.Workspace, name)) {
			t.Errorf("%s is not protected", name)
		}
	}
	if expected := []string{"dta", "*.csv", "./$later"}; !slices.Equal(r.Unmatched, expected) {
		t.Errorf("Unmatched = %q, expected %q", r.Unmatched, expected)
	}
}
