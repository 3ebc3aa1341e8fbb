package review

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/onlycopy"
	"stet/platform"
)

func (r *Reviewer) newClassifier() *onlycopy.Classifier {
	classifier := onlycopy.NewClassifier(r.root)
	classifier.StoreDirectory = r.storeDirectory
	return classifier
}

// classifyLosses sets the Loss and the CacheDirectory of every change in lists.
func (r *Reviewer) classifyLosses(ctx context.Context, classifier *onlycopy.Classifier, lists []Changes) {
	for _, changes := range lists {
		r.addCacheMarkers(classifier.Caches(), changes)
	}
	// The session and its turns share most of their losses.
	candidateByFirst := map[*history.Change]*onlycopy.Candidate{}
	var candidates []*onlycopy.Candidate
	var losses []*Loss
	for _, changes := range lists {
		for _, change := range changes {
			change.CacheDirectory = classifier.Caches().Find(change.Path)
			for _, loss := range change.losses {
				if change.CacheDirectory != "" {
					loss.Class = onlycopy.Rebuildable
					continue
				}
				losses = append(losses, loss)
				if candidateByFirst[loss.First] == nil {
					candidate := r.newCandidate(loss)
					candidateByFirst[loss.First] = candidate
					candidates = append(candidates, candidate)
				}
			}
		}
	}
	classifier.Hints = listCopyHints(slices.Concat(lists...), candidates)
	classifier.Classify(ctx, candidates)
	for _, loss := range losses {
		loss.Class = candidateByFirst[loss.First].Class
	}
	for _, changes := range lists {
		for _, change := range changes {
			change.selectLoss()
		}
	}
}

// addCacheMarkers tells caches of the marker files that changes lost or added.
func (r *Reviewer) addCacheMarkers(caches *onlycopy.CacheDirectories, changes Changes) {
	for _, change := range changes {
		for _, loss := range change.losses {
			caches.AddMarker(loss.path, func() (io.ReadCloser, error) { return r.openLoss(loss) })
		}
		if change.Status == Added && change.after.kind == platform.KindFile {
			caches.AddMarker(change.Path, func() (io.ReadCloser, error) { return os.Open(change.Path.In(r.root)) })
		}
	}
}

// listCopyHints returns the paths at which changes left a file with the size of a candidate.
func listCopyHints(changes Changes, candidates []*onlycopy.Candidate) []format.Path {
	hasSize := map[int64]bool{}
	for _, candidate := range candidates {
		hasSize[candidate.Size] = true
	}
	var paths []format.Path
	for _, change := range changes {
		isKept := change.after != nil && !change.Path.IsExternal()
		if isKept && hasSize[change.after.getSize()] && change.CacheDirectory == "" {
			paths = append(paths, change.Path)
		}
	}
	return paths
}

func (r *Reviewer) newCandidate(loss *Loss) *onlycopy.Candidate {
	state := loss.Capture.Before
	candidate := &onlycopy.Candidate{
		Path: loss.path, Kind: state.Kind, Size: loss.Size(), IsRef: isRefDeletion(loss.Capture),
		Open: func() (io.ReadCloser, error) { return r.openLoss(loss) },
	}
	if loss.First == loss.Capture {
		candidate.Digest = loss.Capture.SHA256
	}
	if state.Kind == platform.KindSymlink {
		candidate.Size = int64(len(state.Target))
	}
	return candidate
}

// contentReader reads stored content, and closes it.
type contentReader struct {
	io.Reader
	close func()
}

func (r contentReader) Close() error {
	r.close()
	return nil
}

// openLoss does not verify the content as [history.Reader.OpenCaptured] does, which would read it twice.
func (r *Reviewer) openLoss(loss *Loss) (io.ReadCloser, error) {
	if state := loss.Capture.Before; state.Kind == platform.KindSymlink {
		return io.NopCloser(strings.NewReader(string(state.Target))), nil
	}
	content, err := r.workspace.OpenContent(loss.Capture.Entry)
	if err != nil {
		return nil, err
	}
	reader, err := content.NewReader()
	if err != nil {
		content.Close()
		return nil, err
	}
	return contentReader{Reader: io.LimitReader(reader, loss.Size()), close: content.Close}, nil
}

// markRestored sets IsRestored from the restores and undos other than txns, whose effect the replay includes.
// index is nil unless the caller has opened one.
func (r *Reviewer) markRestored(index *history.Index, txns history.Summaries, lists []Changes) error {
	lost := slices.Concat(lists...).Filter((*Change).IsOnlyCopy)
	var losses []*Loss
	for _, change := range lost {
		losses = append(losses, change.losses...)
	}
	if len(losses) == 0 {
		return nil
	}
	since := losses[0].Capture.Time
	for _, loss := range losses {
		since = min(since, loss.Capture.Time)
	}
	isReplayed := map[format.TxnID]bool{}
	for _, txn := range txns {
		isReplayed[txn.ID] = true
	}
	if index == nil {
		index = r.reader.OpenIndex()
	}
	later := index.Select(history.Selection{RewindsSince: since})
	err := index.Err()
	later = later.Filter(func(txn *history.Summary) bool { return txn.UndoneBy == "" && !isReplayed[txn.ID] })
	if len(later) == 0 {
		return err
	}
	byPath := map[format.Path][]*Loss{}
	for _, loss := range losses {
		byPath[loss.path] = append(byPath[loss.path], loss)
	}
	entries, _ := r.reader.LoadChanges(later) // what cannot be read stays lost
	for _, entry := range entries {
		for _, loss := range byPath[entry.Path] {
			loss.IsRestored = loss.IsRestored || isRestoredBy(loss, entry)
		}
	}
	for _, change := range lost {
		change.selectLoss()
	}
	return err
}

// isRestoredBy reports whether entry, of a restore or an undo at the path of loss, brought that version back.
func isRestoredBy(loss *Loss, entry *history.Change) bool {
	lost, left := loss.First.Before, entry.After
	if left == nil || entry.Time < loss.Capture.Time || entry.Op == format.OpChmod {
		return false
	}
	hasEqualMtime := left.Mtime == lost.Mtime || entry.OriginalMtime != nil && *entry.OriginalMtime == lost.Mtime
	return slices.Contains(entry.Summary.Undoes, loss.Capture.Txn) || left.Size == lost.Size && hasEqualMtime
}
