package review

import (
	"cmp"
	"strings"

	"stet/engine/format"
	"stet/engine/history"
	"stet/platform"
)

// file is a file or a directory, which keeps its identity through renames.
type file struct {
	origin   format.Path // its path before the first entry; "" if an entry created it
	path     format.Path // its path after the last entry; "" if it was removed
	kind     platform.Kind
	children map[string]*file

	first, last *history.Change // nil for a directory that is only an ancestor
	capture     *history.Change // the first entry that destroyed its content
	replacement *file           // the file that was renamed over it
	isVisible   bool            // it has an entry that the user is shown
	isAltered   bool            // it has an entry other than a rename
}

func (f *file) getSize() int64 {
	if f.last.After == nil {
		return 0
	}
	return f.last.After.Size
}

// tree replays entries.
type tree struct {
	root   file
	files  []*file // those that have an entry, by the time of the first
	losses []*Loss
	filter visibilityFilter
	// hardLinks has the names that link entries created or used as their source, by inode.
	hardLinks map[platform.FileID][]*file
	// replaced has the files of rename-over entries by path, until the entry of the replacement.
	replaced map[format.Path]*file
}

// replay returns the tree after entries, which are in chronological order.
func replay(entries []*history.Change) *tree {
	t := &tree{
		filter: newVisibilityFilter(entries), hardLinks: map[platform.FileID][]*file{},
		replaced: map[format.Path]*file{},
	}
	for _, entry := range entries {
		t.apply(entry)
	}
	return t
}

// findParent returns the directory that holds path, the last component of path, and the origin that a file at path
// has unless an entry says otherwise.
func (t *tree) findParent(path format.Path) (parent *file, name string, origin format.Path) {
	parent = &t.root
	rest := string(path)
	for {
		name, remainder, hasMore := strings.Cut(rest, "/")
		start := len(path) - len(rest)
		origin := path[:start+len(name)]
		if parent.origin != "" && parent.origin != path[:start-1] {
			origin = parent.origin.Join(name)
		}
		if parent.children == nil {
			parent.children = map[string]*file{}
		}
		if !hasMore {
			return parent, name, origin
		}
		child := parent.children[name]
		if child == nil {
			child = &file{origin: origin}
			parent.children[name] = child
		}
		parent, rest = child, remainder
	}
}

// ensureFile returns the file at path, and its slot in its parent directory.
func (t *tree) ensureFile(path format.Path) (found *file, siblings map[string]*file, name string) {
	parent, name, origin := t.findParent(path)
	found = parent.children[name]
	if found == nil {
		found = &file{origin: origin}
		parent.children[name] = found
	}
	return found, parent.children, name
}

func (t *tree) apply(entry *history.Change) {
	switch entry.Op {
	case format.OpRefused, format.OpUnseen:
	case format.OpCreate, format.OpLink:
		parent, name, _ := t.findParent(entry.Path)
		created := &file{}
		parent.children[name] = created
		t.addEntry(created, entry)
		t.addHardLink(created, entry)
	case format.OpRename:
		moved, siblings, name := t.ensureFile(entry.From)
		delete(siblings, name)
		parent, name, _ := t.findParent(entry.Path)
		parent.children[name] = moved
		t.addEntry(moved, entry)
	case format.OpExchange:
		t.applyExchange(entry)
	default:
		changed, siblings, name := t.ensureFile(entry.Path)
		if changed.first == nil && entry.CreatedAt != 0 {
			changed.origin = ""
		}
		if entry.Op.IsRemoval() {
			delete(siblings, name)
		}
		t.addEntry(changed, entry)
		t.applyToHardLinks(changed, entry)
	}
}

func (t *tree) applyExchange(entry *history.Change) {
	source, sourceSiblings, sourceName := t.ensureFile(entry.From)
	target, targetSiblings, targetName := t.ensureFile(entry.Path)
	sourceSiblings[sourceName], targetSiblings[targetName] = target, source
	t.addEntry(source, entry)
	// The entry has the states of source alone.
	mirrored := *entry
	mirrored.Entry = &format.Entry{
		Txn: entry.Txn, Time: entry.Time, Op: entry.Op, Path: entry.From, From: entry.Path,
		Housekeeping: entry.Housekeeping, AgentState: entry.AgentState,
	}
	if target.last != nil {
		mirrored.After = target.last.After
	}
	t.addEntry(target, &mirrored)
}

func (t *tree) addEntry(f *file, entry *history.Change) {
	isVisible := t.filter.isVisible(entry)
	if f.first == nil {
		f.first = entry
		t.files = append(t.files, f)
	}
	if subject := entry.Subject(); subject != nil {
		f.kind = subject.Kind
	}
	if entry.Op.IsDestructive() {
		if isVisible && entry.DestroysData() && f.kind != platform.KindDir {
			t.addLoss(f, entry)
		}
		f.capture = cmp.Or(f.capture, entry)
	}
	t.trackReplacement(f, entry.Entry)
	f.last = entry
	f.isAltered = f.isAltered || entry.Op != format.OpRename
	f.isVisible = f.isVisible || isVisible
}

// addLoss records what capture destroyed, unless the replayed entries wrote it.
func (t *tree) addLoss(f *file, capture *history.Change) {
	loss := &Loss{Capture: capture, First: capture, path: cmp.Or(f.origin, capture.Path)}
	switch {
	case f.last != nil && isChangedBetween(f.last, capture):
	case f.origin == "" || f.capture != nil:
		return
	case f.first.Before != nil && f.first.Size() < capture.Size():
		loss.First = f.first
	}
	t.losses = append(t.losses, loss)
}

// isChangedBetween reports whether something else, such as the user's editor, changed a file between two entries.
func isChangedBetween(previous, next *history.Change) bool {
	left, found := previous.After, next.Before
	return previous.Txn != next.Txn && left != nil && (left.Size != found.Size || left.Mtime != found.Mtime)
}

// assignPaths sets the path of each file below directory. prefix is the path of directory with a slash, or "".
func assignPaths(directory *file, prefix string) {
	for name, child := range directory.children {
		path := string(child.origin)
		if child.last != nil {
			path = string(child.last.Path)
		}
		if rest, hasPrefix := strings.CutPrefix(path, prefix); !hasPrefix || rest != name {
			path = prefix + name
		}
		child.path = format.Path(path)
		if len(child.children) > 0 {
			assignPaths(child, path+"/")
		}
	}
}
