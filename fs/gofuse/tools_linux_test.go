package gofuse_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"stet/cmd/stet/stettest"
)

// TestTools runs each script on a bare directory, and in the mount as root and as an ordinary user.
func TestTools(t *testing.T) {
	skipIfShort(t)
	scripts, err := filepath.Glob("testdata/tools/*.sh")
	if len(scripts) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, path := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".sh"), func(t *testing.T) {
			t.Parallel()
			script, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			fx := stettest.New(t)
			expected := fx.Run(t, "sh", "-c", string(script))
			for _, wrapper := range []string{"env", "as-user"} {
				fx.Run(t, "sh", "-c", `rm -rf ~/.local && find . -mindepth 1 -delete`)
				const requireMount = `test "$(findmnt -no FSTYPE -T . | tail -n 1)" = fuse.stet || exit 1` + "\n"
				actual := fx.Run(t, wrapper, "stet", "run", "--", "sh", "-c", requireMount+string(script))
				fx.Run(t, wrapper, "stet", "verify")
				if diff := cmp.Diff(expected, actual); diff != "" || expected == "" {
					t.Errorf("under %s, the mount differs from the bare directory:\n%s", wrapper, diff)
				}
			}
		})
	}
}
