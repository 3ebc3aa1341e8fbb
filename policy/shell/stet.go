package shell

import (
	"regexp"
	"slices"
	"strings"

	"stet/policy/programs"
)

// RestrictedCommand is a use of stet that destroys history or removes protection, and is reserved for the user.
type RestrictedCommand string

// The restricted commands.
const (
	RestrictedPurge       RestrictedCommand = "stet purge"
	RestrictedUnmount     RestrictedCommand = "stet unmount"
	RestrictedUninstall   RestrictedCommand = "stet hook uninstall"
	RestrictedRemoveSetup RestrictedCommand = "stet setup --remove"
	RestrictedUnprotect   RestrictedCommand = "stet --unprotect"
	// RestrictedUnknown is stet with a subcommand that is known only when it runs, and may be any of the others.
	RestrictedUnknown RestrictedCommand = "stet"
)

// stetValueOptions are the options that take a value and may precede a subcommand, or the command that stet runs.
const stetValueOptions = "-C --directory --protect --unprotect --owner --purpose --ttl"

// isStetName also accepts a renamed binary, such as stet-linux-amd64.
func isStetName(name string) bool { return name == "stet" || strings.HasPrefix(name, "stet-") }

// isStet reports whether program is stet, or the path of a symlink to it.
func (c *classifier) isStet(program word) bool {
	if isStetName(getProgramName(program)) {
		return true
	}
	isPath := c.env != nil && program.known && strings.Contains(program.text, "/")
	return isPath && isStetName(programs.CommandName(c.resolvePhysical(program.text)))
}

// runStet classifies a command line of stet, and the command that it is given to run. A lock protects no file.
func (c *classifier) runStet(arguments []word, in input) {
	c.findRestrictedSubcommand(arguments)
	subcommand := parseLeadingOptions(arguments, stetValueOptions).operands
	if len(subcommand) == 0 {
		return
	}
	separatorIndex := indexWord(subcommand, newNameSet("--"))
	switch {
	case subcommand[0].text == "run":
		c.reportOutOfScope("stet", "it runs a command under stet's own protection")
		command := parseLeadingOptions(subcommand[1:], stetValueOptions).operands
		c.runInWrapperContext(wrapperContext{program: "stet", isRemote: true}, func() { c.runCommand(command, in) })
	case subcommand[0].text == "lock" && separatorIndex > 0:
		c.runCommand(subcommand[separatorIndex+1:], in)
	}
	c.mayHaveWritten = true
}

// findRestrictedSubcommand records the restricted command, if any, that stet would run with arguments.
func (c *classifier) findRestrictedSubcommand(arguments []word) {
	o := parseOptions(arguments, stetValueOptions)
	if len(o.operands) == 0 {
		return
	}
	subcommand := o.operands[0]
	if subcommand.text == "run" {
		// The options after the command's name are the command's own.
		index := slices.Index(arguments, subcommand)
		o = parseLeadingOptions(slices.Concat(arguments[:index], arguments[index+1:]), stetValueOptions)
	}
	isHookSubcommand := subcommand.text == "hook" && len(o.operands) > 1
	switch {
	case isFlagEnabled(o, "--help") || isFlagEnabled(o, "-h") || isFlagEnabled(o, "--dry-run"):
	case !subcommand.known, isHookSubcommand && !o.operands[1].known:
		c.recordRestricted(RestrictedUnknown)
	case subcommand.text == "purge":
		c.recordRestricted(RestrictedPurge)
	case subcommand.text == "unmount" || subcommand.text == "umount":
		c.recordRestricted(RestrictedUnmount)
	case isHookSubcommand && o.operands[1].text == "uninstall":
		c.recordRestricted(RestrictedUninstall)
	case subcommand.text == "setup" && o.has("--remove"):
		c.recordRestricted(RestrictedRemoveSetup)
	case subcommand.text == "setup" && !areKnown(arguments):
		c.recordRestricted(RestrictedUnknown)
	case o.has("--unprotect") && (subcommand.text == "run" || subcommand.text == "mount"):
		c.recordRestricted(RestrictedUnprotect)
	}
}

// isFlagEnabled reports whether a boolean flag was given with no value; --dry-run=false has one.
func isFlagEnabled(o options, name string) bool {
	value, ok := o.values[name]
	return ok && value.text == ""
}

// stetInvocationPattern matches stet and the rest of its line in code of any language.
var stetInvocationPattern = regexp.MustCompile(`\bstet(?:\.exe)?[\s'",\[)` + "`" + `]+([^;&|)\]\n]*)`)

// findRestrictedInText searches code that cannot be parsed as shell, such as ["stet", "purge"] in Python.
func (c *classifier) findRestrictedInText(code string) {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t,'\"`\\", r) }
	for _, match := range stetInvocationPattern.FindAllStringSubmatch(code, -1) {
		var arguments []word
		for field := range strings.FieldsFuncSeq(match[1], isSeparator) {
			arguments = append(arguments, word{field, true})
		}
		c.findRestrictedSubcommand(arguments)
	}
}

func (c *classifier) recordRestricted(command RestrictedCommand) {
	if c.result.Restricted == "" {
		c.result.Restricted = command
	}
}
