package snapshot

import "stet/platform/failpoint"

// The I/O steps at which a test can inject a fault.
const (
	stepWritePack failpoint.Name = "snapshot.write-pack"
	stepSaveIndex failpoint.Name = "snapshot.save-index"
	stepRelease   failpoint.Name = "snapshot.release"
)
