package shell

import (
	"errors"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxParserFrames bounds the parser's call stack.
const maxParserFrames = 2000

// script is the source text that the positions of the current syntax nodes refer to.
type script struct {
	text  string
	isZsh bool
	// isTemplate is set if an outer shell substitutes unknown values into text before it is parsed.
	isTemplate bool
}

func (s script) getText(node syntax.Node) string {
	end := min(node.End().Offset(), uint(len(s.text)))
	return s.text[min(node.Pos().Offset(), end):end]
}

// runScript classifies text in the current shell.
func (c *classifier) runScript(text string) {
	if c.shellDepth >= maxShellDepth {
		c.reportOutOfScope("", "the shells are nested too deeply")
		c.findRestrictedInText(text)
		return
	}
	outer := c.script
	c.shellDepth++
	c.script.text = strings.ReplaceAll(text, "\r\n", "\n")
	statements, err := parseAnyDialect(c.script)
	c.runStatements(statements)
	if err != nil {
		c.reportOutOfScope("", "the text does not parse: "+err.Error())
		c.findRestrictedInText(text)
	}
	c.shellDepth--
	c.script = outer
}

// parseAnyDialect tries the dialect of s and then the other one, because an agent does not say which shell it uses.
func parseAnyDialect(s script) ([]*syntax.Stmt, error) {
	preferred, fallback := syntax.LangBash, syntax.LangZsh
	if s.isZsh {
		preferred, fallback = fallback, preferred
	}
	statements, err := parseDialect(s.text, preferred)
	if err == nil {
		return statements, nil
	}
	if alternative, err := parseDialect(s.text, fallback); err == nil {
		return alternative, nil
	}
	return statements, err
}

// parseDialect also returns the lines before a syntax error, because a shell runs those.
func parseDialect(text string, dialect syntax.LangVariant) ([]*syntax.Stmt, error) {
	var statements []*syntax.Stmt
	parser := syntax.NewParser(syntax.Variant(dialect))
	for statement, err := range parser.StmtsSeq(depthLimitedReader{strings.NewReader(text)}) {
		if err != nil {
			parseError, _ := errors.AsType[syntax.ParseError](err)
			for len(statements) > 0 && statements[len(statements)-1].End().Line() >= parseError.Pos.Line() {
				statements = statements[:len(statements)-1]
			}
			return statements, err
		}
		statements = append(statements, statement)
	}
	return statements, nil
}

// depthLimitedReader stops the recursive parser before nested brackets can exhaust its stack.
type depthLimitedReader struct{ text *strings.Reader }

func (r depthLimitedReader) Read(p []byte) (int, error) {
	if runtime.Callers(maxParserFrames, make([]uintptr, 1)) > 0 {
		return 0, errors.New("brackets are nested too deeply")
	}
	return r.text.Read(p)
}
