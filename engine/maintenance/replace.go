package maintenance

import (
	"stet/engine/format"
	"stet/engine/store"
	"stet/platform/failpoint"
)

// replacement is a file in dir, named old.Name + PartSuffix, that is to replace the object old.
type replacement struct {
	old      *store.Object
	digest   format.Digest // of the content; empty if unknown
	dir      store.ObjectDir
	encoding store.Encoding
}

// isInPlace reports whether renaming the new file overwrites the old one.
func (r *replacement) isInPlace() bool {
	return r.dir.Root == r.old.Dir.Root && r.encoding == r.old.Encoding
}

// replaceObjects syncs the new files, renames them, syncs the renames, and only then removes the old files.
func (t *task) replaceObjects(replacements []replacement) error {
	if len(replacements) == 0 {
		return nil
	}
	files, directories := store.SyncSet{}, store.SyncSet{}
	for _, r := range replacements {
		rootFiles := files.ForRoot(r.dir.Root)
		rootFiles.AddFile(r.dir.RelativePath() + "/" + r.old.Name + store.PartSuffix)
		rootFiles.SyncFilesystem = rootFiles.SyncFilesystem || r.encoding == store.EncodingChunked
		directories.ForRoot(r.dir.Root).AddDir(r.dir.RelativePath())
		directories.ForRoot(r.dir.Root).AddDir(store.ObjectsDir)
	}
	err := files.Sync()
	var superseded []replacement
	for _, r := range replacements {
		if err == nil {
			err = t.renameReplacement(r)
		}
		if err != nil {
			_ = t.remover.RemoveFile(r.dir, r.old.Name, store.PartSuffix, r.digest)
		} else if !r.isInPlace() {
			superseded = append(superseded, r)
		}
	}
	if err != nil || len(superseded) == 0 {
		return err
	}
	if err := directories.Sync(); err != nil {
		return err
	}
	for _, r := range superseded {
		if err := t.remover.RemoveFile(r.old.Dir, r.old.Name, r.old.Encoding, r.digest); err != nil {
			return err
		}
	}
	return nil
}

// renameReplacement gives the new file of r its final name.
func (t *task) renameReplacement(r replacement) (err error) {
	if r.isInPlace() {
		r.old.Stat, err = r.dir.Stat(r.old.FileName())
		if err == nil {
			t.remover.PrepareUnlink(r.old, r.digest)
		}
	} else {
		err = t.remover.RemoveFile(r.dir, r.old.Name, r.encoding, "") // left by an interrupted attempt
	}
	if err != nil {
		return err
	}
	return failpoint.Run(stepReplace, func() error {
		return r.dir.Rename(r.old.Name+store.PartSuffix, r.dir.Dir, r.old.Name+string(r.encoding), 0)
	})
}

// removePartFile removes the temporary file or directory of object, if there is one.
func (t *task) removePartFile(object *store.Object) error {
	return t.remover.RemoveFile(object.Dir, object.Name, store.PartSuffix, "")
}
