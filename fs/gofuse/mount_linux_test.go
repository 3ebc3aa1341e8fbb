package gofuse_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/posixtest"

	"stet/cmd/stet/stettest"
)

func TestMain(m *testing.M) { stettest.Main(m) }

// mountVariable holds the mount point when this binary runs the checks. The backing is then descriptor 9.
const mountVariable = "STET_TEST_MOUNT"

// configuration is a way to mount. Its shell code runs in a mount namespace of its own, in the sandbox.
type configuration struct {
	name, wrapper, prepare string
	runsLongChecks         bool
}

const imageScript = "truncate -s 400M image && mkfs.%s image >/dev/null && mount -o loop image project"

var configurations = []configuration{
	{name: "root", wrapper: "unshare -m", runsLongChecks: true},
	{name: "user", wrapper: "as-user"},
	{name: "past the watch limit", wrapper: "unshare -Urm", prepare: "echo 2 >/proc/sys/user/max_fanotify_marks"},
	{name: "tmpfs", wrapper: "unshare -m", prepare: "mount -t tmpfs tmpfs project"},
	{name: "xfs", wrapper: "unshare -m", prepare: strings.Replace(imageScript, "%s", "xfs", 1)},
	{name: "btrfs", wrapper: "unshare -m", prepare: strings.Replace(imageScript, "%s", "btrfs", 1)},
	{
		name: "overlayfs", wrapper: "unshare -m",
		prepare: "mkdir lower upper work && " +
			"mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay project",
	},
}

// TestMount runs every check in every configuration, with few descriptors.
func TestMount(t *testing.T) {
	if os.Getenv(mountVariable) != "" {
		runChecks(t)
		return
	}
	skipIfShort(t)
	self, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	for _, config := range configurations {
		t.Run(config.name, func(t *testing.T) {
			t.Parallel()
			fx := stettest.New(t)
			fx.Damaged = config.prepare != "" // the script runs verify, while the filesystem is mounted
			if err := os.WriteFile(filepath.Join(fx.Root, "checks"), self, 0o755); err != nil {
				t.Fatal(err)
			}
			short := "-test.short"
			if config.runsLongChecks {
				short = ""
			}
			script := "set -e; cd ..\n" + config.prepare + `
				(ulimit -n 1024; exec 9<project; stet mount project 9<&-
				trap 'stet unmount project 9<&-' EXIT
				` + mountVariable + `=$PWD/project ./checks -test.run '^TestMount$' \
					-test.timeout 280s -test.parallel 16 ` + short + `)
				stet -C project verify`
			words := strings.Fields(config.wrapper)
			fx.Run(t, words[0], append(words[1:], "sh", "-c", script)...)
		})
	}
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("the test mounts a filesystem")
	}
}

func runChecks(t *testing.T) {
	for name, check := range posixtest.All {
		t.Run("posixtest/"+name, func(t *testing.T) {
			if name == "FcntlFlockLocksFile" {
				t.Skip("it expects a process to conflict with its own lock, and so fails on the bare filesystem")
			}
			check(t, newMountFixture(t).dir)
		})
	}
	for _, checks := range []map[string]func(*mountFixture){passthroughChecks, lockChecks, eventChecks, limitChecks} {
		for name, check := range checks {
			t.Run(name, func(t *testing.T) { check(newMountFixture(t)) })
		}
	}
	for name, check := range backingChangeChecks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(newMountFixture(t))
		})
	}
}

// mountFixture is an empty directory, with its paths in the mount and on the backing.
type mountFixture struct {
	*testing.T
	dir, backing string
}

func newMountFixture(t *testing.T) *mountFixture {
	t.Helper()
	dir, err := os.MkdirTemp(os.Getenv(mountVariable), "") //nolint:usetesting // It must be in the mount.
	if err != nil {
		t.Fatal(err)
	}
	return &mountFixture{t, dir, "/proc/self/fd/9/" + filepath.Base(dir)}
}

func (fx *mountFixture) mountPath(name string) string   { return fx.dir + "/" + name }
func (fx *mountFixture) backingPath(name string) string { return fx.backing + "/" + name }

func (fx *mountFixture) requireNoError(errs ...error) {
	fx.Helper()
	if err := errors.Join(errs...); err != nil {
		fx.Fatal(err)
	}
}

func (fx *mountFixture) requireError(err, expected error) {
	fx.Helper()
	if !errors.Is(err, expected) {
		fx.Fatalf("got error %v, expected %v", err, expected)
	}
}

func requireEqual[T comparable](fx *mountFixture, actual, expected T) {
	fx.Helper()
	if actual != expected {
		fx.Fatalf("got %v, expected %v", actual, expected)
	}
}

func (fx *mountFixture) writeFile(path, content string) {
	fx.Helper()
	fx.requireNoError(os.WriteFile(path, []byte(content), 0o644))
}

func (fx *mountFixture) readFile(path string) string {
	fx.Helper()
	content, err := os.ReadFile(path)
	fx.requireNoError(err)
	return string(content)
}

func (fx *mountFixture) openFile(path string, flags int) *os.File {
	fx.Helper()
	f, err := os.OpenFile(path, flags, 0o644)
	fx.requireNoError(err)
	fx.Cleanup(func() { _ = f.Close() })
	return f
}

func (fx *mountFixture) writeAt(f *os.File, off int64, content string) {
	fx.Helper()
	_, err := f.WriteAt([]byte(content), off)
	fx.requireNoError(err)
}

func readContent(f *os.File) string {
	buf := make([]byte, 1<<10)
	n, _ := f.ReadAt(buf, 0)
	return string(buf[:n])
}

// runShell runs script in the directory, and returns its output.
func (fx *mountFixture) runShell(script string) string {
	fx.Helper()
	cmd := exec.CommandContext(fx.Context(), "sh", "-ec", script)
	cmd.Dir = fx.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		fx.Fatalf("%v\n%s", err, out)
	}
	return strings.TrimSpace(string(out))
}

// waitUntil polls condition. Its timeout is far shorter than the kernel's cache timeout for a watched directory.
func (fx *mountFixture) waitUntil(description string, condition func() bool) {
	fx.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			fx.Fatalf("timed out waiting for: %s", description)
		}
	}
}

// isRoot reports whether this configuration can mount and change owners.
func isRoot() bool {
	ids, _ := os.ReadFile("/proc/self/uid_map")
	return os.Geteuid() == 0 && strings.Contains(string(ids), "4294967295")
}
