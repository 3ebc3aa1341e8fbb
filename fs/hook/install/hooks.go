package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"stet/fs/agent"
)

// hookEntry is a hook, or a group of hooks, in an agent's settings.
type hookEntry struct {
	Type    string      `json:"type,omitempty"`
	Command string      `json:"command,omitempty"`
	Timeout int64       `json:"timeout,omitempty"`
	Hooks   []hookEntry `json:"hooks,omitempty"`
}

// commandKind says how a hook's command relates to stet's.
type commandKind int

const (
	unrelatedCommand commandKind = iota
	compoundCommand              // the user's list or pipeline, which may not always run stet's hook
	wrappedCommand               // stet's hook with the user's assignments, wrapper or redirects
	relocatedCommand             // stet's hook alone, with a variable or a tilde in the program's path
	generatedCommand             // as Install writes it
)

func classifyHookCommand(command string, name agent.Name) commandKind {
	pattern := regexp.MustCompile(`(^|[\s/\\'";&|(])stet([-.][\w.-]*)?['"]?\s+hook\s+` + string(name) + `\b`)
	if !pattern.MatchString(command) {
		return unrelatedCommand
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || len(file.Stmts) != 1 {
		return compoundCommand
	}
	call, ok := file.Stmts[0].Cmd.(*syntax.CallExpr)
	switch {
	case !ok:
		return compoundCommand
	case len(call.Assigns) > 0 || len(file.Stmts[0].Redirs) > 0 || len(call.Args) != 3 || call.Args[1].Lit() != "hook":
		return wrappedCommand
	case strings.HasPrefix(command, "~") || strings.ContainsAny(command, "$`%"):
		return relocatedCommand
	}
	return generatedCommand
}

// eventListDepth is the length of the path to an event's list: the root, "hooks" and the event.
const eventListDepth = 3

// hookReference locates a hook whose command mentions stet's.
type hookReference struct {
	kind    commandKind
	command node
	path    []node // from the document's root to the hook
}

func findHooks(d *document, adapter *agent.Adapter, event string) (references []hookReference) {
	var searchList func(path []node)
	searchList = func(path []node) {
		for _, item := range path[len(path)-1].getChildren() {
			itemPath := append(slices.Clip(path), item)
			command, _ := item.getMember("command")
			if kind := classifyHookCommand(command.value.Str, adapter.Name); kind != unrelatedCommand {
				references = append(references, hookReference{kind, command, itemPath})
			}
			if group, ok := item.getMember("hooks"); ok {
				searchList(append(itemPath, group))
			}
		}
	}
	root := d.getRoot()
	hooks, _ := root.getMember("hooks")
	list, _ := hooks.getMember(event)
	searchList([]node{root, hooks, list})
	return references
}

// addHooks registers `program hook AGENT` for each event, and never changes a command that the user wrote.
func addHooks(d *document, adapter *agent.Adapter, program string) error {
	settings := adapter.Hook.Settings
	if _, ok := d.getRoot().getMember("version"); !ok && settings.Version != 0 {
		d.appendChild(d.getRoot(), `"version": `+strconv.Itoa(settings.Version))
	}
	command := program + " hook " + string(adapter.Name)
	for _, event := range adapter.Hook.Events() {
		entryText, err := json.MarshalIndent(newHookEntry(adapter.Hook, event, command), "", d.indent)
		if err != nil {
			return err
		}
		removeShellOnlyHook(d, adapter, event)
		list, err := ensureEventList(d, event)
		if err != nil {
			return err
		}
		references := findHooks(d, adapter, event)
		index := slices.IndexFunc(references, func(r hookReference) bool { return r.kind != compoundCommand })
		if index < 0 {
			d.appendChild(list, string(entryText))
		} else if references[index].kind == generatedCommand {
			d.setString(references[index].command, command)
		}
	}
	return nil
}

// newHookEntry returns the element of event's list that runs command. Without a matcher, it applies to every tool.
func newHookEntry(protocol *agent.HookProtocol, event, command string) hookEntry {
	entry := hookEntry{Type: "command", Command: command, Timeout: protocol.GetHookTimeout(event)}
	if protocol.Settings.HasGroups {
		return hookEntry{Hooks: []hookEntry{entry}}
	}
	return entry
}

// removeShellOnlyHook removes a generated hook for event whose matcher hides the other tools from it.
func removeShellOnlyHook(d *document, adapter *agent.Adapter, event string) {
	for _, reference := range findHooks(d, adapter, event) {
		matcher, _ := reference.path[eventListDepth].getMember("matcher")
		if reference.kind == generatedCommand && matcher.value.Str == strings.Join(adapter.Hook.ShellTools, "|") {
			removeWithEmptyParents(d, reference.path)
			return
		}
	}
}

// ensureEventList returns the array of hooks for event, and adds it if it is missing.
func ensureEventList(d *document, event string) (node, error) {
	hooks, ok := d.getRoot().getMember("hooks")
	if !ok {
		d.appendChild(d.getRoot(), `"hooks": {}`)
		return ensureEventList(d, event)
	}
	list, ok := hooks.getMember(event)
	switch {
	case !hooks.value.IsObject():
		return list, errors.New(`"hooks" is not an object`)
	case !ok:
		d.appendChild(hooks, `"`+event+`": []`)
		return ensureEventList(d, event)
	case !list.value.IsArray():
		return list, fmt.Errorf(`"hooks.%s" is not an array`, event)
	}
	return list, nil
}

// removeHooks removes the hooks that run stet and nothing else, and returns the commands that still mention it.
func removeHooks(d *document, adapter *agent.Adapter) (remaining []string) {
	for _, event := range adapter.Hook.Events() {
		for {
			references := findHooks(d, adapter, event)
			index := slices.IndexFunc(references, func(r hookReference) bool { return r.kind >= relocatedCommand })
			if index < 0 {
				break
			}
			removeWithEmptyParents(d, references[index].path)
		}
		for _, reference := range findHooks(d, adapter, event) {
			remaining = append(remaining, reference.command.value.Str)
		}
	}
	return slices.Compact(remaining)
}

// removeWithEmptyParents removes the last node of path, and each group, array or object that held nothing else.
func removeWithEmptyParents(d *document, path []node) {
	for len(path) > 2 && len(path[len(path)-2].getChildren()) == 1 {
		path = path[:len(path)-1]
		if len(path) > eventListDepth {
			path = path[:len(path)-1] // a group's matcher goes with its array of hooks
		}
	}
	d.removeChild(path[len(path)-2], path[len(path)-1])
}

// HasHook reports whether an agent that reads the settings text would run stet's hook before a shell command.
func HasHook(adapter *agent.Adapter, text string) bool {
	d, err := parseDocument(text)
	if err != nil || conformToDialect(d, adapter) != nil || d.text != text {
		return false
	}
	return len(findHooks(d, adapter, adapter.Hook.BeforeEvent)) > 0 && !disablesHooks(d, adapter.Hook.Settings)
}
