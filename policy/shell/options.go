package shell

import (
	"slices"
	"strings"
)

// options is a command line split in the manner of getopt_long.
type options struct {
	values   map[string]word // by option name, such as -r or --force
	operands []word
}

// parseOptions takes options from anywhere before "--". valueOptions lists those that take a value.
func parseOptions(arguments []word, valueOptions string) options {
	return parseArguments(arguments, valueOptions, false)
}

// parseLeadingOptions stops at the first operand, as a command that starts another does.
func parseLeadingOptions(arguments []word, valueOptions string) options {
	return parseArguments(arguments, valueOptions, true)
}

func parseArguments(arguments []word, valueOptions string, stopsAtOperand bool) options {
	o := options{values: map[string]word{}}
	valueNames := strings.Fields(valueOptions)
	for len(arguments) > 0 {
		argument := arguments[0]
		isOption := len(argument.text) > 1 && argument.text[0] == '-'
		if stopsAtOperand && !isOption {
			o.operands = slices.Clip(arguments)
			return o
		}
		arguments = arguments[1:]
		if argument.text == "--" {
			break
		}
		if !isOption {
			o.operands = append(o.operands, argument)
			continue
		}
		pendingName := o.recordOptions(argument, valueNames)
		if pendingName != "" && len(arguments) > 0 {
			o.values[pendingName] = arguments[0]
			arguments = arguments[1:]
		}
	}
	o.operands = append(o.operands, arguments...)
	return o
}

// recordOptions records the options in argument, and returns the one whose value is the next word, if any.
func (o options) recordOptions(argument word, valueNames []string) string {
	if strings.HasPrefix(argument.text, "--") {
		name, value, hasValue := strings.Cut(argument.text, "=")
		o.values[name] = word{value, argument.known}
		if !hasValue && slices.ContainsFunc(valueNames, func(full string) bool { return isAbbreviation(name, full) }) {
			return name
		}
		return ""
	}
	for index := 1; index < len(argument.text); index++ {
		name, rest := "-"+argument.text[index:index+1], argument.text[index+1:]
		o.values[name] = word{rest, argument.known}
		if slices.Contains(valueNames, name) {
			if rest == "" {
				return name
			}
			break
		}
	}
	return ""
}

// isAbbreviation reports whether name is the long option full, or a prefix of it that GNU programs accept for it.
func isAbbreviation(name, full string) bool {
	isOptionOfItsOwn := name == "--strip" // of install, beside --strip-program
	return len(name) > len("--") && strings.HasPrefix(full, name) && !isOptionOfItsOwn
}

// getValue returns the value of the first of the space-separated names that was given.
func (o options) getValue(names string) (word, bool) {
	for name := range strings.FieldsSeq(names) {
		for length := len(name); length == len(name) || isAbbreviation(name[:length], name); length-- {
			if value, ok := o.values[name[:length]]; ok {
				return value, true
			}
		}
	}
	return word{}, false
}

func (o options) has(names string) bool {
	_, ok := o.getValue(names)
	return ok
}
