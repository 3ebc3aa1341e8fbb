package shell

import (
	"errors"
	"strings"
)

// MaxCommandSize is the length in bytes above which a command is refused without being parsed.
const MaxCommandSize = 1 << 20

// ErrTooLong is returned for a command longer than [MaxCommandSize].
var ErrTooLong = errors.New("the command is longer than 1 MiB; split it, or put the data in a file")

// Verdict summarises a command.
type Verdict string

// The verdicts. NoMatch is no claim of safety.
const (
	Destruction Verdict = "DESTRUCTION"
	OutOfScope  Verdict = "OUT_OF_SCOPE"
	NoMatch     Verdict = "NO_MATCH"
)

// Finding is one target that a command destroys, or one reason why its effect cannot be determined.
type Finding struct {
	Verdict     Verdict `json:"verdict"`
	Verb        string  `json:"verb,omitempty"`
	Operator    string  `json:"operator,omitempty"`
	Target      string  `json:"target,omitempty"`
	Conditional bool    `json:"conditional"` // it destroys only if the target exists
	Reason      string  `json:"reason,omitempty"`
}

// Classification is what is known of a command without running it.
type Classification struct {
	Verdict  Verdict   `json:"verdict"`
	Findings []Finding `json:"findings"`
	// Restricted is the first use of stet in the command that is reserved for the user, or empty.
	Restricted RestrictedCommand `json:"-"`
}

// Classify reports what a shell command would destroy. Targets are given as written, without their quotes.
func Classify(command string) (Classification, error) { return ClassifyIn(command, nil) }

// ClassifyIn is like [Classify], but follows cd, expands variables and wildcards as a shell in env would,
// and passes each change to env.Disk. A word whose expansion is not certain is passed as unknown.
func ClassifyIn(command string, env *Environment) (Classification, error) {
	if len(command) > MaxCommandSize {
		return Classification{}, ErrTooLong
	}
	c := classifier{
		env:            env,
		scope:          scope{variables: map[string]word{"OLDPWD": {}}},
		mentionedPaths: nameSet{},
		result:         Classification{Verdict: NoMatch, Findings: []Finding{}},
	}
	if env != nil {
		c.scope.directory = env.Directory
		c.visitedDirectories = []string{env.Directory}
		c.script.isZsh = env.IsZsh
	}
	run := c.runScript
	if env != nil && env.IsPowerShell || isPowerShell(command) {
		run = c.runPowerShell
	}
	c.runSubshell(func() { run(command) })
	return c.result, nil
}

const (
	maxShellDepth    = 16      // of shells within shells
	maxWork          = 500_000 // words expanded and variables copied, after which no more is expanded
	maxPathLength    = 4096
	maxRepeatedBytes = 4 << 20 // of loop and function bodies, in total
)

// classifier interprets a command in the order in which a shell would run it.
type classifier struct {
	env    *Environment // nil if nothing is to be expanded
	scope  scope
	script script
	result Classification

	wrapper        wrapperContext
	conditionDepth int     // conditions that the current command depends on
	jumpScopes     []scope // the state at each break, continue and return that has not reached its destination

	mentionedPaths     nameSet // paths that an earlier command may have created
	visitedDirectories []string
	mayHaveWritten     bool // an earlier command may have changed files without telling the Disk
	temporaryCount     int  // names that mktemp has generated

	shellDepth, repeatedBytes, work int
}

func (c *classifier) reportOutOfScope(verb, reason string) {
	if c.wrapper.program != "" {
		return
	}
	c.result.Findings = append(c.result.Findings, Finding{Verdict: OutOfScope, Verb: verb, Reason: reason})
	if c.result.Verdict == NoMatch {
		c.result.Verdict = OutOfScope
	}
}

func (c *classifier) reportDestruction(change Change, target string) {
	if c.wrapper.program != "" {
		return
	}
	c.result.Verdict = Destruction
	c.result.Findings = append(c.result.Findings, Finding{
		Verdict: Destruction, Verb: change.Verb, Operator: change.Operator, Target: target,
		Conditional: change.Operator != "" || change.Effect == Move,
	})
}

// destroyTargets applies change to each target, and counts it in the verdict.
func (c *classifier) destroyTargets(change Change, targets ...word) {
	for _, target := range targets {
		if c.applyChange(change, target) {
			c.reportDestruction(change, target.text)
		}
	}
}

// changeTargets applies change to each target, without counting it in the verdict.
func (c *classifier) changeTargets(change Change, targets ...word) {
	for _, target := range targets {
		c.applyChange(change, target)
	}
}

// applyChange passes change to the Disk. It returns false if target is empty or a sink such as /dev/null.
func (c *classifier) applyChange(change Change, target word) bool {
	if target.text == "" || change.Effect == Overwrite && isSink(target.text) {
		return false
	}
	if c.env != nil && !c.wrapper.isRemote {
		change.Target = target.toOperand()
		if c.canExpand() { // otherwise branches are no longer merged, and the directory may be wrong
			change.Directory = c.scope.directory
		}
		change.VisitedDirectories = c.visitedDirectories
		change.Wrapper = c.wrapper.program
		change.Conditional = change.Conditional || c.conditionDepth > 0 || c.scope.conditions != 0
		c.env.Disk.Apply(change)
	}
	return true
}

var sinks = newNameSet(`/dev/null /dev/zero /dev/full /dev/stdout /dev/stderr /dev/stdin /dev/tty /dev/console
	NUL nul $null`)

// isSink reports whether writing to target replaces nothing.
func isSink(target string) bool {
	for _, prefix := range []string{"/dev/fd/", "/dev/pts/", "/dev/tcp/", "/dev/udp/", "/proc/self/fd/", ">("} {
		if strings.HasPrefix(target, prefix) {
			return true
		}
	}
	return sinks[target]
}
