// Package attribution decides which turn and tool call of an agent a process works for, from the events of the agent's
// hook. It may import engine/format, fs/agent and platform.
//
// A process belongs for life to the shell command during which it, or an ancestor, started. So a background process
// stays with its turn. The agent itself and its helpers, such as MCP servers, work for whichever call is running.
// Any other process belongs to no turn.
package attribution
