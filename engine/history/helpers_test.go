package history_test

import (
	"iter"
	"path/filepath"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/history"
)

// fixture records changes to a real directory, and reads the resulting history.
type fixture struct {
	tb       testing.TB
	recorder *enginetest.Recorder
	reader   *history.Reader
}

func newFixture(tb testing.TB) *fixture {
	tb.Helper()
	recorder := enginetest.NewRecorder(tb)
	return &fixture{tb, recorder, recorder.History()}
}

func (f *fixture) getCachePath() string {
	return filepath.Join(f.recorder.Writer.Workspace.Dir(), "summaries-10.cache")
}

// readContent takes the results of opening a version, and returns its content, or "(none)" for a missing file.
func (f *fixture) readContent(version *history.Version, err error) string {
	f.tb.Helper()
	f.recorder.Check(err)
	if version == nil {
		return "(none)"
	}
	content, err := version.ReadPrefix(version.Size)
	f.recorder.Check(err)
	return string(content)
}

// collectResults returns the values of a scan, and fails the test on an error.
func collectResults[T any](f *fixture, scan iter.Seq2[T, error]) (results []T) {
	f.tb.Helper()
	for result, err := range scan {
		f.recorder.Check(err)
		results = append(results, result)
	}
	return results
}
