package powershell

import (
	"strings"
	"unicode"
)

func (p *parser) isAtCommandEnd() bool { return p.peek() == endOfText || p.isAtAny("\n;|&)}") }

func (p *parser) parseCommand() *Node {
	start := p.offset
	isDotSourced := p.peek() == '.' && (isWordEnd(p.peekSecond()) || p.peekSecond() == '$')
	if p.peek() == '&' || isDotSourced {
		p.next()
		p.skipSpace()
	}
	children := []*Node{p.parseArgumentItem()}
	for {
		children = append(children, p.parseRedirects()...)
		if p.isAtCommandEnd() {
			return p.newNode(Command, start, "", children...)
		}
		children = append(children, p.parseArgument())
	}
}

// parseRedirects returns the redirects to files that are next. It skips those that merge streams.
func (p *parser) parseRedirects() (redirects []*Node) {
	for {
		p.skipSpace()
		start, operator := p.offset, p.scanRedirectOperator()
		if operator == "" {
			return redirects
		}
		if !strings.Contains(operator, "&") {
			p.skipSpace()
			redirects = append(redirects, p.newNode(Redirect, start, operator, p.parseArgumentItem()))
		}
	}
}

func (p *parser) parseArgument() *Node {
	start := p.offset
	if p.accept("--%") != "" { // the rest of the line is passed on with only %NAME% expanded
		p.scanWhile(func(r rune) bool { return r != '\n' && r != '|' })
		return p.newNode(Operation, start, "--%")
	}
	probe := p.scanner
	probe.next()
	name := probe.scanWhile(func(r rune) bool { return isNameCharacter(r) || r == '?' })
	isParameter := p.isAtAny(dashes) && name != "" && !unicode.IsDigit(p.peekSecond())
	switch {
	case isParameter && probe.accept(":") != "":
		p.scanner = probe
		p.skipSpace()
		return p.newNode(Parameter, start, name, p.parseArgumentList())
	case isParameter && isWordEnd(probe.peek()):
		p.scanner = probe
		return p.newNode(Parameter, start, name)
	}
	return p.parseArgumentList()
}

func (p *parser) parseArgumentList() *Node {
	start := p.offset
	items := []*Node{p.parseArgumentItem()}
	p.skipSpace()
	for p.accept(",") != "" {
		p.skipLines()
		items = append(items, p.parseArgumentItem())
		p.skipSpace()
	}
	if len(items) == 1 {
		return items[0]
	}
	return p.newNode(Array, start, "", items...)
}

func (p *parser) parseArgumentItem() *Node {
	start := p.offset
	switch {
	case p.isAtVariable():
		// In $name\file the variable is part of a word, and in $name.Member it is an expression.
		probe := p.scanner
		probe.scanVariable()
		if isWordEnd(probe.peek()) || probe.isAtMember() || probe.isAtAny("[>") {
			return p.parsePostfix()
		}
	case p.isAtAny("({" + singleQuotes + doubleQuotes), p.hasPrefix("$("),
		p.peek() == '@' && strings.ContainsRune(`({'"`, p.peekSecond()):
		return p.parsePostfix()
	case p.peek() == '@' && isNameCharacter(p.peekSecond()): // splatting
		p.scanWhile(func(r rune) bool { return !isWordEnd(r) })
		return p.newNode(Operation, start, "@")
	case isWordEnd(p.peek()), p.isAtAny("<>"):
		p.fail("unexpected " + p.text[start:min(start+1, len(p.text))])
	}
	return p.parseInterpolation(true, func() bool { return isWordEnd(p.peek()) })
}

// parseInterpolation parses text with variables and subexpressions, until isAtEnd. A bare word may contain quotes.
func (p *parser) parseInterpolation(isBareWord bool, isAtEnd func() bool) *Node {
	start := p.offset
	var parts []*Node
	var literal strings.Builder
	appendPart := func(part *Node) {
		parts = append(parts, &Node{Kind: Literal, Text: literal.String()}, part)
		literal.Reset()
	}
	for p.peek() != endOfText && !isAtEnd() {
		switch {
		case p.peek() == '`':
			literal.WriteString(p.scanEscape())
		case p.isAtVariable(), p.hasPrefix("$("), isBareWord && p.isAtAny(doubleQuotes):
			appendPart(p.parsePrimary())
		case isBareWord && p.isAtAny(singleQuotes):
			literal.WriteString(p.scanSingleQuoted())
		default:
			literal.WriteString(p.next())
		}
	}
	if parts == nil {
		return p.newNode(Literal, start, literal.String())
	}
	return p.newNode(Interpolation, start, "", append(parts, &Node{Kind: Literal, Text: literal.String()})...)
}

func (p *parser) parseDoubleQuoted() *Node {
	p.next()
	node := p.parseInterpolation(false, func() bool {
		if p.isAtAny(doubleQuotes) && strings.ContainsRune(doubleQuotes, p.peekSecond()) {
			p.next() // a doubled quote stands for one
			return false
		}
		return p.isAtAny(doubleQuotes)
	})
	if p.next() == "" {
		p.fail(`expected the closing "`)
	}
	return node
}

func (p *parser) parseHereString() *Node {
	start := p.offset
	if p.accept("@'") != "" {
		_, value, _ := strings.Cut(p.scanUntil("\n'@"), "\n")
		return p.newNode(Literal, start, value)
	}
	const terminator = "\n\"@"
	p.scanWhile(func(r rune) bool { return r != '\n' })
	if !p.hasPrefix(terminator) {
		p.next()
	}
	node := p.parseInterpolation(false, func() bool { return p.hasPrefix(terminator) })
	p.expect(terminator)
	return node
}
