package hook

import (
	"context"

	"stet/fs/client"
	"stet/fs/workspace"
	"stet/platform"
	"stet/policy"
)

// ruleGate explains to an agent why a protected root forbids a part of its command.
type ruleGate struct {
	check func(query policy.Query, stat *platform.Stat, includeOthers bool) (*policy.Refusal, error)
	// isInRoot reports whether a path is in a sealed or tool-state root.
	isInRoot func(path string) bool
}

func newRuleGate(ctx context.Context, location *workspace.Location) (*ruleGate, error) {
	checker, err := client.NewRuleChecker(ctx, location)
	if err != nil {
		return nil, err
	}
	return &ruleGate{
		check: func(query policy.Query, stat *platform.Stat, includeOthers bool) (*policy.Refusal, error) {
			return checker.Check(ctx, query, stat, includeOthers)
		},
		isInRoot: func(path string) bool { return checker.Covers(ctx, path) },
	}, nil
}

// explainDenial returns why query must be denied, or "". For a covered path, the mount or the guard enforces other
// workspaces' rules.
func (g *ruleGate) explainDenial(query policy.Query, stat *platform.Stat, isCovered bool) string {
	refusal, err := g.check(query, stat, !isCovered)
	switch {
	case err != nil:
		return "cannot tell whether its workspace protects " + quoteText(query.Path) + ": " + quoteError(err) +
			". Ask the user."
	case refusal != nil:
		return quoteText(query.Path) + " is protected (" + string(refusal.Level) + "): " + quoteMessage(refusal.Rule) +
			". Do not work around this. For the user: " + quoteMessage(refusal.OverrideHint) + "."
	}
	return ""
}
