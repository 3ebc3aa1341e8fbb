//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"stet/cmd/stet/stettest"
)

// terminalFixture is a shell in an 80x24 terminal on a private tmux server.
type terminalFixture struct {
	*stettest.Sandbox
	t *testing.T
}

func newTerminalFixture(t *testing.T, setup string) terminalFixture {
	t.Helper()
	s := terminalFixture{stettest.New(t), t}
	s.Run(t, "sh", "-ec", setup)
	s.runTmux("-f", os.DevNull, "new-session", "-d", "-x", "80", "-y", "24", "PS1='$ ' exec sh")
	t.Cleanup(func() { s.runTmux("kill-server") })
	return s
}

func (s terminalFixture) runTmux(args ...string) string {
	s.t.Helper()
	return s.Run(s.t, "tmux", append([]string{"-u", "-S", filepath.Join(s.Root, "tmux")}, args...)...)
}

// sendKeysAndWait sends keys, and returns the screen, with its colours, once it matches the pattern expected.
func (s terminalFixture) sendKeysAndWait(expected string, keys ...string) string {
	s.t.Helper()
	s.runTmux(append([]string{"send-keys"}, keys...)...)
	pattern := regexp.MustCompile("(?m)" + expected)
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		content := s.runTmux("capture-pane", "-p", "-J")
		if pattern.MatchString(content) {
			for line := range strings.Lines(content) {
				if utf8.RuneCountInString(strings.TrimRight(line, " \n")) > 80 && strings.Contains(line, "  ") {
					s.t.Errorf("a row is too wide: %s", line)
				}
			}
			s.t.Log("\n" + strings.TrimRight(content, " \n"))
			return s.runTmux("capture-pane", "-p", "-e")
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("after %q the screen does not match %s:\n%s", keys, expected, content)
		}
	}
}

const dataLossScript = `
mkdir -p data/raw
echo alpha > data/raw/a.csv; echo beta > data/raw/b.csv; printf '\0\1' > data/blob
printf 'KEY=secret\n\033[2Jcleared\n' > .env
stet run sh -c 'echo KEY= > .env; : a comment that makes this command far too long for its column'
stet run rm -r data
`

func TestBrowse(t *testing.T) {
	t.Parallel()
	s := newTerminalFixture(t, dataLossScript)
	s.sendKeysAndWait(`(?s)> Only copy lost \(3\).*rm -r data`, "stet browse", "Enter")
	s.sendKeysAndWait(`(?s)> \w{6} .*3 deleted.*rm -r data.*1 overwritten.*\[ \] +a.csv`, "t")
	s.sendKeysAndWait(`-alpha`, "Enter", "Down", "Down", "Down")
	s.sendKeysAndWait(`(?s)\[-\] data/.*\[x\] +a.csv.*-beta`, "Space")
	s.sendKeysAndWait(`Restore 1 file\?`, "r")
	s.sendKeysAndWait(`Restored 1 file`, "y")
	s.sendKeysAndWait(`(?s)1 transaction with ENV.*-KEY=secret.*-\\x1b\[2Jcleared.*\+KEY=`, "/", "ENV", "Enter")
	s.sendKeysAndWait(`skipped 1; .env: it exists`, "r", "y")
	s.sendKeysAndWait(`the same now`, "r", "f")
	s.sendKeysAndWait(`(?s)Restored 1 file.*Restored 1 file.*^\$`, "q")
	actual := s.Run(t, "sh", "-c", "find data -type f; cat data/raw/a.csv; head -1 .env")
	if actual != "data/raw/a.csv\nalpha\nKEY=secret\n" {
		t.Errorf("the workspace has %q", actual)
	}
}

// turnsScript runs an agent through three turns, the second of which has a prompt and a file name with control codes.
const turnsScript = `
printf 'one\ntwo\nthree\nfour\nfive\nsix\n' > a.txt; echo idea > notes.md; echo other > "$(printf 'x\033[2J.md')"
cat > ../claude <<'END'
#!/bin/sh
send_event() {
	printf '{"hook_event_name": "%s", "session_id": "s", "prompt_id": "%s", %s}' "$1" "$turn" "$2" | stet hook claude
}
run_turn() {
	turn=$1
	fields='"tool_name": "Bash", "tool_use_id": "'$1'", "tool_input": {"command": "'$3'"}'
	send_event UserPromptSubmit '"prompt": "'"$2"'"'
	send_event PreToolUse "$fields"
	sh -c "$3"
	send_event PostToolUse "$fields"
	send_event Stop '"stop_hook_active": false'
}
run_turn 1 'edit the top' 'sed -i s/one/ONE/ a.txt; echo new > added.txt'
run_turn 2 'clean \u001b[2Jup' 'rm notes.md x*'
run_turn 3 'edit the end' 'sed -i s/six/SIX/ a.txt'
END
chmod 755 ../claude
stet run ../claude >/dev/null
`

