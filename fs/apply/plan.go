package apply

import (
	"context"
	"fmt"
	"os"
	"slices"

	"stet/engine/format"
	"stet/fs/client"
	"stet/fs/workspace"
)

// Plan describes what the removal of some paths would delete.
type Plan struct {
	Targets     []Target
	Items       int
	Bytes       int64
	DeniedCount int // targets with a DenialReason
	RecentCount int // allowed targets with a RecentPath

	hasSandboxDenial bool
}

// BuildPlan examines arguments, which are paths relative to location.Dir. It changes nothing.
func BuildPlan(ctx context.Context, location *workspace.Location, arguments []string) (*Plan, error) {
	if _, err := os.UserHomeDir(); err != nil {
		return nil, fmt.Errorf("determine the protected paths: %w; set it to your home directory", err)
	}
	checker, err := client.NewRuleChecker(ctx, location)
	if err != nil {
		return nil, err
	}
	resolver, err := checker.Resolver()
	if err != nil {
		return nil, err
	}
	plan := &Plan{Targets: make([]Target, len(arguments))}
	var targets []*Target
	for index, argument := range arguments {
		target := &plan.Targets[index]
		target.Argument = argument
		target.resolvePath(location.Dir)
		if target.Abs != "" {
			target.path = location.Path(target.Abs)
			targets = append(targets, target)
		}
	}
	checkEnclosingRules(ctx, checker, resolver, targets)
	if err := plan.denyBySandbox(ctx, location, filterAllowed(targets)); err != nil {
		return nil, err
	}
	for _, target := range filterAllowed(targets) {
		if err := target.scanTree(ctx, resolver); err != nil {
			target.DenialReason = err.Error()
		}
	}
	checkNestedRules(ctx, checker, resolver, targets)
	plan.computeTotals(filterAllowed(targets))
	return plan, ctx.Err()
}

// computeTotals sets the counters of p and IsNested of each allowed target.
func (p *Plan) computeTotals(allowed []*Target) {
	firstByPath := map[format.Path]*Target{}
	for _, target := range slices.Backward(allowed) {
		firstByPath[target.path] = target
	}
	p.DeniedCount = len(p.Targets) - len(allowed)
	for _, target := range allowed {
		target.IsNested = firstByPath[target.path] != target
		for dir := target.path; dir.Parent() != dir; dir = dir.Parent() {
			target.IsNested = target.IsNested || firstByPath[dir.Parent()] != nil
		}
		if !target.IsNested {
			p.Items += target.Items
			p.Bytes += target.Bytes
		}
		if target.RecentPath != "" {
			p.RecentCount++
		}
	}
}

// listPaths returns the paths of the resolved targets that are not nested in another.
func (p *Plan) listPaths() (paths []format.Path) {
	for _, target := range p.Targets {
		if target.path != "" && !target.IsNested {
			paths = append(paths, target.path)
		}
	}
	return paths
}
