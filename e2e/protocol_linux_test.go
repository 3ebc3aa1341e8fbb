package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
)

// finalText is the model's reply at the end of a turn.
const finalText = "The turn is complete."

// message is one part of a conversation that the agent, not the model, wrote.
type message struct {
	text         string
	isToolResult bool
}

// protocol is one vendor's streaming API.
type protocol struct {
	pathSuffix    string
	parseMessages func(request gjson.Result) []message
	// writeReply writes call, or finalText if call is nil. id is unique among the replies.
	writeReply func(w io.Writer, id string, call *toolCall)
}

var protocols = []protocol{
	{"/v1/messages", parseAnthropicMessages, writeAnthropicReply},
	{"/v1/responses", parseOpenAIMessages, writeOpenAIReply},
	{":streamGenerateContent", parseGeminiMessages, writeGeminiReply},
}

// object is a JSON object.
type object = map[string]any

func encodeJSON(value object) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// writeEvent writes a server-sent event. It ignores an error, which means that the agent has disconnected.
func writeEvent(w io.Writer, eventType string, data object) {
	data["type"] = eventType
	_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", eventType, encodeJSON(data))
}

// joinStrings returns every string in value, each on its own lines.
func joinStrings(value gjson.Result) string {
	if value.Type != gjson.JSON {
		return value.Str + "\n"
	}
	var text strings.Builder
	for _, child := range value.ForEach {
		text.WriteString(joinStrings(child))
	}
	return text.String()
}

func parseAnthropicMessages(request gjson.Result) (messages []message) {
	for _, item := range request.Get(`messages.#(role!="assistant")#`).Array() {
		for _, block := range item.Get("content").Array() {
			messages = append(messages, message{joinStrings(block), block.Get("type").Str == "tool_result"})
		}
	}
	return messages
}

func writeAnthropicReply(w io.Writer, id string, call *toolCall) {
	block, delta := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": finalText}
	stopReason := "end_turn"
	if call != nil {
		name, input := formatClaudeCall(call)
		block = object{"type": "tool_use", "id": "toolu_" + id, "name": name, "input": object{}}
		delta = object{"type": "input_json_delta", "partial_json": encodeJSON(input)}
		stopReason = "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	writeEvent(w, "message_start", object{"message": object{
		"id": "msg_" + id, "type": "message", "role": "assistant", "model": "mock",
		"content": []object{}, "usage": usage,
	}})
	writeEvent(w, "content_block_start", object{"index": 0, "content_block": block})
	writeEvent(w, "content_block_delta", object{"index": 0, "delta": delta})
	writeEvent(w, "content_block_stop", object{"index": 0})
	writeEvent(w, "message_delta", object{"delta": object{"stop_reason": stopReason}, "usage": usage})
	writeEvent(w, "message_stop", object{})
}

func formatClaudeCall(call *toolCall) (name string, input object) {
	path := filepath.Join(projectDirectory, call.path)
	switch call.kind {
	case readTool:
		return "Read", object{"file_path": path}
	case writeTool:
		return "Write", object{"file_path": path, "content": call.newText + "\n"}
	case editTool:
		return "Edit", object{"file_path": path, "old_string": call.oldText, "new_string": call.newText}
	default:
		return "Bash", object{"command": call.command}
	}
}

func parseOpenAIMessages(request gjson.Result) (messages []message) {
	for _, item := range request.Get("input").Array() {
		itemType := item.Get("type").Str
		if !strings.HasSuffix(itemType, "_call") && item.Get("role").Str != "assistant" {
			messages = append(messages, message{joinStrings(item), strings.HasSuffix(itemType, "_call_output")})
		}
	}
	return messages
}

func writeOpenAIReply(w io.Writer, id string, call *toolCall) {
	content := []object{{"type": "output_text", "text": finalText}}
	item := object{"type": "message", "role": "assistant", "content": content}
	if call != nil {
		item = formatCodexCall(call)
		item["call_id"] = "call_" + id
	}
	writeEvent(w, "response.output_item.done", object{"item": item})
	writeEvent(w, "response.completed", object{"response": object{"id": "resp_" + id}})
}

func formatCodexCall(call *toolCall) object {
	formatCommand := func(command string) object {
		// Codex reports a command as still running after yield_time_ms.
		arguments := encodeJSON(object{"cmd": command, "yield_time_ms": timeout.Milliseconds()})
		return object{"type": "function_call", "name": "exec_command", "arguments": arguments}
	}
	// Codex offers no patch tool to an unknown model. It intercepts this command and applies the patch itself.
	formatPatch := func(body string) object {
		return formatCommand("apply_patch <<'EOF'\n*** Begin Patch\n" + body + "\n*** End Patch\nEOF")
	}
	switch call.kind {
	case readTool:
		return formatCommand("cat " + call.path)
	case writeTool:
		return formatPatch(fmt.Sprintf("*** Add File: %s\n+%s", call.path, call.newText))
	case editTool:
		return formatPatch(fmt.Sprintf("*** Update File: %s\n@@\n-%s\n+%s", call.path, call.oldText, call.newText))
	default:
		return formatCommand(call.command)
	}
}

func parseGeminiMessages(request gjson.Result) (messages []message) {
	for _, part := range request.Get(`contents.#(role!="model")#.parts|@flatten`).Array() {
		messages = append(messages, message{joinStrings(part), part.Get("functionResponse").Exists()})
	}
	return messages
}

func writeGeminiReply(w io.Writer, _ string, call *toolCall) {
	part := object{"text": finalText}
	if call != nil {
		name, args := formatGeminiCall(call)
		part = object{"functionCall": object{"name": name, "args": args}}
	}
	candidate := object{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}
	_, _ = fmt.Fprintf(w, "data: %s\n\n", encodeJSON(object{"candidates": []object{candidate}}))
}

func formatGeminiCall(call *toolCall) (name string, args object) {
	switch call.kind {
	case readTool:
		return "read_file", object{"file_path": call.path}
	case writeTool:
		return "write_file", object{"file_path": call.path, "content": call.newText + "\n"}
	case editTool:
		return "replace", object{
			"file_path": call.path, "old_string": call.oldText, "new_string": call.newText,
			"instruction": "Edit the line.",
		}
	default:
		return "run_shell_command", object{"command": call.command}
	}
}
