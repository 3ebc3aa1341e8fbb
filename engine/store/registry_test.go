package store_test

import (
	"os"
	"runtime"
	"sync"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/store"
)

var originalContent = []byte("old bytes")

func TestConcurrentRegistrationCreatesOnePrivateWorkspace(t *testing.T) {
	home := t.TempDir()
	r := &enginetest.Recorder{TB: t, Root: t.TempDir()}
	r.Check(os.Chmod(home, 0o755))
	var registrations sync.WaitGroup
	for range 8 {
		registrations.Go(func() {
			_, err := store.RegisterWorkspace(home, r.Root, r.Stat(".").ID)
			if err != nil {
				t.Error(err)
			}
		})
	}
	registrations.Wait()
	workspaces, err := store.ListWorkspaces(home)
	r.Check(err)
	enginetest.ExpectEqual(t, "the number of workspaces", len(workspaces), 1)
	if runtime.GOOS != "windows" { // which uses an ACL
		enginetest.ExpectEqual(t, "the mode of the store", r.Stat(format.Path(home)).Mode&0o777, 0o700)
	}
}

func TestDamagedWorkspaceFileIsRewritten(t *testing.T) {
	f := enginetest.NewFixture(t)
	id := f.CaptureDeletion("f", originalContent)
	workspaceFile := f.Writer.Workspace.Dir() + "/workspace.json"
	f.Crash(func() { f.Check(os.WriteFile(workspaceFile, []byte("{"), 0o600)) })
	f.ExpectContents(id, originalContent)
	_, err := store.ListWorkspaces(f.Home)
	f.Check(err)
}
