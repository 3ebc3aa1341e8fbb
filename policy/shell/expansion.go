package shell

import (
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

var errUncertain = errors.New("the expansion is known only when the command runs")

// expander is one attempt to expand a word as the shell would. It implements [expand.Environ].
type expander struct {
	classifier    *classifier
	isUncertain   bool   // the result depends on a value that is unknown
	usesGuesses   bool   // an unknown variable expands to its last known value
	globDirectory string // the base of wildcards, if that is not $PWD
}

func (e *expander) newConfig() *expand.Config {
	s := &e.classifier.scope
	config := &expand.Config{
		Env: e, NoUnset: true, CmdSubst: e.substituteCommand, ReadDir2: e.readDirectory,
		DotGlob: s.hasOption(dotGlob), NoCaseGlob: s.hasOption(noCaseGlob), GlobStar: s.hasOption(globStar),
		NullGlob: s.hasOption(nullGlob), ExtGlob: s.hasOption(extGlob),
	}
	if s.hasOption(noGlob) && !s.hasOption(unknownGlob) {
		config.ReadDir2 = nil
	}
	return config
}

func (e *expander) readDirectory(directory string) ([]os.DirEntry, error) {
	c := e.classifier
	_, isFiltered := c.scope.variables["GLOBIGNORE"]
	_, isPWDAssigned := c.scope.variables["PWD"]
	if isFiltered || isPWDAssigned || c.scope.hasOption(unknownGlob) || !filepath.IsAbs(directory) {
		e.isUncertain = true
		return nil, errUncertain
	}
	return c.env.Disk.ReadDir(directory)
}

// Get implements [expand.Environ].
func (e *expander) Get(name string) expand.Variable {
	c := e.classifier
	if (name == "@" || name == "*") && c.scope.arguments != nil && areKnown(c.scope.arguments) {
		return expand.Variable{Set: true, Kind: expand.Indexed, List: getTexts(c.scope.arguments)}
	}
	value := c.getVariable(name)
	if prefix, ok := strings.CutPrefix(name, "HOME "); ok {
		value = c.expandTildePrefix(prefix)
	}
	if name == "PWD" && e.globDirectory != "" {
		value.text = e.globDirectory
	}
	if !value.known {
		// The library reads IFS and PWD for every word. readDirectory rejects a wildcard in an unknown directory.
		_, isAssigned := c.scope.variables[name]
		e.isUncertain = e.isUncertain || name == "IFS" && isAssigned || name != "IFS" && name != "PWD"
		if !e.usesGuesses || value.text == "" {
			return expand.Variable{}
		}
	}
	// The library splits an unquoted value and expands its wildcards, which zsh does not.
	e.isUncertain = e.isUncertain || c.script.isZsh && name != "PWD" && strings.ContainsAny(value.text, " \t\n*?[")
	return expand.Variable{Set: true, Kind: expand.String, Str: value.text}
}

// Each implements [expand.Environ].
func (e *expander) Each(func(string, expand.Variable) bool) { e.isUncertain = true }

// expandTildePrefix returns the directory for ~prefix. Directory stack entries and zsh's named directories are unknown.
func (c *classifier) expandTildePrefix(prefix string) word {
	switch prefix {
	case "+":
		return c.getVariable("PWD")
	case "-":
		return c.getVariable("OLDPWD")
	}
	_, isNamedDirectory := c.scope.variables[prefix]
	account, err := user.Lookup(prefix)
	if err != nil || isNamedDirectory {
		return word{}
	}
	return word{account.HomeDir, true}
}

func (c *classifier) canExpand() bool { return c.env != nil && c.work < maxWork }

// expandFields returns the fields of node, and whether they are certain. It returns no fields if the expansion fails.
func (c *classifier) expandFields(node *syntax.Word, usesGuesses bool) (fields []string, isCertain bool) {
	text := c.script.getText(node)
	if !c.canExpand() || isWindowsPath(text) {
		return nil, false
	}
	e := expander{classifier: c, usesGuesses: usesGuesses}
	// In a wildcard, .. is the parent of the physical directory, even if cd went through a symlink.
	if c.scope.directory != "" && strings.Contains(text, "..") && !strings.Contains(text, "PWD") &&
		!strings.Contains(text, "~+") {
		e.globDirectory = c.env.Disk.Canonical(c.scope.directory)
	}
	if !usesGuesses && c.dependsOnDialect(node) {
		return nil, false
	}
	fields, err := expand.Fields(e.newConfig(), node)
	c.work += len(fields)
	if err != nil {
		return nil, false
	}
	return fields, !e.isUncertain && (!c.script.isTemplate || !strings.ContainsAny(text, "$`"))
}

var (
	// zshLiteralPattern matches unquoted text that zsh expands: =command, ~[name], a (group) or a <range>.
	zshLiteralPattern = regexp.MustCompile(`^=[\w.]|^~\[|(^|[^\\])[(<]`)
	// zshSuffixPattern matches a modifier or a subscript, which zsh applies to the $name before it.
	zshSuffixPattern = regexp.MustCompile(`^(:[aAcehlPqQrstu]|\[)`)
	// assignmentTildePattern matches an argument such as name=~/x, whose tilde only some shells expand.
	assignmentTildePattern = regexp.MustCompile(`^\w+=(.*:)?~`)
)

// dependsOnDialect reports whether node has syntax that bash and zsh expand differently, or that only zsh has.
func (c *classifier) dependsOnDialect(node *syntax.Word) bool {
	for index, part := range node.Parts {
		literal, ok := part.(*syntax.Lit)
		if !ok {
			continue
		}
		text := literal.Value
		if index > 0 {
			text = "_" + text // the anchored patterns apply only to the start of a word
		}
		isRecursiveGlob := strings.Contains(text, "**/") && !c.scope.hasOption(globStar)
		isExtendedGlob := c.scope.hasOption(unknownGlob) && strings.ContainsAny(text, "^#")
		if isRecursiveGlob || isExtendedGlob || zshLiteralPattern.MatchString(text) ||
			index == 0 && assignmentTildePattern.MatchString(text) {
			return true
		}
	}
	hasZshParameter := false
	syntax.Walk(node, func(node syntax.Node) bool {
		if p, ok := node.(*syntax.ParamExp); ok {
			following := c.script.text[min(int(p.End().Offset()), len(c.script.text)):]
			hasZshParameter = hasZshParameter || p.Param == nil || p.Flags != nil || p.Index != nil ||
				len(p.Modifiers) > 0 || p.Split != 0 || p.GlobSubst != 0 || p.RcExpand != 0 ||
				p.Short && zshSuffixPattern.MatchString(following)
		}
		return !hasZshParameter
	})
	return hasZshParameter
}
