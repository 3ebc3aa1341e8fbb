package server

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"

	"stet/engine/format"
	"stet/engine/store"
	"stet/fs/intercept"
	"stet/platform"
)

// canaryName is fixed, so that the next self-test removes a canary that a crash left behind.
const canaryName = ".stet-canary.tmp"

// mountSelfTest verifies that a new mount captures. The server creates a canary file in the backing directory, the
// client deletes it through the mount, and the server compares the captured content.
type mountSelfTest struct {
	server      *Server
	canary      store.PathAt
	content     string
	parentMtime platform.Time
	session     *intercept.Session // of the client
}

// startSelfTest creates the canary for process clientPID. It returns nil if no file can be created, as in a read-only
// workspace or on a full disk; the client then checks only that the mount responds.
func startSelfTest(s *Server, clientPID platform.PID) *mountSelfTest {
	// File watchers and build tools ignore .git.
	for _, directory := range []format.Path{".git", "."} {
		canary, err := s.writer.Tree.Open(directory.Join(canaryName))
		if err != nil {
			continue
		}
		test := &mountSelfTest{server: s, canary: canary, content: rand.Text()}
		if err := test.createCanary(); err != nil {
			logFailure("create the canary in "+string(directory), err)
			canary.Dir.Close()
			continue
		}
		spec := intercept.SessionSpec{ID: format.NewSessionID(), Rules: emptyRules, Top: clientPID}
		test.session = s.interceptor.BeginSession(spec)
		s.mounts.invalidate([]format.Path{canary.Path}, false)
		return test
	}
	return nil
}

func (t *mountSelfTest) createCanary() error {
	parent := t.canary.Dir
	stat, err := parent.Stat(".")
	if err != nil {
		return err
	}
	t.parentMtime = stat.Mtime
	_ = parent.Unlink(canaryName)
	file, err := parent.Open(canaryName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err := file.WriteAt([]byte(t.content), 0); err != nil {
		t.content = "" // on a full disk, an empty canary still tests the capture
		_ = file.Truncate(0)
	}
	return file.Close()
}

// verifyCapture fails unless the store has the canary's content.
func (t *mountSelfTest) verifyCapture() error {
	t.session.End()
	for _, id := range t.session.Transactions() {
		manifest, err := t.server.writer.Workspace.OpenManifest(id)
		if err != nil {
			return err
		}
		defer manifest.Close()
		for entry := range manifest.Entries() {
			if entry.Op == format.OpUnlink && entry.Path.Base() == canaryName {
				return t.compareContent(entry)
			}
		}
	}
	return fmt.Errorf("the deletion of %s was not captured", t.canary.Path)
}

func (t *mountSelfTest) compareContent(entry *format.Entry) error {
	content, err := t.server.writer.Workspace.OpenContent(entry)
	if err != nil {
		return err
	}
	defer content.Close()
	var captured strings.Builder
	if _, err := content.WriteTo(&captured); err != nil {
		return err
	}
	if captured.String() != t.content {
		return fmt.Errorf("the capture of %s contains %.64q, expected %q", t.canary.Path, captured.String(), t.content)
	}
	return nil
}

// cleanUp removes the canary and its transaction, and restores the modification time of its directory.
func (t *mountSelfTest) cleanUp() {
	t.session.End()
	for _, id := range t.session.Transactions() {
		logFailure("discard the canary's transaction", t.server.writer.Discard(id))
	}
	parent := t.canary.Dir
	_ = parent.Unlink(canaryName) // normally the client has deleted it
	_ = parent.SetTimes(".", platform.TimeOmit, t.parentMtime)
	parent.Close()
	t.server.mounts.invalidate([]format.Path{t.canary.Path.Parent()}, false)
}
