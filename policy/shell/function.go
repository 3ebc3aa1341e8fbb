package shell

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// function is a shell function that the command declares.
type function struct {
	bodies         []functionBody // several if branches declare it differently
	mayBeUndefined bool
}

type functionBody struct {
	statement *syntax.Stmt
	script    script
}

func (c *classifier) setFunction(name string, f function) {
	c.work += len(c.scope.functions)
	if c.canExpand() {
		c.scope.functions = mergeMaps(c.scope.functions, map[string]function{name: f})
	}
}

// mergeFunctions returns the functions that are defined after one of two branches has run.
func mergeFunctions(first, second map[string]function) map[string]function {
	merged := map[string]function{}
	for name := range mergeMaps(first, second) {
		a, b := first[name], second[name]
		a.mayBeUndefined = a.mayBeUndefined || b.mayBeUndefined || len(a.bodies) == 0 || len(b.bodies) == 0
		for _, body := range b.bodies {
			isSameBody := func(other functionBody) bool { return other.statement == body.statement }
			if !slices.ContainsFunc(a.bodies, isSameBody) {
				a.bodies = append(slices.Clip(a.bodies), body)
			}
		}
		merged[name] = a
	}
	return merged
}

// declareFunction defers a function's body to its calls, or classifies it at once if calls are not followed.
func (c *classifier) declareFunction(declaration *syntax.FuncDecl) {
	if c.canExpand() && declaration.Name != nil {
		c.setFunction(declaration.Name.Value, function{bodies: []functionBody{{declaration.Body, c.script}}})
		return
	}
	c.runOptionally(func() {
		c.scope.arguments = nil
		c.runStatement(declaration.Body)
	})
}

// callFunction classifies a call of a declared function. It returns false if words may run a program instead.
func (c *classifier) callFunction(words []word) bool {
	name := words[0].text
	f, ok := c.scope.functions[name]
	if !ok || len(f.bodies) == 0 {
		return ok
	}
	// A recursive call is not followed.
	c.setFunction(name, function{})
	for _, body := range f.bodies {
		if f.mayBeUndefined || len(f.bodies) > 1 {
			c.runOptionally(func() { c.runFunctionBody(body, words) })
		} else {
			c.runFunctionBody(body, words)
		}
	}
	c.setFunction(name, f)
	return !f.mayBeUndefined
}

func (c *classifier) runFunctionBody(body functionBody, words []word) {
	if !c.canExpand() || !c.countRepetition(len(body.script.getText(body.statement))) {
		c.reportOutOfScope(words[0].text, "the function is called too often to follow")
		c.invalidateScope()
		return
	}
	outerScript, arguments, conditions, jumpCount := c.script, c.scope.arguments, c.scope.conditions, len(c.jumpScopes)
	restores := c.saveLocalVariables(body.statement)
	c.script = body.script
	c.scope.setArguments(words[1:])
	c.runStatement(body.statement)
	c.mergeScopes(c.jumpScopes[jumpCount:]...)
	c.script, c.jumpScopes = outerScript, c.jumpScopes[:jumpCount]
	c.scope.arguments = arguments
	c.scope.conditions = c.scope.conditions&^afterReturn | conditions
	for _, restore := range restores {
		restore()
	}
}

// saveLocalVariables returns the functions that restore the variables which body declares as local.
func (c *classifier) saveLocalVariables(body *syntax.Stmt) (restores []func()) {
	syntax.Walk(body, func(node syntax.Node) bool {
		declaration, ok := node.(*syntax.DeclClause)
		if !ok || declaration.Variant.Value == "export" || declaration.Variant.Value == "readonly" {
			return true
		}
		for _, argument := range declaration.Args {
			if argument.Name != nil {
				restores = append(restores, c.saveVariable(argument.Name.Value))
			} else if argument.Value != nil && matchesAny([]string{"-*g*"}, argument.Value.Lit()) {
				break // the variables are global
			}
		}
		return true
	})
	return restores
}
