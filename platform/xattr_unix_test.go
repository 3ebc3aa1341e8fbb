//go:build unix

package platform_test

import (
	"os"
	"slices"
	"testing"

	"stet/platform"
)

func TestXattrs(t *testing.T) {
	d := openTempDir(t)
	writeFile(t, d, "file", "x")
	has := func(attrs []platform.Xattr) bool {
		return slices.ContainsFunc(attrs,
			func(x platform.Xattr) bool { return x.Name == "user.note" && string(x.Value) == "a\x00b" })
	}
	requireNoError(t, d.SetXattr("file", platform.Xattr{Name: "user.note", Value: []byte("a\x00b")}))
	expectEqual(t, "found by name", has(must(d.Xattrs("file"))), true)
	expectEqual(t, "found by descriptor", has(must(openFile(t, d, "file", os.O_RDONLY).Xattrs())), true)
	requireNoError(t, d.RemoveXattr("file", "user.note"))
	expectEqual(t, "found after removal", has(must(d.Xattrs("file"))), false)
}
