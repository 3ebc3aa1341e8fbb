package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"stet/engine/format"
)

const (
	// TurnsFile is the name of the turn log in the workspace's directory in the store.
	TurnsFile = "turns.jsonl"

	// maxPromptLength is the number of characters of a prompt that are stored.
	maxPromptLength = 200
	// maxRedactedBytes bounds the text that is searched for secrets. It is much longer than what is stored, so that a
	// secret at the end of the stored part is still recognized.
	maxRedactedBytes = 4096
)

// AppendTurn appends turn to the turn log, with the redacted first line of its prompt. It does not need the writer's
// lock.
func (ws *Workspace) AppendTurn(turn format.Turn) error {
	turn.Format, turn.Prompt = format.CurrentVersion, abbreviatePrompt(string(turn.Prompt))
	return ws.appendToLog(filepath.Join(ws.Dir(), TurnsFile), turn)
}

func abbreviatePrompt(prompt string) format.Text {
	prompt = strings.TrimSpace(prompt)
	redacted := RedactText(format.Text(prompt[:min(len(prompt), maxRedactedBytes)]))
	firstLine, _, _ := strings.Cut(string(redacted), "\n")
	characters := []rune(strings.TrimSpace(firstLine))
	if len(characters) > maxPromptLength {
		return format.Text(string(characters[:maxPromptLength]) + "...")
	}
	return format.Text(characters)
}

// ScanTurns yields the turns whose line in the log contains substring, newest first. It decodes no other line, and
// skips damaged ones: their transactions still have the turn's ID.
func (ws *Workspace) ScanTurns(substring string) iter.Seq2[format.Turn, error] {
	return func(yield func(format.Turn, error) bool) {
		path := filepath.Join(ws.Dir(), TurnsFile)
		data, err := os.ReadFile(path)
		if IgnoreNotExist(err) != nil {
			yield(format.Turn{}, fmt.Errorf("read the turn log: %w", err))
			return
		}
		pattern := []byte(substring)
		for len(data) > 0 {
			separator := bytes.LastIndexByte(data, '\n')
			line := data[separator+1:]
			data = data[:max(separator, 0)]
			var turn format.Turn
			if !bytes.Contains(line, pattern) || json.Unmarshal(line, &turn) != nil || turn.ID == "" {
				continue
			}
			if turn.Format > format.CurrentVersion {
				yield(format.Turn{}, &format.VersionError{File: path, Format: turn.Format})
				return
			}
			if !yield(turn, nil) {
				return
			}
		}
	}
}
