package plan

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"stet/engine/format"
	"stet/engine/namespace"
	"stet/engine/rewind/gitdir"
	"stet/platform"
)

// objectDatabase answers whether a repository has an object once the undo has added the missing ones.
type objectDatabase struct {
	planner     *planner
	root        format.Path
	packIndexes []io.ReaderAt
	openFiles   []platform.File
}

func (p *planner) openObjectDatabase(repo *repository) *objectDatabase {
	db := &objectDatabase{planner: p, root: p.tree.CurrentPath(repo.dir)}
	packDirectory := db.root.Join("objects/pack")
	names, _ := p.disk.ReadNames(packDirectory)
	for _, name := range names {
		at, err := p.disk.Resolve(packDirectory.Join(name))
		if err != nil || !strings.HasSuffix(name, ".idx") {
			continue
		}
		if file, err := at.Dir.OpenReadOnly(at.Name); err == nil {
			db.packIndexes, db.openFiles = append(db.packIndexes, file), append(db.openFiles, file)
		}
	}
	for _, id := range repo.getGroup(gitdir.Component{Kind: gitdir.Objects}).members {
		if p.tree.Node(id).Will(namespace.Recreate) && strings.HasSuffix(p.tree.Name(id), ".idx") {
			content, _ := p.readOriginalContent(id) // an unreadable index provides no object
			db.packIndexes = append(db.packIndexes, bytes.NewReader(content))
		}
	}
	return db
}

func (db *objectDatabase) close() {
	for _, file := range db.openFiles {
		_ = file.Close()
	}
}

func (db *objectDatabase) contains(object gitdir.ObjectID) bool {
	for _, packIndex := range db.packIndexes {
		if gitdir.PackContains(packIndex, object) {
			return true
		}
	}
	p := db.planner
	if stat, _ := p.disk.Stat(db.root.Join(object.LoosePath())); stat != nil {
		return true
	}
	id := p.tree.Find(db.root)
	for name := range strings.SplitSeq(object.LoosePath(), "/") {
		id = p.tree.LookupSlot(id, name)
		if id == namespace.None {
			return false
		}
	}
	return p.tree.Node(id).Will(namespace.Recreate)
}

// checkReferencedObjects blocks each ref and worktree of repo that would return naming an object that is gone.
func (p *planner) checkReferencedObjects(repo *repository) {
	root := p.tree.CurrentPath(repo.dir)
	config := p.readFile(root.Join("config"))
	hasOtherSources := gitdir.IsPartialClone(config) || len(p.readFile(root.Join("objects/info/alternates"))) > 0
	objectsUnavailable := len(repo.getGroup(gitdir.Component{Kind: gitdir.Objects}).missing) > 0
	if !repo.hasNewerObjects && !objectsUnavailable || hasOtherSources {
		return
	}
	db := p.openObjectDatabase(repo)
	defer db.close()
	check := func(group *atomicGroup, path format.Path, objects []gitdir.ObjectID) {
		for _, object := range objects {
			if group.cause.Reason == "" && !db.contains(object) {
				detail := fmt.Sprintf("it names object %s, which git has pruned", object)
				group.block(Problem{path, ReasonContentRemoved, detail})
			}
		}
	}
	before, current := p.readPackedRefs(repo)
	for _, group := range repo.listGroups() {
		if ref := group.component.Name; group.kind == kindGitRef && before[ref] != current[ref] {
			check(group, root.Join("packed-refs"), gitdir.ParseObjectIDs([]byte(before[ref])))
		}
		check(group, root.Join("packed-refs"), gitdir.ParseObjectIDs([]byte(repo.packedLines[group.component.Name])))
		for _, id := range group.members {
			node := p.tree.Node(id)
			if group.kind != kindGitDirectory &&
				node.Will(namespace.Recreate|namespace.Revert) && !node.Has(namespace.Directory) {
				check(group, p.tree.CurrentPath(id), p.listReferencedObjects(group, id, gitdir.ParseHashSize(config)))
			}
		}
	}
}

// listReferencedObjects returns the objects that the original content of id, a member of group, requires.
func (p *planner) listReferencedObjects(group *atomicGroup, id namespace.ID, hashSize int) []gitdir.ObjectID {
	content, _ := p.readOriginalContent(id) // verifyGroupContent has reported unreadable content
	switch name := p.tree.Name(id); {
	case group.kind == kindGitRef || name == "HEAD":
		return gitdir.ParseObjectIDs(content)
	case name == "index":
		return gitdir.ParseIndexObjectIDs(content, hashSize)
	}
	return nil
}
