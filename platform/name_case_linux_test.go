package platform_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"stet/platform"
)

func runCommand(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestResolveNameCaseOnExFAT(t *testing.T) {
	if testing.Short() {
		t.Skip("needs root and the exFAT tools")
	}
	image, point := filepath.Join(t.TempDir(), "image"), t.TempDir()
	requireNoError(t, os.WriteFile(image, make([]byte, 8<<20), 0o600))
	runCommand(t, "mkfs.exfat", image)
	device := runCommand(t, "losetup", "--find", "--show", image)
	defer runCommand(t, "losetup", "--detach", device)
	runCommand(t, "mount.exfat-fuse", device, point)
	defer runCommand(t, "umount", point)
	d := must(platform.OpenDir(point))
	defer d.Close()
	writeFile(t, d, "ReadMe", "x")
	writeFile(t, d, "Été", "x")
	expectEqual(t, "ASCII", d.ResolveNameCase("README"), "ReadMe")
	expectEqual(t, "accented", d.ResolveNameCase("éTÉ"), "Été")
	expectEqual(t, "absent", d.ResolveNameCase("Absent"), "Absent")
}
