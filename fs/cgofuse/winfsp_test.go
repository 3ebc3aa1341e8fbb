//go:build windows || cgofuse

package cgofuse

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/winfsp/cgofuse/fuse"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/fs/intercept"
	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy"
)

const noHandle = ^uint64(0)

// winfsp makes the calls that WinFsp's FUSE layer (src/dll/fuse/fuse_intf.c) makes for
// each request from Windows, in its order. Like it, it names the process only in an open
// or a rename, never updates a handle's path, and discards the result of a removal.
type winfsp struct {
	*testing.T
	fs     *filesystem
	writer *journal.Writer
	root   string
	pid    int
}

// winHandle is WinFsp's record of an open file.
type winHandle struct {
	*winfsp
	path    string
	fh      uint64
	kind    platform.Kind
	deleted bool
}

func newWinFsp(t *testing.T, files map[string]string) *winfsp {
	t.Helper()
	home := pathutil.Canonical(t.TempDir())
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	w := &winfsp{T: t, root: filepath.Join(home, "project"), pid: -1}
	w.requireNoError(os.MkdirAll(w.getAbsPath("sealed/empty"), 0o755))
	w.requireNoError(os.WriteFile(w.getAbsPath("sealed/key"), []byte("secret"), 0o644))
	for name, content := range files {
		w.requireNoError(os.MkdirAll(filepath.Dir(w.getAbsPath(name)), 0o755))
		w.requireNoError(os.WriteFile(w.getAbsPath(name), []byte(content), 0o644))
	}
	stat, err := platform.StatPath(w.root)
	w.requireNoError(err)
	ws, err := store.RegisterWorkspace(filepath.Join(home, "store"), w.root, stat.ID)
	w.requireNoError(err)
	tree, err := store.OpenTree(w.root)
	w.requireNoError(err)
	w.writer, err = journal.OpenWriter(ws, tree, history.NewSummaryObserver(ws))
	w.requireNoError(err)
	rules, err := policy.Load(policy.LoadOptions{
		Workspace: w.root, StoreDirs: ws.StoreDirs(), Protect: []string{w.getAbsPath("sealed")},
	})
	w.requireNoError(err)
	core := intercept.New(w.writer, platform.FileID{})
	core.BeginSession(intercept.SessionSpec{ID: format.NewSessionID(), Rules: rules})
	w.fs = newFilesystem(core, true)
	w.fs.getContext = func() (uint32, uint32, int) { return 0, 0, w.pid }
	t.Cleanup(func() {
		if open := w.fs.handles.listIDs(); len(open) > 0 {
			t.Errorf("%d handles are still open", len(open))
		}
		core.Close()
		w.requireNoError(w.writer.Close())
		tree.Close()
	})
	return w
}

func (w *winfsp) getAbsPath(name string) string { return filepath.Join(w.root, name) }

func (w *winfsp) requireNoError(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *winfsp) expect(operation string, actual, expected int) {
	w.Helper()
	if actual != expected {
		w.Fatalf("%s returned %v, expected %v", operation, fuse.Error(actual), fuse.Error(expected))
	}
}

func (w *winfsp) withProcess() (end func()) {
	w.pid = os.Getpid()
	return func() { w.pid = -1 }
}

// tryOpen is fsp_fuse_intf_Open.
func (w *winfsp) tryOpen(path string, flags int, deleteOnClose bool) (*winHandle, int) {
	defer w.withProcess()()
	if deleteOnClose {
		if result := w.fs.Access(path, fuse.DELETE_OK); result != 0 {
			return nil, result
		}
	}
	var stat fuse.Stat_t
	result := w.fs.Getattr(path, &stat, noHandle)
	h := &winHandle{w, path, noHandle, platform.Mode(stat.Mode).Kind(), deleteOnClose}
	switch h.kind {
	case platform.KindDir:
		result, h.fh = w.fs.Opendir(path)
	case platform.KindFile:
		fi := fuse.FileInfo_t{Flags: flags}
		result = w.fs.OpenEx(path, &fi)
		h.fh = fi.Fh
	}
	return h, result
}

func (w *winfsp) open(path string, flags int) *winHandle {
	w.Helper()
	h, result := w.tryOpen(path, flags, false)
	w.expect("open", result, 0)
	return h
}

