package shell

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// attribute is a property of a variable that changes what an assignment does.
type attribute int

const (
	readOnly    attribute = iota + 1
	transformed           // an integer, an array, or converted to upper or lower case
)

// shellVariables are set by the shell itself, so their values in the hook's environment say nothing.
var shellVariables = newNameSet(`_ IFS SHLVL PPID BASHPID SECONDS LINENO REPLY OPTARG OPTIND MAPFILE DIRSTACK
	BASH_REMATCH BASH_SOURCE MATCH`)

var identifierPattern = regexp.MustCompile(`[A-Za-z_]\w*`)

// getVariable returns the value of a variable or a positional parameter.
func (c *classifier) getVariable(name string) word {
	if c.env == nil {
		return word{}
	}
	if value, ok := c.scope.variables[name]; ok {
		value.known = value.known && !c.scope.hasNameReference && name != "_"
		return value
	}
	if index, err := strconv.Atoi(name); err == nil && index > 0 && index <= len(c.scope.arguments) {
		// An unknown argument may expand to any number of words.
		return word{c.scope.arguments[index-1].text, areKnown(c.scope.arguments[:index])}
	}
	switch {
	case name == "PWD":
		return word{c.scope.directory, c.scope.directory != ""}
	case name == "$" || name == "RANDOM":
		return word{generatedName, true}
	case shellVariables[name]:
		return word{}
	}
	value, ok := c.env.LookupEnv(name)
	return word{value, ok && !c.scope.isEnvironmentStale && !c.scope.hasNameReference}
}

func (c *classifier) setVariable(name string, value word) {
	value.known = value.known && c.scope.attributes[name] == 0
	c.scope.variables[name] = value
}

func (c *classifier) runAssignments(assignments []*syntax.Assign) {
	for _, assignment := range assignments {
		if !c.canExpand() || assignment.Name == nil || assignment.Naked {
			continue
		}
		e := expander{classifier: c}
		text, err := expand.AssignValue(e.newConfig(), assignment.Value)
		isScalar := !assignment.Append && assignment.Array == nil && assignment.Index == nil
		isPortable := assignment.Value == nil || !c.dependsOnDialect(assignment.Value)
		value := word{}
		if err == nil && !e.isUncertain && isScalar && isPortable {
			value = word{text, true}
		}
		c.setVariable(assignment.Name.Value, value)
	}
}

// runWithAssignments calls run with the assignments that precede a command, as in `NAME=value command`.
func (c *classifier) runWithAssignments(assignments []*syntax.Assign, run func()) {
	var restores []func()
	for _, assignment := range assignments {
		if assignment.Name != nil {
			restores = append(restores, c.saveVariable(assignment.Name.Value))
		}
	}
	c.runAssignments(assignments)
	run()
	for _, restore := range restores {
		restore()
	}
}

// saveVariable returns a function that gives a variable its current value again.
func (c *classifier) saveVariable(name string) (restore func()) {
	value, wasAssigned := c.scope.variables[name]
	return func() {
		if wasAssigned {
			c.scope.variables[name] = value
		} else {
			delete(c.scope.variables, name)
		}
	}
}

// runDeclaration follows declare, typeset, local, export, readonly and nameref.
func (c *classifier) runDeclaration(declaration *syntax.DeclClause) {
	if !c.canExpand() {
		return
	}
	variant := declaration.Variant.Value
	var flags string
	for _, argument := range declaration.Args {
		if argument.Name != nil || argument.Value == nil {
			continue
		}
		option := c.getLiteral(argument.Value)
		if option.known && strings.IndexAny(option.text, "-+") == 0 {
			flags += option.text
		} else {
			c.invalidateVariables() // as in `export $(cat .env)`
		}
	}
	if variant == "nameref" || variant != "export" && strings.Contains(flags, "n") {
		c.scope.hasNameReference = true
	}
	c.runAssignments(declaration.Args)
	attributes := map[string]attribute{}
	for _, argument := range declaration.Args {
		if argument.Name == nil {
			continue
		}
		name := argument.Name.Value
		switch {
		case strings.Trim(flags, "-+xrgpn") != "":
			attributes[name] = transformed
			c.invalidateVariable(name)
		case variant == "readonly" || strings.Contains(flags, "r"):
			attributes[name] = readOnly
		case argument.Naked && variant != "export":
			c.invalidateVariable(name)
		}
	}
	c.work += len(c.scope.attributes)
	c.scope.attributes = mergeMaps(c.scope.attributes, attributes)
}

// invalidateVariable is like [scope.invalidateVariable], but also keeps an inherited value as the guess.
func (c *classifier) invalidateVariable(name string) {
	c.scope.variables[name] = word{text: c.getVariable(name).text}
}

// invalidateNamedVariables accounts for a builtin such as read that assigns the variables named in arguments.
func (c *classifier) invalidateNamedVariables(arguments ...word) {
	if !areKnown(arguments) {
		c.invalidateVariables()
	}
	for _, argument := range arguments {
		text := argument.text
		if strings.HasPrefix(text, "-") {
			text = text[min(len(text), 2):] // a name may be attached to an option, as in -vNAME
		}
		for _, name := range identifierPattern.FindAllString(text, -1) {
			c.scope.variables[name] = word{}
		}
	}
}

var arithmeticAssignments = []syntax.BinAritOperator{
	syntax.Assgn, syntax.AddAssgn, syntax.SubAssgn, syntax.MulAssgn, syntax.QuoAssgn, syntax.RemAssgn,
	syntax.AndAssgn, syntax.OrAssgn, syntax.XorAssgn, syntax.ShlAssgn, syntax.ShrAssgn,
}

// invalidateSideEffects makes unknown the variable that node assigns while it is expanded, if there is one.
func (c *classifier) invalidateSideEffects(node syntax.Node) {
	var assigned syntax.Node
	switch node := node.(type) {
	case *syntax.ParamExp:
		if node.Param != nil && node.Exp != nil &&
			(node.Exp.Op == syntax.AssignUnset || node.Exp.Op == syntax.AssignUnsetOrNull) {
			assigned = node.Param
		}
	case *syntax.BinaryArithm:
		if slices.Contains(arithmeticAssignments, node.Op) {
			assigned = node.X
		}
	case *syntax.UnaryArithm:
		if node.Op == syntax.Inc || node.Op == syntax.Dec {
			assigned = node.X
		}
	case *syntax.LetClause:
		assigned = node
	case *syntax.Redirect:
		if node.N != nil {
			assigned = node.N // as in {descriptor}>file
		}
	}
	if assigned != nil {
		text := c.script.getText(assigned)
		c.invalidateNamedVariables(word{text, !strings.ContainsAny(text, "$`")})
	}
}
