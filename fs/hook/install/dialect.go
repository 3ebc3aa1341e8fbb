package install

import (
	"fmt"
	"slices"
	"strings"

	"stet/fs/agent"
)

// conformToDialect makes d a file that adapter's agent can parse. It removes a byte order mark and trailing commas,
// which carry no information, and returns an error for anything else that the agent rejects.
func conformToDialect(d *document, adapter *agent.Adapter) error {
	settings := adapter.Hook.Settings
	if !settings.AllowsByteOrderMark {
		d.text = strings.TrimPrefix(d.text, byteOrderMark)
	}
	comments, commas := findExtensions(d)
	if len(comments) > 0 && !settings.AllowsComments {
		return fmt.Errorf("line %d: %s ignores a file with a comment", d.getLine(comments[0]), adapter.Name)
	}
	for _, offset := range slices.Backward(commas) {
		d.text = d.text[:offset] + d.text[offset+1:]
	}
	root := d.getRoot()
	for _, member := range root.getChildren() {
		if len(settings.AllowedKeys) > 0 && !slices.Contains(settings.AllowedKeys, member.key) {
			return fmt.Errorf("line %d: %s ignores a file with the key %q; the keys that it accepts are %q",
				d.getLine(member.start), adapter.Name, member.key, settings.AllowedKeys)
		}
	}
	if settings.AllowsDuplicateKeys {
		return nil
	}
	if duplicate, ok := findDuplicateKey(root); ok {
		return fmt.Errorf("line %d: %s ignores a file that repeats the key %q",
			d.getLine(duplicate.start), adapter.Name, duplicate.key)
	}
	return nil
}

// findExtensions returns the offsets of the comments and of the trailing commas in d.
func findExtensions(d *document) (comments, commas []int) {
	strict := d.getStrictText()
	for offset := 0; offset < len(d.text); offset++ {
		switch {
		case d.text[offset] == strict[offset]:
		case d.text[offset] == ',':
			commas = append(commas, offset)
		case strings.HasPrefix(d.text[offset:], "//"):
			comments = append(comments, offset)
			comment, _, _ := strings.Cut(d.text[offset:], "\n")
			offset += len(comment)
		case strings.HasPrefix(d.text[offset:], "/*"):
			comments = append(comments, offset)
			body, _, _ := strings.Cut(d.text[offset+len("/*"):], "*/")
			offset += len("/**/") + len(body) - 1
		}
	}
	return comments, commas
}

func findDuplicateKey(parent node) (node, bool) {
	keys := map[string]bool{}
	for _, child := range parent.getChildren() {
		if parent.value.IsObject() && keys[child.key] {
			return child, true
		}
		keys[child.key] = true
		if duplicate, ok := findDuplicateKey(child); ok {
			return duplicate, true
		}
	}
	return node{}, false
}

// disablesHooks reports whether d turns all of the agent's hooks off.
func disablesHooks(d *document, settings agent.HookSettings) bool {
	if settings.DisablingKey == "" {
		return false
	}
	value := d.getRoot().value.Get(settings.DisablingKey)
	return value.IsBool() && value.Bool() == settings.DisablingValue
}
