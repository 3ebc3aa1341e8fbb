package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	windowsShells = newNameSet("cmd powershell pwsh")
	windowsVerbs  = map[string]Effect{
		"remove-item": DeleteTree, "ri": DeleteTree, "del": DeleteTree, "erase": DeleteTree, "rd": DeleteTree,
		"move-item": Move, "mi": Move, "move": Move,
	}
	powerShellAliases = map[string]Effect{"rm": DeleteTree, "rmdir": DeleteTree, "mv": Move}
	// powerShellOptions distinguish powerShellAliases from the Unix programs of the same names.
	powerShellOptions      = newNameSet("-recurse -force -path -literalpath -destination -whatif -confirm -erroraction")
	powerShellValueOptions = newNameSet(`-filter -include -exclude -erroraction -ea -credential -stream -errorvariable
		-warningaction`)
	cmdSwitches = newNameSet("s q f p a y -y")
)

func isWindowsPath(text string) bool {
	return len(text) > 2 && text[1:3] == `:\` || strings.HasPrefix(text, `.\`) || strings.HasPrefix(text, `..\`)
}

// getWindowsEffect returns the effect of a PowerShell or cmd.exe verb, or 0 if the command is not one.
func getWindowsEffect(name string, arguments []word) Effect {
	aliasEffect := powerShellAliases[name]
	for _, argument := range arguments {
		option := strings.ToLower(argument.text)
		if option == "--" || aliasEffect == 0 {
			break
		}
		if powerShellOptions[option] || name == "rmdir" && (option == "/s" || option == "/q") {
			return aliasEffect
		}
	}
	return windowsVerbs[name]
}

// isCmdSwitch reports whether text is a switch of cmd.exe, such as /s, /s/q, /-y or /a:h.
func isCmdSwitch(text string) bool {
	switches, ok := strings.CutPrefix(strings.ToLower(text), "/")
	return ok && !slices.ContainsFunc(strings.Split(switches, "/"), func(name string) bool {
		return !cmdSwitches[name] && !strings.HasPrefix(name, "a:")
	})
}

func (c *classifier) expandWindowsWords(nodes []*syntax.Word) []word {
	var words []word
	for _, node := range nodes {
		if !strings.ContainsAny(c.script.getText(node), `\%,:`) {
			words = append(words, c.expandWords([]*syntax.Word{node})...)
			continue
		}
		w := c.removeQuotes(node.Parts, keepEscapes)
		w.known = w.known && !strings.ContainsAny(w.text, "%*?") && !strings.HasPrefix(w.text, "~")
		if node.Lit() == "" || c.env == nil && !strings.Contains(w.text, ",") {
			words = append(words, w)
			continue
		}
		for item := range strings.SplitSeq(w.text, ",") {
			words = append(words, word{item, w.known})
		}
	}
	return slices.DeleteFunc(words, func(w word) bool { return w.text == "" })
}

func (c *classifier) runWindowsVerb(verb string, effect Effect, arguments []word) {
	var operands, destination []word
	for index := 0; index < len(arguments); index++ {
		option := strings.ToLower(arguments[index].text)
		switch {
		case option == "-whatif" || option == "/?" || option == "-?":
			return
		case strings.HasPrefix(option, "-dest") && index+1 < len(arguments):
			index++
			destination = arguments[index : index+1]
		case powerShellValueOptions[option]:
			index++
		case !strings.HasPrefix(option, "-") && !isCmdSwitch(option):
			operands = append(operands, arguments[index])
		}
	}
	operands = append(operands, destination...)
	switch {
	case len(operands) == 0 || effect == Move && len(operands) == 1:
		c.reportOutOfScope(verb, "its targets come from a pipeline")
	case effect == Move:
		c.runTransfer(Change{Verb: verb, Effect: Move}, options{operands: operands})
	default:
		c.destroyTargets(Change{Verb: verb, Effect: effect}, operands...)
	}
}

// runWindowsShell classifies the command given to cmd.exe or PowerShell.
func (c *classifier) runWindowsShell(name string, arguments []word) {
	start := 1 + slices.IndexFunc(arguments, func(argument word) bool {
		return slices.Contains([]string{"/c", "//c", "/k", "-c", "-command"}, strings.ToLower(argument.text))
	})
	switch {
	case start == 0 || start == len(arguments):
		c.reportOutOfScope(name, "it runs a script")
	case name != "cmd":
		code := joinWords(arguments[start:])
		if !code.known {
			// The outer shell substitutes its own variables, which PowerShell's rules leave unknown too.
			c.reportOutOfScope(name, "the code that it runs is not literal")
		}
		c.runSubshell(func() { c.runPowerShell(code.text) })
	case start+1 == len(arguments):
		code := arguments[start]
		code.known = code.known || !strings.HasPrefix(code.text, "$")
		c.runSubshell(func() { c.runCode(name, code) })
	default:
		c.runSubshell(func() { c.runCommand(arguments[start:], input{}) })
	}
}
