package shell

import (
	"regexp"
	"slices"
	"strings"

	"stet/policy/programs"
)

// wrapper describes a program that runs the rest of its arguments as a command.
type wrapper struct {
	valueOptions       string // options that take a value
	operandCount       int    // operands of its own, before the command
	directoryOptions   string // options whose value is the command's working directory
	loginOptions       string // options with which the command starts in an unknown directory
	queryOptions       string // options with which it runs nothing
	changesEnvironment bool
}

var timeoutWrapper = wrapper{valueOptions: "-s --signal -k --kill-after", operandCount: 1}

var wrappers = map[string]wrapper{
	"sudo": {
		valueOptions: `-u -g -h -p -C -D -R -r -t -T -U
			--user --group --host --prompt --chdir --chroot --role --type --close-from`,
		directoryOptions: "-D --chdir", loginOptions: "-i --login -R --chroot", queryOptions: "-l --list -e -V",
		changesEnvironment: true,
	},
	"doas": {valueOptions: "-u -C", changesEnvironment: true},
	"env": {
		valueOptions: "-u --unset -C --chdir -S --split-string -P", directoryOptions: "-C --chdir",
		changesEnvironment: true,
	},
	"timeout":  timeoutWrapper,
	"gtimeout": timeoutWrapper,
	"nice":     {valueOptions: "-n --adjustment"},
	"ionice":   {valueOptions: "-c -n --class --classdata"},
	"stdbuf":   {valueOptions: "-i -o -e"},
	"time":     {valueOptions: "-f -o --format --output"},
	"command":  {queryOptions: "-v -V"},
	"exec":     {valueOptions: "-a"},
	"flock":    {valueOptions: "-w --timeout -E", operandCount: 1},
	"taskset":  {operandCount: 1},
	"chrt":     {operandCount: 1},
	"builtin":  {}, "nohup": {}, "setsid": {}, "busybox": {}, "toybox": {}, "caffeinate": {},
	"noglob": {}, "nocorrect": {}, "and": {}, "or": {},
}

func (c *classifier) runWrapper(name string, arguments []word, in input) {
	w := wrappers[name]
	o := parseLeadingOptions(arguments, w.valueOptions)
	command := o.operands[min(w.operandCount, len(o.operands)):]
	for len(command) > 0 && (command[0].text == "-" || strings.Index(command[0].text, "=") > 0) {
		command = command[1:]
	}
	splitString, hasSplitString := o.getValue("-S --split-string")
	switch {
	case o.has(w.queryOptions):
	case name == "flock" && len(command) > 1 && command[0].text == "-c":
		c.runChildShell(func() { c.runCode(name, command[1]) })
	case !w.changesEnvironment:
		c.runCommand(command, in)
	default:
		c.runSubshell(func() {
			c.invalidateVariables()
			if directory, ok := o.getValue(w.directoryOptions); ok {
				c.changeDirectory(directory, true)
			}
			if o.has(w.loginOptions) {
				c.scope.invalidateDirectory()
			}
			if name == "env" && hasSplitString {
				c.runCode(name, joinWords(append([]word{splitString}, command...)))
			} else {
				c.runCommand(command, in)
			}
		})
	}
}

// wrapperContext is set while the classifier follows a command in the arguments of a program that may not run it.
// Such a command adds no findings of its own.
type wrapperContext struct {
	program  string // empty outside such a command
	isRemote bool   // the command's paths are not those of the Disk, or are protected in another way
}

// runInWrapperContext calls run in a child process of the given program.
func (c *classifier) runInWrapperContext(context wrapperContext, run func()) {
	if c.shellDepth >= maxShellDepth {
		return
	}
	outer := c.wrapper
	context.isRemote = context.isRemote || outer.isRemote
	c.wrapper = context
	c.shellDepth++
	c.runChildShell(run)
	c.shellDepth--
	c.wrapper = outer
}

var (
	destructiveVerbs = newNameSet("rm rmdir unlink shred truncate mv remove-item")
	// destructiveCodePattern matches shell code in which a destructive verb or stet is in the position of a command.
	destructiveCodePattern = regexp.MustCompile(
		`(^|[;&|(\n])\s*(sudo\s+)?(\S*/)?(rm|rmdir|unlink|shred|truncate|mv|stet)\s+\S`)
	// proseOptions take text that is not a command.
	proseOptions = newNameSet("-m --message --title --body --description --reason --prompt --grep --comment")
	// argumentAppenders add arguments that they read from their input.
	argumentAppenders = newNameSet("xargs parallel")
)

// maxLookahead bounds the arguments that are examined after each candidate for a command, so the search stays linear.
const maxLookahead = 32

// runPossibleWrapper follows a command among the arguments of program, and reports whether it may be destructive.
func (c *classifier) runPossibleWrapper(program string, arguments []word, in input) (isDestructive bool) {
	context := wrapperContext{program: program, isRemote: remotePrograms[program]}
	if argumentAppenders[program] {
		arguments = append(slices.Clip(arguments), word{text: "$@"})
	}
	for index, argument := range arguments {
		if index > 0 && proseOptions[arguments[index-1].text] {
			continue
		}
		if option, value, ok := strings.Cut(argument.text, "="); ok && strings.HasPrefix(option, "--") {
			if proseOptions[option] {
				continue
			}
			argument.text = value
		}
		if destructiveCodePattern.MatchString(argument.text) {
			c.runInWrapperContext(context, func() { c.runCode(program, argument) })
			isDestructive = true
			continue
		}
		name := getProgramName(argument)
		command := arguments[index:]
		if strings.HasPrefix(argument.text, "-") || len(command) == 1 {
			continue
		}
		if readOnlyPrograms[name] && index > 0 && arguments[index-1].text == "--" {
			break // as in `dotenv -- grep rm file`
		}
		following := command[1:min(len(command), maxLookahead)]
		if programs.IsInterpreter(name) {
			c.findRestrictedInText(joinWords(following).text)
		}
		isOpaque := name == "git" && getGitOpaqueReason(following) != "" ||
			findDestructiveArgument(name, following) != ""
		if destructiveVerbs[name] || programs.IsShell(name) || isStetName(name) || isOpaque {
			c.runInWrapperContext(context, func() { c.runCommand(command, in) })
			return true
		}
	}
	return isDestructive
}
