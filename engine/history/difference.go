package history

import (
	"errors"

	"github.com/aymanbagabas/go-udiff"
)

// MaxTextSize is the size above which a file is not read into memory for a diff or for JSON output.
const MaxTextSize = 16 << 20

// Difference describes how the current file differs from an earlier version.
type Difference struct {
	Old, New *Version // nil for a missing file
	IsEqual  bool     // in kind and content
	// Hunks is the body of a unified diff. It is empty unless both versions are text of at most MaxTextSize bytes.
	Hunks    string
	IsBinary bool
}

// CompareWithLive compares old, which is nil for a missing file, with the file at absolutePath.
func CompareWithLive(old *Version, absolutePath string) (Difference, error) {
	live, err := OpenLive(absolutePath)
	if err != nil {
		return Difference{}, err
	}
	return CompareVersions(old, live)
}

// CompareVersions compares two versions of a file, each of which is nil for a missing file.
func CompareVersions(old, newer *Version) (difference Difference, err error) {
	difference = Difference{Old: old, New: newer, IsEqual: old == nil && newer == nil}
	if old != nil && newer != nil {
		if old.Kind != newer.Kind {
			return difference, nil
		}
		difference.IsEqual, err = hasEqualContent(old, newer)
		if err != nil || difference.IsEqual {
			return difference, err
		}
	}
	var texts [2][]byte
	for i, version := range []*Version{old, newer} {
		if version == nil {
			continue
		}
		difference.IsBinary, err = version.IsBinary()
		if err != nil || difference.IsBinary || version.Size > MaxTextSize {
			return difference, err
		}
		texts[i], err = version.ReadPrefix(version.Size)
		if err != nil {
			return difference, err
		}
	}
	if unified := udiff.Unified("", "", string(texts[0]), string(texts[1])); unified != "" {
		difference.Hunks = unified[len("--- \n+++ \n"):]
	}
	return difference, nil
}

func hasEqualContent(a, b *Version) (bool, error) {
	if a.Size != b.Size {
		return false, nil
	}
	digestA, errA := a.ComputeDigest()
	digestB, errB := b.ComputeDigest()
	err := errors.Join(errA, errB)
	return err == nil && digestA == digestB, err
}
