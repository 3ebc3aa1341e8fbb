package install

import (
	"encoding/json"

	"stet/fs/agent"
	"stet/fs/workspace"
)

// RunPluginName is the name of the Claude Code plugin with which a run adds its hook, and of that plugin's directory.
const RunPluginName = "stet-run"

// ListRunPluginFiles returns the files of that plugin, whose hook is the shell command command.
func ListRunPluginFiles(command string) []workspace.StateFile {
	protocol := agent.Find(agent.Claude).Hook
	hooks := map[string][]hookEntry{}
	for _, event := range protocol.Events() {
		hooks[event] = []hookEntry{newHookEntry(protocol, event, command)}
	}
	//nolint:errchkjson // It holds only strings and numbers.
	hooksText, _ := json.Marshal(map[string]map[string][]hookEntry{"hooks": hooks})
	manifest := `{"name": "` + RunPluginName + `", "description": "Records turns during stet run."}`
	return []workspace.StateFile{
		{Dir: RunPluginName + "/.claude-plugin", Name: "plugin.json", Data: []byte(manifest)},
		{Dir: RunPluginName + "/hooks", Name: "hooks.json", Data: hooksText},
	}
}
