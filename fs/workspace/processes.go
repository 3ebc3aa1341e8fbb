package workspace

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"stet/platform"
	"stet/platform/toolfiles"
)

// Process is a process that uses a directory, or a file in it.
type Process struct {
	PID  platform.PID
	Name string
	Path string // the first path that it uses there
}

// Processes prints as a short list of names and IDs.
type Processes []Process

func (p Processes) String() string {
	const maxNames = 8
	var names []string
	for _, process := range p[:min(len(p), maxNames)] {
		names = append(names, fmt.Sprintf("%s (%d)", process.Name, process.PID))
	}
	if len(p) > maxNames {
		names = append(names, fmt.Sprintf("and %d more", len(p)-maxNames))
	}
	return strings.Join(names, ", ")
}

// ExcludeRelated returns the processes other than pid, its ancestors and descendants, and its process group. It also
// omits those that have exited, and the children of this process.
func (p Processes) ExcludeRelated(pid platform.PID) Processes {
	own, _ := platform.ReadProcess(pid)
	return slices.DeleteFunc(slices.Clone(p), func(process Process) bool {
		other, err := platform.ReadProcess(process.PID)
		return err != nil || other.Group == own.Group || int(other.Parent) == os.Getpid() ||
			platform.IsDescendant(pid, process.PID) || platform.IsDescendant(process.PID, pid)
	})
}

// listProcesses returns each process, except this one, that has a matching reference to a path in directory.
func listProcesses(directory string, matches func(platform.FileUse) bool) Processes {
	return selectProcesses(platform.ListFileUses(directory), matches)
}

// selectProcesses returns each process, except this one, that has a matching element in references.
func selectProcesses(references []platform.FileUse, matches func(platform.FileUse) bool) Processes {
	var processes Processes
	for _, reference := range references {
		isListed := len(processes) > 0 && processes[len(processes)-1].PID == reference.PID
		if int(reference.PID) == os.Getpid() || isListed || !matches(reference) {
			continue
		}
		process, err := platform.ReadProcess(reference.PID)
		if err == nil {
			processes = append(processes, Process{PID: reference.PID, Name: process.Name, Path: reference.Path})
		}
	}
	return processes
}

func (m *MountInfo) contains(reference platform.FileUse) bool { return reference.Dev == m.Device }

// ListUsers returns the processes that keep the mount busy.
func (m *MountInfo) ListUsers() Processes { return listProcesses(m.Point, m.contains) }

// IsUsedBy reports whether process pid keeps the mount busy.
func (m *MountInfo) IsUsedBy(pid platform.PID) bool {
	return slices.ContainsFunc(platform.ListProcessFileUses(pid, m.Point), m.contains)
}

// IsUsedBySandbox reports whether a process in another mount namespace uses the mount.
func (m *MountInfo) IsUsedBySandbox() bool {
	return slices.ContainsFunc(platform.ListSandboxedFileUses(m.Point), m.contains)
}

// ListBackingUsers returns the processes, except excluded, that use the backing directory root and bypass the mount.
func (m *MountInfo) ListBackingUsers(root string, excluded []platform.PID) Processes {
	return listProcesses(root, func(reference platform.FileUse) bool {
		return !m.contains(reference) && !slices.Contains(excluded, reference.PID)
	})
}

// selectDatabaseWriters returns the processes of references that have a database open for writing.
func selectDatabaseWriters(references []platform.FileUse) Processes {
	return selectProcesses(references, func(reference platform.FileUse) bool {
		return reference.Writing && toolfiles.IsDatabaseFile(reference.Path)
	})
}
