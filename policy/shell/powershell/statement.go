package powershell

import (
	"strings"
	"unicode"
)

// maxDepth bounds the parser's recursion, and with it the height of the tree.
const maxDepth = 200

// Parse returns the [Block] of the statements in text, or the first syntax error.
func Parse(text string) (*Node, error) {
	p := parser{scanner: scanner{text: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)}}
	root := p.newNode(Block, 0, "", p.parseStatements(endOfText)...)
	if p.err != nil {
		return nil, p.err
	}
	return root, nil
}

type parser struct {
	scanner
	depth int
}

// newNode returns a node whose source extends from the offset start to the current one.
func (p *parser) newNode(kind Kind, start int, text string, children ...*Node) *Node {
	return &Node{Kind: kind, Text: text, Source: p.text[start:p.offset], Children: children}
}

// descend counts one level of nesting, and reports whether parsing may go on.
func (p *parser) descend() bool {
	p.depth++
	if p.depth > maxDepth {
		p.fail("the code is nested too deeply")
	}
	return p.err == nil
}

func (p *parser) restoreDepth(depth int) { p.depth = depth }

// parseStatements parses up to, and including, the character terminator.
func (p *parser) parseStatements(terminator rune) (statements []*Node) {
	for {
		p.skipLines()
		switch {
		case p.peek() == terminator:
			p.next()
			return statements
		case p.peek() == endOfText:
			p.fail("expected " + string(terminator))
			return statements
		case p.accept(";") == "":
			statements = append(statements, p.parseStatement())
		}
	}
}

// parseGroup parses (...) as a Block, or {...} as a ScriptBlock.
func (p *parser) parseGroup(kind Kind) *Node {
	p.skipLines()
	start, opener, terminator := p.offset, "(", ')'
	if kind == ScriptBlock {
		opener, terminator = "{", '}'
	}
	p.expect(opener)
	return p.newNode(kind, start, "", p.parseStatements(terminator)...)
}

// parseBody parses the braces of a compound statement, which run in its scope.
func (p *parser) parseBody() *Node {
	body := p.parseGroup(ScriptBlock)
	body.Kind = Block
	return body
}

// acceptClause consumes one of keywords, which may be on a later line.
func (p *parser) acceptClause(keywords ...string) string {
	saved := p.scanner
	p.skipLines()
	keyword := p.acceptKeyword(keywords...)
	if keyword == "" {
		p.scanner = saved
	}
	return keyword
}

func (p *parser) parseStatement() *Node {
	defer p.restoreDepth(p.depth)
	start := p.offset
	if !p.descend() {
		return p.newNode(Block, start, "")
	}
	if p.peek() == ':' && isNameCharacter(p.peekSecond()) { // a loop's label
		p.next()
		p.scanWhile(isNameCharacter)
		p.skipLines()
	}
	keyword := p.acceptKeyword("if", "foreach", "for", "while", "do", "switch", "try", "trap", "function", "filter",
		"param", "begin", "process", "end", "class", "enum", "break", "continue", "return", "exit", "throw")
	kind, text := Branch, keyword
	var parts []*Node
	switch keyword {
	case "":
		return p.parseChain()
	case "if":
		parts = p.parseIfClauses()
	case "foreach":
		kind, parts = ForEach, p.parseForEachParts()
	case "for", "while":
		kind, parts = Loop, []*Node{p.parseGroup(Block), p.parseBody()}
	case "do":
		kind, parts = Loop, []*Node{p.parseBody()}
		p.acceptClause("while", "until")
		parts = append(parts, p.parseGroup(Block))
	case "param":
		parts = []*Node{p.parseParameterList()}
	case "function", "filter":
		p.skipSpace()
		kind, text = Function, p.scanWhile(func(r rune) bool { return !isWordEnd(r) })
		parts = p.parseFunctionParts()
	case "break", "continue", "return", "exit", "throw":
		kind = Jump
		p.skipSpace()
		if !p.isAtCommandEnd() {
			parts = []*Node{p.parseChain()}
		}
	case "switch":
		kind = Loop
		p.scanWhile(func(r rune) bool { return r != '(' && r != '{' })
		parts = []*Node{p.parseGroup(Block), p.parseGroup(ScriptBlock)}
	default:
		for clause := keyword; clause != ""; clause = p.acceptClause("catch", "finally") {
			p.scanWhile(func(r rune) bool { return r != '{' }) // a name, or the types of exceptions
			parts = append(parts, p.parseBody())
		}
	}
	return p.newNode(kind, start, text, parts...)
}

func (p *parser) parseIfClauses() (parts []*Node) {
	for keyword := "if"; keyword != ""; keyword = p.acceptClause("elseif", "else") {
		if keyword == "else" {
			return append(parts, p.parseBody())
		}
		parts = append(parts, p.parseGroup(Block), p.parseBody())
	}
	return parts
}

func (p *parser) parseForEachParts() []*Node {
	p.skipLines()
	p.expect("(")
	p.skipLines()
	variable := p.parseUnary()
	if p.acceptClause("in") == "" {
		p.fail("expected in")
	}
	start := p.offset
	collection := p.newNode(Block, start, "", p.parseStatements(')')...)
	return []*Node{variable, collection, p.parseBody()}
}

func (p *parser) parseFunctionParts() (parts []*Node) {
	p.skipLines()
	if p.peek() == '(' {
		parts = append(parts, p.parseParameterList())
	}
	return append(parts, p.parseBody())
}

// parseParameterList returns an Assignment to the declared variables, whose value has the defaults.
func (p *parser) parseParameterList() *Node {
	p.skipLines()
	start := p.offset
	p.expect("(")
	items := p.parseList(")")
	return p.newNode(Assignment, start, "=", p.newNode(Array, start, "", items...), p.newNode(Operation, start, ""))
}

func (p *parser) parseChain() *Node {
	start := p.offset
	pipelines := []*Node{p.parsePipeline()}
	for p.accept("&&", "||") != "" {
		p.skipLines()
		pipelines = append(pipelines, p.parsePipeline())
	}
	p.accept("&") // a background job
	if len(pipelines) == 1 {
		return pipelines[0]
	}
	return p.newNode(Chain, start, "", pipelines...)
}

func (p *parser) parsePipeline() *Node {
	start := p.offset
	var elements []*Node
	if p.isAtExpression() {
		expression := p.parseExpression(true)
		if operator := p.accept("=", "+=", "-=", "*=", "/=", "%=", "??="); operator != "" {
			p.skipLines()
			return p.newNode(Assignment, start, operator, expression, p.parseStatement())
		}
		elements = append([]*Node{expression}, p.parseRedirects()...)
	} else {
		elements = []*Node{p.parseCommand()}
	}
	for p.acceptPipe() {
		elements = append(elements, p.parseCommand())
	}
	return p.newNode(Pipeline, start, "", elements...)
}

// acceptPipe consumes a |, which may end one line or start the next.
func (p *parser) acceptPipe() bool {
	probe := p.scanner
	probe.skipLines()
	if probe.hasPrefix("||") || probe.accept("|") == "" {
		return false
	}
	p.scanner = probe
	p.skipLines()
	return true
}

func (p *parser) isAtExpression() bool {
	if unicode.IsDigit(p.peek()) { // 7z is a command
		probe := p.scanner
		number := strings.ToLower(probe.scanWhile(isNameCharacter))
		return strings.Trim(number, "0123456789abcdefxkmgtpl") == ""
	}
	return p.isAtAny("$([{@!+," + dashes + singleQuotes + doubleQuotes)
}
