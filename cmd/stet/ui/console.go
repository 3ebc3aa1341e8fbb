package ui

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/term"
)

// Console writes results to standard output, which it buffers, and diagnostics to standard error.
type Console struct {
	// Out is standard output. Direct writes to it are not escaped.
	Out *bufio.Writer
	// IsTerminal reports whether standard output is a terminal.
	IsTerminal func() bool
}

// NewConsole returns the process's console. It detects the terminal lazily.
func NewConsole() *Console {
	return &Console{
		Out:        bufio.NewWriterSize(os.Stdout, 64<<10),
		IsTerminal: sync.OnceValue(func() bool { return isTerminal(os.Stdout) }),
	}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Flush writes the buffered output. It returns the first error of any write to standard output.
func (c *Console) Flush() error { return c.Out.Flush() }

// PrintLinef prints one line of the result, escaped.
func (c *Console) PrintLinef(format string, args ...any) {
	c.PrintLine(Plain, fmt.Sprintf(format, args...))
}

// PrintLine prints one line of the result, escaped, in style.
func (c *Console) PrintLine(style Style, text string) {
	_, _ = c.Out.WriteString(c.ApplyStyle(style, Escape(text)) + "\n")
}

// Notef prints one line on standard error, escaped, after "stet: ".
func (c *Console) Notef(format string, args ...any) {
	c.Note("stet: ", Escape(fmt.Sprintf(format, args...)))
}

// Note prints prefix and text on standard error. It escapes all of text but its newlines, and indents continuation
// lines to the width of prefix.
func (c *Console) Note(prefix, text string) {
	_ = c.Flush()
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		fmt.Fprintln(os.Stderr, prefix+Escape(line))
		prefix = strings.Repeat(" ", len(prefix))
	}
}

// IsInteractive reports whether standard input is a terminal.
func (c *Console) IsInteractive() bool { return isTerminal(os.Stdin) }

// Confirm prints question, and reports whether the user answers "y" or "yes".
func (c *Console) Confirm(question string) bool {
	_ = c.Flush()
	fmt.Fprint(os.Stderr, Escape(question)+" [y/N] ")
	answer, err := bufio.NewReader(os.Stdin).ReadString('\n')
	if err != nil {
		fmt.Fprintln(os.Stderr)
		return false
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

// Style is a text attribute: the parameter of an SGR escape sequence.
type Style string

// The styles.
const (
	Plain   Style = ""
	Bold    Style = "1"
	Faint   Style = "2"
	Reverse Style = "7"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Cyan    Style = "36"
)

// ApplyStyle applies style to text, which must be escaped, if standard output supports colour.
func (c *Console) ApplyStyle(style Style, text string) string {
	if style == Plain || text == "" || !c.IsTerminal() || os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[m"
}

func (c *Console) getWidth() int {
	if width, _, err := term.GetSize(int(os.Stdout.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}
