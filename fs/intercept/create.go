package intercept

import (
	"regexp"
	"syscall"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// MakeNode records a new directory, symlink or special file, which perform creates.
func (i *Interceptor) MakeNode(tid platform.PID, at store.PathAt, perform func() error) (platform.Stat, error) {
	r := i.beginRequest(tid)
	defer r.end()
	return requireStatus(r.create(at, perform))
}

// Link records a new name for a file, which perform creates. from is nil for a file that has no name yet.
func (i *Interceptor) Link(
	tid platform.PID, from *store.PathAt, to store.PathAt, perform func() error,
) (platform.Stat, error) {
	if from != nil && i.isMisleadingProbe(tid, *from, to) {
		return platform.Stat{}, syscall.EXDEV
	}
	r := i.beginRequest(tid)
	defer r.end()
	return requireStatus(r.link(from, to, perform))
}

// requireStatus converts the result of an operation that must leave a file. A nil status becomes ENOENT.
func requireStatus(status *platform.Stat, err error) (platform.Stat, error) {
	if err != nil {
		return platform.Stat{}, err
	}
	if status == nil {
		return platform.Stat{}, syscall.ENOENT // removed concurrently in the backing directory
	}
	return *status, nil
}

func (r *request) link(from *store.PathAt, to store.PathAt, perform func() error) (*platform.Stat, error) {
	if from != nil {
		prepared, err := r.prepareLink(*from, to)
		if err != nil {
			return nil, err
		}
		return prepared.perform(to, perform)
	}
	status, err := r.create(to, perform)
	if status != nil {
		f := r.interceptor.files.lock(status.ID)
		defer r.interceptor.files.unlock(f)
		r.interceptor.handles.setFirstPath(f, to.Path)
	}
	return status, err
}

// checkCreate checks the rules for creating path.
func (r *request) checkCreate(path format.Path) error {
	if string(path) == r.interceptor.HiddenName() {
		r.trace(decisionRefused, format.OpCreate, path)
		return syscall.EPERM
	}
	return r.checkRules(format.OpCreate, path, nil)
}

// create records the new file that perform creates.
func (r *request) create(at store.PathAt, perform func() error) (*platform.Stat, error) {
	prepared, err := r.prepareCreate(at)
	if err != nil {
		return nil, err
	}
	return prepared.perform(at, perform)
}

func (r *request) prepareCreate(at store.PathAt) (*Prepared, error) {
	if err := r.checkCreate(at.Path); err != nil {
		return nil, err
	}
	if r.isUnrecordedPath(at.Path) {
		r.trace(decisionPassed, format.OpCreate, at.Path)
		return r.prepareTemporaryCreate(at.Path), nil
	}
	provenance := r.newProvenance(at.Path)
	intent, err := r.recordIntent(r.newEntry(format.OpCreate, at.Path))
	if err != nil {
		return nil, err
	}
	return newPrepared(intent, func(after *platform.Stat) {
		r.commitIntent(intent, after, func(f *fileState) { f.markCaptured(0) })
		if after != nil {
			r.interceptor.provenance.set(after.ID, provenance)
		}
	}), nil
}

func (r *request) prepareLink(from, to store.PathAt) (*Prepared, error) {
	source, err := from.Dir.Stat(from.Name)
	if err != nil {
		return nil, err
	}
	// A second name would allow changes to stet's own files.
	if err := r.checkRules(format.OpChmod, from.Path, &source); err != nil {
		return nil, err
	}
	if err := r.checkCreate(to.Path); err != nil {
		return nil, err
	}
	if r.isUnrecordedTemporary(from.Path, &source) && r.isUnrecordedPath(to.Path) {
		r.trace(decisionPassed, format.OpLink, to.Path)
		return &Prepared{}, nil
	}
	r.noteNewPath(to.Path, source.ID)
	r.interceptor.outsidePaths.add(from.Path)
	r.interceptor.outsidePaths.add(to.Path)
	r.interceptor.revalidateFile(&source)
	e := r.newEntry(format.OpLink, to.Path)
	e.From = from.Path
	intent, err := r.recordIntent(e)
	if err != nil {
		return nil, err
	}
	return newPrepared(intent, func(after *platform.Stat) { r.commitIntent(intent, after, nil) }), nil
}

// probeName matches the temporary names with which pnpm tests where it can make hard links.
var probeName = regexp.MustCompile(`^_tmp_\d+_[0-9a-f]+$`)

// isMisleadingProbe reports whether a link in the mount is a test by pnpm that must fail with EXDEV.
//
// pnpm uses the store in the home directory if it can link a file of the project to it, or to no directory at all. If
// the link succeeds only inside the mount, pnpm takes that for a separate disk and creates a second store there, and
// each side of the mount then rejects the node_modules that the other installed. The result is not misleading if the
// backing is a separate mount too, for a sandbox or as a container's volume.
func (i *Interceptor) isMisleadingProbe(tid platform.PID, from, to store.PathAt) bool {
	if !probeName.MatchString(from.Name) || !probeName.MatchString(to.Name) || !platform.SharesMountNamespace(tid) {
		return false
	}
	backing, backingErr := i.Tree().Backing.Stat(".")
	parent, parentErr := i.Tree().Backing.Stat("..")
	return backingErr == nil && parentErr == nil && backing.Mount == parent.Mount
}