// create is fsp_fuse_intf_Create.
func (w *winfsp) create(path string) *winHandle {
	w.Helper()
	defer w.withProcess()()
	fi := fuse.FileInfo_t{Flags: fuse.O_CREAT | fuse.O_EXCL | fuse.O_RDWR}
	w.expect("create", w.fs.CreateEx(path, 0o777, &fi), 0)
	w.expect("chflags", w.fs.Chflags(path, fuse.UF_ARCHIVE), 0)
	w.expect("fgetattr", w.fs.Getattr(path, &fuse.Stat_t{}, fi.Fh), 0)
	return &winHandle{winfsp: w, path: path, fh: fi.Fh, kind: platform.KindFile}
}

// overwrite is fsp_fuse_intf_Overwrite, which serves a supersede too.
func (h *winHandle) overwrite() int {
	if result := h.fs.Truncate(h.path, 0, h.fh); result != 0 {
		return result
	}
	return h.fs.Chflags(h.path, fuse.UF_ARCHIVE)
}

// write is fsp_fuse_intf_Write. An offset of -1 denotes the end.
func (h *winHandle) write(text string, off int64) int {
	var stat fuse.Stat_t
	h.expect("fgetattr", h.fs.Getattr(h.path, &stat, h.fh), 0)
	if off < 0 {
		off = stat.Size
	}
	return min(h.fs.Write(h.path, []byte(text), off, h.fh), 0)
}

func (h *winHandle) read() string {
	buf := make([]byte, 100)
	return string(buf[:h.fs.Read(h.path, buf, 0, h.fh)])
}

// setDelete is fsp_fuse_intf_CanDelete.
func (h *winHandle) setDelete() int {
	result := h.fs.Access(h.path, fuse.DELETE_OK)
	if result == 0 && h.kind == platform.KindDir {
		h.fs.Readdir(h.path, func(name string, _ *fuse.Stat_t, _ int64) bool {
			if name != "." && name != ".." {
				result = -fuse.ENOTEMPTY
			}
			return result == 0
		}, 0, h.fh)
	}
	h.deleted = result == 0
	return result
}

// rename is fsp_fuse_intf_Rename with ReplaceIfExists.
func (h *winHandle) rename(to string) int {
	defer h.withProcess()()
	h.fs.Getattr(to, &fuse.Stat_t{}, noHandle)
	return h.fs.Rename(h.path, to)
}

// close is fsp_fuse_intf_Cleanup, then fsp_fuse_intf_Close.
func (h *winHandle) close() {
	if h.kind == platform.KindFile {
		h.fs.Flush(h.path, h.fh)
	}
	if h.deleted && h.kind == platform.KindDir {
		h.fs.Rmdir(h.path)
	} else if h.deleted {
		h.fs.Unlink(h.path)
	}
	switch h.kind {
	case platform.KindDir:
		h.fs.Releasedir(h.path, h.fh)
	case platform.KindFile:
		h.fs.Release(h.path, h.fh)
	}
}

// delete is DeleteFile or RemoveDirectory.
func (w *winfsp) delete(path string) int {
	h := w.open(path, fuse.O_RDONLY)
	defer h.close()
	return h.setDelete()
}

// expectRecorded checks the captures and refusals, oldest first, and that each names the process.
func (w *winfsp) expectRecorded(expected ...string) {
	w.Helper()
	w.requireNoError(w.fs.core.Flush())
	var actual []string
	for _, e := range enginetest.ReadAllEntries(w.T, w.writer.Workspace) {
		if e.Op.IsDestructive() || e.Op == format.OpRefused {
			actual = append(actual, w.describe(e))
		}
	}
	if !slices.Equal(actual, expected) {
		w.Errorf("recorded %q, expected %q", actual, expected)
	}
}

func (w *winfsp) describe(e *format.Entry) string {
	line := string(e.Op) + " " + string(e.Path)
	if e.Process == 0 {
		line += " without a process"
	}
	if e.Method == "" {
		return line
	}
	content, err := w.writer.Workspace.OpenContent(e)
	w.requireNoError(err)
	defer content.Close()
	var kept strings.Builder
	_, err = content.WriteTo(&kept)
	w.requireNoError(err)
	return line + ": " + kept.String()
}

// expectFile checks a file on the backing. The content "" denotes an absent one.
func (w *winfsp) expectFile(name, expected string) {
	w.Helper()
	actual, err := os.ReadFile(w.getAbsPath(name))
	if string(actual) != expected || (expected == "") != os.IsNotExist(err) {
		w.Errorf("%s contains %q (%v), expected %q", name, actual, err, expected)
	}
}
