package apply

import (
	"context"

	"stet/engine/format"
	"stet/fs/client"
	"stet/fs/workspace"
)

// denyBySandbox denies the targets that this process's sandbox does not let it remove.
func (p *Plan) denyBySandbox(ctx context.Context, location *workspace.Location, targets []*Target) error {
	paths := make([]format.Path, len(targets))
	for index, target := range targets {
		paths[index] = target.path
	}
	reasons, err := client.FindSandboxDenials(ctx, location, paths)
	for _, target := range targets {
		if reason := reasons[target.path]; reason != "" {
			target.DenialReason = reason
			p.hasSandboxDenial = true
		}
	}
	return err
}
