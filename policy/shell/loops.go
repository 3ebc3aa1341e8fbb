package shell

import "mvdan.cc/sh/v3/syntax"

// maxLoopPasses bounds the passes over a loop with an unknown number of iterations.
const maxLoopPasses = 4

// countRepetition charges size bytes of source that are classified again, and reports whether the limit allows it.
func (c *classifier) countRepetition(size int) bool {
	c.repeatedBytes += size
	return c.repeatedBytes <= maxRepeatedBytes
}

// runLoop calls run, which classifies a whole loop. Its break and continue affect no later command.
func (c *classifier) runLoop(run func()) {
	conditions, jumpCount := c.scope.conditions, len(c.jumpScopes)
	run()
	c.mergeScopes(c.jumpScopes[jumpCount:]...)
	c.scope.conditions = c.scope.conditions&^afterLoopJump | conditions
}

// runIteration classifies a loop's body once. The next iteration may also start at any continue in it.
func (c *classifier) runIteration(body []*syntax.Stmt) {
	jumpCount := len(c.jumpScopes)
	c.runStatements(body)
	c.mergeScopes(c.jumpScopes[jumpCount:]...)
}

// repeatUntilStable classifies an iteration that runs any number of times, until whatever it changes is unknown.
func (c *classifier) repeatUntilStable(loop syntax.Node, runIteration func()) {
	for range maxLoopPasses {
		start := c.copyScope()
		c.runOptionally(runIteration)
		if !c.canExpand() || c.scope.hasSameValues(start) {
			return
		}
		if !c.countRepetition(len(c.script.getText(loop))) {
			break
		}
	}
	c.invalidateScope()
	if c.repeatedBytes <= maxRepeatedBytes {
		c.runOptionally(runIteration)
	}
}

func (c *classifier) runWhile(loop *syntax.WhileClause) {
	c.runStatements(loop.Cond)
	c.repeatUntilStable(loop, func() {
		c.runIteration(loop.Do)
		if c.env != nil && c.countRepetition(len(c.script.getText(loop))) {
			c.runStatements(loop.Cond)
		}
	})
}

func (c *classifier) runFor(loop *syntax.ForClause) {
	c.runNested(loop.Loop)
	iteration, ok := loop.Loop.(*syntax.WordIter)
	if !ok || c.env == nil {
		c.repeatUntilStable(loop, func() { c.runIteration(loop.Do) })
		return
	}
	values := c.expandWords(iteration.Items)
	if !iteration.InPos.IsValid() {
		values = c.scope.arguments
	}
	hasUnknownArguments := !iteration.InPos.IsValid() && c.scope.arguments == nil
	if !c.countRepetition(len(values)*len(c.script.getText(loop))) || hasUnknownArguments {
		values = []word{{}}
	}
	for _, value := range values {
		runBody := func() {
			c.setVariable(iteration.Name.Value, value)
			c.runIteration(loop.Do)
		}
		if value.known && !loop.Select {
			runBody()
		} else {
			c.repeatUntilStable(loop, runBody)
		}
	}
}
