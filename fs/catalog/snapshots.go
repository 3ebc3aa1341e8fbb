package catalog

import (
	"iter"
	"maps"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
)

// PathSnapshot is the state of a path at a past time, and the history that records it.
type PathSnapshot struct {
	State  history.PathSnapshot
	Source *History
}

// overrides reports whether s is better evidence than other: a capture beats the live file, and a later capture.
func (s PathSnapshot) overrides(other PathSnapshot) bool {
	capture, otherCapture := s.State.Capture, other.State.Capture
	return capture != nil && (other.State.LivePath != "" || otherCapture != nil && capture.Time < otherCapture.Time)
}

// ScanSnapshots yields the state at timestamp of each path, at or below input, that has changed since.
func (c *Catalog) ScanSnapshots(input string, timestamp format.Timestamp) iter.Seq[PathSnapshot] {
	return func(yield func(PathSnapshot) bool) {
		foreign := map[format.Path]PathSnapshot{}
		for _, other := range c.LoadOthers() {
			for snapshot := range c.scanSnapshotsIn(other, input, timestamp) {
				path := c.TranslatePath(other, snapshot.State.Path)
				if previous, exists := foreign[path]; !exists || snapshot.overrides(previous) {
					foreign[path] = snapshot
				}
			}
		}
		for own := range c.scanSnapshotsIn(c.LoadOwn(), input, timestamp) {
			if snapshot, exists := foreign[own.State.Path]; exists && snapshot.overrides(own) {
				continue
			}
			delete(foreign, own.State.Path)
			if !yield(own) {
				return
			}
		}
		for _, path := range slices.Sorted(maps.Keys(foreign)) {
			if !yield(foreign[path]) {
				return
			}
		}
	}
}

func (c *Catalog) scanSnapshotsIn(source *History, input string, timestamp format.Timestamp) iter.Seq[PathSnapshot] {
	return func(yield func(PathSnapshot) bool) {
		path := c.ResolvePath(source, input)
		for state, err := range source.Reader().ScanPathAt(source.Summaries, path, timestamp) {
			if !c.ReportError(err) && !yield(PathSnapshot{state, source}) {
				return
			}
		}
	}
}
