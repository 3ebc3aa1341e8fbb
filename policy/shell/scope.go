package shell

import (
	"maps"
	"slices"
)

// scope is the state of a shell that a subshell's changes do not affect.
// Only variables is modified in place; the other maps and slices are copied on write.
type scope struct {
	directory      string   // empty if unknown
	directoryStack []string // of pushd
	variables      map[string]word
	attributes     map[string]attribute
	arguments      []word // $1 and on; nil if unknown
	functions      map[string]function
	aliases        map[string]word
	traps          []word
	options        shellOptions
	conditions     conditions
	// isEnvironmentStale is set once any inherited variable may have been changed.
	isEnvironmentStale bool
	// hasNameReference is set once an assignment to one variable may change any other.
	hasNameReference bool
}

// shellOptions are the options that change which files a word refers to.
type shellOptions int

const (
	dotGlob shellOptions = 1 << iota
	noCaseGlob
	globStar
	nullGlob
	extGlob
	noGlob
	physicalCd
	unknownGlob // options that the classifier does not model may be set
)

var shellOptionNames = map[string]shellOptions{
	"dotglob": dotGlob, "nocaseglob": noCaseGlob, "globstar": globStar, "nullglob": nullGlob, "extglob": extGlob,
	"noglob": noGlob, "f": noGlob, "physical": physicalCd, "P": physicalCd,
}

func (s *scope) hasOption(option shellOptions) bool { return s.options&option != 0 }

func (s *scope) setOption(name word, enabled bool) {
	switch {
	case !name.known:
		s.options |= unknownGlob
	case enabled:
		s.options |= shellOptionNames[name.text]
	default:
		s.options &^= shellOptionNames[name.text]
	}
}

func (s *scope) setArguments(arguments []word) { s.arguments = append([]word{}, arguments...) }

func (s *scope) invalidateDirectory() { s.directory, s.directoryStack = "", nil }

// invalidateVariable makes a variable unknown. Its last assigned value stays as a guess for redirects.
func (s *scope) invalidateVariable(name string) {
	s.variables[name] = word{text: s.variables[name].text}
}

// invalidateAssignedVariables makes unknown every variable that the command has assigned.
func (s *scope) invalidateAssignedVariables() {
	for name := range s.variables {
		s.invalidateVariable(name)
	}
}

// invalidateVariables makes every variable unknown until its next assignment.
func (c *classifier) invalidateVariables() {
	c.work += len(c.scope.variables)
	c.scope.isEnvironmentStale = true
	if c.canExpand() {
		c.scope.invalidateAssignedVariables()
	}
}

// invalidateScope accounts for code that runs in this shell and cannot be read.
func (c *classifier) invalidateScope() {
	c.invalidateVariables()
	c.scope.invalidateDirectory()
	c.scope.arguments = nil
	c.scope.options |= unknownGlob
}

// copyScope returns a copy of the current scope that later commands do not change.
func (c *classifier) copyScope() scope {
	copied := c.scope
	c.work += len(copied.variables)
	if c.canExpand() {
		copied.variables = maps.Clone(copied.variables)
	}
	return copied
}

// runOnCopy calls run on a copy of the scope, and returns the resulting scope.
func (c *classifier) runOnCopy(run func()) scope {
	outer := c.scope
	c.scope = c.copyScope()
	run()
	inner := c.scope
	c.scope = outer
	return inner
}

// runSubshell calls run in a new shell process, and then the traps that it sets, with the final variables.
func (c *classifier) runSubshell(run func()) {
	jumpCount := len(c.jumpScopes)
	c.runOnCopy(func() {
		c.scope.traps = nil
		run()
		for _, code := range c.scope.traps {
			c.runCode("trap", code)
		}
	})
	c.jumpScopes = c.jumpScopes[:jumpCount]
}

// mergeScopes makes unknown whatever differs between the current scope and any of others.
func (c *classifier) mergeScopes(others ...scope) {
	for _, other := range others {
		c.work += len(other.variables) + len(other.functions)
		if c.canExpand() {
			c.scope.merge(other)
		}
	}
}

func (s *scope) merge(other scope) {
	if s.directory != other.directory || !slices.Equal(s.directoryStack, other.directoryStack) {
		s.invalidateDirectory()
	}
	if !slices.Equal(s.arguments, other.arguments) {
		s.arguments = nil
	}
	if s.options != other.options {
		s.options = (s.options | other.options) &^ noGlob
		s.conditions |= afterConditionalOption
	}
	if len(other.traps) > len(s.traps) {
		s.traps = other.traps
	}
	s.isEnvironmentStale = s.isEnvironmentStale || other.isEnvironmentStale
	s.hasNameReference = s.hasNameReference || other.hasNameReference
	s.attributes = mergeMaps(s.attributes, other.attributes)
	s.aliases = mergeMaps(s.aliases, other.aliases)
	s.functions = mergeFunctions(s.functions, other.functions)
	for name, value := range s.variables {
		if other.variables[name] != value {
			s.invalidateVariable(name)
		}
	}
	for name, value := range other.variables {
		if _, ok := s.variables[name]; !ok {
			s.variables[name] = word{text: value.text}
		}
	}
}

// hasSameValues reports whether every word expands in other as it does in s.
func (s *scope) hasSameValues(other scope) bool {
	isSameValue := func(a, b word) bool { return a == b || !a.known && !b.known }
	return s.directory == other.directory && s.options == other.options &&
		s.isEnvironmentStale == other.isEnvironmentStale && s.hasNameReference == other.hasNameReference &&
		slices.Equal(s.arguments, other.arguments) && maps.EqualFunc(s.variables, other.variables, isSameValue)
}

// mergeMaps returns the entries of base and overrides, and modifies neither.
func mergeMaps[V any](base, overrides map[string]V) map[string]V {
	if len(overrides) == 0 {
		return base
	}
	merged := make(map[string]V, len(base)+len(overrides))
	maps.Copy(merged, base)
	maps.Copy(merged, overrides)
	return merged
}
