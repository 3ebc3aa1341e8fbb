package powershell

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// PowerShell accepts typographic quotes and dashes in place of the ASCII ones.
const (
	singleQuotes = "'‘’‚‛"
	doubleQuotes = "\"“”„"
	dashes       = "-–—―"
)

// endOfText is what peek returns at the end, and after an error.
const endOfText rune = -1

// scanner reads tokens on the parser's request, because their boundaries depend on the context: 1+1 is one word as a
// command's argument, and three tokens as an expression.
type scanner struct {
	text   string
	offset int
	err    error // the first syntax error
}

// fail records a syntax error and moves to the end of the text, which ends every loop of the parser.
func (s *scanner) fail(message string) {
	if s.err == nil {
		s.err = fmt.Errorf("line %d: %s", 1+strings.Count(s.text[:s.offset], "\n"), message)
	}
	s.offset = len(s.text)
}

func (s *scanner) peek() rune {
	if s.offset == len(s.text) {
		return endOfText
	}
	r, _ := utf8.DecodeRuneInString(s.text[s.offset:])
	return r
}

// peekSecond returns the character after the next one.
func (s scanner) peekSecond() rune {
	s.next()
	return s.peek()
}

// next consumes one character, and returns its bytes.
func (s *scanner) next() string {
	_, size := utf8.DecodeRuneInString(s.text[s.offset:])
	s.offset += size
	return s.text[s.offset-size : s.offset]
}

func (s *scanner) isAtAny(characters string) bool { return strings.ContainsRune(characters, s.peek()) }

func (s *scanner) hasPrefix(prefix string) bool { return strings.HasPrefix(s.text[s.offset:], prefix) }

// accept consumes and returns the first of tokens that is next, or returns "".
func (s *scanner) accept(tokens ...string) string {
	for _, token := range tokens {
		if s.hasPrefix(token) {
			s.offset += len(token)
			return token
		}
	}
	return ""
}

func (s *scanner) expect(token string) {
	if s.accept(token) == "" {
		s.fail("expected " + token)
	}
}

func (s *scanner) scanWhile(isPart func(rune) bool) string {
	start := s.offset
	for s.peek() != endOfText && isPart(s.peek()) {
		s.next()
	}
	return s.text[start:s.offset]
}

// scanUntil returns the text before terminator, and consumes both.
func (s *scanner) scanUntil(terminator string) string {
	text, _, ok := strings.Cut(s.text[s.offset:], terminator)
	if !ok {
		s.fail("expected " + strings.TrimSpace(terminator))
		return ""
	}
	s.offset += len(text) + len(terminator)
	return text
}

func isNameCharacter(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func isWordEnd(r rune) bool {
	return r == endOfText || unicode.IsSpace(r) || strings.ContainsRune(";|&(){},", r)
}

// skipSpace skips blanks, comments and line continuations.
func (s *scanner) skipSpace() {
	for {
		switch {
		case s.peek() != '\n' && unicode.IsSpace(s.peek()), s.peek() == '\ufeff':
			s.next()
		case s.accept("`\n") != "":
		case s.accept("<#") != "":
			s.scanUntil("#>")
		case s.peek() == '#':
			s.scanWhile(func(r rune) bool { return r != '\n' })
		default:
			return
		}
	}
}

// skipLines is like skipSpace, and also skips line breaks.
func (s *scanner) skipLines() {
	s.skipSpace()
	for s.accept("\n") != "" {
		s.skipSpace()
	}
}

// acceptKeyword consumes and returns the one of the lower-case keywords that is the next word, or returns "".
func (s *scanner) acceptKeyword(keywords ...string) string {
	probe := *s
	name := probe.scanWhile(unicode.IsLetter)
	for _, keyword := range keywords {
		if strings.EqualFold(name, keyword) && isWordEnd(probe.peek()) {
			*s = probe
			return keyword
		}
	}
	return ""
}

// scanSingleQuoted returns the value of a verbatim string, in which a doubled quote stands for one.
func (s *scanner) scanSingleQuoted() string {
	var value strings.Builder
	s.next()
	for s.peek() != endOfText {
		if s.isAtAny(singleQuotes) {
			s.next()
			if !s.isAtAny(singleQuotes) {
				return value.String()
			}
		}
		value.WriteString(s.next())
	}
	s.fail("expected the closing '")
	return ""
}

var escapes = map[string]string{
	"0": "\x00", "a": "\a", "b": "\b", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v",
}

// scanEscape returns the character that a backtick and its successor stand for.
func (s *scanner) scanEscape() string {
	s.next()
	if s.accept("u{") != "" {
		var codePoint rune
		if _, err := fmt.Sscanf(s.scanUntil("}"), "%x", &codePoint); err != nil {
			s.fail("expected a hexadecimal code point")
		}
		return string(codePoint)
	}
	character := s.next()
	if value, ok := escapes[character]; ok {
		return value
	}
	return character
}

func (s *scanner) isAtVariable() bool {
	return s.peek() == '$' && (isNameCharacter(s.peekSecond()) || strings.ContainsRune("{?$^", s.peekSecond()))
}

// scanVariable returns the name in $name, $scope:name or ${name}.
func (s *scanner) scanVariable() string {
	s.next()
	if s.accept("{") != "" {
		return s.scanUntil("}")
	}
	if name := s.accept("?", "$", "^"); name != "" {
		return name
	}
	name := s.scanWhile(isNameCharacter)
	if s.peek() == ':' && isNameCharacter(s.peekSecond()) {
		name += s.next() + s.scanWhile(isNameCharacter)
	}
	return name
}

// scanRedirectOperator consumes and returns an operator such as >, 2>> or 2>&1, or returns "".
func (s *scanner) scanRedirectOperator() string {
	start := s.offset
	if s.isAtAny("*123456") && s.peekSecond() == '>' {
		s.next()
	}
	s.accept(">&1", ">&2", ">>", ">")
	return s.text[start:s.offset]
}
