package shell

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxHistoryLineSize is generous because a transcript keeps whole images on one line.
const maxHistoryLineSize = 256 << 20

// HistoryCommand is a destructive command found in a history.
type HistoryCommand struct {
	Line    int    `json:"line"`
	Command string `json:"command"`
	Classification
}

// History is the result of a scan.
type History struct {
	CommandCount    int
	OutOfScopeCount int
	Destructive     []HistoryCommand
}

// ScanHistory classifies each command in a bash, zsh or fish history, or a Claude Code transcript.
func ScanHistory(r io.Reader) (History, error) {
	var h History
	in := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	head, err := in.Peek(in.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return h, err
	}
	if jsonDocumentPattern.Match(head) {
		err = h.scanDocument(in)
	} else {
		err = h.scanLines(in)
	}
	return h, err
}

// jsonDocumentPattern matches the start of a transcript that is an array, or has records of several lines.
var jsonDocumentPattern = regexp.MustCompile(`^\s*(\[\s*\{|\{[\r\n])\s*"[^"]*"\s*:`)

func (h *History) addCommands(line int, commands []string) {
	for _, command := range commands {
		h.CommandCount++
		result, err := Classify(command)
		switch {
		case err != nil || result.Verdict == OutOfScope:
			h.OutOfScopeCount++
		case result.Verdict == Destruction:
			h.Destructive = append(h.Destructive, HistoryCommand{line, command, result})
		}
	}
}

func (h *History) scanDocument(r io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(r, maxHistoryLineSize+1))
	if err != nil {
		return err
	}
	if len(data) > maxHistoryLineSize {
		return fmt.Errorf("a JSON document over %d MiB needs a line for each record", maxHistoryLineSize>>20)
	}
	text, line, countedOffset := string(data), 1, 0
	addRecord := func(_, record gjson.Result) bool {
		line, countedOffset = line+strings.Count(text[countedOffset:record.Index], "\n"), record.Index
		h.addCommands(line, getTranscriptCommands(record.Raw))
		return true
	}
	// Records that follow one another are read as the elements of an array too.
	text = strings.TrimRight(text, " \t\r\n")
	if !strings.HasPrefix(strings.TrimSpace(text), "[") {
		text = "[" + text + "]"
	}
	gjson.Parse(text).ForEach(addRecord)
	return nil
}

func (h *History) scanLines(r io.Reader) error {
	lines := historyScanner{Scanner: bufio.NewScanner(r)}
	lines.Buffer(nil, maxHistoryLineSize)
	lines.Split(splitLines)
	for lines.scanLine() {
		lineNumber := lines.lineNumber
		h.addCommands(lineNumber, lines.readCommands())
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("line %d: %w", lines.lineNumber+1, err)
	}
	return nil
}

// splitLines is [bufio.ScanLines] for which a carriage return alone also ends a line.
func splitLines(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && data[i] == '\r' && i+1 < len(data) && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

type historyScanner struct {
	*bufio.Scanner
	lineNumber int
	isFish     bool
}

func (l *historyScanner) scanLine() bool {
	if !l.Scan() {
		return false
	}
	l.lineNumber++
	return true
}

var fishEscapes = strings.NewReplacer(`\\`, `\`, `\n`, "\n")

// readCommands returns the commands of the entry that starts on the current line.
func (l *historyScanner) readCommands() []string {
	line := l.Text()
	if command, ok := strings.CutPrefix(line, "- cmd: "); ok {
		l.isFish = true
		return []string{fishEscapes.Replace(command)}
	}
	switch trimmed := strings.TrimSpace(line); {
	case trimmed == "" || trimmed[0] == '#' || l.isFish:
		return nil
	case strings.HasPrefix(trimmed, `{"`) || strings.HasPrefix(trimmed, `{ "`):
		return getTranscriptCommands(trimmed)
	}
	timestamp, command, hasSeparator := strings.Cut(line, ";")
	isZsh := hasSeparator && strings.HasPrefix(timestamp, ": ") && strings.Trim(timestamp, ": 0123456789") == ""
	if !isZsh {
		command = line
	}
	parts := []string{command}
	for strings.HasSuffix(l.Text(), `\`) && l.scanLine() {
		if last := &parts[len(parts)-1]; isZsh {
			*last = (*last)[:len(*last)-1] // zsh writes a backslash before each line break
		}
		parts = append(parts, l.Text())
	}
	command = strings.Join(parts, "\n")
	if isZsh {
		command = unmetafy(command)
	}
	return []string{command}
}

// unmetafy undoes the escaping that zsh gives to some bytes of UTF-8.
func unmetafy(text string) string {
	const meta = 0x83
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == meta && i+1 < len(text) {
			i++
			out = append(out, text[i]^0x20)
		} else {
			out = append(out, text[i])
		}
	}
	return string(out)
}

func getTranscriptCommands(line string) []string {
	var commands []string
	for _, use := range gjson.Get(line, `message.content.#(type=="tool_use")#`).Array() {
		command := use.Get("input.command").Str
		if command != "" && slices.Contains([]string{"Bash", "PowerShell"}, use.Get("name").Str) {
			commands = append(commands, command)
		}
	}
	return commands
}
