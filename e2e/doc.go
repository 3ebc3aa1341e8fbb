// Package e2e tests stet with the real Claude Code, Codex and Gemini CLI, at the versions in package.json. A mock
// model server scripts their tool calls.
//
// Each test runs as an ordinary user in its own mount, PID and network namespaces, with loopback as the only
// interface, a dummy API key and a clean environment. Creating those needs Linux and root. `go test -short` skips
// the tests.
//
// A test calls runIsolated or runMatrix, and then runTurn once for each prompt of its conversation.
package e2e
