package shell

import (
	"strings"

	"stet/policy/programs"
)

// runCommand classifies one simple command that is not a function call.
func (c *classifier) runCommand(words []word, in input) {
	if len(words) == 0 {
		return
	}
	program, arguments := words[0], words[1:]
	verb := program.text[strings.LastIndexAny(program.text, `/\`)+1:]
	name := getProgramName(program)
	if !program.known && strings.ContainsAny(verb, "$`)}") {
		c.runUnknownCommand(words, in)
		return
	}
	_, isVerb := verbValueOptions[name]
	_, isWrapper := wrappers[name]
	windowsEffect := getWindowsEffect(name, arguments)
	switch {
	case isWrapper:
		c.runWrapper(name, arguments, in)
	case c.isStet(program):
		c.runStet(arguments, in)
	case windowsEffect != 0:
		c.runWindowsVerb(verb, windowsEffect, arguments)
	case isVerb:
		c.runVerb(name, arguments)
	case c.runBuiltin(name, arguments), c.runNestedShell(name, arguments, in):
	default:
		c.runProgram(name, verb, words, in)
	}
	if name == "git" || name == "cp" || name == "mv" || programs.IsPackageManager(name) {
		c.recordMentionedPaths(words)
	}
}

// getProgramName returns the name under which program is in the tables. In zsh, =rm is the path of rm.
func getProgramName(program word) string {
	return programs.CommandName(strings.TrimPrefix(program.text, "="))
}

// runUnknownCommand classifies a command whose name comes from an expansion, and may be a builtin, a wrapper or stet.
func (c *classifier) runUnknownCommand(words []word, in input) {
	c.reportOutOfScope(words[0].text, "the command is in a variable or a substitution")
	c.findRestrictedInText(joinWords(words).text)
	if areKnown(words[1:]) {
		c.findRestrictedSubcommand(words[1:])
	}
	c.runPossibleWrapper(words[0].text, words[1:], in)
	if !strings.Contains(words[0].text, "/") {
		c.invalidateScope()
	}
	c.mayHaveWritten = true
}

// runProgram classifies a program whose effects on files are not modelled.
func (c *classifier) runProgram(name, verb string, words []word, in input) {
	arguments := words[1:]
	reason := getOpaqueReason(name, words[0].text, arguments)
	if candidates := getCommandArguments(name, arguments); c.runPossibleWrapper(name, candidates, in) && reason == "" {
		reason = "it may run the destructive command in its arguments"
	}
	if reason != "" {
		c.reportOutOfScope(verb, reason)
	}
	if programs.IsInterpreter(name) || name == "awk" || name == "at" {
		code, _ := c.readInput(in)
		c.findRestrictedInText(joinWords(arguments).text + "\n" + code.text)
	}
	c.mayHaveWritten = c.mayHaveWritten || !readOnlyPrograms[name]
}

// runNestedShell classifies the code that a command passes to a shell, and reports whether name is such a command.
func (c *classifier) runNestedShell(name string, arguments []word, in input) bool {
	switch {
	case windowsShells[name]:
		c.runWindowsShell(name, arguments)
	case name == "eval":
		c.runCode(name, joinWords(arguments))
	case name == "trap":
		c.runTrap(parseLeadingOptions(arguments, "").operands)
	case name == "su" || name == "runuser":
		c.runChildShell(func() { c.runSu(name, arguments, in) })
	case programs.IsShell(name):
		c.runChildShell(func() { c.runShellProgram(name, arguments, in) })
	default:
		return false
	}
	return true
}

// runTrap classifies a trap's code as it would run at once, and again when the shell exits.
func (c *classifier) runTrap(operands []word) {
	if len(operands) < 2 {
		return
	}
	c.runSubshell(func() { c.runCode("trap", operands[0]) })
	if c.env != nil && len(c.scope.traps) < maxShellDepth {
		c.scope.traps = append([]word{operands[0]}, c.scope.traps...)
	}
}

// runChildShell calls run in a new shell program, which inherits only what has been exported.
func (c *classifier) runChildShell(run func()) {
	outer := c.script
	c.runSubshell(func() {
		if c.canExpand() {
			c.scope.invalidateAssignedVariables()
			delete(c.scope.variables, "IFS")
			c.scope.functions = mergeFunctions(c.scope.functions, nil)
		}
		c.scope.options, c.scope.arguments, c.scope.directoryStack = 0, nil, nil
		run()
	})
	c.script = outer
}

func (c *classifier) runSu(name string, arguments []word, in input) {
	o := parseOptions(arguments, "-c --command")
	c.invalidateVariables()
	if o.has("-l --login") || len(o.operands) > 0 && o.operands[0].text == "-" {
		c.scope.invalidateDirectory()
	}
	if code, ok := o.getValue("-c --command"); ok {
		c.runCode(name, code)
	} else {
		c.reportOutOfScope(name, "it runs a shell or a command as another user")
		c.runPossibleWrapper(name, arguments, in)
	}
}

func (c *classifier) runShellProgram(name string, arguments []word, in input) {
	o := parseLeadingOptions(arguments, "-o -O --rcfile --init-file")
	c.script.isZsh = name == "zsh"
	for index := 1; index < len(arguments)-len(o.operands); index++ {
		if matchesAny([]string{"-*[oO]"}, arguments[index-1].text) {
			c.scope.setOption(arguments[index], true)
		}
	}
	if _, hasStartupFile := c.scope.variables["BASH_ENV"]; hasStartupFile || o.has("--rcfile --init-file") {
		c.invalidateScope()
	}
	code, hasInput := c.readInput(in)
	switch {
	case o.has("--version --help -n"):
	case o.has("-c") && len(o.operands) > 0:
		c.scope.setArguments(o.operands[min(len(o.operands), 2):])
		if len(o.operands) > 1 {
			c.scope.variables["0"] = o.operands[1]
		}
		c.runCode(name, o.operands[0])
	case hasInput && (len(o.operands) == 0 || o.has("-s")):
		c.runCode(name, code)
	default:
		c.reportOutOfScope(name, "it runs a script, or what it reads from its input")
		c.findRestrictedInText(joinWords(arguments).text)
		c.mayHaveWritten = true
	}
}

// runCode classifies code that the command name runs in the current shell.
func (c *classifier) runCode(name string, code word) {
	if code.known {
		c.runScript(code.text)
		return
	}
	c.reportOutOfScope(name, "the code that it runs is not literal")
	if c.env == nil {
		return
	}
	outer := c.script
	c.script.isTemplate = true
	c.runScript(code.text)
	c.script = outer
	c.invalidateScope()
}
