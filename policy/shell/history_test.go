package shell

import (
	"strings"
	"testing"
)

func TestScanHistory(t *testing.T) {
	const use = `"message": {"content": [{"type": "tool_use", "name": "Bash", "input": {"command": "rm a"}}]}`
	for name, test := range map[string]struct {
		text, expected string
		line           int
	}{
		"bash":    {"#1700000000\nls\n#1700000001\nrm -rf a\n", "rm -rf a", 4},
		"windows": {"\ufeffrm a\r\nls\r\n", "rm a", 1},
		"cr":      {"ls\rrm a\rls\r", "rm a", 2},
		"test":    {"[ -e a ]\nrm a", "rm a", 2},
		"group":   {"{\nrm a\n}\n", "rm a", 2},
		"array":   {`[{"type":"user"},{` + use + `}]`, "rm a", 1},
		"spread":  {"\n[\r\n  {\r\n    \"n\": 1\r\n  },\r\n  {\r\n" + use + "\r\n  }\r\n]\r\n", "rm a", 6},
		"records": {"{\n  \"n\": 1\n}\n{\n" + use + "\n}\n", "rm a", 4},
		"zsh":     {": 1700000000:0;ls\n: 1700000001:0;cd x\\\nrm \xc4\x83\xa3\n", "cd x\nrm ă", 2},
		"fish":    {"- cmd: ls\n  when: 1\n- cmd: cd x\\nrm a\n  when: 2\n  paths:\n    - a > b\n", "cd x\nrm a", 3},
		"claude": {`{"message":{"content":"rm x"}}` + "\n" + `{"message":{"content":[{"type":"text","text":"rm y"},` +
			`{"type":"tool_use","name":"Bash","input":{"command":"rm a"}}]}}` + "\n" + `{"torn > x`, "rm a", 2},
	} {
		actual, err := ScanHistory(strings.NewReader(test.text))
		found := actual.Destructive
		if err != nil || len(found) != 1 || found[0].Command != test.expected || found[0].Line != test.line {
			t.Errorf("%s: got %+v, %v", name, actual, err)
		}
	}
}
