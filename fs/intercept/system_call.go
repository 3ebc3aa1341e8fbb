package intercept

import "stet/platform"

// CallKind is the kind of a system call that the guard has trapped.
type CallKind uint8

// The kinds of call.
const (
	CallUnlink CallKind = iota + 1
	CallRmdir
	CallRename        // Path becomes To
	CallOpen          // for writing, or to create
	CallTruncate      // to Size
	CallOverwrite     // any other way to destroy bytes in place
	CallMakeNode      // a directory, symlink, socket or special file
	CallLink          // To becomes a name of Path
	CallSetAttributes // mode, owner, times or extended attributes
	CallUnseen        // one that the guard could not inspect; it has no path
	CallUnmount       // of Mount; it has no path
	CallInherit       // no system call: Command is about to start with Path open, with Flags
)

// Privilege compares a caller's rights to files with those of the run's supervisor.
type Privilege uint8

// The results of that comparison.
const (
	PrivilegeSame   Privilege = iota
	PrivilegeLower            // the supervisor is root, and the caller has given that up
	PrivilegeHigher           // the caller is the root of a user namespace
)

// Call is a system call that the kernel will perform unless it is refused.
// Its paths are absolute and canonical, and a symlink in the last component is not followed.
type Call struct {
	Thread   platform.PID
	Kind     CallKind
	Number   int // of the system call
	Path, To string
	Symlinks []string // those that the caller's paths pass through
	// TranslatedAt is when the resolution of the paths began, in nanoseconds since 1970.
	TranslatedAt int64
	// Parent has the device and inode of Path's directory. If the caller gave no name, as with a descriptor,
	// File has those of the file instead.
	Parent, File platform.FileID

	Flags          int
	Rename         platform.RenameFlags
	NeedsDirectory bool // a path of a rename ends in a slash
	Size           int64
	Mount          uint64
	Command        []string

	// With a Crossing, MountDevice identifies the stet mount, and Mount is the mount ID of the other path.
	Crossing    Crossing
	MountDevice uint64

	Privilege Privilege
	UID       uint32 // the caller's, with PrivilegeLower
	// KernelErrno says that only the kernel knows the errno of a failure.
	KernelErrno bool
}

// Tracker follows the calls that the kernel performs and the files that they open.
type Tracker interface {
	// Flush commits or aborts every call that has finished, and records the state of open files.
	Flush()
	// EndSession does the same and stops tracking the session, or all sessions if it is nil.
	EndSession(*Session)
	// SplitSession calls [OpenFile.Split] for the files that only this session has open for writing.
	SplitSession(*Session)
}

// AttachTracker returns the interceptor's tracker. The first call sets it to the result of create.
func (i *Interceptor) AttachTracker(create func() Tracker) Tracker {
	i.trackerMutex.Lock()
	defer i.trackerMutex.Unlock()
	if i.tracker == nil {
		i.tracker = create()
	}
	return i.tracker
}

func (i *Interceptor) getTracker() Tracker {
	i.trackerMutex.Lock()
	defer i.trackerMutex.Unlock()
	return i.tracker
}

func (i *Interceptor) endTracking(s *Session) {
	if tracker := i.getTracker(); tracker != nil {
		tracker.EndSession(s)
	}
}

// Crossing says which path of a rename or link is on a stet mount while the other is not. The kernel would fail such a
// call with EXDEV, so the server performs it on the backing.
type Crossing uint8

// The directions of a crossing.
const (
	CrossingNone Crossing = iota
	CrossingOut           // Call.Path is on the mount
	CrossingIn            // Call.To is on the mount
)

// BackingChange is a rename or link that the server performs on the backing of its mount.
type BackingChange interface {
	// Resolve returns the operation, an OpRename or OpLink, and changes nothing.
	Resolve() (Operation, error)
	// Perform records and performs that operation.
	Perform() error
}

// BackingChanger is a [Mount] that supports crossings.
type BackingChanger interface {
	// ChangeBacking resolves and performs change while the mount serves no request. The mount shows the result by the
	// time that it returns.
	ChangeBacking(change BackingChange) error
	// StopCaching makes the mount read the attributes of a file from the backing each time. It precedes a change
	// through one of the file's links that is not on the mount.
	StopCaching(status *platform.Stat)
}

// attachedMount is the workspace's current mount.
type attachedMount struct {
	mount  Mount
	device uint64
}

// SetMount sets the workspace's current mount, and its device number. mount is nil once it has ended.
func (i *Interceptor) SetMount(mount Mount, device uint64) {
	i.mount.Store(&attachedMount{mount: mount, device: device})
}

// NoteLinkedChange precedes a change, not through the mount, of the file with the given status, which may be nil. The
// mount may show another link of that file.
func (i *Interceptor) NoteLinkedChange(status *platform.Stat) {
	attached := i.mount.Load()
	if attached == nil || status == nil || status.Links < 2 || status.Kind() == platform.KindDir {
		return
	}
	if changer, isChanger := attached.mount.(BackingChanger); isChanger {
		changer.StopCaching(status)
	}
}

// FindBackingChanger returns the current mount, if it has the given device number and supports crossings.
func (i *Interceptor) FindBackingChanger(device uint64) (changer BackingChanger, isFound bool) {
	if attached := i.mount.Load(); attached != nil && attached.device == device {
		changer, isFound = attached.mount.(BackingChanger)
	}
	return changer, isFound
}
