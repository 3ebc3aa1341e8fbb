package ui

import (
	"bufio"
	"encoding/json"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

const unsafeText = "a\x1b[2J\n\t\x7f\u009b\u202e\u2028 é日"

func captureOutput(terminal bool, write func(*Console)) string {
	var out strings.Builder
	c := &Console{Out: bufio.NewWriter(&out), IsTerminal: func() bool { return terminal }}
	write(c)
	_ = c.Flush()
	return out.String()
}

func TestEscape(t *testing.T) {
	const expected = `a\x1b[2J\n\t\x7f\u009b\u202e\u2028 é日\xff`
	if actual := Escape(unsafeText + "\xff"); actual != expected {
		t.Errorf("Escape returned %s, expected %s", actual, expected)
	}
	if name := unsafeText + "\xff" + `\dir\x41\\q\`; Unescape(Escape(name)) != name {
		t.Errorf("%q was unescaped as %q", name, Unescape(Escape(name)))
	}
	if actual := Quote("rm", unsafeText+"\xff"); Escape(actual) != actual {
		t.Errorf("Quote returned unescaped text %q", actual)
	}
}

func TestJSONRoundTripsAndEscapesControlCharacters(t *testing.T) {
	out := captureOutput(false, func(c *Console) { _ = c.PrintJSONList([]string{unsafeText, "bad\xff"}, NewPath) })
	var actual []Path
	if err := json.Unmarshal([]byte(out), &actual); err != nil {
		t.Fatal(err)
	}
	if actual[0].Path != unsafeText || actual[0].Base64 != nil || string(actual[1].Base64) != "bad\xff" {
		t.Errorf("decoded paths = %q", actual)
	}
	if strings.ContainsFunc(strings.ReplaceAll(out, "\n", ""), isUnsafeRune) {
		t.Errorf("JSON output contains an unsafe rune: %q", out)
	}
}

func TestTable(t *testing.T) {
	long := strings.Repeat("日本/", 40)
	fill := func(c *Console) {
		table := c.NewTable(Column{"ID", NoTruncate}, Column{"EMPTY", NoTruncate}, Column{"COMMAND", TruncateEnd},
			Column{"PATH", TruncateStart}, Column{"HASH", Omit})
		table.AddRow(Red, "k3f9qa", "", "rm\t"+long, long+"name", "0123")
		table.Flush()
	}
	expected := "k3f9qa\t\trm\\t" + long + "\t" + long + "name\t0123\n"
	if actual := captureOutput(false, fill); actual != expected {
		t.Errorf("pipe output = %q", actual)
	}
	t.Setenv("NO_COLOR", "1")
	lines := strings.Split(captureOutput(true, fill), "\n")
	if strings.Join(strings.Fields(lines[0]), " ") != "ID COMMAND PATH" ||
		ansi.StringWidth(lines[1]) > (&Console{}).getWidth() ||
		!strings.HasPrefix(lines[1], "k3f9qa  rm") || !strings.HasSuffix(lines[1], "/name") {
		t.Errorf("terminal output = %q", lines)
	}
}
