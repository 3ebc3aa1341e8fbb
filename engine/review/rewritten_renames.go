package review

import "stet/engine/format"

// trackReplacement links the file of a rename-over entry to the file of the next entry at that path.
func (t *tree) trackReplacement(f *file, entry *format.Entry) {
	if entry.Op == format.OpRenameOver {
		t.replaced[entry.Path] = f
	} else if replaced := t.replaced[entry.Path]; replaced != nil && replaced != f {
		delete(t.replaced, entry.Path)
		replaced.replacement = f
	}
}

// getFinalReplacement returns the last of the files that successively replaced f, as an editor's saves do, or f.
func (f *file) getFinalReplacement() *file {
	for f.replacement != nil {
		f = f.replacement
	}
	return f
}

// mergeRewrittenRenames turns the deletion and the addition of a file that was both renamed and rewritten into one
// rename with a loss. It follows classification, which depends on the path that the lost version had.
func (c Changes) mergeRewrittenRenames() Changes {
	deletions := map[*file]*Change{} // by final file
	for _, change := range c {
		if change.Status == Deleted && change.before != nil && change.before.getFinalReplacement().path != "" {
			deletions[change.before.getFinalReplacement()] = change
		}
	}
	if len(deletions) == 0 {
		return c
	}
	isMerged := map[*Change]bool{}
	for _, target := range c {
		source := deletions[target.after]
		// A cache directory is folded, which would hide a loss from outside it.
		if source == nil || target.Status != Added || len(target.losses) > 0 ||
			target.CacheDirectory != "" && source.CacheDirectory == "" {
			continue
		}
		target.Status, target.From, target.before = Renamed, source.Path, source.before
		target.Loss, target.losses = source.Loss, source.losses
		isMerged[source] = true
	}
	return c.Filter(func(change *Change) bool { return !isMerged[change] })
}
