package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/engine/store"
	"stet/platform"
)

// readFile returns the content of the regular file at path, or nil if it cannot be read.
func (p *planner) readFile(path format.Path) []byte {
	stat, _ := p.disk.Stat(path)
	at, err := p.disk.Resolve(path)
	if err != nil || stat == nil || stat.Kind() != platform.KindFile {
		return nil
	}
	file, err := at.Dir.OpenReadOnly(at.Name)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	content, _ := io.ReadAll(io.NewSectionReader(file, 0, stat.Size))
	return content
}

// readOriginalContent returns the content that id had before the transactions. It is empty for a created file.
func (p *planner) readOriginalContent(id namespace.ID) ([]byte, error) {
	version := p.plan.GetVersionSpec(id)
	switch {
	case version.State == nil || version.State.Size == 0:
		return nil, nil
	case version.Capture == nil:
		content := p.readFile(p.tree.CurrentPath(id))
		return content[:min(int64(len(content)), version.State.Size)], nil
	}
	captured, err := p.reader.OpenCaptured(version.Capture)
	if err != nil {
		return nil, err
	}
	return captured.ReadPrefix(version.State.Size)
}

func describeRemovedContent(entry *format.Entry) string {
	switch entry.Removal {
	case format.Expired:
		return fmt.Sprintf("its content in %s has expired", entry.Txn)
	case format.NotCovered:
		return entry.Removal.Explain()
	case format.MovedBack:
		return fmt.Sprintf("its content in %s was moved back earlier, for lack of disk space", entry.Txn)
	}
	return fmt.Sprintf("its content in %s was %s", entry.Txn, entry.Removal)
}

// matchesVersion reports whether the file at path, which stat describes, already is version. It ignores the owner,
// because only root can restore that.
func (p *planner) matchesVersion(path format.Path, stat *platform.Stat, version *VersionSpec) bool {
	if stat == nil || version.State == nil {
		return false
	}
	current := format.StateOf(stat)
	current.UID, current.GID = version.State.UID, version.State.GID
	if p.plan.isResumed && current.Kind == platform.KindFile && (version.IsStored() || current.Size == 0) {
		current.Mtime = version.State.Mtime // an interrupted command may not have recorded the mtime that it assigned
	}
	at, err := p.disk.Resolve(path)
	switch {
	case err != nil || !p.plan.isSameState(current, version.State):
		return false
	case current.Kind == platform.KindSymlink && !version.IsPartial:
		target, err := at.Dir.Readlink(at.Name)
		return err == nil && format.Text(target) == version.State.Target
	case !version.IsStored() || version.Capture.Removal == format.MovedBack:
		return current.Rdev == version.State.Rdev
	}
	file, err := at.Dir.OpenReadOnly(at.Name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	actual := sha256.New()
	_, err = io.Copy(actual, io.NewSectionReader(file, 0, current.Size))
	return err == nil && format.Digest(hex.EncodeToString(actual.Sum(nil))) == p.getDigest(version)
}

// getDigest returns the hash of the stored content of version, or "" if that cannot be read.
func (p *planner) getDigest(version *VersionSpec) format.Digest {
	if version.Capture.SHA256 != "" && version.Capture.Before.Size == version.State.Size {
		return version.Capture.SHA256
	}
	captured, err := p.reader.OpenCaptured(version.Capture)
	if err != nil {
		return ""
	}
	captured.Size = version.State.Size
	digest, err := captured.ComputeDigest()
	if err != nil {
		return ""
	}
	return digest
}

// hasDifferentMetadata reports whether the metadata of the file at path, which stat describes, differs from that of
// version.
func (p *planner) hasDifferentMetadata(path format.Path, stat *platform.Stat, version *VersionSpec) bool {
	if !p.plan.isSameState(format.StateOf(stat), version.State) || stat.Flags != version.State.Flags ||
		!disk.IsDirectory(stat) && !p.plan.hasSameMtime(format.StateOf(stat), version.State) {
		return true
	}
	at, err := p.disk.Resolve(path)
	if err != nil || version.IsPartial {
		return false
	}
	current, err := store.Describe(at, stat)
	return err == nil && !format.HasSameXattrs(current.Xattrs, version.State.Xattrs)
}

// isPrefixOfCapture reports whether the content of the state previous is a prefix of the capture in body.
func (p *planner) isPrefixOfCapture(body *format.Entry, previous *format.State) bool {
	if previous.Kind != platform.KindFile || body.Before.Size == previous.Size {
		return true
	}
	v, err := p.reader.OpenCaptured(body)
	return err != nil || p.appends.IsPrefix(previous, v, v.Size) // reading the capture reports the error
}

// isPrefixOfFile reports whether the content of the state previous is a prefix of the file at path, which stat
// describes.
func (p *planner) isPrefixOfFile(path format.Path, stat *platform.Stat, previous *format.State) bool {
	if stat.Kind() != platform.KindFile {
		return true
	}
	at, err := p.disk.Resolve(path)
	if err != nil {
		return false
	}
	return p.appends.IsPrefix(previous, lazyReader{at}, stat.Size)
}

// lazyReader opens its file only when it is read.
type lazyReader struct{ at store.PathAt }

func (r lazyReader) ReadAt(data []byte, off int64) (int, error) {
	file, err := r.at.Dir.OpenReadOnly(r.at.Name)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	return file.ReadAt(data, off)
}

// keepCurrentContent reverts id except for its content, which stays as in actual. Truncating it would produce a version
// that never existed.
func (p *planner) keepCurrentContent(id namespace.ID, version *VersionSpec, actual *format.State) {
	if p.groups[id] != nil {
		p.skip(id, ReasonContentRemoved, history.ErrNoCopy.Error())
		return
	}
	version.State = new(*version.State)
	version.State.Size, version.State.Mtime = actual.Size, actual.Mtime
	p.plan.states[id] = version.State
	p.plan.AddProblem(p.tree.OriginalPath(id), ReasonContentRemoved, history.ErrNoCopy.Error())
}
