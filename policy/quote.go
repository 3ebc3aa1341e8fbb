package policy

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Quote returns text as a single-line shell word.
func Quote(text string) string {
	// syntax.Quote fails only for NUL, which no path or argument contains.
	quoted, _ := syntax.Quote(strings.ReplaceAll(text, "\x00", ""), syntax.LangBash)
	return quoted
}
