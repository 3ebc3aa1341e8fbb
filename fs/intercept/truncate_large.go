package intercept

import (
	"errors"
	"sync"
	"sync/atomic"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/platform"
)

// truncateByReplacement truncates a large file to 0 bytes without copying it: the file moves into the store, and an
// empty file replaces it. If another descriptor or link would reveal that, it only updates status and reports false.
// The caller holds h.state.mutex.
func (r *request) truncateByReplacement(h *Handle, status *platform.Stat) (swapped bool, err error) {
	f := h.state
	isExclusive := func() bool { return f.handleCount == 1 && h.file.ProbeOpeners() == platform.NotShared }
	if status.Links != 1 || h.file.ProbeOpeners() == platform.SharingUnknown {
		return false, nil
	}
	becameExclusive := f.waitUntil(isExclusive)
	*status, err = h.file.Stat()
	if err != nil || !becameExclusive || status.Links != 1 || status.Size == 0 {
		return false, err
	}
	entry, err := r.newEditEntry(f, edit{op: format.OpTruncate}, h.newEditTarget(status))
	if err != nil {
		return false, err
	}
	manifest, process, err := r.getManifest(&entry)
	if err != nil {
		return false, err
	}
	replacement, err := r.interceptor.createReplacement(entry.Before, h.flags)
	if err != nil {
		return false, nil //nolint:nilerr // The caller falls back to a copy.
	}
	r.interceptor.swapMutex.Lock()
	defer r.interceptor.swapMutex.Unlock()
	var intent *journal.Intent
	if isExclusive() {
		capture := func(at store.PathAt) (*journal.Intent, error) { return manifest.CaptureByLink(entry, process, at) }
		intent = r.interceptor.installReplacement(replacement, status, entry.Path, capture)
	}
	if intent == nil {
		replacement.remove()
		return false, nil
	}
	r.trace(decisionCaptured, entry.Op, entry.Path)
	err = h.file.ReplaceDescriptor(replacement.file)
	if err == nil {
		*status, err = h.file.Stat()
	}
	previousID := r.interceptor.files.changeID(f, replacement.id)
	r.interceptor.provenance.changeID(previousID, replacement.id)
	f.delta = nil
	r.setLastWriter(f, intent, status)
	f.markCaptured(0)
	return true, err
}

// replacementFile is an empty file in the store with the metadata of the file that it will replace.
type replacementFile struct {
	file platform.File
	at   store.PathAt
	id   platform.FileID
}

func (r *replacementFile) remove() {
	_ = r.file.Close()
	_ = r.at.Dir.Unlink(r.at.Name)
}

func (i *Interceptor) createReplacement(state *format.State, flags int) (*replacementFile, error) {
	scratch, at, err := i.writer.CreateScratchFile()
	if err != nil {
		return nil, err
	}
	replacement := &replacementFile{file: scratch, at: at}
	reopened, err := scratch.Reopen(flags)
	if err == nil {
		err = errors.Join(scratch.ReplaceDescriptor(reopened), scratch.Chown(state.UID, state.GID))
	}
	for _, xattr := range state.Xattrs {
		err = errors.Join(err, at.Dir.SetXattr(at.Name, platform.Xattr{Name: string(xattr.Name), Value: xattr.Value}))
	}
	err = errors.Join(err, scratch.Chmod(state.Mode), scratch.SetTimes(state.Atime, platform.TimeNow))
	err = errors.Join(err, at.Dir.SetFlags(at.Name, state.Flags))
	status, statErr := scratch.Stat()
	replacement.id = status.ID
	if err != nil || statErr != nil {
		replacement.remove()
		return nil, errors.Join(err, statErr)
	}
	return replacement, nil
}

// installReplacement captures the file with the given status at path, and renames the replacement over it. It returns
// nil on failure.
func (i *Interceptor) installReplacement(
	replacement *replacementFile, status *platform.Stat, path format.Path,
	capture func(store.PathAt) (*journal.Intent, error),
) *journal.Intent {
	at, err := i.Tree().Open(path)
	if err != nil {
		return nil
	}
	defer at.Dir.Close()
	parent, parentErr := at.Dir.Stat(".")
	current, err := at.Dir.Stat(at.Name)
	if err != nil || parentErr != nil || current.ID != status.ID {
		return nil
	}
	intent, err := capture(at)
	if err != nil {
		return nil
	}
	rename := func() error { return replacement.at.Dir.Rename(replacement.at.Name, at.Dir, at.Name, 0) }
	if err := i.inodes.swapInodes(status.ID, replacement.id, rename); err != nil {
		intent.Abort()
		return nil
	}
	_ = at.Dir.SetTimes(".", platform.TimeOmit, parent.Mtime)
	return intent
}

// inodeRemap makes the mount report a replacement file with the ID of the file that it replaced. The two exchange inode
// numbers, so that the numbers stay unique when the old inode is reused.
type inodeRemap struct {
	isUsed  atomic.Bool
	mutex   sync.RWMutex
	numbers map[inode]uint64
	births  map[platform.FileID]int64
}

type inode struct{ dev, ino uint64 }

// RemapInode converts status from its form in the backing directory to the form that the mount reports.
func (i *Interceptor) RemapInode(status *platform.Stat) {
	if remap := &i.inodes; remap.isUsed.Load() {
		remap.mutex.RLock()
		status.ID = remap.mapID(status.ID)
		remap.mutex.RUnlock()
	}
}

func (m *inodeRemap) mapID(id platform.FileID) platform.FileID {
	if birth, ok := m.births[id]; ok {
		id.Birth = birth
	}
	if number, ok := m.numbers[inode{id.Dev, id.Ino}]; ok {
		id.Ino = number
	}
	return id
}

// swapInodes calls perform, which replaces the file old, and exchanges the two inode numbers atomically with it.
func (m *inodeRemap) swapInodes(old, replacement platform.FileID, perform func() error) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !m.isUsed.Swap(true) {
		m.numbers, m.births = map[inode]uint64{}, map[platform.FileID]int64{}
	}
	if err := perform(); err != nil {
		return err
	}
	original, unused := m.mapID(old), m.mapID(replacement)
	m.numbers[inode{replacement.Dev, replacement.Ino}], m.births[replacement] = original.Ino, original.Birth
	m.numbers[inode{old.Dev, old.Ino}] = unused.Ino
	delete(m.births, old)
	return nil
}
