package ui

import (
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"stet/engine/store"
	"stet/policy"
)

// isUnsafeRune reports whether a terminal would interpret r, or reorder the text around it.
func isUnsafeRune(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Escape makes text safe to print on one line of a terminal. Control characters, bidirectional marks and invalid UTF-8
// bytes become Go escape sequences.
func Escape[S ~string](text S) string {
	s := string(text)
	var b strings.Builder
	start := 0
	for i := 0; i < len(s); {
		if ' ' <= s[i] && s[i] <= '~' {
			i++
			continue
		}
		r, n := utf8.DecodeRuneInString(s[i:])
		if isUnsafeRune(r) || r == utf8.RuneError && n == 1 {
			b.WriteString(s[start:i] + strings.Trim(strconv.QuoteToASCII(s[i:i+n]), `"`))
			start = i + n
		}
		i += n
	}
	if start == 0 {
		return s
	}
	return b.String() + s[start:]
}

// Unescape reverses Escape. A backslash that Escape cannot have written is kept.
func Unescape(text string) string {
	var b strings.Builder
	for text != "" {
		char, n := text[:1], 1
		if r, isMultibyte, rest, err := strconv.UnquoteChar(text, 0); text[0] == '\\' && err == nil {
			decoded := string(r)
			if !isMultibyte {
				decoded = string([]byte{byte(r)})
			}
			if escape := text[:len(text)-len(rest)]; Escape(decoded) == escape {
				char, n = decoded, len(escape)
			}
		}
		b.WriteString(char)
		text = text[n:]
	}
	return b.String()
}

// EscapeLine is Escape for a line of a file, but keeps its tabs and removes its line ending.
func EscapeLine(line string) string {
	cells := strings.Split(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), "\t")
	for i, cell := range cells {
		cells[i] = Escape(cell)
	}
	return strings.Join(cells, "\t")
}

// Quote joins words into a command line that a shell parses as those words. It needs no escaping.
func Quote[S ~string](words ...S) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = policy.Quote(string(word))
	}
	return strings.Join(quoted, " ")
}

// FormatBytes returns a size such as "82 MB".
func FormatBytes(n int64) string { return store.FormatBytes(n) }

// FormatNumber returns a count such as "1,432".
func FormatNumber[N ~int | ~int64](n N) string { return humanize.Comma(int64(n)) }

// FormatCount returns n and the singular or plural of noun, such as "1 file" or "1,432 files".
func FormatCount[N ~int | ~int64](n N, noun string) string {
	if n != 1 {
		if stem, ok := strings.CutSuffix(noun, "y"); ok {
			noun = stem + "ie"
		}
		noun += "s"
	}
	return FormatNumber(n) + " " + noun
}

// FormatTime returns t in local time, in a form that --at and --since accept.
func FormatTime(t time.Time) string { return t.Local().Format(time.DateTime) }

// FormatAge returns the age of t, such as "2 min ago", or its date and time if it is more than a day old.
func FormatAge(t time.Time) string {
	switch age := time.Since(t); {
	case age < 0 || age >= 24*time.Hour:
		return t.Local().Format("Jan 2 15:04")
	case age < time.Minute:
		return strconv.Itoa(int(age.Seconds())) + " s ago"
	case age < time.Hour:
		return strconv.Itoa(int(age.Minutes())) + " min ago"
	default:
		return strconv.Itoa(int(age.Hours())) + " h ago"
	}
}

// FormatTableTime returns t for a table: FormatAge on a terminal, and RFC 3339 in a pipe.
func (c *Console) FormatTableTime(t time.Time) string {
	if c.IsTerminal() {
		return FormatAge(t)
	}
	return t.Format(time.RFC3339)
}
