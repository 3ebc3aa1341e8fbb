package catalog

import (
	"context"
	"errors"
	"slices"

	"stet/engine/format"
	"stet/engine/maintenance"
	"stet/engine/store"
	"stet/fs/client"
)

// Purge is a purge request, split by workspace.
type Purge struct {
	catalog *Catalog
	parts   []purgePart
}

type purgePart struct {
	source  *History
	request maintenance.PurgeRequest
}

// NewPurge returns the purge of the transactions in inputIDs and the path inputPath, either of which may be empty.
// template has the other filters. Another workspace is included only if it recorded one of inputIDs, or a loss at
// inputPath.
func (c *Catalog) NewPurge(template maintenance.PurgeRequest, inputIDs []string, inputPath string) (*Purge, error) {
	ids := map[*History][]format.TxnID{}
	for _, input := range inputIDs {
		source, summary, err := c.FindTransaction(input)
		if err != nil {
			return nil, err
		}
		ids[source] = append(ids[source], summary.ID)
	}
	purge := &Purge{catalog: c}
	for _, source := range c.LoadAll() {
		request := template
		request.IDs = ids[source]
		isAffected := source == c.Own
		if inputPath != "" {
			request.Path = c.ResolvePath(source, inputPath)
			isAffected = isAffected && source.Location.Workspace != nil || c.hasLoss(source, request.Path)
		}
		if len(request.IDs) > 0 || len(ids) == 0 && isAffected {
			purge.parts = append(purge.parts, purgePart{source, request})
		}
	}
	return purge, nil
}

// HasLossAtPath reports whether the purge has a path, and a workspace recorded a loss at it.
func (p *Purge) HasLossAtPath() bool {
	return slices.ContainsFunc(p.parts, func(part purgePart) bool {
		return part.request.Path != "" && p.catalog.hasLoss(part.source, part.request.Path)
	})
}

// Plan reports what the purge would delete, and changes nothing.
func (p *Purge) Plan(ctx context.Context, progress func(store.Progress)) (maintenance.PurgeReport, error) {
	return p.runRequests(ctx, true, progress)
}

// Execute deletes what [Purge.Plan] reported, and nothing that was captured after it.
func (p *Purge) Execute(ctx context.Context, progress func(store.Progress)) (maintenance.PurgeReport, error) {
	return p.runRequests(ctx, false, progress)
}

// runRequests runs the request of each workspace, even if an earlier one fails, and returns the sum of the reports.
func (p *Purge) runRequests(
	ctx context.Context, dryRun bool, progress func(store.Progress),
) (total maintenance.PurgeReport, errs error) {
	for index := range p.parts {
		part := &p.parts[index]
		part.request.DryRun = dryRun
		report, err := client.Purge(ctx, part.source.Location, part.request, progress)
		errs = errors.Join(errs, err)
		part.request.AsOf = report.AsOf
		total.Txns = append(total.Txns, report.Txns...)
		total.Files += report.Files
		total.Bytes += report.Bytes
		total.SnapshotFiles += report.SnapshotFiles
		total.SnapshotBytes += report.SnapshotBytes
		total.Freed += report.Freed
		total.Events += report.Events
		total.Unreadable = append(total.Unreadable, report.Unreadable...)
		for _, path := range report.DuplicatePaths {
			total.DuplicatePaths = append(total.DuplicatePaths, format.Path(path.In(part.source.Location.Root)))
		}
	}
	return total, errs
}
