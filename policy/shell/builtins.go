package shell

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// runBuiltin follows a command that changes the shell's own state, and reports whether name is one.
func (c *classifier) runBuiltin(name string, arguments []word) bool {
	switch name {
	case "cd", "chdir":
		c.runCd(parseOptions(arguments, ""))
	case "pushd":
		c.runPushd(arguments)
	case "popd":
		c.runPopd(arguments)
	case "dirs":
		c.scope.directoryStack = nil
	case "shopt":
		c.runShopt(parseOptions(arguments, ""))
	case "setopt", "unsetopt", "emulate":
		c.scope.options |= unknownGlob
	case "set":
		c.runSet(arguments)
	case "shift":
		c.runShift(arguments)
	case "unset":
		c.runUnset(arguments)
	case "read", "mapfile", "readarray", "getopts", "vared", "let", "integer", "float", "export", "readonly":
		c.invalidateNamedVariables(arguments...)
	case "declare", "typeset", "local": // quoted, or after `builtin`, so the parser has not recognised it
		c.scope.hasNameReference = true
	case "printf", "print":
		if variable, ok := parseLeadingOptions(arguments, "-v").getValue("-v"); ok {
			c.invalidateNamedVariables(variable)
		}
	case "alias":
		c.defineAliases(arguments)
	case "source", ".":
		c.runSource(name, arguments)
	default:
		return c.runJump(name)
	}
	return true
}

func (c *classifier) runShopt(o options) {
	if !o.has("-s -u") {
		return
	}
	for _, name := range o.operands {
		c.scope.setOption(name, o.has("-s"))
	}
}

func (c *classifier) runSet(arguments []word) {
	for index := 0; index < len(arguments); index++ {
		option := arguments[index].text
		if option == "--" {
			c.scope.setArguments(arguments[index+1:])
			return
		}
		if strings.IndexAny(option, "-+") != 0 {
			c.scope.setArguments(arguments[index:])
			return
		}
		for _, letter := range option[1:] {
			name := word{string(letter), arguments[index].known}
			if letter == 'A' { // assigns an array in zsh
				c.invalidateNamedVariables(arguments[index+1:]...)
			}
			if letter == 'o' && index+1 < len(arguments) {
				index++
				name = arguments[index]
			}
			c.scope.setOption(name, option[0] == '-')
		}
	}
}

func (c *classifier) runShift(arguments []word) {
	if len(arguments) > 0 || len(c.scope.arguments) == 0 || !c.scope.arguments[0].known {
		c.scope.arguments = nil
	} else {
		c.scope.arguments = c.scope.arguments[1:]
	}
}

func (c *classifier) runUnset(arguments []word) {
	c.invalidateNamedVariables(arguments...)
	for _, name := range arguments {
		if f, ok := c.scope.functions[name.text]; ok {
			f.mayBeUndefined = true
			c.setFunction(name.text, f)
		}
	}
}

func (c *classifier) defineAliases(arguments []word) {
	for _, argument := range arguments {
		name, value, ok := strings.Cut(argument.text, "=")
		c.work += len(c.scope.aliases)
		if ok && c.canExpand() {
			c.scope.aliases = mergeMaps(c.scope.aliases, map[string]word{name: {value, argument.known}})
		}
	}
}

// runAlias classifies call with its first word replaced, if that is an alias. The shell may not expand aliases.
func (c *classifier) runAlias(call *syntax.CallExpr) {
	name := call.Args[0].Lit()
	value, ok := c.scope.aliases[name]
	if !ok {
		return
	}
	for _, argument := range call.Args[1:] {
		value.text += " " + c.script.getText(argument)
	}
	if !c.countRepetition(len(value.text)) {
		c.invalidateScope()
		return
	}
	aliases := c.scope.aliases
	c.work += len(aliases)
	c.scope.aliases = maps.Clone(aliases)
	delete(c.scope.aliases, name)
	c.runOptionally(func() { c.runCode(name, value) })
	c.scope.aliases = aliases
}

// unreferencedNamePattern matches an identifier that does not follow $ or ${, and so may be assigned.
var unreferencedNamePattern = regexp.MustCompile(`(?:^|[^$\w{])([A-Za-z_]\w*)`)

// runSource makes unknown whatever the sourced file may change.
func (c *classifier) runSource(name string, arguments []word) {
	c.reportOutOfScope(name, "it runs a script")
	if len(arguments) == 0 || c.env == nil {
		return
	}
	text, isReadable := c.readSourcedFile(arguments[0])
	switch {
	case isReadable && changesOnlyVariables(text):
		for _, match := range unreferencedNamePattern.FindAllStringSubmatch(text, -1) {
			c.invalidateVariable(match[1])
		}
	case strings.HasSuffix(arguments[0].text, "/bin/activate"):
		c.invalidateVariables() // a Python environment's script, which the command has often just created
	default:
		c.invalidateScope()
	}
	c.findRestrictedInText(text)
	c.mayHaveWritten = true
}

func (c *classifier) readSourcedFile(file word) (string, bool) {
	if !file.known || c.mayHaveWritten || c.scope.directory == "" || !c.canExpand() {
		return "", false
	}
	text, ok := c.env.Disk.ReadScript(c.resolvePhysical(file.text))
	return text, ok && c.countRepetition(len(text))
}

// scopeBuiltins can change more of the shell's state than the variables that they name.
var scopeBuiltins = newNameSet(`cd chdir pushd popd source . eval builtin command shopt set setopt unsetopt emulate
	shift alias trap read`)

// changesOnlyVariables reports whether a script can change no shell state but the variables that it names.
func changesOnlyVariables(text string) bool {
	statements, err := parseAnyDialect(script{text: text})
	isSimple := err == nil
	for _, statement := range statements {
		syntax.Walk(statement, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.FuncDecl:
				isSimple = false
			case *syntax.CallExpr:
				if len(node.Args) > 0 {
					name := node.Args[0].Lit()
					isSimple = isSimple && name != "" && !scopeBuiltins[name]
				}
			case *syntax.DeclClause:
				isUnnamed := func(a *syntax.Assign) bool { return a.Name == nil }
				isSimple = isSimple && !slices.ContainsFunc(node.Args, isUnnamed)
			}
			return isSimple
		})
	}
	return isSimple
}
