package lease

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
	"stet/fs/client"
	"stet/fs/workspace"
	"stet/platform"
)

// OwnerVariable is the environment variable that passes a lease's owner to the commands that run under it.
const OwnerVariable = "STET_OWNER"

// The files of a lease, in leaseDirectory.
const (
	leaseDirectory   = "lease"
	holderFile       = "holder.json"
	updateLockFile   = "turn"
	livenessLockFile = "alive"
)

var errDamaged = errors.New("is damaged; reclaim the lock with `stet lock release --force`")

// Lease describes the holder of the lock.
type Lease struct {
	Owner   format.Text  `json:"owner"`
	Purpose format.Text  `json:"purpose"`
	Host    string       `json:"host"`
	Since   time.Time    `json:"since"`
	Expires time.Time    `json:"expires,omitzero"` // zero if the lease lasts for one command
	PID     platform.PID `json:"pid,omitempty"`    // of the stet process that runs that command
}

// IsExpired reports whether Expires is set and has passed.
func (l *Lease) IsExpired() bool { return !l.Expires.IsZero() && !time.Now().Before(l.Expires) }

func (l *Lease) String() string {
	duration := fmt.Sprintf("while process %d runs", l.PID)
	if l.IsExpired() {
		duration = "and expired at " + l.Expires.Local().Format(time.DateTime)
	} else if l.PID == 0 {
		duration = "until " + l.Expires.Local().Format(time.DateTime)
	}
	since := l.Since.Local().Format(time.DateTime)
	return fmt.Sprintf("held by %q on %s for %q, since %s, %s", l.Owner, l.Host, l.Purpose, since, duration)
}

// HeldError is returned if another owner holds the lock.
type HeldError struct{ Holder *Lease }

func (e *HeldError) Error() string { return "the lock is " + e.Holder.String() }

// Hint tells the user how to proceed.
func (e *HeldError) Hint() string {
	if e.Holder.IsExpired() {
		return "add --force to reclaim it"
	}
	return "wait until it is released; its holder can proceed by passing the same --owner, " +
		"and --force reclaims only an expired lock"
}

func getFilePath(location *workspace.Location, name string) string {
	return workspace.StateFile{Dir: leaseDirectory, Name: name}.Path(location.Workspace)
}

// newFileLock opens its file read-only, because a process inside a run cannot write to the store.
func newFileLock(location *workspace.Location, name string) *flock.Flock {
	return flock.New(getFilePath(location, name), flock.SetFlag(os.O_RDONLY))
}

// Read returns the lease of the workspace at location, which may have expired, and whether there is one.
func Read(location *workspace.Location) (*Lease, bool, error) {
	if location.Workspace == nil {
		return nil, false, nil
	}
	path := getFilePath(location, holderFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, fmt.Errorf("read the lock: %w", err)
	}
	var lease Lease
	if err := json.Unmarshal(data, &lease); err != nil || lease.Owner == "" {
		return nil, false, fmt.Errorf("%s %w", path, errDamaged)
	}
	if lease.PID != 0 {
		livenessLock := newFileLock(location, livenessLockFile)
		isHolderDead, err := livenessLock.TryRLock()
		if isHolderDead || err != nil {
			return nil, false, errors.Join(err, livenessLock.Close())
		}
	}
	return &lease, true, nil
}

// Check returns a [HeldError] if an unexpired lease has an owner other than owner. It ignores a damaged lease, so
// that one cannot block a restore.
func Check(location *workspace.Location, owner string) error {
	lease, found, _ := Read(location)
	if found && !lease.IsExpired() && string(lease.Owner) != owner {
		return &HeldError{lease}
	}
	return nil
}

// Authorize is [Check], and also logs a refusal of command.
func Authorize(ctx context.Context, location *workspace.Location, owner, command string) error {
	err := Check(location, owner)
	logIfRefused(ctx, location, format.Text(owner), command, err)
	return err
}

// logIfRefused appends a refusal of command to the event log if err is a [HeldError].
func logIfRefused(ctx context.Context, location *workspace.Location, owner format.Text, command string, err error) {
	if _, isHeld := errors.AsType[*HeldError](err); isHeld {
		reason := format.Text(command + ": " + err.Error())
		event := store.Event{Kind: history.EventRefusal, Owner: owner, Reason: reason}
		_ = client.WriteStateFiles(ctx, location, nil, event)
	}
}
