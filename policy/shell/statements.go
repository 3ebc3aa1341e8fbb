package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"stet/policy/programs"
)

func (c *classifier) runStatements(statements []*syntax.Stmt) {
	for _, statement := range statements {
		if statement.Background || statement.Disown || statement.Coprocess {
			c.runSubshell(func() { c.runStatement(statement) })
			continue
		}
		previousDirectory := c.scope.directory
		c.runStatement(statement)
		list, isList := statement.Cmd.(*syntax.BinaryCmd)
		if !isList || list.Op != syntax.OrStmt || !endsInJump(list.Y) {
			c.revertFailedCd(previousDirectory)
		}
	}
}

func (c *classifier) runStatement(statement *syntax.Stmt) { c.runStatementWithInput(statement, nil) }

// runStatementWithInput classifies statement. piped is the statement whose output it reads, or nil.
func (c *classifier) runStatementWithInput(statement, piped *syntax.Stmt) {
	for _, redirect := range statement.Redirs {
		c.runNested(redirect)
		c.runRedirect(redirect, statement)
	}
	switch command := statement.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		c.runNested(command)
		c.runCall(command, input{statement, piped})
	case *syntax.BinaryCmd:
		if command.Op == syntax.Pipe || command.Op == syntax.PipeAll {
			c.runPipeline(command)
		} else {
			c.runList(command)
		}
	case *syntax.Block:
		c.runStatements(command.Stmts)
	case *syntax.IfClause:
		c.runIf(command)
	case *syntax.CaseClause:
		c.runCase(command)
	case *syntax.WhileClause:
		c.runLoop(func() { c.runWhile(command) })
	case *syntax.ForClause:
		c.runLoop(func() { c.runFor(command) })
	case *syntax.Subshell:
		c.runSubshell(func() { c.runStatements(command.Stmts) })
	case *syntax.CoprocClause:
		c.runSubshell(func() { c.runNested(command) })
	case *syntax.FuncDecl:
		c.declareFunction(command)
	case *syntax.DeclClause:
		c.runNested(command)
		c.runDeclaration(command)
	default:
		c.runNested(command)
	}
}

// runPipeline allows for zsh and bash's lastpipe option, which run the last command in the current shell.
func (c *classifier) runPipeline(pipeline *syntax.BinaryCmd) {
	c.runSubshell(func() { c.runStatement(pipeline.X) })
	c.mergeScopes(c.runOnCopy(func() { c.runStatementWithInput(pipeline.Y, pipeline.X) }))
}

// runNested classifies the commands and the assignments that are nested anywhere in node.
func (c *classifier) runNested(node syntax.Node) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			c.runStatements([]*syntax.Stmt{node})
		case *syntax.CmdSubst:
			c.runSubshell(func() { c.runStatements(node.Stmts) })
			if node.TempFile || node.ReplyVar { // ${ command; } runs in the current shell
				c.invalidateScope()
			}
		case *syntax.ProcSubst:
			c.runSubshell(func() { c.runStatements(node.Stmts) })
		default:
			c.invalidateSideEffects(node)
			return true
		}
		return false
	})
}

func (c *classifier) runCall(call *syntax.CallExpr, in input) {
	if len(call.Args) == 0 {
		c.runAssignments(call.Assigns)
		return
	}
	// On Windows a backslash is part of the path, and the classifier models none of the expansions.
	name := programs.CommandName(c.getLiteral(call.Args[0]).text)
	if windowsVerbs[name] != 0 || name == "cmd" {
		c.runCommand(c.expandWindowsWords(call.Args), input{})
		return
	}
	words := c.expandWords(call.Args)
	c.runAlias(call)
	c.runWithAssignments(call.Assigns, func() {
		if len(words) > 0 && !c.callFunction(words) {
			c.runCommand(words, in)
		}
	})
}

// input is where a command's standard input may come from. Its zero value is unknown input.
type input struct {
	statement *syntax.Stmt // the command's own, with its redirects
	piped     *syntax.Stmt // the previous one in the pipeline
}

// readInput returns the text of a here-document or a here-string, or the text that echo, printf or cat pipes in.
func (c *classifier) readInput(in input) (word, bool) {
	if in.statement == nil {
		return word{}, false
	}
	for _, redirect := range in.statement.Redirs {
		if redirect.Op == syntax.WordHdoc {
			return joinWords(c.expandWords([]*syntax.Word{redirect.Word})), true
		}
		if redirect.Hdoc != nil {
			return c.readHereDocument(redirect), true
		}
	}
	if in.piped == nil {
		return word{}, false
	}
	words := c.expandSimpleCommand(in.piped)
	switch {
	case len(words) == 1 && words[0].text == "cat":
		return c.readInput(input{statement: in.piped})
	case len(words) > 1 && (words[0].text == "echo" || words[0].text == "printf"):
		output := joinWords(parseLeadingOptions(words[1:], "").operands)
		text := strings.NewReplacer(`\n`, "\n", "%s", "").Replace(output.text)
		return word{text, output.known && text == output.text}, true
	}
	return word{}, false
}

func (c *classifier) readHereDocument(redirect *syntax.Redirect) word {
	if strings.ContainsAny(c.script.getText(redirect.Word), `'"\`) {
		return c.removeQuotes(redirect.Hdoc.Parts, keepEscapes)
	}
	return c.removeQuotes(redirect.Hdoc.Parts, func(text string, _ bool) string {
		return hereDocumentEscapes.Replace(text)
	})
}

var hereDocumentEscapes = strings.NewReplacer(`\\`, `\`, `\$`, `$`, "\\`", "`")
