package apply

import (
	"context"
	"fmt"

	"stet/engine/store"
	"stet/platform"
)

// visitFunc receives a file and its status.
type visitFunc func(file store.PathAt, stat *platform.Stat) error

// walkTree is [platform.Dir.Walk] with workspace paths and cancellation. leave may be nil.
func walkTree(ctx context.Context, root store.PathAt, enter, leave visitFunc) error {
	locate := func(entry *platform.WalkEntry) store.PathAt {
		if entry.Path == "." {
			return root
		}
		return store.PathAt{Dir: entry.Dir, Name: entry.Name, Path: root.Path.Join(entry.Path)}
	}
	visitor := platform.Visitor{
		Enter: func(entry *platform.WalkEntry) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return enter(locate(entry), &entry.Stat)
		},
		HandleReadError: func(entry *platform.WalkEntry, err error) error {
			return fmt.Errorf("%s cannot be read: %w", locate(entry).Path, err)
		},
	}
	if leave != nil {
		visitor.Leave = func(entry *platform.WalkEntry) error { return leave(locate(entry), &entry.Stat) }
	}
	return root.Dir.Walk(root.Name, visitor)
}
