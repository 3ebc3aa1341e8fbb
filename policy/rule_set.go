package policy

import (
	"slices"
	"time"
)

// Provenance says when a file was created, and by which kind of program. The zero value is a file that always existed.
type Provenance struct {
	Time   time.Time
	Origin Origin
}

// Scope is a group of rules that protects the files that existed at Start.
type Scope struct {
	Rules *Rules // may be nil
	Start time.Time
}

// RuleSet has every scope that binds one caller: its session's rules, the roots that other sessions impose on every
// process, and the rules of other workspaces. The mount, the guard, the hooks and apply all decide through it.
type RuleSet []Scope

// Decide returns the first refusal of query, or nil if every scope allows it. provenance replaces query.Origin.
func (s RuleSet) Decide(query Query, provenance Provenance) *Refusal {
	for _, scope := range s {
		query.Origin = Preexisting
		if provenance.Time.After(scope.Start) {
			query.Origin = provenance.Origin
		}
		if refusal := scope.Rules.Decide(query); refusal != nil {
			return refusal
		}
	}
	return nil
}

// Covers reports whether path is in a sealed or tool-state root of any scope.
func (s RuleSet) Covers(path string) bool {
	return slices.ContainsFunc(s, func(scope Scope) bool { return scope.Rules.Covers(path) })
}
