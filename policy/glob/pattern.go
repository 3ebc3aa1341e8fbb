// Package glob finds the files that match patterns in .gitignore syntax, with brace expansion, within fixed limits.
// It imports no other package of stet.
package glob

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
	"mvdan.cc/sh/v3/pattern"
)

// ErrSyntax reports a pattern with an unclosed bracket or brace.
var ErrSyntax = errors.New("the pattern is not valid, and no file has that name; " +
	"close each [ and {, or write a bracket that is part of a name as [[]")

// Pattern selects files below a directory.
type Pattern struct {
	Base string // absolute; never interpreted as a pattern
	Text string // relative to Base, with slashes
	// AnyDepth matches Text in every directory below Base, except in generated directories.
	AnyDepth      bool
	DirectoryOnly bool
	// Nested also reports matches inside a directory that matched.
	Nested bool
}

// HasWildcard reports whether text contains a character with a meaning in a pattern.
func HasWildcard(text string) bool { return strings.ContainsAny(text, `*?[{\`) }

// segment matches one path component.
type segment struct {
	text       string
	expression *regexp.Regexp // nil if only text itself matches
}

func (s *segment) isGlobstar() bool { return s.text == "**" }

// matches always accepts the segment's own text, since names such as [id] are common.
func (s *segment) matches(name string, foldCase bool) bool {
	if name == s.text {
		return true
	}
	if foldCase {
		name = norm.NFC.String(name)
	}
	if s.expression != nil {
		return s.expression.MatchString(name)
	}
	return foldCase && strings.EqualFold(name, norm.NFC.String(s.text))
}

// compileSegments splits a brace-free pattern. An invalid segment matches only literally, and makes isValid false.
func compileSegments(text string, foldCase bool) (segments []segment, isValid bool) {
	isValid = true
	for component := range strings.SplitSeq(text, "/") {
		current := segment{text: component}
		switch {
		case component == "", component == ".":
			continue
		case current.isGlobstar() && len(segments) > 0 && segments[len(segments)-1].isGlobstar():
			continue
		case !current.isGlobstar() && strings.ContainsAny(component, `*?[\`):
			expression, err := compileExpression(component, foldCase)
			current.expression = expression
			isValid = isValid && err == nil && hasClosedBrackets(component)
		}
		segments = append(segments, current)
	}
	if len(segments) > 0 && segments[len(segments)-1].isGlobstar() {
		segments = append(segments, segment{text: "*", expression: regexp.MustCompile("")})
	}
	return segments, isValid
}

func compileExpression(component string, foldCase bool) (*regexp.Regexp, error) {
	mode := pattern.EntireString
	if foldCase {
		mode |= pattern.NoGlobCase
		component = norm.NFC.String(component)
	}
	source, err := pattern.Regexp(component, mode)
	if err != nil {
		return nil, err
	}
	return regexp.Compile(source)
}

// hasClosedBrackets is stricter than a shell, which reads an unclosed bracket literally and so hides a typing error.
func hasClosedBrackets(component string) bool {
	isOpen := false
	for index := 0; index < len(component); index++ {
		switch component[index] {
		case '\\':
			index++
		case '[':
			isOpen = true
		case ']':
			isOpen = false
		}
	}
	return !isOpen
}

// expandBraces returns text itself, then each alternative that its brace groups stand for.
func expandBraces(text string) (alternatives []string, isValid bool, err error) {
	alternatives = []string{text}
	isValid = true
	pending := []string{text}
	for generatedCount := 0; len(pending) > 0; {
		current := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		delimiters, isClosed := findBraceGroup(current)
		if !isClosed {
			isValid = isValid && len(delimiters) == 0
			if current != text {
				alternatives = append(alternatives, current)
			}
			continue
		}
		prefix, suffix := current[:delimiters[0]], current[delimiters[len(delimiters)-1]+1:]
		for index := range len(delimiters) - 1 {
			pending = append(pending, prefix+current[delimiters[index]+1:delimiters[index+1]]+suffix)
		}
		generatedCount += len(delimiters) - 1
		if generatedCount > 2*maxPatternCount {
			return nil, false, fmt.Errorf("the braces expand to more than %d patterns; use wildcards", maxPatternCount)
		}
	}
	return alternatives, isValid, nil
}

// findBraceGroup returns the offsets of the first group's opening brace, top-level commas and closing brace.
func findBraceGroup(text string) (delimiters []int, isClosed bool) {
	depth := 0
	for index := 0; index < len(text); index++ {
		switch char := text[index]; {
		case char == '\\':
			index++
		case char == '[':
			index += max(strings.IndexByte(text[index:], ']'), 0)
		case char == '{' && depth > 0:
			depth++
		case char == '{', char == ',' && depth == 1:
			depth = 1
			delimiters = append(delimiters, index)
		case char == '}' && depth == 1:
			return append(delimiters, index), true
		case char == '}' && depth > 1:
			depth--
		}
	}
	return delimiters, false
}