func TestBrowseReview(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the agent's commands need GNU sed and the guard")
	}
	t.Parallel()
	s := newTerminalFixture(t, turnsScript)
	s.sendKeysAndWait(`(?s)3 turns.*> Only copy lost.*"edit the end".*"clean \\x1b\[2Jup" +2 deleted.*x\\x1b\[2J.md`,
		"stet browse", "Enter")
	s.sendKeysAndWait(`u undoes a turn`, "u")
	s.sendKeysAndWait(`Restore 1 file\?`, "Tab", "Down", "r")
	s.sendKeysAndWait(`(?s)Only copy lost \(2\).*Restored 1 file`, "y")
	s.sendKeysAndWait(`(?s)> ▸ \w+  1 .*Before.*-one.*\+ONE`, "BTab", "End")
	s.sendKeysAndWait(`(?s)> ▾ \w+  1 .*sed -i s/one/ONE/`, "Right")
	s.sendKeysAndWait(`(?s)Plan.*merge +a.txt.*Undo \(merge 1, remove 1\)\?`, "u")
	s.sendKeysAndWait(`q quit`, "n")
	s.sendKeysAndWait(`Undo \(`, "u")
	s.sendKeysAndWait(`(?s)"edit the top".*undone.*Undone: merged 1, removed 1`, "y")
	s.sendKeysAndWait(`(?s)> ▸ \w+  2 .*-other`, "Up")
	s.sendKeysAndWait(`Restore 2 files\?`, "r")
	s.sendKeysAndWait(`Restored \d file`, "y")
	s.sendKeysAndWait(`(?s)Restored 1 file.*Undone: .*^\$`, "q")
	actual := s.Run(t, "sh", "-c", "cat a.txt notes.md x*; ls added.txt 2>/dev/null; true")
	if expected := "one\ntwo\nthree\nfour\nfive\nSIX\nidea\nother\n"; actual != expected {
		t.Errorf("the workspace has %q, expected %q", actual, expected)
	}
}

func TestOutputOnATerminal(t *testing.T) {
	t.Parallel()
	s := newTerminalFixture(t, dataLossScript)
	const red = "\x1b[31m"
	s.sendKeysAndWait(`(?s)^ID +WHEN +KEPT +COMMAND +WHERE.* ago .*rm -r data +data/.*….* \.env`,
		"stet list", "Enter")
	s.sendKeysAndWait(`(?s)^ID +WHEN +OP .*stet restore .env --id`, "clear; stet show .env", "Enter")
	s.sendKeysAndWait(`^data/blob: binary, 2 B`, "clear; stet cat data/blob", "Enter")
	s.sendKeysAndWait(`^KEY=secret *\n\\x1b\[2Jcleared`, "clear; stet cat .env", "Enter")
	content := s.sendKeysAndWait(`^\+KEY=`, "clear; stet diff .env", "Enter")
	if !strings.Contains(content, red+"-KEY=secret") {
		t.Errorf("the lost line is not red:\n%q", content)
	}
	content = s.sendKeysAndWait(`(?s)^\+KEY=.*^plain`, "clear; NO_COLOR=1 stet diff .env; echo plain", "Enter")
	if strings.Contains(content, "\x1b") {
		t.Errorf("NO_COLOR is ignored:\n%q", content)
	}
	s.sendKeysAndWait(`\[y/N\]`, "clear; stet undo", "Enter")
	s.sendKeysAndWait(`nothing was changed`, "Enter")
	s.sendKeysAndWait(`\A[^\n]*\n[^\[]*\[y/N\] *\n*\s*\z`, "clear; stet undo && cat data/raw/b.csv", "Enter")
	s.sendKeysAndWait(`^beta`, "y", "Enter")
}

func TestRefusalsAreTruncatedOnATerminal(t *testing.T) {
	t.Parallel()
	s := newTerminalFixture(t, `mkdir keep; for i in $(seq 50); do : >keep/$i; done; echo a >lost
stet run --protect keep rm -r lost keep 2>/dev/null || true`)
	s.sendKeysAndWait(`(?s)^unlink .* lost .*^and 40 more refused; --all`, "stet show $(stet list | cut -f1)", "Enter")
	if content := s.sendKeysAndWait(`run-end`, "clear; stet log", "Enter"); strings.Count(content, "refusal") != 1 {
		t.Errorf("the refusals are not on one line:\n%s", content)
	}
}
