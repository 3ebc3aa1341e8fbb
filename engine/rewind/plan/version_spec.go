package plan

import (
	"errors"
	"fmt"
	"os"

	"stet/engine/format"
	"stet/engine/namespace"
	"stet/engine/store"
	"stet/platform"
)

func (p *Plan) findInode(first, last *format.Entry) *InodeHistory {
	switch {
	case last == nil || len(p.inodes) == 0:
		return nil
	case first != nil && first.Before != nil:
		return p.inodes[first.Before.ID]
	case last.After != nil:
		return p.inodes[last.After.ID]
	}
	return nil
}

// WithMtime returns a copy of the version that has mtime, and remembers the recorded one. A version of anything but a
// regular file is returned unchanged.
func (v *VersionSpec) WithMtime(mtime platform.Time) *VersionSpec {
	if v.State == nil || v.State.Kind != platform.KindFile {
		return v
	}
	result, state := *v, *v.State
	if v.InlineContent == nil {
		result.OriginalMtime = &v.State.Mtime
	}
	state.Mtime = mtime
	result.State = &state
	return &result
}

// getContentRef returns the entry that captured the original content of id, or 0.
func (p *Plan) getContentRef(id namespace.ID) namespace.EntryRef {
	if node := p.Tree.Node(id); node.Has(namespace.FirstHasContent) {
		return node.First
	}
	return p.contentRefs[id]
}

// VersionSpec describes the state and content that a file must get, and the state in which the history left it.
type VersionSpec struct {
	State         *format.State // nil for a file that was created, or of which only the name is known
	IsPartial     bool          // State lacks extended attributes and the access time
	Capture       *format.Entry // the content is a prefix of this entry's capture
	LivePath      format.Path   // or a prefix of the file at this path
	IsRewritten   bool
	expected      *format.State
	isSpeculative bool // expected predates the change
	isCopy        bool // the version is restored to another directory
	Inode         *InodeHistory
	InlineContent []byte         // computed content, if it is not nil
	MergedFrom    *format.State  // the live file from which InlineContent was merged, or nil
	OriginalMtime *platform.Time // the recorded mtime, if State has a new one
}

// GetVersionSpec returns the version of the file id.
func (p *Plan) GetVersionSpec(id namespace.ID) *VersionSpec {
	node := p.Tree.Node(id)
	version := &VersionSpec{
		LivePath: p.livePaths[id], InlineContent: p.inlineContent[id], MergedFrom: p.merges[id].current,
		IsRewritten: node.Has(namespace.Rewritten), isCopy: p.isCopy,
	}
	ownFirst := p.entries.getEntry(node.First)
	reread := func(ref namespace.EntryRef) *format.Entry {
		if ref == node.First {
			return ownFirst
		}
		return p.entries.getEntry(ref)
	}
	first, last := ownFirst, reread(node.Last)
	version.Capture = reread(p.getContentRef(id))
	version.Inode = p.findInode(first, last)
	if version.Inode != nil && !node.Has(namespace.SeparateVersion) {
		if full := reread(version.Inode.first); first != nil && full != nil && first.Op.IsRename() &&
			p.isSameState(first.Before, full.Before) {
			first = full
		} else {
			first = getEarlierEntry(first, full)
		}
		version.Capture = getEarlierEntry(version.Capture, reread(version.Inode.capture))
		version.IsRewritten = version.IsRewritten || version.Inode.isRewritten
		if newest := reread(version.Inode.last); newest != nil && newest.Time > last.Time {
			last = newest
		}
	}
	if last != nil {
		version.expected, version.isSpeculative = last.After, p.isSpeculative(last)
	}
	if first != nil && first.Before != nil && !node.Has(namespace.Created) {
		version.State, version.IsPartial = first.Before, first.Op.IsRename()
		if version.IsPartial && version.Capture != nil {
			state, captured := version.State, version.Capture.Before
			state.Target, state.Xattrs, state.Atime = captured.Target, captured.Xattrs, captured.Atime
			version.IsPartial = false
		}
	}
	if state := p.states[id]; state != nil {
		version.State = state
	}
	return version
}

// isSpeculative reports whether entry was captured before an unobserved command, and its result was never recorded.
func (p *Plan) isSpeculative(entry *format.Entry) bool {
	return entry.Speculative && !entry.Op.IsRename() && entry.After != nil && entry.Before != nil &&
		p.isSameState(entry.After, entry.Before) && entry.After.Ctime == entry.Before.Ctime
}

func getEarlierEntry(a, b *format.Entry) *format.Entry {
	if a == nil || b != nil && b.Time < a.Time {
		return b
	}
	return a
}

// hasContent reports whether the version can be created at an empty path.
func (v *VersionSpec) hasContent() bool {
	switch {
	case v.State == nil:
		return false
	case v.State.Kind == platform.KindFile:
		return v.State.Size == 0 || v.Capture != nil || v.LivePath != ""
	}
	return v.State.Kind != platform.KindSymlink || v.State.Target != ""
}

// NewRecreateEntry returns the entry that records the recreation of the version by op.
func (v *VersionSpec) NewRecreateEntry(op format.Op) format.Entry {
	if v.MergedFrom != nil {
		return format.Entry{Op: op, OriginalID: &v.State.ID, Merged: true}
	}
	if v.State.Kind != platform.KindFile || v.isCopy {
		return format.Entry{Op: op, OriginalMtime: v.OriginalMtime}
	}
	return format.Entry{Op: op, OriginalID: &v.State.ID, OriginalMtime: v.OriginalMtime}
}

// IsStored reports whether the version's content comes from the store.
func (v *VersionSpec) IsStored() bool {
	return v.Capture != nil && v.State.Kind == platform.KindFile && v.State.Size > 0
}

// OpenContent opens the stored content of version. A missing object is reported as damage, because a retry cannot
// succeed.
func (p *Plan) OpenContent(version *VersionSpec) (*store.Content, error) {
	content, err := p.workspace.OpenContent(version.Capture)
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("the store %w: %w", store.ErrDamaged, err)
	}
	return content, err
}

// Verify checks the stored content of version against its hash.
func (p *Plan) Verify(version *VersionSpec) error {
	if !version.IsStored() {
		return nil
	}
	content, err := p.OpenContent(version)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = content.Verify()
	return err
}
