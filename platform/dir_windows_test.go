package platform_test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/windows"

	"stet/platform"
)

func TestAttributesMapToFlags(t *testing.T) {
	d := openTempDir(t)
	writeFile(t, d, "file", "x")
	const flags = windows.FILE_ATTRIBUTE_HIDDEN | windows.FILE_ATTRIBUTE_READONLY | windows.FILE_ATTRIBUTE_ARCHIVE
	requireNoError(t, d.SetFlags("file", flags))
	expectEqual(t, "flags", must(d.Stat("file")).Flags, flags)
	requireNoError(t, d.Chmod("file", 0o600))
	expectEqual(t, "flags once writable", must(d.Stat("file")).Flags, flags&^windows.FILE_ATTRIBUTE_READONLY)
}

func TestACLMapsToXattr(t *testing.T) {
	d := openTempDir(t)
	writeFile(t, d, "old", "x")
	writeFile(t, d, "new", "x")
	acl := func(name string) platform.Xattr {
		attrs := must(d.Xattrs(name))
		return attrs[len(attrs)-1]
	}
	inherited := must(windows.GetNamedSecurityInfo(d.ShortPath("new"), windows.SE_FILE_OBJECT,
		windows.DACL_SECURITY_INFORMATION))
	requireNoError(t, d.SetXattr("old", platform.Xattr{Name: "windows.acl", Value: []byte("D:P(A;;FA;;;WD)")}))
	expectEqual(t, "the ACL changed", string(acl("old").Value) != inherited.String(), true)
	requireNoError(t, d.SetXattr("new", acl("old")))
	expectEqual(t, "ACL", string(acl("new").Value), string(acl("old").Value))
}

func TestStreamsMapToXattrs(t *testing.T) {
	d := openTempDir(t)
	writeFile(t, d, "old", "x")
	writeFile(t, d, "new", "x")
	requireNoError(t, os.WriteFile(d.ShortPath("old")+":Zone.Identifier", []byte("ZoneId=3"), 0o600))
	for _, x := range must(d.Xattrs("old")) {
		requireNoError(t, d.SetXattr("new", x))
	}
	expectEqual(t, "stream", string(must(os.ReadFile(d.ShortPath("new")+":Zone.Identifier"))), "ZoneId=3")
}

func TestJunctionsAreSymlinks(t *testing.T) {
	d := openTempDir(t)
	sub := createSubdir(t, d, "target")
	writeFile(t, sub, "inner", "x")
	target := `\??\` + d.ShortPath("target")
	requireNoError(t, d.Symlink("junction", target))
	expectEqual(t, "through it", string(must(os.ReadFile(d.ShortPath(`junction\inner`)))), "x")
	expectEqual(t, "kind", must(d.Stat("junction")).Mode.Kind(), platform.KindSymlink)
	expectEqual(t, "target", must(d.Readlink("junction")), target)
	requireNoError(t, d.Unlink("junction"))
	expectEqual(t, "the target's listing", listNames(sub), "inner")
}

func TestNameCannotLeaveItsDirectory(t *testing.T) {
	d := openTempDir(t)
	writeFile(t, createSubdir(t, d, "sub"), "inner", "x")
	for _, name := range []string{`sub\inner`, `sub/inner`, `sub:stream`, strings.Repeat("x", 300)} {
		expectEqual(t, "opening "+name+" fails", errorOf(d.Open(name, os.O_WRONLY|os.O_CREATE, 0o600)) != nil, true)
	}
}
