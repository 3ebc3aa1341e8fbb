package agent

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"stet/policy"
)

// maxEventSize is generous because an event after a command contains all of its output.
const maxEventSize = 64 << 20

// EventKind says when an agent calls its hook.
type EventKind uint8

// The kinds of event.
const (
	EventIgnored EventKind = iota
	EventPrompt            // a turn begins
	EventBeforeTool
	EventAfterTool
	EventStop // a turn ends, or is interrupted
)

// ToolKind says how a tool changes files.
type ToolKind uint8

// The kinds of tool.
const (
	ToolOther ToolKind = iota
	ToolShell          // it runs a shell command
	ToolEdit           // the agent writes a file itself
)

// HookEvent is one call of an agent's hook.
type HookEvent struct {
	Kind      EventKind
	Name      string // the agent's name for the event
	Directory string // where a command starts; empty for the hook's own working directory
	// ProjectDirectory is the agent's own directory, which a tool's input does not change. It may be empty.
	ProjectDirectory string
	Digest           [sha256.Size]byte

	Conversation string // the agent's ID for it, which a resumed conversation keeps
	PromptID     string // the agent's ID for the turn, if it has one
	SubagentID   string // empty in the main conversation
	Prompt       string // for EventPrompt

	// The remaining fields describe a tool call.
	Tool     string
	ToolKind ToolKind
	Command  string   // for ToolShell
	Label    string   // Command, or else the tool and its files
	Paths    []string // for ToolEdit; absolute, or relative to Directory
	CallID   string   // the same before and after one call
	CallRef  CallRef
}

// MayChangeFiles reports whether the event's tool runs a command, edits a file, or belongs to an MCP server.
func (e HookEvent) MayChangeFiles() bool {
	return e.ToolKind != ToolOther || strings.HasPrefix(strings.ToLower(e.Tool), "mcp")
}

// ReadHookEvent decodes the event that the agent writes to a hook's standard input.
func (a *Adapter) ReadHookEvent(input io.Reader) (HookEvent, error) {
	data, err := io.ReadAll(io.LimitReader(input, maxEventSize))
	if err != nil {
		return HookEvent{}, fmt.Errorf("read hook event: %w", err)
	}
	// Cursor on Windows sends a byte order mark.
	text := strings.TrimPrefix(string(data), "\ufeff")
	root := gjson.Parse(text)
	if !gjson.Valid(text) || !root.IsObject() {
		return HookEvent{}, fmt.Errorf("standard input is not a JSON event of at most %d MiB; "+
			"%s runs this command itself after `stet hook install %[2]s`", maxEventSize>>20, a.Name)
	}
	event := HookEvent{
		Name:         cmp.Or(root.Get("hook_event_name").Str, a.Hook.BeforeEvent),
		Directory:    cmp.Or(root.Get("cwd").Str, root.Get("workspace_roots.0").Str),
		Digest:       sha256.Sum256(data),
		Conversation: cmp.Or(root.Get("conversation_id").Str, root.Get("session_id").Str),
		PromptID:     cmp.Or(root.Get("prompt_id").Str, root.Get("turn_id").Str, root.Get("generation_id").Str),
		SubagentID:   root.Get("agent_id").Str,
	}
	event.ProjectDirectory = event.Directory
	event.Kind = a.Hook.GetEventKind(event.Name)
	switch event.Kind {
	case EventPrompt:
		event.Prompt = root.Get("prompt").Str
		event.PromptID = cmp.Or(event.PromptID, root.Get("timestamp").Str)
	case EventBeforeTool, EventAfterTool:
		err = a.Hook.readToolCall(root, &event)
	case EventIgnored, EventStop:
	}
	return event, err
}

// readToolCall sets the fields of event that describe the tool call in root.
func (p *HookProtocol) readToolCall(root gjson.Result, event *HookEvent) error {
	input := root.Get("tool_input")
	event.Tool = root.Get("tool_name").Str
	event.Label = event.Tool
	switch {
	case event.Tool == "":
		event.Kind = EventIgnored
	case slices.Contains(p.ShellTools, event.Tool):
		command, err := getShellCommand(input.Get("command"))
		if err != nil {
			return err
		}
		event.ToolKind, event.Command, event.Label = ToolShell, command, command
		event.Directory = getCommandDirectory(event.Directory, input)
	case slices.Contains(p.EditTools, event.Tool):
		event.ToolKind, event.Paths = ToolEdit, listEditedPaths(input)
		for _, path := range event.Paths {
			relativePath, err := filepath.Rel(event.Directory, path)
			if err == nil && filepath.IsLocal(relativePath) {
				path = relativePath
			}
			event.Label += " " + policy.Quote(path)
		}
	}
	event.CallID = event.Conversation + "\x00" + cmp.Or(root.Get("tool_use_id").Str, event.Label)
	event.CallRef = CallRef{Transcript: root.Get("transcript_path").Str, ID: root.Get("tool_use_id").Str}
	return nil
}

func getShellCommand(value gjson.Result) (command string, err error) {
	if value.Type == gjson.String {
		return value.Str, nil
	}
	if !value.IsArray() {
		return "", errors.New("the event has no tool_input.command, so nothing was checked")
	}
	for _, argument := range value.Array() {
		command += policy.Quote(argument.Str) + " "
	}
	return command, nil
}

// getCommandDirectory returns where the shell tool with the given input starts, if the agent is in directory.
func getCommandDirectory(directory string, input gjson.Result) string {
	for _, field := range []string{"dir_path", "directory", "workdir", "working_directory", "cwd"} {
		value := input.Get(field).Str
		if filepath.IsAbs(value) {
			directory = value
		} else if value != "" {
			directory = filepath.Join(directory, value)
		}
	}
	return directory
}

// patchHeaderPattern matches the line that names a file in a patch of Codex.
var patchHeaderPattern = regexp.MustCompile(`(?m)^\*\*\* (?:Add|Update|Delete) File: ([^\r\n]+)`)

// listEditedPaths returns the first few files that the input of an edit tool names.
func listEditedPaths(input gjson.Result) (paths []string) {
	const maxPaths = 8
	if path := cmp.Or(input.Get("file_path").Str, input.Get("notebook_path").Str, input.Get("path").Str); path != "" {
		return []string{path}
	}
	for _, match := range patchHeaderPattern.FindAllStringSubmatch(input.Get("command").Str, maxPaths) {
		paths = append(paths, match[1])
	}
	return paths
}
