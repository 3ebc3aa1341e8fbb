package maintenance_test

import (
	"testing"

	"stet/engine/enginetest"
)

func TestBacklogIsLargeOnlyWhileMuchAwaitsHashing(t *testing.T) {
	f := enginetest.NewFixture(t)
	f.CaptureDeletion("small", oldContent)
	enginetest.ExpectEqual(t, "HasLargeBacklog with a small file", f.Scheduler.HasLargeBacklog(), false)
	f.CaptureDeletion("large", make([]byte, 32*mib))
	enginetest.ExpectEqual(t, "HasLargeBacklog with a large file", f.Scheduler.HasLargeBacklog(), true)
	f.Finalize()
	enginetest.ExpectEqual(t, "HasLargeBacklog after hashing", f.Scheduler.HasLargeBacklog(), false)
}
