package shell

import (
	"strings"

	"stet/policy/shell/powershell"
)

// powerShell interprets a PowerShell syntax tree for a classifier. It follows literal values, and makes unknown
// whatever a condition or a loop may have changed.
type powerShell struct {
	c                *classifier
	variables        map[string]items // by lower-case name
	functions        map[string]*powershell.Node
	processDirectory string // the base of .NET's relative paths, which Set-Location does not change
	isStale          bool   // a variable that is not in variables may have been changed
	hasJumped        bool   // an earlier break, return, exit or throw may skip the current statement
	callDepth        int
}

// runPowerShell classifies text as PowerShell. If that does not parse, it is classified as any other shell's.
func (c *classifier) runPowerShell(text string) {
	root, err := powershell.Parse(text)
	if err != nil || c.shellDepth >= maxShellDepth {
		c.reportOutOfScope("", "the text does not parse as PowerShell")
		c.runScript(text)
		return
	}
	c.shellDepth++
	p := powerShell{
		c: c, variables: map[string]items{}, functions: map[string]*powershell.Node{},
		processDirectory: c.scope.directory,
	}
	p.evaluate(root)
	c.shellDepth--
}

// isPowerShell reports whether text, whose language is not stated, has syntax or a command that only PowerShell has.
func isPowerShell(text string) bool {
	root, err := powershell.Parse(text)
	if err != nil {
		return false
	}
	// With either of these, bash and PowerShell disagree about what is quoted.
	if strings.Contains(text, `\"`) || strings.Contains(text, "<<") {
		if _, err := parseAnyDialect(script{text: text}); err == nil {
			return false
		}
	}
	for node := range root.All() {
		switch node.Kind {
		case powershell.Command:
			name := strings.ToLower(node.Children[0].Text)
			if _, isCmdlet := cmdlets[resolveAlias(name)]; isCmdlet && !nativeNames[name] {
				return true
			}
		case powershell.MethodCall:
			return true
		case powershell.Branch, powershell.ForEach, powershell.Assignment:
			if node.Kind != powershell.Branch || node.Text == "if" || node.Text == "try" {
				return true
			}
		default:
		}
	}
	return false
}

// evaluate classifies node, and returns its value.
func (p *powerShell) evaluate(node *powershell.Node) items {
	p.c.work++
	switch node.Kind {
	case powershell.Block, powershell.Array:
		var values items
		for _, child := range node.Children {
			values = append(values, p.evaluate(child)...)
		}
		return p.limitItems(values, node)
	case powershell.Pipeline:
		return p.runPipeline(node)
	case powershell.Assignment:
		p.assign(node)
		return nil
	case powershell.Function:
		p.functions[strings.ToLower(node.Text)] = node
		return nil
	case powershell.Chain:
		p.evaluate(node.Children[0])
		p.runUncertain(&powershell.Node{Kind: powershell.Block, Children: node.Children[1:]}, false)
	case powershell.Branch:
		for _, part := range node.Children {
			p.runUncertain(part, false)
		}
	case powershell.ForEach:
		p.runForEach(getVariableName(node.Children[0]), p.evaluate(node.Children[1]), node.Children[2])
	case powershell.Loop, powershell.ScriptBlock:
		p.runForEach("_", newUnknownItems("$_"), node)
	case powershell.Jump:
		p.evaluateAll(node.Children)
		p.hasJumped = true
	default:
		return p.evaluateExpression(node)
	}
	return newUnknownItems(node.Source)
}

func (p *powerShell) evaluateAll(nodes []*powershell.Node) []items {
	values := make([]items, len(nodes))
	for index, node := range nodes {
		values[index] = p.evaluate(node)
	}
	return values
}

// runUncertain classifies the children of a node that may not run, or, if mayRepeat, that may run several times.
func (p *powerShell) runUncertain(node *powershell.Node, mayRepeat bool) {
	if mayRepeat {
		p.invalidateEffects(node)
	}
	directory := p.c.scope.directory
	p.c.conditionDepth++
	if node.Kind == powershell.Assignment {
		p.assign(node)
	} else {
		p.evaluateAll(node.Children)
	}
	p.c.conditionDepth--
	p.invalidateAssignments(node)
	if p.c.scope.directory != directory {
		p.c.scope.invalidateDirectory()
	}
}

// invalidateEffects makes unknown the variables and the directory that node may change.
func (p *powerShell) invalidateEffects(node *powershell.Node) {
	p.invalidateAssignments(node)
	for descendant := range node.All() {
		if descendant.Kind == powershell.Command {
			name := strings.ToLower(descendant.Children[0].Text)
			if strings.HasSuffix(resolveAlias(name), "-location") && resolveAlias(name) != "get-location" {
				p.c.scope.invalidateDirectory()
			}
		}
	}
}

func (p *powerShell) invalidateAssignments(node *powershell.Node) {
	for descendant := range node.All() {
		p.c.work++
		if descendant.Kind == powershell.Assignment || descendant.Kind == powershell.ForEach {
			p.invalidateVariablesIn(descendant.Children[0])
		}
	}
}

func (p *powerShell) invalidateVariablesIn(target *powershell.Node) {
	for node := range target.All() {
		if node.Kind == powershell.Variable {
			p.variables[getVariableName(node)] = newUnknownItems(node.Source)
		}
	}
}

