package ui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const (
	columnGap = "  "
	// minColumnWidth is the width below which a truncated column is unreadable.
	minColumnWidth       = 8
	preferredColumnWidth = 11
	// sampleRowCount is the number of rows that determine the widths. Later rows are streamed.
	sampleRowCount = 5000
)

// Overflow is how a column shrinks when the terminal is too narrow.
type Overflow int

// The overflow modes.
const (
	NoTruncate       Overflow = iota // never truncated
	TruncateEnd                      // for commands and sentences
	TruncateStart                    // for paths, whose last component matters most
	TruncatePaths                    // for a list of paths, whose first one matters most
	TruncateDeferred                 // truncated at its end, but only after the other columns
	WrapBelow                        // moved to a separate line below the row
	Omit                             // not printed
)

// Column describes a column of a table.
type Column struct {
	Title    string
	Overflow Overflow
}

// Table prints rows. On a terminal they are aligned, have a header and fit its width. In a pipe they are tab-separated
// and complete, and have no header.
type Table struct {
	console *Console
	columns []Column
	rows    []row
	widths  []int
}

type row struct {
	style    Style
	cells    []string
	isHeader bool
}

// NewTable returns a table with columns. A table with no rows prints nothing.
func (c *Console) NewTable(columns ...Column) *Table { return &Table{console: c, columns: columns} }

// AddRow adds a row, with a cell for each column. The cells are escaped.
func (t *Table) AddRow(style Style, cells ...string) {
	r := row{style: style, cells: make([]string, len(cells))}
	for i, cell := range cells {
		r.cells[i] = Escape(cell)
	}
	if !t.console.IsTerminal() {
		_, _ = t.console.Out.WriteString(strings.Join(r.cells, "\t") + "\n")
		return
	}
	t.rows = append(t.rows, r)
	if len(t.rows) == sampleRowCount {
		t.Flush()
	}
}

// Flush prints the buffered rows. Call it after the last AddRow.
func (t *Table) Flush() {
	if t.widths == nil && len(t.rows) > 0 {
		header := row{style: Bold, isHeader: true}
		for _, column := range t.columns {
			header.cells = append(header.cells, column.Title)
		}
		t.rows = append([]row{header}, t.rows...)
		t.computeWidths()
	}
	for _, r := range t.rows {
		t.printRow(r)
	}
	t.rows = t.rows[:0]
}

func (t *Table) printRow(r row) {
	var line, below strings.Builder
	for i, cell := range r.cells {
		if overflow := t.columns[i].Overflow; t.widths[i] > 0 {
			line.WriteString(FitWidth(cell, t.widths[i], overflow) + columnGap)
		} else if overflow == WrapBelow && cell != "" && !r.isHeader {
			indent := "\n" + strings.Repeat(" ", t.widths[0]) + columnGap
			below.WriteString(strings.ReplaceAll("\n"+ansi.Wrap(cell, t.console.getWidth()-len(indent), ""), "\n",
				indent))
		}
	}
	_, _ = t.console.Out.WriteString(t.console.ApplyStyle(r.style,
		strings.TrimRight(line.String(), " ")+below.String()) + "\n")
}

// computeWidths omits empty columns, and shrinks the widest truncatable ones until the table fits.
func (t *Table) computeWidths() {
	t.widths = make([]int, len(t.columns))
	terminalWidth := t.console.getWidth()
	excess := -terminalWidth - len(columnGap)
	for i, column := range t.columns {
		for _, r := range t.rows[1:] {
			t.widths[i] = max(t.widths[i], min(terminalWidth, ansi.StringWidth(r.cells[i])))
		}
		if t.widths[i] > 0 {
			t.widths[i] = max(t.widths[i], len(column.Title))
			excess += t.widths[i] + len(columnGap)
		}
	}
	for _, overflow := range []Overflow{Omit, WrapBelow} {
		for i, column := range t.columns {
			if column.Overflow == overflow && excess > 0 && t.widths[i] > 0 {
				excess, t.widths[i] = excess-t.widths[i]-len(columnGap), 0
			}
		}
	}
	excess = t.shrinkColumns(excess, preferredColumnWidth, TruncateEnd, TruncateStart, TruncatePaths)
	excess = t.shrinkColumns(excess, 2*preferredColumnWidth, TruncateDeferred)
	excess = t.shrinkColumns(excess, minColumnWidth, TruncateEnd, TruncateStart, TruncatePaths, TruncateDeferred)
	t.shrinkColumns(excess, 1, TruncateEnd, TruncateStart, TruncatePaths, TruncateDeferred)
}

// shrinkColumns reduces the widest columns that have one of overflows, to no less than minWidth, by a total of excess.
// It returns the remaining excess.
func (t *Table) shrinkColumns(excess, minWidth int, overflows ...Overflow) int {
	for ; excess > 0; excess-- {
		widest := -1
		for i, column := range t.columns {
			if slices.Contains(overflows, column.Overflow) && t.widths[i] > minWidth &&
				(widest < 0 || t.widths[i] >= t.widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			break
		}
		t.widths[widest]--
	}
	return excess
}

// FitWidth pads escaped text to width, or truncates it if overflow allows.
func FitWidth(text string, width int, overflow Overflow) string {
	if overflow == TruncatePaths {
		overflow = TruncateStart
		if first, _, hasMore := strings.Cut(text, " "); hasMore && ansi.StringWidth(first) < width {
			overflow = TruncateEnd
		} else if hasMore {
			text = first + " …"
		}
	}
	switch excess := ansi.StringWidth(text) - width; {
	case excess > 0 && (overflow == TruncateEnd || overflow == TruncateDeferred):
		text = ansi.Truncate(text, width, "…")
	case excess > 0 && overflow == TruncateStart:
		// A wide character at the boundary is not removed by the first truncation.
		text = ansi.TruncateLeft(text, excess+1, "…")
		if ansi.StringWidth(text) > width {
			text = ansi.TruncateLeft(text, 3, "…")
		}
	}
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}

// FormatSeparator returns a horizontal line of width columns that contains title, which must be escaped.
func FormatSeparator(stroke, title string, width int) string {
	title = stroke + " " + ansi.Truncate(title, width-4, "…") + " "
	return title + strings.Repeat(stroke, max(0, width-ansi.StringWidth(title)))
}
