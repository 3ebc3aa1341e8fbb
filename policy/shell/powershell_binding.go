package shell

import (
	"slices"
	"strings"

	"stet/policy/shell/powershell"
)

// cmdlet lists a cmdlet's parameters in lower case, separated by spaces.
type cmdlet struct {
	positional string // take a value, with or without their name, in this order
	named      string // take a value
	switches   string
}

const (
	selectionParameters = "literalpath filter include exclude credential"
	commonParameters    = `erroraction errorvariable warningaction warningvariable informationaction informationvariable
		progressaction outvariable outbuffer pipelinevariable`
	commonSwitches = "whatif confirm verbose debug"
)

// cmdlets lists the cmdlets that are modelled, and others that only show that a command is PowerShell.
var cmdlets = map[string]cmdlet{
	"remove-item":   {positional: "path", named: selectionParameters + " stream", switches: "recurse force"},
	"clear-content": {positional: "path", named: selectionParameters + " stream", switches: "force"},
	"set-content": {
		positional: "path value", named: selectionParameters + " encoding stream",
		switches: "force nonewline passthru asbytestream",
	},
	"out-file": {
		positional: "filepath encoding", named: "literalpath width inputobject",
		switches: "append force noclobber nonewline",
	},
	"tee-object": {positional: "filepath", named: "literalpath variable inputobject encoding", switches: "append"},
	"export-csv": {
		positional: "path delimiter", named: "literalpath inputobject encoding quotefields usequotes",
		switches: "append force noclobber notypeinformation includetypeinformation useculture noheader",
	},
	"new-item":    {positional: "path", named: "name itemtype value credential", switches: "force"},
	"move-item":   {positional: "path destination", named: selectionParameters, switches: "force passthru"},
	"rename-item": {positional: "path newname", named: "literalpath credential", switches: "force passthru"},
	"copy-item": {
		positional: "path destination", named: selectionParameters, switches: "force passthru recurse container",
	},
	"get-item": {positional: "path", named: selectionParameters, switches: "force"},
	"get-childitem": {
		positional: "path filter", named: selectionParameters, switches: "recurse force file directory",
	},
	"set-location":      {positional: "path", named: "literalpath", switches: "passthru"},
	"push-location":     {positional: "path", named: "literalpath", switches: "passthru"},
	"join-path":         {positional: "path childpath additionalchildpath"},
	"invoke-expression": {positional: "command"},

	"pop-location": {}, "get-location": {}, "foreach-object": {}, "where-object": {}, "select-object": {},
	"sort-object": {}, "test-path": {}, "get-content": {}, "add-content": {}, "write-output": {}, "write-host": {},
	"out-null": {}, "select-string": {},
}

var (
	cmdletAliases = map[string]string{
		"rm": "remove-item", "ri": "remove-item", "del": "remove-item", "erase": "remove-item", "rd": "remove-item",
		"rmdir": "remove-item", "clc": "clear-content", "sc": "set-content", "tee": "tee-object", "epcsv": "export-csv",
		"ni": "new-item", "mv": "move-item", "mi": "move-item", "move": "move-item", "ren": "rename-item",
		"rni": "rename-item", "cp": "copy-item", "cpi": "copy-item", "copy": "copy-item", "gi": "get-item",
		"ls": "get-childitem", "dir": "get-childitem", "gci": "get-childitem", "cd": "set-location",
		"sl": "set-location", "chdir": "set-location", "pushd": "push-location", "popd": "pop-location",
		"pwd": "get-location", "iex": "invoke-expression", "%": "foreach-object", "foreach": "foreach-object",
		"?": "where-object", "where": "where-object", "select": "select-object", "sort": "sort-object",
	}
	// nativeNames are the aliases that are also commands of other shells.
	nativeNames = newNameSet(`rm del erase rd rmdir sc tee mv move ren cp copy ls dir cd sl chdir pushd popd pwd iex ni
		gi foreach where select sort`)
	parameterAliases = map[string]string{
		"ea": "erroraction", "ev": "errorvariable", "wa": "warningaction", "wv": "warningvariable", "ov": "outvariable",
		"infa": "informationaction", "wi": "whatif", "?": "whatif", "cf": "confirm", "vb": "verbose", "db": "debug",
		"lp": "literalpath", "pspath": "literalpath", "type": "itemtype", "nooverwrite": "noclobber",
	}
)

func resolveAlias(name string) string {
	if target, ok := cmdletAliases[name]; ok {
		return target
	}
	return name
}

// resolveParameter returns the parameter that written names or abbreviates, or "" if there is none or several.
func (d cmdlet) resolveParameter(written string) (name string, takesValue bool) {
	written = strings.ToLower(written)
	if alias, ok := parameterAliases[written]; ok {
		written = alias
	}
	if strings.HasPrefix(d.positional, "filepath") && written == "path" {
		written = "filepath"
	}
	// The cmdlet's own parameters take precedence over the common ones.
	for _, group := range []cmdlet{d, {named: commonParameters, switches: commonSwitches}} {
		names := strings.Fields(group.positional + " " + group.named + " " + group.switches)
		names = slices.Compact(slices.Sorted(slices.Values(names)))
		names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, written) })
		if len(names) == 1 || slices.Contains(names, written) {
			return names[0], !slices.Contains(strings.Fields(group.switches), names[0])
		}
		if len(names) > 1 {
			break
		}
	}
	return "", false
}

// cmdletCall is one invocation of a cmdlet.
type cmdletCall struct {
	name, verb string // canonical, and as written
	source     string
	nodes      []*powershell.Node // the arguments
	input      items
	isPiped    bool
	parameters map[string]items // set by bind
}

// bind assigns values, which are those of the call's nodes, to parameters. It reports whether all of them fit.
func (call *cmdletCall) bind(values []items) bool {
	definition := cmdlets[call.name]
	call.parameters = map[string]items{}
	var operands []items
	for index := 0; index < len(call.nodes); index++ {
		node := call.nodes[index]
		if node.Kind != powershell.Parameter {
			isSplatted := node.Kind == powershell.Operation && node.Text == "@"
			if isSplatted || node.Kind == powershell.Literal && (isCmdSwitch(node.Text) || node.Text == "--") {
				return false
			}
			operands = append(operands, values[index])
			continue
		}
		name, takesValue := definition.resolveParameter(node.Text)
		switch {
		case name == "", takesValue && len(node.Children) == 0 && index+1 == len(call.nodes):
			return false
		case len(node.Children) > 0:
			call.parameters[name] = values[index]
		case takesValue:
			index++
			call.parameters[name] = values[index]
		default:
			call.parameters[name] = newKnownItems("true")
		}
	}
	for index, name := range strings.Fields(definition.positional) {
		if len(operands) > 0 && !call.has(name) && (index > 0 || !call.has("literalpath")) {
			call.parameters[name], operands = operands[0], operands[1:]
		}
	}
	return len(operands) == 0
}

func (call *cmdletCall) has(name string) bool {
	_, ok := call.parameters[name]
	return ok
}

// isOn reports whether a switch is certainly on.
func (call *cmdletCall) isOn(name string) bool {
	return call.parameters[name].getSingle("").word == word{text: "true", known: true}
}

// mayBeOn reports whether a switch is given, and not with $false.
func (call *cmdletCall) mayBeOn(name string) bool {
	return call.has(name) && call.parameters[name].getSingle("").word != word{text: "false", known: true}
}
