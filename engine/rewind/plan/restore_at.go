package plan

import (
	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/engine/store"
	"stet/platform"
)

// pathSet is a set of paths, indexed by parent directory.
type pathSet map[format.Path]map[format.Path]bool

func (s pathSet) has(path format.Path) bool { return s[path.Parent()][path] }

func (s pathSet) add(path format.Path) {
	if s[path.Parent()] == nil {
		s[path.Parent()] = map[format.Path]bool{}
	}
	s[path.Parent()][path] = true
}

// selectAtTime selects the content that path, and everything below it, had at selection.At.
func (r *restorePlanner) selectAtTime(path format.Path) {
	var live []history.PathSnapshot
	recorded, found := pathSet{}, false
	for snapshot, err := range r.reader.ScanPathAt(r.usable, path, r.selection.At) {
		r.reportReading()
		r.planner.appends.Add(snapshot.FirstAppend)
		switch {
		case r.plan.Err() != nil:
			return
		case err != nil:
			r.entries.readErrors = append(r.entries.readErrors, err)
			continue
		case snapshot.Capture != nil:
			found = r.selectCapture(snapshot, path) || found
			delete(recorded, snapshot.Path) // only a directory that still exists is listed
		case snapshot.LivePath != "":
			live = append(live, snapshot)
		}
		recorded.add(snapshot.Path)
	}
	if !recorded.has(path) {
		live = append(live, history.PathSnapshot{Path: path, LivePath: path})
	}
	for _, snapshot := range live {
		if r.plan.Err() != nil {
			return
		}
		found = r.selectLiveFile(snapshot, recorded, snapshot.Path == path) || found
	}
	if !found {
		r.plan.AddProblem(path, ReasonMissing, "nothing is known to have been there at that time")
	}
}

func (r *restorePlanner) selectCapture(snapshot history.PathSnapshot, queryPath format.Path) bool {
	change := *snapshot.Capture
	if err := r.planner.validateEntry(change.Entry); err != nil {
		r.plan.AddProblem(change.Path, ReasonDamaged, err.Error())
		return true
	}
	change.QueryPath = snapshot.Path
	if !r.isSelectable(change, fileTrace{}, queryPath) {
		return false
	}
	if !r.planner.isPrefixOfCapture(change.Entry, snapshot.State) {
		r.plan.AddProblem(snapshot.Path, ReasonContentRemoved, history.ErrNoCopy.Error())
	} else if id := r.getDestination(snapshot.Path); id != namespace.None {
		r.planRecreate(id, change.Entry)
		if snapshot.State != change.Before {
			r.plan.states[id] = snapshot.State
		}
		if !change.Housekeeping || snapshot.Path == queryPath {
			r.tree.Node(id).Flags |= namespace.UserData
		}
	}
	return true
}

// selectLiveFile selects a file that has lost no content since selection.At. For a directory it also selects the
// children that are not in recorded.
func (r *restorePlanner) selectLiveFile(snapshot history.PathSnapshot, recorded pathSet, named bool) bool {
	stat, _ := r.disk.Stat(snapshot.LivePath)
	if stat == nil || !r.planner.isPermittedPath(snapshot.LivePath) ||
		r.selection.To != "" && snapshot.LivePath == r.selection.To && !named {
		return false
	}
	state, err := r.getLiveState(snapshot, stat)
	switch {
	case err != nil:
		r.plan.AddProblem(snapshot.Path, ReasonFailed, err.Error())
		return true
	case state == nil && !named && format.Timestamp(stat.ID.Birth) > r.selection.At:
		return false
	case state == nil:
		r.plan.AddProblem(snapshot.Path, ReasonContentRemoved, history.ErrNoCopy.Error())
		return true
	}
	if id := r.getDestination(snapshot.Path); id != namespace.None && r.tree.Node(id).First == 0 &&
		r.plan.livePaths[id] == "" {
		r.plan.states[id], r.plan.livePaths[id] = state, snapshot.LivePath
		r.tree.Node(id).Flags = namespace.Known | namespace.Recreate | namespace.UserData
		if disk.IsDirectory(stat) {
			r.tree.Node(id).Flags |= namespace.Directory
		}
		r.tree.SetSlot(id, namespace.None)
	}
	if disk.IsDirectory(stat) && (r.selection.To != "" || snapshot.LivePath != snapshot.Path) {
		names, err := r.disk.ReadNames(snapshot.LivePath)
		if err != nil {
			r.plan.AddProblem(snapshot.Path, ReasonFailed, err.Error())
		}
		for _, name := range names {
			if path := snapshot.Path.Join(name); !recorded.has(path) && r.plan.Err() == nil {
				child := history.PathSnapshot{Path: path, LivePath: snapshot.LivePath.Join(name)}
				r.selectLiveFile(child, recorded, false)
			}
		}
	}
	return true
}

// getLiveState returns the state at selection.At of the file that stat describes, or nil if it has changed since
// without an entry.
func (r *restorePlanner) getLiveState(snapshot history.PathSnapshot, stat *platform.Stat) (*format.State, error) {
	switch {
	case snapshot.State != nil && snapshot.State.Kind == stat.Kind() &&
		r.planner.isPrefixOfFile(snapshot.LivePath, stat, snapshot.State):
		return snapshot.State, nil
	case snapshot.State != nil, !disk.IsDirectory(stat) && toTimestamp(stat.Mtime) > r.selection.At &&
		toTimestamp(stat.Ctime) > r.selection.At:
		return nil, nil //nolint:nilnil // A nil state means that the file has changed.
	}
	at, err := r.disk.Resolve(snapshot.LivePath)
	if err != nil {
		return nil, err
	}
	return store.Describe(at, stat)
}
