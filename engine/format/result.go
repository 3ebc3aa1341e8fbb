package format

import "iter"

// A result is a copy of the file that an entry left. It is recorded and stored like a capture whose Before is that
// entry's After, so that hashing, verification, purge and expiry apply to it.

// resultSeqOffset is added to the Seq of an entry to form that of its result.
const resultSeqOffset Seq = 1 << 31

// ResultSeq returns the number of the result of the entry s.
func (s Seq) ResultSeq() Seq { return s | resultSeqOffset }

// SourceSeq returns the entry whose result is s, or s itself if it is an entry.
func (s Seq) SourceSeq() Seq { return s &^ resultSeqOffset }

// IsResult reports whether s is the number of a result.
func (s Seq) IsResult() bool { return s >= resultSeqOffset }

// NewResult returns the record of the result of source.
func NewResult(source *Entry) *Entry {
	return &Entry{
		Seq: source.Seq.ResultSeq(), Time: source.Time, Op: OpOverwrite, Path: source.Path,
		Before: source.After, Method: Copied,
	}
}

// EntriesAndResults is [Manifest.Entries], followed by the results. It ignores [ReadOptions.Filter].
func (m *Manifest) EntriesAndResults() iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for e := range m.AllEntries() {
			if !e.Pending && !yield(e) {
				return
			}
		}
	}
}

// indexResult indexes the result e. It has no done record, and does not reopen a manifest that has ended.
func (m *Manifest) indexResult(e *Entry, line lineRef) error {
	if err := e.Validate(m.roots); err != nil {
		return err
	}
	if !e.Seq.IsResult() || e.Method != Copied {
		return errInvalidRecord
	}
	lines := m.getOrCreateLines(e.Seq)
	lines.entry = line
	m.getOrCreatePage(e.Seq).setDone(e.Seq%pageSize, noLine)
	m.pages[e.Seq/pageSize].filteredMask |= 1 << (e.Seq % pageSize) // a result is no change
	return nil
}

// IsSameVersion reports whether s and other, which describe one file, show that it was not written in between.
// The ctime of a file with several links also changes through its other names.
func (s *State) IsSameVersion(other *State) bool {
	return s.Kind == other.Kind && s.Size == other.Size && s.Mtime == other.Mtime &&
		(s.Ctime == other.Ctime || s.Links > 1 || other.Links > 1)
}
