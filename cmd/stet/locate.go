package main

import (
	"context"
	"errors"
	"os"
	"syscall"

	"stet/fs/client"
	"stet/fs/workspace"
)

// locateWorkspace finds the workspace that the command acts on.
func (a *app) locateWorkspace() (*workspace.Location, error) {
	if a.directory == "" {
		return workspace.Locate("")
	}
	return a.locateDirectory(a.directory)
}

// locateDirectory finds the workspace of a directory that the user named. It fails unless directory exists or a history
// records it, because a mistyped name would select the enclosing workspace.
func (a *app) locateDirectory(directory string) (*workspace.Location, error) {
	location, err := workspace.Locate(directory)
	if err != nil || location.Dir == location.Root || !isMissingDirectory(location.Dir) {
		return location, err
	}
	// The removal of directory may be newer than the last snapshot.
	scanErr := client.RecordPendingChanges(context.Background(), location)
	if a.newHistory(location, a.reportError).catalog.HasRecordedDirectory(location.Dir) {
		return location, nil
	}
	return location, errors.Join(workspace.CheckDirectory(location.Dir), scanErr)
}

// isMissingDirectory reports whether path is known not to be a directory. On a dead mount that is unknown.
func isMissingDirectory(path string) bool {
	info, err := os.Stat(path)
	return errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir()
}