// invalidateAll accounts for code that runs in this shell and cannot be read.
func (p *powerShell) invalidateAll() {
	p.variables, p.isStale = map[string]items{}, true
	p.c.scope.invalidateDirectory()
}

func (p *powerShell) assign(node *powershell.Node) {
	target, value := node.Children[0], p.evaluate(node.Children[1])
	if target.Kind == powershell.Variable && node.Text == "=" {
		p.variables[getVariableName(target)] = value
	} else {
		p.invalidateVariablesIn(target)
	}
}

// runForEach classifies the children of body with the variable name set to each of values.
func (p *powerShell) runForEach(name string, values items, body *powershell.Node) {
	outer, hasOuter := p.variables[name]
	isCertain := values.areKnown()
	p.c.repeatedBytes += len(body.Source) * max(len(values)-1, 0)
	if p.c.repeatedBytes > maxRepeatedBytes && len(values) > 1 {
		values, isCertain = newUnknownItems(values[0].text), false
	}
	for _, value := range values {
		p.variables[name] = items{value}
		if isCertain && !p.hasJumped {
			p.evaluateAll(body.Children)
		} else {
			p.runUncertain(body, true)
		}
	}
	if p.hasJumped {
		p.invalidateEffects(body)
	}
	p.variables[name] = newUnknownItems("$" + name)
	if hasOuter && name == "_" {
		p.variables[name] = outer
	}
}

func (p *powerShell) runPipeline(pipeline *powershell.Node) (output items) {
	for index, element := range pipeline.Children {
		switch element.Kind {
		case powershell.Command:
			output = p.runCommand(element, output, index > 0)
		case powershell.Redirect:
			p.runRedirect(element)
		default:
			output = p.evaluate(element)
		}
	}
	return output
}

func (p *powerShell) runRedirect(redirect *powershell.Node) {
	targets := p.evaluate(redirect.Children[0])
	p.c.mayHaveWritten = true
	if !strings.HasSuffix(redirect.Text, ">>") {
		p.destroy(Change{Operator: ">", Effect: Overwrite}, p.resolvePaths(targets, true))
	}
}

func (p *powerShell) destroy(change Change, targets items) {
	change.Conditional = change.Conditional || p.hasJumped
	for _, target := range targets {
		targetChange := change
		targetChange.Conditional = change.Conditional || target.mayBeSkipped
		p.c.destroyTargets(targetChange, target.word)
	}
}

// runCommand classifies a command that receives input if isPiped, and returns its output.
func (p *powerShell) runCommand(command *powershell.Node, input items, isPiped bool) items {
	call := cmdletCall{source: command.Source, input: input, isPiped: isPiped}
	for _, node := range command.Children[1:] {
		if node.Kind == powershell.Redirect {
			p.runRedirect(node)
		} else {
			call.nodes = append(call.nodes, node)
		}
	}
	program := p.evaluate(command.Children[0]).getSingle(command.Children[0].Source)
	call.verb = program.text[strings.LastIndexAny(program.text, `/\`)+1:]
	name := strings.TrimPrefix(strings.ToLower(program.text), `microsoft.powershell.management\`)
	call.name = resolveAlias(name)
	_, isCmdlet := cmdlets[call.name]
	switch {
	case command.Children[0].Kind == powershell.ScriptBlock:
		p.evaluateAll(call.nodes)
	case p.functions[name] != nil:
		p.evaluateAll(call.nodes)
		p.callFunction(p.functions[name])
	case isCmdlet:
		return p.runCmdlet(&call, nativeNames[name])
	default:
		p.runProgram(program.word, call.nodes, p.evaluateAll(call.nodes))
		if !program.known || strings.HasSuffix(name, ".ps1") || stateChangingCommands[name] {
			p.invalidateAll()
		}
	}
	return newUnknownItems(command.Source)
}

// stateChangingCommands may assign any variable.
var stateChangingCommands = newNameSet("set-variable set sv new-variable nv clear-variable clv remove-variable rv")

// callFunction classifies a function's body, with its parameters unknown.
func (p *powerShell) callFunction(function *powershell.Node) {
	p.c.repeatedBytes += len(function.Source)
	if p.callDepth >= maxShellDepth || p.c.repeatedBytes > maxRepeatedBytes {
		p.c.reportOutOfScope(function.Text, "the function is called too often to follow")
		p.invalidateAll()
		return
	}
	p.callDepth++
	p.runUncertain(function, true)
	p.callDepth--
}

// runProgram classifies a command that is no known cmdlet as any other shell's. values are those of nodes.
func (p *powerShell) runProgram(program word, nodes []*powershell.Node, values []items) {
	words, name := []word{program}, getProgramName(program)
	_, isVerb := verbValueOptions[name]
	for index, node := range nodes {
		if node.Kind == powershell.Parameter {
			words = append(words, word{text: "-" + node.Text, known: true})
		}
		if isVerb || windowsVerbs[name] != 0 {
			values[index] = p.resolvePaths(values[index], true)
		}
		words = append(words, values[index].toWords()...)
	}
	if p.hasJumped {
		p.c.conditionDepth++
		defer func() { p.c.conditionDepth-- }()
	}
	p.c.runCommand(words, input{})
}
