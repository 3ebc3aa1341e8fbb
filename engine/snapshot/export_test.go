package snapshot

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// findNode returns the node at path, or nil and the reason why the index has none.
func (x *index) findNode(path format.Path) (*node, Reason) {
	var current *node
	for index := range x.top.list() {
		root := &x.top.nodes[index]
		if path.IsWithin(format.Path(root.name)) && (current == nil || root.name != ".") {
			current = root
		}
	}
	switch {
	case current == nil && path.IsExternal():
		return nil, ReasonOutside
	case current == nil:
		return nil, ReasonPending
	case current.name == string(path):
		return current, ""
	}
	relativePath := string(path)
	if current.name != "." {
		relativePath = strings.TrimPrefix(relativePath[len(current.name):], "/")
	}
	for name := range strings.SplitSeq(relativePath, "/") {
		child := current.dir.find(name)
		if child == nil {
			return nil, cmp.Or(current.gap, ReasonPending)
		}
		current = child
	}
	return current, ""
}

// FindGaps compares the live file at path, and its descendants, with the index. It returns the first [MaxGaps] whose
// removal now could not be undone, so none if path is covered or does not exist. It does not wait for a scan.
func (s *Scanner) FindGaps(ctx context.Context, path format.Path) (gaps []Gap, err error) {
	if err := s.load(); err != nil {
		return nil, err
	}
	if s.writer.Tree == nil {
		return nil, nil
	}
	at, err := s.writer.Tree.Open(path)
	if err != nil {
		return nil, store.IgnoreNotExist(err)
	}
	defer at.Dir.Close()
	storePaths := listStorePaths(s.writer.Workspace, s.writer.Tree)
	s.mu.RLock()
	defer s.mu.RUnlock()
	getPath := func(entry *platform.WalkEntry) format.Path {
		if entry.Path == "." {
			return at.Path
		}
		return at.Path.Join(entry.Path)
	}
	addGap := func(entry *platform.WalkEntry, reason Reason) {
		gaps = append(gaps, Gap{Path: getPath(entry), Reason: reason, Bytes: format.StateOf(&entry.Stat).Size})
	}
	err = at.Dir.Walk(at.Name, platform.Visitor{
		Enter: func(entry *platform.WalkEntry) error {
			if len(gaps) >= MaxGaps || slices.Contains(storePaths, getPath(entry)) {
				return fs.SkipDir
			}
			if reason := s.index.explainGap(getPath(entry), &entry.Stat); reason != "" {
				addGap(entry, reason)
				return fs.SkipDir
			}
			return ctx.Err()
		},
		HandleReadError: func(entry *platform.WalkEntry, err error) error {
			if !isNotFound(err) {
				addGap(entry, ReasonUnreadable)
			}
			return nil
		},
	})
	return gaps, err
}

// explainGap returns why the index does not cover the live file at path, which stat describes, or "" if it does.
func (x *index) explainGap(path format.Path, stat *platform.Stat) Reason {
	n, reason := x.findNode(path)
	switch {
	case n == nil:
		return reason
	case n.gap != "":
		return n.gap
	case n.isDirectory() && stat.Kind() == platform.KindDir:
		return ""
	case !n.hasContent() || n.isRacy || !isSameVersion(&n.stat, stat):
		return ReasonPending
	}
	return ""
}
