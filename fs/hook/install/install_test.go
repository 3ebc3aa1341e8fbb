package install

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"stet/fs/agent"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// newTestInstaller returns an installer for a settings file that contains text.
func newTestInstaller(t *testing.T, name agent.Name, text string) Installer {
	t.Helper()
	adapter := agent.Find(name)
	path := filepath.Join(t.TempDir(), adapter.Hook.Settings.File)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Installer{Adapter: adapter, SettingsPath: path,
		CaptureAndReplace: func(_ string, replace func() error) error { return replace() }}
}

func installHook(t *testing.T, installer Installer, program string) string {
	t.Helper()
	if _, err := installer.Install(program); err != nil {
		t.Fatal(err)
	}
	return readFile(t, installer.SettingsPath)
}

func uninstallHook(t *testing.T, installer Installer) string {
	t.Helper()
	if _, err := installer.Uninstall(); err != nil {
		t.Fatal(err)
	}
	return readFile(t, installer.SettingsPath)
}

func TestUninstallReversesInstall(t *testing.T) {
	for name, texts := range map[agent.Name][]string{
		agent.Claude: {
			"{}", "\ufeff{\r\n\t\"z\": 1e3,\r\n\t\"a\": \"<\\u00e9> // ,}\"\r\n}\r\n",
			`{"hooks":{"PreToolUse":[{"hooks":[{"command":"stetson hook claude"}]}]}}`,
		},
		agent.Codex:  {`{"description": "mine"}`},
		agent.Cursor: {`{"version":1}`},
		agent.Gemini: {
			"{ /* a, */ \"a\": 1 // b,\n}",
			"{\n  \"hooks\": {\n    \"BeforeTool\": [\n" +
				"      {\"hooks\": [{\"command\": \"mine\"}]} // last\n    ]\n  }\n}\n",
		},
	} {
		for _, text := range texts {
			installer := newTestInstaller(t, name, text)
			installHook(t, installer, "'/old directory/stet'")
			installed := installHook(t, installer, "stet")
			hookCount := strings.Count(installed, `"stet hook `+string(name))
			if !HasHook(installer.Adapter, installed) || hookCount != len(installer.Adapter.Hook.Events()) ||
				strings.Contains(installed, "old") {
				t.Errorf("%s: install wrote\n%s", name, installed)
			}
			if result, err := installer.Install("stet"); len(result.ChangedPaths) > 0 || err != nil {
				t.Errorf("%s: a second install changed %v, %v", name, result.ChangedPaths, err)
			}
			actual := uninstallHook(t, installer)
			if entries, _ := os.ReadDir(filepath.Dir(installer.SettingsPath)); actual != text || len(entries) != 1 {
				t.Errorf("%s: uninstall left %v and %q; expected %q", name, entries, actual, text)
			}
		}
	}
}

func TestInstallAndUninstallKeepUserCommands(t *testing.T) {
	for command, expectedHookCount := range map[string]int{
		"./audit.sh && ~/go/bin/stet hook claude": 2,
		"tee -a log | stet hook claude":           2,
		"stet hook claude; ./audit.sh":            2,
		"STET_HOME=/x stet hook claude":           1,
		"timeout 5 /opt/stet hook claude 2>>log":  1,
	} {
		text := `{"hooks":{"PreToolUse":[{"hooks":[{"command":` + strconv.Quote(command) + `}]}]}}`
		installer := newTestInstaller(t, agent.Claude, text)
		commands := gjson.Get(installHook(t, installer, "stet"), "hooks.PreToolUse.#.hooks.0.command").Array()
		if len(commands) != expectedHookCount || commands[0].Str != command {
			t.Errorf("%s: install wrote the commands %v", command, commands)
		}
		result, err := installer.Uninstall()
		if actual := readFile(t, installer.SettingsPath); err != nil || actual != text || len(result.Notes) != 1 {
			t.Errorf("%s: uninstall left %s, with the notes %q, %v", command, actual, result.Notes, err)
		}
	}
}

