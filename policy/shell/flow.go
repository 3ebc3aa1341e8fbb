package shell

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// conditions are the reasons why the commands that follow are conditional.
type conditions int

const (
	afterLoopJump conditions = 1 << iota
	afterReturn
	afterExit
	afterConditionalOption // a branch has set one of the shell's options
)

var jumpCommands = map[string]conditions{
	"continue": afterLoopJump, "break": afterLoopJump, "return": afterReturn, "exit": afterExit,
}

// runJump follows break, continue, return and exit, and reports whether name is one of them.
func (c *classifier) runJump(name string) bool {
	jump := jumpCommands[name]
	if jump == afterLoopJump || jump == afterReturn {
		c.jumpScopes = append(c.jumpScopes, c.copyScope())
	}
	c.scope.conditions |= jump
	return jump != 0
}

// actionCommands are run for their effect and not as a test, so they are assumed to succeed.
var actionCommands = newNameSet("cd pushd popd mkdir rm rmdir unlink mv cp ln touch echo printf true shopt set :")

func isAction(statement *syntax.Stmt) bool {
	if _, ok := statement.Cmd.(*syntax.DeclClause); ok {
		return !statement.Negated
	}
	call, ok := statement.Cmd.(*syntax.CallExpr)
	return ok && !statement.Negated && (len(call.Args) == 0 || actionCommands[call.Args[0].Lit()])
}

// endsInJump reports whether the last of statements is break, continue, return or exit.
func endsInJump(statements ...*syntax.Stmt) bool {
	if len(statements) == 0 {
		return false
	}
	switch command := statements[len(statements)-1].Cmd.(type) {
	case *syntax.CallExpr:
		return len(command.Args) > 0 && jumpCommands[command.Args[0].Lit()] != 0
	case *syntax.Block:
		return endsInJump(command.Stmts...)
	}
	return false
}

// runConditionally marks the changes that run makes as conditional.
func (c *classifier) runConditionally(run func()) {
	c.conditionDepth++
	run()
	c.conditionDepth--
}

// runOptionally classifies commands that may not run. What they change in the scope is unknown afterwards.
func (c *classifier) runOptionally(run func()) {
	skipped := c.copyScope()
	c.runConditionally(run)
	c.mergeScopes(skipped)
}

// runList classifies a list joined by && or ||.
func (c *classifier) runList(list *syntax.BinaryCmd) {
	_, failures := c.runListOperands(list)
	c.mergeScopes(failures...)
}

// runListOperands leaves the scope as it is if list succeeds. It returns whether every operand is an
// action, and the scope at each point where the list may fail and skip the remaining operands.
func (c *classifier) runListOperands(list *syntax.BinaryCmd) (isCertain bool, failures []scope) {
	previousDirectory := c.scope.directory
	left, isList := list.X.Cmd.(*syntax.BinaryCmd)
	if isList && left.Op == syntax.AndStmt && len(list.X.Redirs) == 0 && !list.X.Negated {
		isCertain, failures = c.runListOperands(left)
	} else {
		c.runStatement(list.X)
		isCertain = isAction(list.X)
	}
	switch {
	case list.Op == syntax.OrStmt:
		conditions := c.scope.conditions
		c.runFailureHandler(list.Y, failures, previousDirectory)
		if isCertain {
			c.scope.conditions = conditions // as in `cd directory || exit`
		}
		failures = nil
	case isCertain:
		c.runStatement(list.Y)
	case endsInJump(list.Y):
		c.runBranches([]*syntax.Stmt{list.Y}, nil)
	default:
		failures = append(failures, c.copyScope())
		c.runConditionally(func() { c.runStatement(list.Y) })
	}
	return isCertain && isAction(list.Y), failures
}

// runFailureHandler classifies the right operand of ||, which starts in any scope in which the left one may fail.
func (c *classifier) runFailureHandler(handler *syntax.Stmt, failures []scope, previousDirectory string) {
	end := c.runOnCopy(func() {
		c.revertFailedCd(previousDirectory)
		c.mergeScopes(failures...)
		c.runConditionally(func() { c.runStatement(handler) })
	})
	if !endsInJump(handler) {
		c.revertFailedCd(previousDirectory)
		c.mergeScopes(end)
	}
	c.scope.conditions |= end.conditions
}

func (c *classifier) runIf(clause *syntax.IfClause) {
	c.runStatements(clause.Cond)
	var elseBranch []*syntax.Stmt
	if next := clause.Else; next != nil && len(next.Cond) == 0 {
		elseBranch = next.Then
	} else if next != nil {
		elseBranch = []*syntax.Stmt{{Cmd: next}}
	}
	c.runBranches(clause.Then, elseBranch)
}

func (c *classifier) runCase(clause *syntax.CaseClause) {
	c.runNested(clause.Word)
	fallsThrough := slices.ContainsFunc(clause.Items, func(item *syntax.CaseItem) bool {
		return item.Op != syntax.Break
	})
	branches := [][]*syntax.Stmt{nil}
	for _, item := range clause.Items {
		for _, pattern := range item.Patterns {
			c.runNested(pattern)
		}
		if fallsThrough {
			c.runBranches(item.Stmts, nil)
		} else {
			branches = append(branches, item.Stmts)
		}
	}
	c.runBranches(branches...)
}

// runBranches classifies branches of which one runs. What they disagree on is unknown afterwards.
func (c *classifier) runBranches(branches ...[]*syntax.Stmt) {
	var ends []scope
	conditions := c.scope.conditions
	for _, branch := range branches {
		end := c.runOnCopy(func() { c.runConditionally(func() { c.runStatements(branch) }) })
		conditions |= end.conditions
		if !endsInJump(branch...) {
			ends = append(ends, end)
		}
	}
	if len(ends) > 0 && c.canExpand() {
		c.scope = ends[0]
		c.mergeScopes(ends[1:]...)
	}
	c.scope.conditions |= conditions
}
