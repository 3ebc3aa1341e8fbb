package hook

import (
	"context"
	"regexp"
	"runtime"
	"time"

	"stet/fs/agent"
	"stet/fs/client"
	"stet/fs/workspace"
)

// standbyCallTimeout bounds the hook's wait for a server to start or answer.
const standbyCallTimeout = 10 * time.Second

// storeWritingCommand matches command text that may run stet to write the store. A false match costs an idle server.
var storeWritingCommand = regexp.MustCompile(`\bstet['"]?\s(?s:.*\s)?['"]?(apply|restore|undo)\b`)

// updateStandby calls update, which is BeginStandby or EndStandby, if the event's command may need a server.
// The hook runs outside the agent's sandbox, but the command may run inside, where the store is read-only.
//
// Errors are dropped: outside a sandbox the command needs no server, and inside one it reports the lack itself.
func updateStandby(
	ctx context.Context, event agent.HookEvent, update func(context.Context, *workspace.Location, string) error,
) {
	if runtime.GOOS != "linux" || !storeWritingCommand.MatchString(event.Command) || client.FindEnclosingRun() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, standbyCallTimeout)
	defer cancel()
	if loc, err := workspace.Locate(event.Directory); err == nil {
		_ = update(ctx, loc, getCallKey(event))
	}
}
