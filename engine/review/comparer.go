package review

import (
	"cmp"
	"sync"

	"stet/engine/format"
	"stet/engine/history"
)

// Comparer compares the two versions of single changes. It is safe for concurrent use.
type Comparer struct {
	mu         sync.Mutex // guards the use of the content source
	getContent func() *contentSource
}

// NewComparer returns a comparer of the changes at or after since. It reads nothing before its first use.
func (r *Reviewer) NewComparer(since format.Timestamp) *Comparer {
	return &Comparer{getContent: sync.OnceValue(func() *contentSource { return r.newContentSourceSince(since) })}
}

// Compare returns the difference between the file before change and the file that change left.
func (c *Comparer) Compare(change *Change) (history.Difference, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	content := c.getContent()
	defer content.reader.Close()
	before, beforeErr := content.openBefore(change)
	after, afterErr := content.openAfter(change)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return history.Difference{}, err
	}
	return history.CompareVersions(before, after)
}

// newContentSourceSince follows files through all entries at or after since, because a later transaction may have
// captured what a change left.
func (r *Reviewer) newContentSourceSince(since format.Timestamp) *contentSource {
	later, _ := r.reader.ReadSummariesSince(since) // opening a version that could not be found reports the error
	entries, _ := r.reader.LoadChanges(later)
	return r.newContentSource(entries)
}
