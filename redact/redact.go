// Package redact replaces secrets in command lines and free text by a placeholder.
//
// It recognises a secret by its context (a variable, flag, header or key with a secret's name; a password in a URL)
// or by the prefix of a well-known token format. It runs in linear time, and imports only the standard library.
package redact

import (
	"slices"
	"strings"
)

// Placeholder replaces each secret.
const Placeholder = "[redacted]"

// separator joins the arguments of a command line. No argument can contain it.
const separator = "\x00"

// Text returns text, such as a shell script or a prompt, with each secret replaced by [Placeholder].
func Text(text string) string {
	s := scanner{text: text}
	return s.redact()
}

// Args returns a command line with each secret replaced by [Placeholder], also inside scripts that are arguments.
// It returns args itself if there is no secret.
func Args(args []string) []string {
	joined := strings.Join(args, separator)
	if redacted := Text(joined); redacted != joined {
		return strings.Split(redacted, separator)
	}
	return args
}

// scanner finds secrets by looking at each word of text and at what follows it.
type scanner struct {
	text     string
	output   strings.Builder
	copied   int      // text before this offset is in output
	previous string   // the word before the current one
	flags    []string // the flags that take a password in the current command
	isSetter bool     // the current command has the form `tool config set NAME VALUE`
}

// span is a range of offsets in the text. An empty span stands for no secret.
type span struct{ start, end int }

func (s *scanner) redact() string {
	for offset := 0; offset < len(s.text); {
		if !isWordByte(s.text[offset]) {
			if strings.IndexByte(";|&", s.text[offset]) >= 0 {
				s.flags, s.isSetter = nil, false
			}
			offset++
			continue
		}
		word := span{offset, s.skip(offset, isWordByte)}
		offset = word.end
		if secret := s.findSecret(word); secret.start < secret.end {
			s.output.WriteString(s.text[s.copied:secret.start])
			s.output.WriteString(Placeholder)
			s.copied, offset = secret.end, secret.end
		}
		s.previous = s.text[word.start:word.end]
		s.isSetter = s.isSetter || s.previous == "set"
		if flags, ok := passwordFlags[s.previous]; ok {
			s.flags = flags
		}
	}
	if s.copied == 0 {
		return s.text
	}
	return s.output.String() + s.text[s.copied:]
}

// findSecret returns the secret that word is or introduces.
func (s *scanner) findSecret(word span) span {
	name, rest := s.text[word.start:word.end], s.text[word.end:]
	switch {
	case isToken(name):
		return word
	case name == "-----BEGIN":
		return s.findPrivateKey(word.end)
	case strings.HasPrefix(rest, "://"):
		return s.findURLPassword(name, word.end+len("://"))
	case name == "Bearer":
		if value := s.findArgument(word.end); value.end-value.start >= minBearerLength {
			return value
		}
	case slices.Contains(s.flags, name) && (name == "-u" || name == "--user" || name == "--proxy-user"):
		return s.findUserPassword(word.end)
	case slices.Contains(s.flags, name):
		s.flags = nil // in `sshpass -p secret ssh -p 22`, the second flag is another program's
		return s.findArgument(word.end)
	case len(name) > 2 && name[0] == '-' && slices.Contains(s.flags, name[:2]+attachedValue):
		return s.findValue(word.start + 2)
	case name == "-p" && slices.Contains(s.flags, name+attachedValue):
		return s.findValue(word.end)
	case rest != "" && strings.IndexByte("=: \t\"'\\\x00", rest[0]) >= 0 && isSecretName(name):
		return s.findNamedValue(word)
	}
	return span{}
}

// findNamedValue returns the value in `NAME=value`, `NAME: value`, `"NAME": "value"` or `--NAME value`.
func (s *scanner) findNamedValue(word span) span {
	name := s.text[word.start:word.end]
	nameEnd := s.skip(word.end, isQuoting)
	operator := s.skip(nameEnd, isBlank)
	if !s.hasByte(operator, "=:") {
		value := s.findValueInProse(operator)
		if value.start == value.end && (name[0] == '-' || s.isSetter) {
			return s.findArgument(nameEnd)
		}
		return value
	}
	start := operator + 1
	isHeader := s.text[operator] == ':'
	if isHeader || operator > nameEnd {
		start = s.skip(start, isBlank)
	}
	switch {
	case s.hasByte(start, "=:") || isVariable(s.text[start:]):
		return span{}
	case nameEnd == word.end && s.isWholeArgument(word.start):
		return s.findRestOfArgument(word.start, start)
	case isHeader && hasCompoundValue(name) && !s.hasByte(start, quoting):
		return span{start, s.find(start, "\x00\n"+quoting)}
	}
	return s.findValue(start)
}

// findValueInProse returns the value in `NAME is value` or `NAME to value`, where offset follows the name and its
// blanks. The value must not be an ordinary word, as it is in "the token is expired".
func (s *scanner) findValueInProse(offset int) span {
	wordEnd := s.skip(offset, isWordByte)
	if connective := s.text[offset:wordEnd]; connective != "is" && connective != "to" {
		return span{}
	}
	start := s.skip(wordEnd, func(c byte) bool { return isBlank(c) || c == ':' })
	if start == wordEnd || isVariable(s.text[start:]) {
		return span{}
	}
	value := s.findValue(start)
	if text := s.text[value.start:value.end]; len(text) < minProseLength || !strings.ContainsAny(text, "0123456789") {
		return span{}
	}
	return value
}

