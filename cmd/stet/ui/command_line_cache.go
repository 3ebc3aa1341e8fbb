package ui

import (
	"strings"

	"stet/engine/format"
)

// CommandLineCache formats each process's command line once. Only the first use of a long line returns it in full.
type CommandLineCache map[*format.Process]string

// FormatFull returns the command line of process.
func (lines CommandLineCache) FormatFull(process *format.Process) string {
	const maxLength = 2048
	if process == nil {
		return FormatCommandLine[string](nil)
	}
	line, ok := lines[process]
	if !ok {
		line = FormatCommandLine(process.Args)
		if len(process.Args) == 0 {
			line = Quote(process.Name)
		} else if process.Role == format.RoleToolCall {
			line = string(process.Args[0])
		}
		lines[process] = line
		if len(line) > maxLength {
			lines[process] = FitWidth(line, maxLength, TruncateEnd)
		}
	}
	return line
}

// FormatShort returns the command line of process, truncated for a table row.
func (lines CommandLineCache) FormatShort(process *format.Process) string {
	const maxLength = 60
	line := lines.FormatFull(process)
	if len(line) > maxLength {
		return strings.ToValidUTF8(line[:maxLength], "") + "..."
	}
	return line
}
