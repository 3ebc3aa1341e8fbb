package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"stet/cmd/stet/stettest"
)

const frozenStore = "../../testdata/format1"

// newFrozenStoreSandbox returns a sandbox whose project has the frozen format 1 store as its history.
func newFrozenStoreSandbox(t *testing.T) *stettest.Sandbox {
	t.Helper()
	sandbox := stettest.New(t)
	store := filepath.Join(sandbox.Home, ".local/share/stet")
	if err := os.CopyFS(store, os.DirFS(frozenStore+"/store")); err != nil {
		t.Fatal(err)
	}
	sandbox.Run(t, "sh", "-ec", `
		sed -i "s|/home/user/shop|$PWD|" "$0"/workspaces/*/workspace.json
		mkdir -p ~/.config/stet
		echo 'keep = "36500d"' >~/.config/stet/config.toml
		echo live >live.txt`, store)
	return sandbox
}

// findDifference describes the first value of expected that actual lacks, or returns "". Extra fields are allowed.
func findDifference(path string, expected, actual any) string {
	switch expected := expected.(type) {
	case map[string]any:
		fields, _ := actual.(map[string]any)
		for name, value := range expected {
			if difference := findDifference(path+"."+name, value, fields[name]); difference != "" {
				return difference
			}
		}
	case []any:
		elements, isArray := actual.([]any)
		if !isArray || len(elements) != len(expected) {
			return fmt.Sprintf("%s = %v, expected %d elements", path, actual, len(expected))
		}
		for index, value := range expected {
			elementPath := fmt.Sprintf("%s[%d]", path, index)
			if difference := findDifference(elementPath, value, elements[index]); difference != "" {
				return difference
			}
		}
	default:
		if actual == nil && expected != nil || expected != "$ANY" && expected != actual {
			return fmt.Sprintf("%s = %v, expected %v", path, actual, expected)
		}
	}
	return ""
}

func TestJSONKeepsTheReleasedFields(t *testing.T) {
	data, err := os.ReadFile("../../testdata/golden/output.json")
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		Args   []string
		Output any
	}
	if err := json.Unmarshal(data, &cases); err != nil {
		t.Fatal(err)
	}
	sandbox := newFrozenStoreSandbox(t)
	for _, golden := range cases {
		output, runErr := sandbox.Command(t.Context(), "stet", append([]string{"--json"}, golden.Args...)...).Output()
		var actual any
		if err := json.Unmarshal(bytes.ReplaceAll(output, []byte(sandbox.Root), []byte("$ROOT")), &actual); err != nil {
			t.Fatalf("stet %q (%v): %v", golden.Args, runErr, err)
		}
		if difference := findDifference("output", golden.Output, actual); difference != "" {
			t.Errorf("stet %s: %s", strings.Join(golden.Args, " "), difference)
		}
	}
}

func TestUndoRevertsTransactionsOfTheFrozenStore(t *testing.T) {
	sandbox := newFrozenStoreSandbox(t)
	for id, name := range map[string]string{"wd55qr": "access.log", "m23k7x": "notes.txt", "2ipype": "caf\xe9.txt"} {
		sandbox.Run(t, "stet", "undo", id, "--yes")
		expected, err := os.ReadFile(frozenStore + "/expected/" + id + "-1")
		if err != nil {
			t.Fatal(err)
		}
		if actual := sandbox.Run(t, "cat", name); actual != string(expected) {
			t.Errorf("%q after undo %s = %q, expected %q", name, id, actual, expected)
		}
	}
}
