package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// runRedirect classifies one of the redirects of statement.
func (c *classifier) runRedirect(redirect *syntax.Redirect, statement *syntax.Stmt) {
	change := Change{Operator: redirect.Op.String(), Effect: Overwrite}
	switch redirect.Op {
	case syntax.RdrOut, syntax.RdrClob, syntax.RdrAll, syntax.RdrAllClob, syntax.DplOut:
	case syntax.RdrInOut:
		// It truncates nothing, but lets the command write in place.
		c.changeTargets(change, c.expandWords([]*syntax.Word{redirect.Word})...)
		c.mayHaveWritten = true
		return
	case syntax.AppOut, syntax.AppAll, syntax.AppClob, syntax.AppAllClob:
		c.mayHaveWritten = true
		return
	default:
		return
	}
	c.redirectTo(change, redirect.Word)
	if target := findZshClobberTarget(redirect, statement); target != nil {
		change.Operator += "!"
		c.redirectTo(change, target)
	}
}

func (c *classifier) redirectTo(change Change, node *syntax.Word) {
	targets := c.expandWords([]*syntax.Word{node})
	targets = slices.DeleteFunc(targets, func(target word) bool {
		// After >& a number or a dash duplicates or closes a descriptor, and a variable usually holds a number.
		isDescriptor := !target.known || strings.Trim(target.text, "0123456789-") == ""
		return change.Operator == ">&" && isDescriptor || target.text == "!" || isSink(target.text)
	})
	c.destroyTargets(change, targets...)
	c.mayHaveWritten = c.mayHaveWritten || len(targets) > 0
	if len(targets) == 1 && !targets[0].known {
		guesses, _ := c.expandFields(node, true)
		for _, guess := range guesses {
			c.applyChange(change, word{guess, true})
		}
	}
}

// findZshClobberTarget returns the target of zsh's >!, &>! or >&!, whose ! the parser takes for part of the name.
func findZshClobberTarget(redirect *syntax.Redirect, statement *syntax.Stmt) *syntax.Word {
	parts := redirect.Word.Parts
	literal, ok := parts[0].(*syntax.Lit)
	if !ok || !strings.HasPrefix(literal.Value, "!") {
		return nil
	}
	if literal.Value != "!" {
		suffix := &syntax.Lit{ValuePos: literal.ValuePos, ValueEnd: literal.ValueEnd, Value: literal.Value[1:]}
		return &syntax.Word{Parts: slices.Concat([]syntax.WordPart{suffix}, parts[1:])}
	}
	if len(parts) > 1 {
		return &syntax.Word{Parts: parts[1:]}
	}
	if call, ok := statement.Cmd.(*syntax.CallExpr); ok {
		for _, argument := range call.Args {
			if argument.Pos().After(redirect.Word.Pos()) {
				return argument
			}
		}
	}
	return nil
}
