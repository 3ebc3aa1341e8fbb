package snapshot

import "stet/engine/format"

// addOutsideExchange notes entry, an exchange, if exactly one of its paths is in the workspace.
func (k *knownChanges) addOutsideExchange(entry *format.Entry) {
	if entry.From.IsExternal() == entry.Path.IsExternal() {
		return
	}
	path, exchangeTime := entry.From, entry.Time
	if path.IsExternal() {
		path = entry.Path
	}
	if _, isRepeated := k.outsideExchanges[path]; isRepeated {
		exchangeTime = 0
	}
	k.outsideExchanges[path] = exchangeTime
}

// countExit updates exitCount for entry, a rename.
func (i *inodeChanges) countExit(entry *format.Entry) {
	if entry.Path.IsExternal() {
		i.exitCount++
	}
	if entry.From.IsExternal() {
		i.exitCount--
	}
}

// hasKeptInode reports whether the inode that f has in the old tree is also in the new one.
func (f *file) hasKeptInode() bool {
	return f.old != nil && f.new != nil && isSameInode(&f.old.stat, &f.new.stat)
}

// findOutsideExchange returns when f or an ancestor was exchanged with a path outside the workspace, or 0.
func (k *knownChanges) findOutsideExchange(f *file) format.Timestamp {
	for ancestor := f; ancestor != nil && len(k.outsideExchanges) > 0; ancestor = ancestor.parent {
		if exchangeTime := k.outsideExchanges[ancestor.getPath()]; exchangeTime != 0 && !ancestor.hasKeptInode() {
			return exchangeTime
		}
	}
	return 0
}

// hasLeftWorkspace reports whether an entry moved f or an ancestor out of the workspace, and it has not returned.
func (k *knownChanges) hasLeftWorkspace(f *file) bool {
	for ancestor := f; ancestor != nil && ancestor.old != nil; ancestor = ancestor.parent {
		if inode := k.findInode(ancestor.old); inode != nil && inode.exitCount > 0 && !ancestor.hasKeptInode() {
			return true
		}
	}
	return k.findOutsideExchange(f) != 0
}

// wasExchangedIn reports whether f came into the workspace by a recorded exchange, and has no unrecorded write since.
func (k *knownChanges) wasExchangedIn(f *file) bool {
	exchangeTime := k.findOutsideExchange(f)
	return exchangeTime != 0 && !f.hasKeptInode() &&
		(f.new.isDirectory() || !f.new.stat.Mtime.Std().After(exchangeTime.Std()) || k.hasResult(f.new))
}

// wasMovedInWithAncestor reports whether f came into the workspace inside a directory whose move is recorded.
func (k *knownChanges) wasMovedInWithAncestor(f *file) bool {
	for ancestor := f.newParent; ancestor.new != nil; ancestor = ancestor.newParent {
		if inode := k.findInode(ancestor.new); inode != nil && inode.isMovedIn {
			return f.new.stat.Ctime.Std().Before(inode.firstTime.Std())
		}
	}
	return false
}
