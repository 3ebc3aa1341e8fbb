package runner

import (
	"context"
	"fmt"
	"strings"
	"time"

	"stet/engine/format"
	"stet/fs/client"
	"stet/fs/frontend"
	"stet/fs/rpc"
	"stet/fs/server"
	"stet/policy"
)

// earlierChangesTimeout bounds the wait for the scan before a run, which the server then completes in the background.
const earlierChangesTimeout = 3 * time.Second

// recordEarlierChanges scans a workspace that has a snapshot before a mount or the guard records anything. A later scan
// would put the user's changes after the run's, and `restore --at` would then select the wrong version.
func (r *runner) recordEarlierChanges(ctx context.Context) {
	if !server.HasFullSnapshot(r.location.Workspace) {
		return
	}
	if _, err := client.Scan(ctx, r.location, server.ScanRequest{Timeout: earlierChangesTimeout}, nil); err != nil {
		r.options.Notify(fmt.Sprintf("the scan before the run failed: %v; `stet snapshot` tries again", err))
	}
}

// beginSnapshots takes the snapshot that a run without a mount and a guard starts from, and says what it covers.
func (r *runner) beginSnapshots(ctx context.Context) error {
	updateProgress, clearProgress := r.options.StartProgress()
	reply, err := client.Scan(ctx, r.location, server.ScanRequest{}, updateProgress)
	clearProgress()
	if err == nil {
		err = client.CheckWorkspaceCopied(r.location, reply.Coverage)
	}
	if err != nil {
		return fmt.Errorf("nothing would be protected: %w%s", err, r.formatFallbackReasons())
	}
	r.options.Notify("using snapshots, which restore the workspace as of the last scan; " +
		"a mount would also capture the versions in between, and refuse changes to protected paths" +
		r.formatFallbackReasons())
	if gaps := client.DescribeGaps(reply.Coverage); gaps != "" {
		r.options.Notify(gaps + "; see `stet status`")
	}
	return nil
}

// getFallbackReason returns why the run lacks a layer that its options allow, on one line, or "".
func (r *runner) getFallbackReason() string {
	var reasons []string
	for _, err := range []error{r.mountErr, r.guardErr} {
		if err != nil {
			reasons = append(reasons, strings.Join(strings.Fields(err.Error()), " "))
		}
	}
	return strings.Join(reasons, "; ")
}

func (r *runner) formatFallbackReasons() string {
	if reason := r.getFallbackReason(); reason != "" {
		return " (" + reason + ")"
	}
	return ""
}

// reportLayers tells the user about a mount or a guard that has to work alone.
func (r *runner) reportLayers(info rpc.RunInfo) {
	switch {
	case info.Mounted && !frontend.HasGuard:
		r.options.Notify(CoverageNotice)
	case info.Mounted && r.guardErr != nil:
		r.options.Notify("using the mount alone (--no-guard), which covers only the workspace: " +
			r.getFallbackReason())
	case info.Guarded && r.mountErr != nil:
		r.options.Notify("using the guard alone (--no-mount): " + r.getFallbackReason())
	}
}

// scanAfterCommand records the run's last changes if no server has done so, and returns the new transactions.
func (r *runner) scanAfterCommand(ctx context.Context, info rpc.RunInfo) []format.TxnID {
	var words []string
	for _, argument := range info.Command {
		words = append(words, policy.Quote(argument))
	}
	labels := server.ScanLabels{Session: info.Session, Command: strings.Join(words, " ")}
	reply, err := client.Scan(ctx, r.location, server.ScanRequest{Labels: labels}, nil)
	if err != nil {
		r.options.Notify(fmt.Sprintf("the run's last scan failed: %v; `stet snapshot` tries again", err))
	}
	return reply.Transactions
}
