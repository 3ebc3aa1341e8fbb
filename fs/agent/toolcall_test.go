package agent

import (
	"testing"

	"stet/platform"
)

// newLineage builds a lineage from argument lists, caller first. The last one is in a process group of its own.
func newLineage(commands ...[]string) []platform.Process {
	lineage := make([]platform.Process, len(commands))
	for index, args := range commands {
		lineage[index] = platform.Process{PID: platform.PID(100 - index), Group: 2, Args: args}
	}
	lineage[len(lineage)-1].Group = 1
	return lineage
}

func TestFindToolCallRemovesEachAgentsWrapper(t *testing.T) {
	const command = `echo "it's" > a; rm $HOME/b`
	const quoted = `'echo "it'"'"'s" > a; rm $HOME/b'`
	remove := []string{"rm", "/home/b"}
	claudeShell := []string{"/bin/bash", "-c", "-l",
		`source /h/.claude/shell-snapshots/s.sh && 'eval' "${A:?}" && eval ` + quoted +
			` \< /dev/null && pwd -P >| /tmp/c`}
	codexScript := ". '/h/.codex/shell_snapshots/s.sh'\nexec '/bin/bash' -c " + quoted
	geminiScript := "shopt -u promptvars dotglob; _bgpids_file=/tmp/p\n(\n  trap 'jobs -p' EXIT\n" +
		command + "\n)\n__code=$?"
	for name, test := range map[string]struct {
		lineage  []platform.Process
		expected string
	}{
		"claude": {newLineage(remove, claudeShell, []string{"claude"}), command},
		"claude in a sandbox": {newLineage(remove, claudeShell, append([]string{"bwrap", "--"}, claudeShell...),
			[]string{"/h/.local/share/claude/versions/2.1.0"}), command},
		"codex in a sandbox": {newLineage(remove, []string{"codex-linux-sandbox", "--", "/bin/bash", "-c", codexScript},
			[]string{"/n/@openai/codex-linux-x64/bin/codex"}), command},
		"codex without a snapshot": {newLineage(remove, []string{"bash", "-lc", command}, []string{"codex"}), command},
		"codex after an exec":      {newLineage(remove, []string{"make", "a b"}, []string{"codex"}), "make 'a b'"},
		"gemini": {
			newLineage(remove, []string{"bash", "-c", geminiScript}, []string{"node", "/n/.bin/gemini"}), command,
		},
		"no agent":         {newLineage(remove, claudeShell, []string{"tmux"}), ""},
		"the agent itself": {newLineage([]string{"claude"}), ""},
	} {
		actual := ""
		if toolCall := FindToolCall(test.lineage); toolCall != nil {
			actual = toolCall.Command
		}
		if actual != test.expected {
			t.Errorf("%s: command = %q, expected %q", name, actual, test.expected)
		}
	}
}

func TestFindToolCallRecognizesGeminiEditHelper(t *testing.T) {
	gemini, tee := []string{"node", "/n/.bin/gemini"}, []string{"tee", "--", "/p/a"}
	helper := []string{"/bin/sh", "-c", `tee -- "$@" > /dev/null`, "_", "/p/a"}
	toolCall := FindToolCall(newLineage(tee, helper, append([]string{"bwrap", "--"}, helper...), gemini))
	if toolCall == nil || !toolCall.IsEdit {
		t.Errorf("the helper's tool call is %+v, expected an edit", toolCall)
	}
	toolCall = FindToolCall(newLineage(tee, gemini))
	if toolCall == nil || toolCall.IsEdit {
		t.Errorf("the tool call of another tee is %+v, expected a command", toolCall)
	}
}
