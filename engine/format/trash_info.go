package format

import "strings"

// GetTrashInfoPath returns the file that records the original path of item, in freedesktop.org's trash layout or the
// Recycle Bin's. It returns "" for a path that fits neither.
func GetTrashInfoPath(item Path) Path {
	dir, name := item.Parent(), item.Base()
	if dir.Base() == "files" {
		return dir.Parent().Join("info").Join(name + ".trashinfo")
	}
	if id, isRecycled := strings.CutPrefix(name, "$R"); isRecycled {
		return dir.Join("$I" + id)
	}
	return ""
}
