package store

import (
	"path/filepath"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/platform"
)

// The source of each of stet's mounts in the mount table is one of these prefixes, and then an absolute path.
// They contain no colon, which df takes for the sign of a network filesystem.
const (
	MountSourcePrefix = "stet@"
	ViewSourcePrefix  = "stet-view@"
)

// ParseMountSource returns the path in source, and whether the mount is a separate view. isOwn is false if source does
// not belong to stet. It also accepts the prefixes of the first release, whose mounts may outlive an upgrade.
func ParseMountSource(source string) (path string, isView, isOwn bool) {
	for prefix, isView := range map[string]bool{
		MountSourcePrefix: false, ViewSourcePrefix: true, "stet:": false, "stet:view:": true,
	} {
		if path, ok := strings.CutPrefix(source, prefix); ok && strings.HasPrefix(path, "/") {
			return path, isView, true
		}
	}
	return "", false, false
}

// IsOwnMount reports whether mount is one of stet's.
func IsOwnMount(mount platform.MountEntry) bool {
	_, _, isOwn := ParseMountSource(mount.Source)
	return isOwn
}

// maxUnusableMounts bounds RootSet.unusableMounts.
const maxUnusableMounts = 256

// temporaryDirectories match the directories that the system empties at boot or by age.
var temporaryDirectories = []string{"/tmp", "/var/tmp", "/dev/shm", "/run", "/run/*", "/run/user/*"}

// Find returns the object root that a rename reaches from mount, or nil.
func (s *RootSet) Find(mount uint64) *ObjectRoot {
	if s.Primary.Mount == mount {
		return s.Primary
	}
	if s.Near != nil && s.Near.Mount == mount {
		return s.Near
	}
	for _, root := range s.List() {
		isCandidate := root.Mount == mount && root.NearPath.IsExternal()
		if isCandidate && slices.Contains(s.workspace.listNearPaths(), root.NearPath) {
			return root
		}
	}
	return nil
}

// FindOrCreate returns the object root on the mount of the file st at path, or nil if that mount cannot have one.
func (s *RootSet) FindOrCreate(path format.Path, st *platform.Stat) *ObjectRoot {
	root := s.Find(st.Mount)
	if root != nil && (root == s.Primary || root == s.Near || s.canStore(root.NearPath, st)) {
		return root
	}
	if root != nil || !path.IsExternal() || s.tree == nil {
		return nil
	}
	s.creationMu.Lock()
	defer s.creationMu.Unlock()
	root = s.Find(st.Mount)
	if root != nil || slices.Contains(s.unusableMounts, st.Mount) {
		return root
	}
	nearPath := s.locateRoot(path.Parent(), st.Mount)
	if nearPath == "" || !s.canStore(nearPath, st) {
		return nil
	}
	root = s.createRoot(nearPath, st)
	if root == nil && len(s.unusableMounts) < maxUnusableMounts {
		s.unusableMounts = append(s.unusableMounts, st.Mount)
	}
	return root
}

// canStore reports whether the file st may be stored in nearPath. A temporary directory is used only if the
// primary root has no space for a copy.
func (s *RootSet) canStore(nearPath format.Path, st *platform.Stat) bool {
	isTemporary := slices.ContainsFunc(temporaryDirectories, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, string(nearPath.Parent()))
		return matched
	})
	return !isTemporary || s.Primary.CheckFreeSpace(AllocatedSize(st)) != nil
}

// locateRoot returns the .stet-UID directory for the files of the directory parent on mount, or "".
func (s *RootSet) locateRoot(parent format.Path, mount uint64) format.Path {
	dir, err := s.tree.OpenDir(parent)
	if err != nil {
		return ""
	}
	defer dir.Close()
	// The mounts differ for a bind-mounted file. Pseudo filesystems such as cgroup2 have no size.
	parentStat, statErr := dir.Stat(".")
	space, spaceErr := dir.Space()
	if statErr != nil || spaceErr != nil || parentStat.Mount != mount || space.Total == 0 {
		return ""
	}
	return s.findNearPath(dir, s.tree.Abs(parent), mount)
}

// findNearPath returns the path of .stet-UID in the highest writable directory on mount among start, which is open
// as startDir, and its ancestors. It returns "" if none is writable.
func (s *RootSet) findNearPath(startDir platform.Dir, start string, mount uint64) format.Path {
	var highest string
	if startDir.CheckWritable(".") == nil {
		highest = start
	}
	for path := start; filepath.Dir(path) != path; {
		path = filepath.Dir(path)
		dir, err := platform.OpenDir(path)
		if err != nil {
			break
		}
		st, err := dir.Stat(".")
		isWritable := dir.CheckWritable(".") == nil
		dir.Close()
		if err != nil || st.Mount != mount {
			break
		}
		if isWritable {
			highest = path
		}
	}
	if highest == "" {
		return ""
	}
	return format.PathOf(s.tree.Root, filepath.Join(highest, getNearDirName()))
}

// createRoot creates an object root in nearPath, on the mount of the file st, or returns nil.
func (s *RootSet) createRoot(nearPath format.Path, st *platform.Stat) *ObjectRoot {
	if !nearPath.IsExternal() || isStetMount(st.ID.Dev) {
		return nil
	}
	root, err := s.openRoot(nearPath, true)
	if err != nil {
		return nil
	}
	if root.Mount != st.Mount || s.register(root) != nil {
		root.close()
		return nil
	}
	return root
}

func isStetMount(device uint64) bool {
	mounts, _ := platform.Mounts()
	return slices.ContainsFunc(mounts, func(mount platform.MountEntry) bool {
		return mount.Dev == device && IsOwnMount(mount)
	})
}