// isWholeArgument reports whether offset begins an argument or a quoted string that is not a script.
func (s *scanner) isWholeArgument(offset int) bool {
	isScriptFlag := strings.HasPrefix(s.previous, "-") && strings.HasSuffix(s.previous, "c")
	return s.hasByte(offset-1, "\x00\"'") && !isScriptFlag && s.previous != "eval"
}

// findRestOfArgument returns the text from start to the end of the argument or quoted string that begins at first.
func (s *scanner) findRestOfArgument(first, start int) span {
	delimiter := s.text[first-1 : first]
	if s.hasByte(start, quoting) && (s.hasByte(start+1, quoting) || !s.hasByte(start, delimiter)) {
		return s.findValue(start)
	}
	end := s.find(start, separator+delimiter)
	if end > start && s.text[end-1] == '\\' && delimiter != separator {
		end--
	}
	return span{start, end}
}

// findArgument returns the argument that follows offset, unless it is a flag.
func (s *scanner) findArgument(offset int) span {
	start := s.skip(offset, isBlank)
	if s.hasByte(offset, separator) {
		start = offset + 1
	}
	switch {
	case start == offset || s.hasByte(start, "-") || isVariable(s.text[start:]):
		return span{}
	case s.hasByte(offset, separator):
		return span{start, s.find(start, separator)}
	}
	return s.findValue(start)
}

// findValue returns the shell word at start, without its quotes. Quotes may be escaped, as in a nested script.
func (s *scanner) findValue(start int) span {
	content := s.skip(start, isQuoting)
	quote := s.text[start:content]
	if !strings.ContainsAny(quote, `"'`) {
		end := s.find(start, wordTerminators)
		for end > start && s.text[end-1] == '\\' && s.hasByte(end, " ;&|<>()") {
			end = s.find(end+1, wordTerminators)
		}
		return span{start, start + len(strings.TrimRight(s.text[start:end], `\`))}
	}
	isEmpty := quote[:len(quote)/2] == quote[len(quote)/2:]
	if isEmpty || isVariable(s.text[content:]) {
		return span{}
	}
	end := content
	for end < len(s.text) && s.text[end] != 0 && !strings.HasPrefix(s.text[end:], quote) {
		if quote == `"` && strings.HasPrefix(s.text[end:], `\"`) {
			end++
		}
		end++
	}
	return span{content, end}
}

// findUserPassword returns the password of the `user:password` argument that follows offset.
func (s *scanner) findUserPassword(offset int) span {
	value := s.findArgument(offset)
	user, password, _ := strings.Cut(s.text[value.start:value.end], ":")
	if password == "" {
		return span{value.start, value.start + len(user)} // an API key that serves as the user name
	}
	return span{value.end - len(password), value.end}
}

// findURLPassword returns the password in the URL whose authority begins at start.
func (s *scanner) findURLPassword(scheme string, start int) span {
	const terminators = "\x00 \t\r\n\"'"
	authority := s.text[start:s.find(start, "/"+terminators)]
	at, colon := strings.LastIndexByte(authority, '@'), strings.IndexByte(authority, ':')
	switch {
	case at < 0 && colon >= 0 && strings.Trim(authority[colon+1:], "0123456789") != "":
		// What follows the colon is no port, so it may be a password with a slash.
		if end := s.find(start+colon+1, "@:"+terminators); s.hasByte(end, "@") {
			return span{start + colon + 1, end}
		}
	case colon >= 0 && colon < at && !isVariable(authority[colon+1:]):
		if isToken(authority[:colon]) || authority[colon+1:at] == "x-oauth-basic" || colon+1 == at {
			return span{start, start + at}
		}
		return span{start + colon + 1, start + at}
	case at >= minBearerLength && strings.Contains(scheme, "http") && !strings.Contains(authority, "$"):
		return span{start, start + at} // a token that serves as the user name
	}
	return span{}
}

// findPrivateKey returns the body of the PEM block whose label begins at offset, if it is a private key.
func (s *scanner) findPrivateKey(offset int) span {
	labelEnd := s.find(offset, "-\n\x00")
	if !strings.Contains(s.text[offset:labelEnd], "PRIVATE KEY") {
		return span{}
	}
	start := s.skip(labelEnd, func(c byte) bool { return c == '-' })
	body, _, _ := strings.Cut(s.text[start:], "-----END")
	body, _, _ = strings.Cut(body, separator)
	return span{start, start + len(body)}
}

// skip returns the first offset from offset on whose byte does not match.
func (s *scanner) skip(offset int, matches func(byte) bool) int {
	for offset < len(s.text) && matches(s.text[offset]) {
		offset++
	}
	return offset
}

// find returns the first offset from offset on whose byte is in set, or the length of the text.
func (s *scanner) find(offset int, set string) int {
	return s.skip(offset, func(c byte) bool { return strings.IndexByte(set, c) < 0 })
}

func (s *scanner) hasByte(offset int, set string) bool {
	return offset >= 0 && offset < len(s.text) && strings.IndexByte(set, s.text[offset]) >= 0
}