func TestUninstallRemovesOnlyWhatItEmpties(t *testing.T) {
	const hook = `{"command":"~/bin/stet hook claude"}`
	const other = `{"command":"x"}`
	for hooks, expected := range map[string]string{
		`{"PreToolUse":[{"hooks":[` + hook + "," + other + `]}]}`: `{"PreToolUse":[{"hooks":[` + other + `]}]}`,

		`{"PreToolUse":[{"matcher":"B","hooks":[` + hook + `]}],"Stop":[]}`: `{"Stop":[]}`,
	} {
		actual := uninstallHook(t, newTestInstaller(t, agent.Claude, `{"hooks":`+hooks+`}`))
		if actual != `{"hooks":`+expected+`}` {
			t.Errorf("%s: got %s, expected the hooks %s", hooks, actual, expected)
		}
	}
}

func TestInstallWritesStrictJSON(t *testing.T) {
	for _, name := range []agent.Name{agent.Codex, agent.Gemini, agent.Cursor} {
		installer := newTestInstaller(t, name, "\ufeff{\"hooks\": {\"Stop\": [{\"command\": \"a,]\"},],},}")
		installed := installHook(t, installer, "stet")
		if !json.Valid([]byte(installed)) || gjson.Get(installed, "hooks.Stop.0.command").Str != "a,]" {
			t.Errorf("%s: install wrote\n%s", name, installed)
		}
	}
}

func TestInstallRejectsSettingsThatTheAgentIgnores(t *testing.T) {
	for _, test := range []struct {
		name           agent.Name
		text, expected string
	}{
		{agent.Claude, "{\n  \"a\": 1\n  \"b\": 2\n}", "line 3"},
		{agent.Claude, "\xff\xfe{\x00}\x00", "UTF-8"},
		{agent.Claude, `{"a": `, "not valid JSON"},
		{agent.Claude, "[]", "not a JSON object"},
		{agent.Claude, "null", "not a JSON object"},
		{agent.Claude, `{"hooks": 1}`, "not an object"},
		{agent.Claude, `{"hooks": {"PostToolUse": {}}}`, "not an array"},
		{agent.Claude, "{\n// mine\n}", "line 2: claude ignores a file with a comment"},
		{agent.Claude, `{"disableAllHooks": true}`, "disableAllHooks"},
		{agent.Gemini, `{"hooksConfig": {"enabled": false}}`, "hooksConfig.enabled"},
		{agent.Codex, "{/* mine */}", "comment"},
		{agent.Codex, `{"version": 1}`, `the key "version"`},
		{agent.Codex, `{"hooks": {}, "hooks": {}}`, `repeats the key "hooks"`},
	} {
		installer := newTestInstaller(t, test.name, test.text)
		_, err := installer.Install("stet")
		if err == nil || !strings.Contains(err.Error(), test.expected) ||
			!strings.Contains(err.Error(), installer.SettingsPath) || readFile(t, installer.SettingsPath) != test.text {
			t.Errorf("%s %q: got %v, expected %q and no change", test.name, test.text, err, test.expected)
		}
	}
}

func TestInstallChangesNothingIfCaptureFails(t *testing.T) {
	installer := newTestInstaller(t, agent.Claude, "{}")
	installer.CaptureAndReplace = func(string, func() error) error { return os.ErrPermission }
	_, err := installer.Install("stet")
	if actual := readFile(t, installer.SettingsPath); !errors.Is(err, os.ErrPermission) || actual != "{}" {
		t.Errorf("got %q, %v", actual, err)
	}
}

func TestPluginHasTheSameHooks(t *testing.T) {
	installed := installHook(t, newTestInstaller(t, agent.Claude, ""), "stet")
	shipped := readFile(t, "plugin/hooks/hooks.json")
	if diff := cmp.Diff(gjson.Parse(installed).Value(), gjson.Parse(shipped).Value()); diff != "" {
		t.Error(diff)
	}
}
