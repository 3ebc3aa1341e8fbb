package powershell

import (
	"strings"
	"unicode"
)

// parseExpression parses operands and their binary operators. It does not order different operators by precedence.
func (p *parser) parseExpression(allowsComma bool) *Node {
	start := p.offset
	operands := []*Node{p.parseUnary()}
	commonOperator := ""
	for operator := p.scanBinaryOperator(allowsComma); operator != ""; operator = p.scanBinaryOperator(allowsComma) {
		if len(operands) == 1 {
			commonOperator = operator
		} else if operator != commonOperator {
			commonOperator = ""
		}
		p.skipLines()
		operands = append(operands, p.parseUnary())
	}
	switch {
	case len(operands) == 1:
		return operands[0]
	case commonOperator == ",":
		return p.newNode(Array, start, "", operands...)
	}
	return p.newNode(Operation, start, commonOperator, operands...)
}

func (p *parser) scanBinaryOperator(allowsComma bool) string {
	p.skipSpace()
	switch {
	case p.peekSecond() == '=', p.hasPrefix("??="), p.hasPrefix("*>"):
		return ""
	case p.isAtAny(dashes):
		p.next()
		return "-" + strings.ToLower(p.scanWhile(unicode.IsLetter))
	case allowsComma && p.peek() == ',':
		return p.next()
	}
	return p.accept("+", "*", "/", "%", "..", "??", "? ", ": ")
}

func (p *parser) parseUnary() *Node {
	defer p.restoreDepth(p.depth)
	start := p.offset
	if !p.descend() || !p.isAtAny("!+,"+dashes) {
		return p.parsePostfix()
	}
	operator := p.accept("++", "--")
	if operator == "" {
		operator = p.next() + p.scanWhile(unicode.IsLetter)
	}
	p.skipLines()
	return p.newNode(Operation, start, operator, p.parseUnary())
}

func (s *scanner) isAtMember() bool {
	isName := isNameCharacter(s.peekSecond()) || strings.ContainsRune(`$'"`, s.peekSecond())
	return s.hasPrefix("::") || s.peek() == '.' && isName
}

func (p *parser) parsePostfix() *Node {
	defer p.restoreDepth(p.depth)
	start := p.offset
	node := p.parsePrimary()
	for p.descend() {
		switch {
		case p.isAtMember():
			node = p.parseMember(start, node)
		case p.accept("[") != "":
			node = p.newNode(Operation, start, "[]", append([]*Node{node}, p.parseList("]")...)...)
		case p.hasPrefix("++"), p.hasPrefix("--"):
			node = p.newNode(Operation, start, p.accept("++", "--"), node)
		default:
			return node
		}
	}
	return node
}

func (p *parser) parseMember(start int, object *Node) *Node {
	p.accept("::", ".")
	name := p.scanWhile(isNameCharacter)
	if name == "" {
		name = p.parsePrimary().Source
	}
	switch {
	case p.accept("(") != "":
		return p.newNode(MethodCall, start, name, append([]*Node{object}, p.parseList(")")...)...)
	case p.peek() == '{':
		return p.newNode(MethodCall, start, name, object, p.parseGroup(ScriptBlock))
	}
	return p.newNode(Property, start, name, object)
}

// parseList parses comma-separated expressions, each with an optional `= value`, and terminator.
func (p *parser) parseList(terminator string) (items []*Node) {
	p.skipLines()
	for p.err == nil && p.accept(terminator) == "" {
		items = append(items, p.parseExpression(false))
		p.skipLines()
		p.accept(",", "=")
		p.skipLines()
	}
	return items
}

func (p *parser) parsePrimary() *Node {
	defer p.restoreDepth(p.depth)
	start := p.offset
	switch {
	case !p.descend():
	case p.hasPrefix("$("), p.hasPrefix("@("), p.peek() == '(':
		p.accept("$", "@")
		return p.newNode(Block, start, "", p.parseGroup(Block).Children...)
	case p.peek() == '{':
		return p.parseGroup(ScriptBlock)
	case p.accept("@{") != "":
		return p.newNode(Operation, start, "@{}", p.parseHashValues()...)
	case p.hasPrefix("@'"), p.hasPrefix(`@"`):
		return p.parseHereString()
	case p.isAtVariable():
		return p.newNode(Variable, start, p.scanVariable())
	case p.isAtAny(singleQuotes):
		return p.newNode(Literal, start, p.scanSingleQuoted())
	case p.isAtAny(doubleQuotes):
		return p.parseDoubleQuoted()
	case p.peek() == '[':
		return p.parseType()
	case unicode.IsDigit(p.peek()):
		number := p.scanWhile(isNameCharacter)
		if p.peek() == '.' && unicode.IsDigit(p.peekSecond()) {
			number += p.next() + p.scanWhile(isNameCharacter)
		}
		return p.newNode(Literal, start, number)
	}
	p.fail("expected an expression")
	return p.newNode(Literal, start, "")
}

// parseHashValues parses the entries of a hash table and its closing brace, and returns the values.
func (p *parser) parseHashValues() (values []*Node) {
	p.skipLines()
	for p.err == nil && p.accept("}") == "" {
		if p.scanWhile(func(r rune) bool { return isNameCharacter(r) || r == '-' }) == "" {
			p.parseUnary()
		}
		p.skipSpace()
		p.expect("=")
		p.skipLines()
		values = append(values, p.parseStatement())
		p.accept(";")
		p.skipLines()
	}
	return values
}

// parseType parses a type, a cast or an attribute.
func (p *parser) parseType() *Node {
	start, bracketDepth := p.offset, 0
	if !unicode.IsLetter(p.peekSecond()) {
		p.fail("expected the name of a type")
	}
	name := p.scanWhile(func(r rune) bool {
		switch r {
		case '[':
			bracketDepth++
		case ']':
			bracketDepth--
		}
		return bracketDepth > 0
	})
	p.expect("]")
	name = strings.TrimPrefix(name, "[")
	p.skipSpace()
	if p.isAtAny("$([@0123456789" + singleQuotes + doubleQuotes) {
		return p.newNode(Type, start, name, p.parseUnary())
	}
	return p.newNode(Type, start, name)
}
