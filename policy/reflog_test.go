package policy

import "testing"

func TestReflogPathFindsRefsOfRepositoriesAndWorktrees(t *testing.T) {
	for path, expected := range map[string]string{
		".git/refs/heads/a/b":            ".git/logs/refs/heads/a/b",
		".git/HEAD":                      ".git/logs/HEAD",
		".git/worktrees/w/HEAD":          ".git/worktrees/w/logs/HEAD",
		".git/modules/m/refs/heads/main": ".git/modules/m/logs/refs/heads/main",
		"/srv/a/.git/refs/stash":         "/srv/a/.git/logs/refs/stash",
		".git/ORIG_HEAD":                 "",
		".git/config":                    "",
		"refs/heads/main":                "",
	} {
		if actual, _ := ReflogPath(path); actual != expected {
			t.Errorf("ReflogPath(%q) = %q, expected %q", path, actual, expected)
		}
	}
}

func TestIsFastForwardReadsTheLastReflogLine(t *testing.T) {
	for message, expected := range map[string]bool{
		"commit: add a page":                             true,
		"commit (merge): Merge branch 'a'":               true,
		"merge topic: Fast-forward":                      true,
		"pull --ff-only: Fast-forward":                   true,
		"merge topic: Merge made by the 'ort' strategy.": true,
		"commit (amend): commit: add a page":             false,
		"reset: moving to HEAD~1":                        false,
		"rebase (finish): refs/heads/main onto 12ab":     false,
		"fetch origin: forced-update":                    false,
	} {
		reflog := "00 aa A <a@b> 1 +0000\tcommit: first\naa bb A <a@b> 2 +0000\t" + message + "\n"
		if actual := IsFastForward("aa\n", "bb\n", reflog); actual != expected {
			t.Errorf("IsFastForward after %q = %t, expected %t", message, actual, expected)
		}
		if IsFastForward("bb\n", "cc\n", reflog) {
			t.Errorf("IsFastForward accepted the line %q of an earlier update", message)
		}
	}
}
