package journal_test

import (
	"os"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/journal"
)

func TestPowerFailureNeverLosesMovedFile(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"no manifest":    os.Remove,
		"empty manifest": func(path string) error { return os.Truncate(path, 0) },
		"torn line":      func(path string) error { return os.Truncate(path, 220) },
	} {
		t.Run(name, func(t *testing.T) {
			f := enginetest.NewFixture(t)
			manifestPath := f.GetManifestPath(f.CaptureDeletion("f", originalContent))
			f.Crash(func() { f.Check(damage(manifestPath)) })
			enginetest.ExpectEqual(t, "the recovery", f.Writer.Recovered(), journal.Recovery{Found: 1})
			found := f.ReadSummaries()[0]
			enginetest.ExpectEqual(t, "the kind", found.Kind, format.TxnFound)
			f.ExpectContents(found.ID, originalContent)
		})
	}
}

func TestTruncatedCopyIsRecordedAsLost(t *testing.T) {
	f, id := beginWithFile(t)
	f.Overwrite(format.Entry{Path: "f"}, 0, "new")
	f.End()
	objectPath := f.GetObjectPath(id, "1")
	f.Crash(func() { f.Check(os.Truncate(objectPath, 0)) })
	enginetest.ExpectEqual(t, "the recovery", f.Writer.Recovered(), journal.Recovery{Lost: 1})
	f.ExpectContents(id, nil)
}

func TestTruncatedMovedFileIsRecordedAsFound(t *testing.T) {
	f := enginetest.NewFixture(t)
	id := f.CaptureDeletion("f", originalContent)
	objectPath := f.GetObjectPath(id, "1")
	f.Crash(func() { f.Check(os.Truncate(objectPath, 3)) })
	enginetest.ExpectEqual(t, "the recovery", f.Writer.Recovered(), journal.Recovery{Found: 1, Lost: 1})
	f.ExpectContents(id, nil)
	f.ExpectContents(f.ReadSummaries()[0].ID, originalContent[:3])
}
