package desktoptrash

import (
	"testing"
	"time"

	"stet/engine/format"
)

func TestTrashFormats(t *testing.T) {
	for _, test := range []struct {
		desktop                  Desktop
		mountPoint, originalPath format.Path
		expectedPath             format.Path
		expectedInfo             string
	}{
		{
			Desktop{OS: "linux", User: "7"}, "/mnt", "/mnt/a b\xff", "/mnt/.Trash-7/files",
			"[Trash Info]\nPath=a%20b%FF\nDeletionDate=1970-01-01T00:00:00\n",
		},
		{Desktop{OS: osDarwin, User: "7"}, "/Volumes/x", "", "/Volumes/x/.Trashes/7", ""},
		{
			Desktop{OS: osWindows, User: "S-1"}, "C:", "C:/a", "C:/$Recycle.Bin/S-1",
			"\x02\x00\x00\x00\x00\x00\x00\x00" + "\x05\x00\x00\x00\x00\x00\x00\x00" + // version, size
				"\x00\x80\x3e\xd5\xde\xb1\x9d\x01" + "\x05\x00\x00\x00" + "C\x00:\x00\\\x00a\x00\x00\x00", // time, path
		},
	} {
		t.Run(test.desktop.OS, func(t *testing.T) {
			trash := test.desktop.getLayout(test.desktop.getVolumeTrash(test.mountPoint, false), test.mountPoint)
			var info string
			if trash.EncodeInfo != nil {
				infoFile := format.GetTrashInfoPath(trash.FilesPath.Join(trash.GenerateName("a", 1)))
				if infoFile == "" || infoFile.Parent() != trash.InfoPath {
					t.Errorf("info file is %q, expected one in %s", infoFile, trash.InfoPath)
				}
				info = string(trash.EncodeInfo(test.originalPath, 5, time.Unix(0, 0).UTC()))
			}
			if trash.FilesPath != test.expectedPath || info != test.expectedInfo {
				t.Errorf("got %s and %q, expected %s and %q",
					trash.FilesPath, info, test.expectedPath, test.expectedInfo)
			}
		})
	}
}
