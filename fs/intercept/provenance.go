package intercept

import (
	"sync"
	"time"

	"stet/engine/format"
	"stet/platform"
	"stet/policy"
)

// provenanceTable records when and by what kind of program files were added to protected roots. A file without a
// record has the zero provenance, which means that it existed before the session.
type provenanceTable struct {
	mutex       sync.Mutex
	byFile      map[platform.FileID]policy.Provenance
	byDirectory map[format.Path]policy.Provenance // for all descendants of a directory that was moved into a root
}

func (t *provenanceTable) get(path format.Path, id platform.FileID) policy.Provenance {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if provenance, ok := t.byFile[id]; ok {
		return provenance
	}
	for directory, provenance := range t.byDirectory {
		if path.IsWithin(directory) {
			return provenance
		}
	}
	return policy.Provenance{}
}

func (t *provenanceTable) set(id platform.FileID, provenance policy.Provenance) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if provenance.Origin == policy.Preexisting {
		delete(t.byFile, id)
	} else {
		t.byFile[id] = provenance
	}
}

// setRenamed sets the provenance of the file that was renamed to path, and for a directory that of its descendants.
func (t *provenanceTable) setRenamed(path format.Path, status *platform.Stat, provenance policy.Provenance) {
	t.set(status.ID, provenance)
	if status.Kind() == platform.KindDir && provenance.Origin != policy.Preexisting {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		t.byDirectory[path] = provenance
	}
}

func (t *provenanceTable) removeDirectory(path format.Path) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	delete(t.byDirectory, path)
}

// changeID moves the record of the file from to the file to.
func (t *provenanceTable) changeID(from, to platform.FileID) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if provenance, ok := t.byFile[from]; ok {
		delete(t.byFile, from)
		t.byFile[to] = provenance
	}
}

// newProvenance returns the provenance of a file that is about to be created at path. It inspects the caller now,
// because the caller may exit before the commit.
func (r *request) newProvenance(path format.Path) policy.Provenance {
	if !r.isProtected(path) {
		return policy.Provenance{}
	}
	if r.caller.isGeneralPurpose() {
		return policy.Provenance{Time: time.Now(), Origin: policy.CreatedByGeneralPurpose}
	}
	return policy.Provenance{Time: time.Now(), Origin: policy.CreatedByTool}
}

// getRenamedProvenance returns the provenance of a file after a rename. A file that replaces another inherits its
// provenance, and therefore its protection.
func (r *request) getRenamedProvenance(from, to format.Path, src, target *platform.Stat) policy.Provenance {
	switch {
	case target != nil:
		return r.interceptor.provenance.get(to, target.ID)
	case r.isProtected(from):
		return r.interceptor.provenance.get(from, src.ID)
	}
	return r.newProvenance(to)
}
