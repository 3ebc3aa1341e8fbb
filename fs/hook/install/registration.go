package install

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"stet/fs/agent"
)

// Registration is stet's hook for one event in a settings file.
type Registration struct {
	Event   string
	Command string

	settingsPath string
	nodes        []node // from the document's root to the hook
}

// ReadRegistrations returns the first hook that runs stet for each event in the settings file at path.
func ReadRegistrations(adapter *agent.Adapter, path string) (registrations []Registration, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	d, err := parseDocument(string(content))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	for _, event := range adapter.Hook.Events() {
		if references := findHooks(d, adapter, event); len(references) > 0 {
			registrations = append(registrations, Registration{
				Event: event, Command: references[0].command.value.Str, settingsPath: path, nodes: references[0].path,
			})
		}
	}
	return registrations, nil
}

// IsTrustedByCodex reports whether the configuration in codexDirectory trusts and enables the hook as it is now.
func (r Registration) IsTrustedByCodex(codexDirectory string) (bool, error) {
	var configuration struct {
		Hooks struct {
			State map[string]struct {
				TrustedHash string `toml:"trusted_hash"`
				Enabled     *bool
			}
		}
	}
	path := filepath.Join(codexDirectory, "config.toml")
	content, err := os.ReadFile(path)
	if err == nil {
		err = toml.Unmarshal(content, &configuration)
	}
	if err != nil && !os.IsNotExist(err) {
		return false, fmt.Errorf("read %s: %w", path, err)
	}
	const groupedHookDepth = 6 // the root, "hooks", the event, the group, its "hooks" and the hook
	if len(r.nodes) != groupedHookDepth {
		return false, nil
	}
	list, group, hooks, hook := r.nodes[2], r.nodes[3], r.nodes[4], r.nodes[5]
	event := strings.ToLower(wordBoundaryPattern.ReplaceAllString(r.Event, "${1}_${2}"))
	key := fmt.Sprintf("%s:%s:%d:%d", r.settingsPath, event, list.indexChild(group), hooks.indexChild(hook))
	state := configuration.Hooks.State[key]
	return state.TrustedHash == hashCodexHook(event, group, hook) && (state.Enabled == nil || *state.Enabled), nil
}

var wordBoundaryPattern = regexp.MustCompile(`([a-z])([A-Z])`)

func (n node) indexChild(child node) int {
	return slices.IndexFunc(n.getChildren(), func(other node) bool { return other.start == child.start })
}

// hashCodexHook returns Codex's fingerprint of a hook: the digest of its normalised JSON, with sorted keys.
func hashCodexHook(event string, group, hook node) string {
	const defaultTimeoutSeconds = "600"
	handler := map[string]json.RawMessage{"async": []byte("false"), "timeout": []byte(defaultTimeoutSeconds)}
	for _, member := range hook.getChildren() {
		handler[member.key] = []byte(member.value.Raw)
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	// Values from a parsed document cannot fail to encode.
	_ = encoder.Encode(struct { //nolint:errchkjson // See above.
		Event   string                       `json:"event_name"`
		Hooks   []map[string]json.RawMessage `json:"hooks"`
		Matcher string                       `json:"matcher,omitempty"`
	}{Event: event, Hooks: []map[string]json.RawMessage{handler}, Matcher: group.value.Get("matcher").Str})
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(strings.TrimSuffix(text.String(), "\n"))))
}
