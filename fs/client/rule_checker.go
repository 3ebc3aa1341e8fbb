package client

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"stet/fs/server"
	"stet/fs/workspace"
	"stet/platform"
	"stet/policy"
)

// Relation says how a path relates to a workspace, which determines the rules of that workspace that apply.
type Relation int

// The relations.
const (
	// OwnWorkspace applies every rule.
	OwnWorkspace Relation = iota
	// InsideWorkspace applies the protect entries and .git.
	InsideWorkspace
	// AboveWorkspace applies only the protect entries, so that a scratch clone can be removed.
	AboveWorkspace
)

type ruleSetKey struct {
	location *workspace.Location
	relation Relation
}

// RuleChecker evaluates rules in any workspace for a command that predicts a change, and writes nothing.
// It is not safe for concurrent use.
type RuleChecker struct {
	own         *workspace.Location
	getResolver func() (*workspace.Resolver, error)
	loaders     map[ruleSetKey]func() (policy.RuleSet, error)
}

// NewRuleChecker returns a checker for a command in the workspace own. It fails if its rules cannot be loaded.
func NewRuleChecker(ctx context.Context, own *workspace.Location) (*RuleChecker, error) {
	checker := &RuleChecker{own, sync.OnceValues(own.NewResolver), map[ruleSetKey]func() (policy.RuleSet, error){}}
	_, err := checker.loadRuleSet(ctx, own, OwnWorkspace)
	return checker, err
}

// Check returns why query is refused by the command's own workspace or, with includeOthers, by another that contains
// query.Path. stat may be nil, which treats the file as one that predates every session.
func (c *RuleChecker) Check(
	ctx context.Context, query policy.Query, stat *platform.Stat, includeOthers bool,
) (*policy.Refusal, error) {
	refusal, err := c.CheckIn(ctx, c.own, OwnWorkspace, query, stat)
	if refusal != nil || err != nil || !includeOthers {
		return refusal, err
	}
	others, err := c.findEnclosing(query.Path)
	for _, other := range others {
		refusal, err = c.CheckIn(ctx, other, InsideWorkspace, query, stat)
		if refusal != nil || err != nil {
			break
		}
	}
	return refusal, err
}

// CheckIn is like [RuleChecker.Check] for one workspace.
func (c *RuleChecker) CheckIn(
	ctx context.Context, location *workspace.Location, relation Relation, query policy.Query, stat *platform.Stat,
) (*policy.Refusal, error) {
	ruleSet, err := c.loadRuleSet(ctx, location, relation)
	if err != nil || len(ruleSet) == 0 {
		return nil, err
	}
	query.Path = translatePath(query.Path, location, ruleSet)
	if stat == nil {
		return ruleSet.Decide(query, policy.Provenance{}), nil
	}
	query.ID = stat.ID
	for _, scope := range ruleSet {
		if query.Operation == policy.Truncate && stat.Links > 1 && scope.Rules.SealedFiles == nil {
			scope.Rules.IndexSealedFiles()
		}
	}
	provenance := policy.Provenance{Time: time.Unix(0, stat.ID.Birth), Origin: policy.CreatedByGeneralPurpose}
	return ruleSet.Decide(query, provenance), nil
}

// Covers reports whether path is in a sealed or tool-state root of any workspace whose rules can be loaded.
func (c *RuleChecker) Covers(ctx context.Context, path string) bool {
	coversIn := func(location *workspace.Location, relation Relation) bool {
		ruleSet, _ := c.loadRuleSet(ctx, location, relation)
		return len(ruleSet) > 0 && ruleSet.Covers(translatePath(path, location, ruleSet))
	}
	others, _ := c.findEnclosing(path)
	for _, other := range others {
		if coversIn(other, InsideWorkspace) {
			return true
		}
	}
	return coversIn(c.own, OwnWorkspace)
}

// Resolver returns the resolver through which the checker finds other workspaces.
func (c *RuleChecker) Resolver() (*workspace.Resolver, error) { return c.getResolver() }

func (c *RuleChecker) findEnclosing(path string) ([]*workspace.Location, error) {
	resolver, err := c.getResolver()
	if err != nil {
		return nil, err
	}
	return resolver.FindEnclosing(filepath.Dir(path))
}

// translatePath returns path as ruleSet spells it, which differs in a mount that is a separate view, and after the
// workspace was renamed.
func translatePath(path string, location *workspace.Location, ruleSet policy.RuleSet) string {
	return location.Path(path).In(ruleSet[0].Rules.Workspace)
}

func (c *RuleChecker) loadRuleSet(
	ctx context.Context, location *workspace.Location, relation Relation,
) (policy.RuleSet, error) {
	key := ruleSetKey{location, relation}
	if c.loaders[key] == nil {
		c.loaders[key] = sync.OnceValues(func() (policy.RuleSet, error) {
			return buildRuleSet(ctx, location, relation)
		})
	}
	return c.loaders[key]()
}

// buildRuleSet uses the rules of the caller's session or, if it is in none, of a session that would begin now.
func buildRuleSet(ctx context.Context, location *workspace.Location, relation Relation) (policy.RuleSet, error) {
	live, isServed, err := callIfServed(ctx, location, server.LiveRulesOp, server.Empty{})
	if !isServed || err == nil && live.Session == nil {
		live.Session, err = LoadRules(location)
	}
	if err != nil {
		return nil, err
	}
	switch relation {
	case InsideWorkspace:
		live.Session = live.Session.SelectWorkspaceRoots()
	case AboveWorkspace:
		live.Session = live.Session.SelectUserRoots()
	case OwnWorkspace:
	}
	var ruleSet policy.RuleSet
	for _, rules := range append([]*policy.Rules{live.Session}, live.Bound...) {
		if rules == nil {
			continue
		}
		start := rules.StartTime
		if len(ruleSet) > 0 && ruleSet[0].Start.After(start) {
			start = ruleSet[0].Start
		}
		ruleSet = append(ruleSet, policy.Scope{Rules: rules, Start: start})
	}
	return ruleSet, nil
}
