package format

import (
	"errors"
	"fmt"

	"stet/platform"
)

// MaxSize bounds a recorded size or offset, so that sums of them cannot overflow.
const MaxSize = 1 << 61

// isValid is true for a nil state.
func (s *State) isValid() bool {
	if s == nil {
		return true
	}
	return s.Kind != "" && s.Kind.Mode() != 0 && s.Size >= 0 && s.Size < MaxSize && s.Mode&^platform.ModePerm == 0
}

// ExternalRoots is the set of directories outside the workspace in which a transaction's entries may lie.
type ExternalRoots map[Path]bool

// Contains reports whether path or one of its ancestors is in the set.
func (roots ExternalRoots) Contains(path Path) bool {
	for ; !roots[path]; path = path.Parent() {
		if path.Parent() == path {
			return false
		}
	}
	return true
}

// Validate returns an error for an entry that a reader could not act on safely.
func (e *Entry) Validate(roots ExternalRoots) error {
	if e.Seq == 0 {
		return errors.New("entry: seq is missing")
	}
	err := e.validateOperation()
	if err == nil {
		err = e.validatePaths(roots)
	}
	if err == nil {
		err = e.validateMethod()
	}
	if err != nil {
		return fmt.Errorf("entry %d: %w", e.Seq, err)
	}
	return nil
}

func (e *Entry) validateOperation() error {
	var needsBefore, needsFrom bool
	switch e.Op {
	case OpUnlink, OpRmdir, OpRenameOver, OpTruncate, OpOverwrite, OpAppend, OpChmod:
		needsBefore = true
	case OpRename, OpExchange:
		needsFrom = true
	case OpCreate, OpLink, OpRefused, OpUnseen:
	default:
		return fmt.Errorf("unknown op %q", e.Op)
	}
	switch {
	case e.Path == "" && e.Op != OpUnseen && e.Op != OpRefused:
		return fmt.Errorf("op %q requires path", e.Op)
	case e.From == "" && needsFrom:
		return fmt.Errorf("op %q requires from", e.Op)
	case e.Before == nil && needsBefore:
		return fmt.Errorf("op %q requires before", e.Op)
	case !e.Before.isValid():
		return fmt.Errorf("invalid before: kind %q, size %d, mode %#o", e.Before.Kind, e.Before.Size, e.Before.Mode)
	}
	return nil
}

func (e *Entry) validatePaths(roots ExternalRoots) error {
	for _, path := range []Path{e.Path, e.From} {
		if path != "" && (!path.IsValid() || path.IsExternal() && !roots.Contains(path)) {
			return fmt.Errorf("%.200q is not a path inside the recorded roots", string(path))
		}
	}
	return nil
}

func (e *Entry) validateMethod() error {
	switch e.Method {
	case "":
		return nil
	case Moved, Linked, Copied, Delta:
	default:
		return fmt.Errorf("unknown method %q", e.Method)
	}
	switch {
	case e.Before == nil || e.Before.Kind != platform.KindFile:
		return fmt.Errorf("method %q requires a regular file in before", e.Method)
	case (e.Method == Delta) != (e.Base != nil):
		return fmt.Errorf("method is %q, but base must be set exactly for method %q", e.Method, Delta)
	case e.Base == nil:
		return nil
	}
	size, previousEnd := e.Before.Size, int64(0)
	for index, extent := range e.Base.Changed {
		offset, length := extent[0], extent[1]
		if offset < previousEnd || length <= 0 || length > size || offset > size-length {
			return fmt.Errorf("base.changed[%d] = [%d, %d] is empty, overlaps offset %d or exceeds size %d",
				index, offset, length, previousEnd, size)
		}
		previousEnd = offset + length
	}
	return nil
}
