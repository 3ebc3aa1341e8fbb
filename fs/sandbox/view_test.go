package sandbox

import (
	"errors"
	"testing"

	"stet/platform"
)

func TestViewChecks(t *testing.T) {
	const disk, fuse, tmpfs = 1, 2, 3
	server := []platform.MountEntry{
		{ID: 1, Dev: disk, Root: "/", Point: "/"},
		{ID: 2, ParentID: 1, Dev: fuse, Root: "/", Point: "/home/shop"},
	}
	client := []platform.MountEntry{
		{ID: 10, ParentID: 9, Dev: disk, Root: "/", Point: "/", ReadOnly: true},
		{ID: 11, ParentID: 10, Dev: fuse, Root: "/", Point: "/home/shop", ReadOnly: true},
		{ID: 12, ParentID: 11, Dev: fuse, Root: "/covered", Point: "/home/shop/covered", ReadOnly: true},
		{ID: 13, ParentID: 11, Dev: fuse, Root: "/", Point: "/home/shop"},
		{ID: 14, ParentID: 13, Dev: fuse, Root: "/.git/hooks", Point: "/home/shop/.git/hooks", ReadOnly: true},
		{ID: 15, ParentID: 10, Dev: disk, Root: "/home/.ssh/open", Point: "/home/.ssh/open"},
		{ID: 16, ParentID: 10, Dev: tmpfs, Root: "/", Point: "/home/.ssh"},
		{ID: 17, ParentID: 10, Dev: disk, Root: "/var/cache", Point: "/cache"},
	}
	view := NewView(Workspace{Root: "/home/shop", MountDev: fuse}, server, client)
	for _, test := range []struct {
		path                  string
		read, modify, replace error
	}{
		{"/home/shop/notes", nil, nil, nil},
		{"/home/shop/covered/file", nil, nil, nil},
		{"/home/shop/.git/hooks-old", nil, nil, nil},
		{"/home/shop", nil, nil, errMountPoint},
		{"/home/shop/.git", nil, nil, errMountPoint},
		{"/home/shop/.git/hooks/pre-commit", nil, errReadOnly, errReadOnly},
		{"/home/shop2/notes", nil, errReadOnly, errReadOnly},
		{"/home/.ssh/key", errHidden, errHidden, errHidden},
		{"/home/.ssh/open/key", errHidden, errHidden, errHidden},
		{"/var/cache/file", nil, nil, nil},
		{"/cache/file", errHidden, errHidden, errHidden},
	} {
		if err := view.CheckRead(test.path); !errors.Is(err, test.read) {
			t.Errorf("CheckRead(%q) = %v, expected %v", test.path, err, test.read)
		}
		if err := view.CheckModify(test.path); !errors.Is(err, test.modify) {
			t.Errorf("CheckModify(%q) = %v, expected %v", test.path, err, test.modify)
		}
		if err := view.CheckReplace(test.path); !errors.Is(err, test.replace) {
			t.Errorf("CheckReplace(%q) = %v, expected %v", test.path, err, test.replace)
		}
	}
}
