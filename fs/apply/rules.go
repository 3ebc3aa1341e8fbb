package apply

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"stet/fs/client"
	"stet/fs/workspace"
	"stet/policy"
)

// checkEnclosingRules denies each target that is protected by the command's own workspace or by one that contains it.
func checkEnclosingRules(
	ctx context.Context, checker *client.RuleChecker, resolver *workspace.Resolver, targets []*Target,
) {
	for _, target := range filterAllowed(targets) {
		target.recordVerdict(checker.Check(ctx, target.buildQuery(), nil, true))
		target.otherLocations, _ = resolver.FindEnclosing(filepath.Dir(target.Abs)) // Check has reported any error
	}
}

// checkNestedRules denies each measured target that contains a workspace with a sealed path.
func checkNestedRules(
	ctx context.Context, checker *client.RuleChecker, resolver *workspace.Resolver, targets []*Target,
) {
	for _, target := range filterAllowed(targets) {
		nested, err := resolver.LocateRoots(target.nestedRoots)
		target.recordVerdict(nil, err)
		target.otherLocations = slices.Concat(target.otherLocations, nested)
		for _, location := range nested {
			target.recordVerdict(checker.CheckIn(ctx, location, client.AboveWorkspace, target.buildQuery(), nil))
		}
	}
}

// buildQuery names rm as the caller, because a removal by path has no more knowledge of the files than rm.
func (t *Target) buildQuery() policy.Query {
	return policy.Query{Operation: policy.Unlink, Path: t.Abs, Caller: policy.Lineage{{Args: []string{"rm"}}}}
}

// recordVerdict keeps the first reason to deny the target.
func (t *Target) recordVerdict(refusal *policy.Refusal, err error) {
	switch {
	case t.DenialReason != "":
	case err != nil:
		t.DenialReason = "cannot tell whether its workspace protects it: " + err.Error()
	case refusal != nil:
		t.DenialReason = fmt.Sprintf("protected (%s): %s; %s", refusal.Level, refusal.Rule, refusal.OverrideHint)
	}
}

func filterAllowed(targets []*Target) []*Target {
	return slices.DeleteFunc(slices.Clone(targets), func(target *Target) bool { return target.DenialReason != "" })
}
