package workspace

import (
	"runtime"
	"slices"
	"testing"

	"stet/platform"
)

func TestMountTableRecognizesCurrentAndEarlierSources(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no mount table")
	}
	mount := MountInfo{StoreDir: "/store/a:b"}
	view := MountInfo{StoreDir: "/store/a:b", IsView: true}
	actual := NewMountTable([]platform.MountEntry{
		{Source: mount.Source()}, {Source: view.Source()},
		{Source: "stet:/store/a%3Ab"}, {Source: "stet:view:/store/a%3Ab"},
		{Source: "host:/export"}, {Source: "stet@host:/export"},
	})
	if expected := (MountTable{mount, view, mount, view}); !slices.Equal(actual, expected) {
		t.Errorf("got %v, expected %v", actual, expected)
	}
}
