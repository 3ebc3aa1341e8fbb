package install

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"stet/fs/agent"
)

func TestIsTrustedByCodex(t *testing.T) {
	const settings = `{"hooks": {"PreToolUse": [{"hooks": []},
		{"matcher": "Bash", "hooks": [{"type": "command", "command": "stet hook codex", "timeout": 600}]}]}}`
	const hash = "sha256:06afd563c8a661fe2398387b59df9e14480d9e97bed716b6ac22feac29c28c68"
	directory := t.TempDir()
	path := filepath.Join(directory, "hooks.json")
	if err := os.WriteFile(path, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	registrations, err := ReadRegistrations(agent.Find(agent.Codex), path)
	if err != nil || len(registrations) != 1 {
		t.Fatalf("registrations %v, error %v; expected one", registrations, err)
	}
	for state, expected := range map[string]bool{
		fmt.Sprintf("trusted_hash = %q", hash):                  true,
		fmt.Sprintf("trusted_hash = %q\nenabled = false", hash): false,
		`trusted_hash = "sha256:00"`:                            false,
	} {
		configuration := fmt.Sprintf("[hooks.state.%q]\n%s\n", path+":pre_tool_use:1:0", state)
		if err := os.WriteFile(filepath.Join(directory, "config.toml"), []byte(configuration), 0o600); err != nil {
			t.Fatal(err)
		}
		isTrusted, err := registrations[0].IsTrustedByCodex(directory)
		if err != nil || isTrusted != expected {
			t.Errorf("with %q: trusted %t, error %v; expected %t", state, isTrusted, err, expected)
		}
	}
}
