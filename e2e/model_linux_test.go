package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

type toolKind int

const (
	shellTool toolKind = iota
	readTool
	writeTool
	editTool
)

// toolCall is a tool call in terms that every agent supports. Its path is relative to the project.
type toolCall struct {
	kind                            toolKind
	command, path, oldText, newText string
}

func callShell(command string) toolCall { return toolCall{kind: shellTool, command: command} }
func callRead(path string) toolCall     { return toolCall{kind: readTool, path: path} }

// callWrite creates a file with one line.
func callWrite(path, line string) toolCall {
	return toolCall{kind: writeTool, path: path, newText: line}
}

// callEdit replaces one whole line. Claude Code requires a callRead of path first.
func callEdit(path, oldLine, newLine string) toolCall {
	return toolCall{kind: editTool, path: path, oldText: oldLine, newText: newLine}
}

// turn is a prompt and the tool calls with which the model answers it.
type turn struct {
	prompt string
	calls  []toolCall

	mutex sync.Mutex
	// results has, for each call, the text from its result up to the next one. That includes the hooks' messages, but
	// Codex sends those before the result that they concern.
	results    []string
	isComplete bool
}

// getResults returns the results so far, and whether the agent has sent that of the last call.
func (t *turn) getResults() (results []string, isComplete bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.results, t.isComplete
}

func (t *turn) hasCompleted() bool {
	_, isComplete := t.getResults()
	return isComplete
}

// advance records the messages that follow the prompt, and returns the next call, or nil at the end of the turn.
func (t *turn) advance(messages []message) *toolCall {
	var results []string
	for _, m := range messages {
		if m.isToolResult {
			results = append(results, "")
		}
		if len(results) > 0 {
			results[len(results)-1] += m.text
		}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	// A side request, such as the one for a title, may repeat the prompt alone.
	if len(results) >= len(t.results) {
		t.results = results
	}
	if len(results) < len(t.calls) {
		return &t.calls[len(results)]
	}
	t.isComplete = true
	return nil
}

// mockModel serves the model APIs of all agents. It derives each reply from the conversation in the request, so a
// retried request gets the same tool call.
type mockModel struct {
	url string

	mutex        sync.Mutex
	turns        map[string]*turn // by prompt
	requestCount int
	lastRequest  string // the body of the newest request that offers tools
}

var promptPattern = regexp.MustCompile(`scripted-turn-\d+`)

func startMockModel(t *testing.T) *mockModel {
	model := &mockModel{turns: map[string]*turn{}}
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	model.url = server.URL
	return model
}

func (m *mockModel) addTurn(calls ...toolCall) *turn {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	added := &turn{prompt: fmt.Sprintf("scripted-turn-%d", len(m.turns)+1), calls: calls}
	m.turns[added.prompt] = added
	return added
}

func (m *mockModel) getLastRequest() string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.lastRequest
}

func (m *mockModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	index := slices.IndexFunc(protocols, func(p protocol) bool { return strings.HasSuffix(r.URL.Path, p.pathSuffix) })
	body, err := io.ReadAll(r.Body)
	if index < 0 || err != nil {
		http.NotFound(w, r)
		return
	}
	protocol := protocols[index]
	m.mutex.Lock()
	m.requestCount++
	id := fmt.Sprint(m.requestCount)
	var call *toolCall
	if request := gjson.ParseBytes(body); request.Get("tools.#").Int() > 0 {
		m.lastRequest = string(body)
		call = m.findNextCall(protocol.parseMessages(request))
	}
	m.mutex.Unlock()
	w.Header().Set("Content-Type", "text/event-stream")
	protocol.writeReply(w, id, call)
}

// findNextCall advances the turn of the last prompt in messages. The caller holds m.mutex.
func (m *mockModel) findNextCall(messages []message) *toolCall {
	for index, current := range slices.Backward(messages) {
		prompts := promptPattern.FindAllString(current.text, -1)
		if len(prompts) > 0 && !current.isToolResult {
			return m.turns[prompts[len(prompts)-1]].advance(messages[index+1:])
		}
	}
	return nil
}
