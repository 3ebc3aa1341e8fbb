package intercept

import (
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"stet/engine/format"
	"stet/platform"
	"stet/policy"
)

// checkRules returns EPERM, and records why, if a root forbids the operation on the file at path.
func (r *request) checkRules(op format.Op, path format.Path, status *platform.Stat) error {
	if r.options.SkipRules {
		return nil
	}
	refusal := r.evaluateRules(op, path, status)
	if refusal == nil {
		r.trace(decisionAllowed, op, path)
		return nil
	}
	r.trace(decisionRefused, op, path)
	entry := format.Entry{Op: format.OpRefused, Path: path, Before: format.StateOf(status)}
	entry.Refusal = &format.Refusal{
		Action: format.Text(policyOperations[op]), Rule: format.Text(refusal.Rule),
		OverrideHint: format.Text(refusal.OverrideHint),
	}
	r.recordEvent(entry)
	return syscall.EPERM
}

// evaluateRules evaluates the rules for op on the file with the given status at path. It returns nil if they allow it.
func (r *request) evaluateRules(op format.Op, path format.Path, status *platform.Stat) *policy.Refusal {
	query := policy.Query{Operation: policyOperations[op], Path: r.interceptor.Tree().Abs(path), Caller: r.caller}
	var provenance policy.Provenance
	if status != nil {
		query.ID, provenance = status.ID, r.interceptor.provenance.get(path, status.ID)
	}
	var buffer [4]policy.Scope
	refusal := r.appendScopes(buffer[:0], query.Path, query.Operation.IsDestructive()).Decide(query, provenance)
	if query.Operation == policy.RenameAway && status != nil && status.Kind() == platform.KindDir {
		r.caller.session.otherWorkspaces.clearDirectoryCache()
	}
	return refusal
}

// appendScopes appends the scopes that apply to the caller at an absolute path.
func (r *request) appendScopes(scopes policy.RuleSet, path string, includeOthers bool) policy.RuleSet {
	session := r.caller.session
	scopes = append(scopes, policy.Scope{Rules: session.Rules, Start: session.startTime})
	for _, binding := range *r.interceptor.sessions.bindings.Load() {
		start := session.startTime
		if binding.startTime.After(start) {
			start = binding.startTime
		}
		scopes = append(scopes, policy.Scope{Rules: binding.rules, Start: start})
	}
	if includeOthers {
		for _, rules := range r.findOtherRules(path) {
			scopes = append(scopes, policy.Scope{Rules: rules, Start: session.startTime})
		}
	}
	return scopes
}

// findOtherRules returns the rules of the other workspaces that contain an absolute path. They apply only to runs.
func (r *request) findOtherRules(path string) []*policy.Rules {
	session := r.caller.session
	// On macOS, no path leads to the backing directory without entering the mount.
	if session.Top == 0 || session.Rules == nil || runtime.GOOS == "darwin" {
		return nil
	}
	return session.otherWorkspaces.findRules(r.interceptor.writer, session.Rules, getParentDirectory(path))
}

// getParentDirectory is filepath.Dir for a clean path, without the cost of cleaning it again.
func getParentDirectory(path string) string {
	index := strings.LastIndexByte(path, filepath.Separator)
	if index <= len(filepath.VolumeName(path)) {
		return path[:index+1]
	}
	return path[:index]
}

// isProtected reports whether path is in a root that applies to the caller.
func (r *request) isProtected(path format.Path) bool {
	abs := r.interceptor.Tree().Abs(path)
	var buffer [4]policy.Scope
	return r.appendScopes(buffer[:0], abs, true).Covers(abs)
}

// BoundRules returns the roots that apply to every process.
func (i *Interceptor) BoundRules() []*policy.Rules {
	var rules []*policy.Rules
	for _, binding := range *i.sessions.bindings.Load() {
		rules = append(rules, binding.rules)
	}
	return rules
}
