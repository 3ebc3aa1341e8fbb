package format

import (
	"strconv"
	"strings"
)

// ManifestSuffix follows the transaction's ID in the name of a manifest.
const ManifestSuffix = ".jsonl"

// An object's name is its entry's Seq. A delta has two objects instead, with these suffixes.
const (
	DeltaSuffix = ".delta"
	BaseSuffix  = ".base"
)

// ManifestName returns the file name of the transaction's manifest.
func (id TxnID) ManifestName() string { return string(id) + ManifestSuffix }

const swapPrefix, swapSuffix = ".stet-", ".aside"

// SwapName returns the name that the transaction gives its file with the given number while another file takes that
// file's name, as in a swap.
func (id TxnID) SwapName(number int) string {
	return swapPrefix + string(id) + "-" + strconv.Itoa(number) + swapSuffix
}

// IsSwapPath reports whether the last component of path is a result of [TxnID.SwapName] for id.
func (id TxnID) IsSwapPath(path Path) bool {
	return strings.HasSuffix(string(path), swapSuffix) && strings.HasPrefix(path.Base(), swapPrefix+string(id)+"-")
}

// ObjectName returns the name of the entry's object, without any suffix.
func (s Seq) ObjectName() string { return strconv.FormatUint(uint64(s), 10) }

// ParseObjectSeq returns the entry to which the file name in an object directory belongs, or 0.
func ParseObjectSeq(name string) Seq {
	number, _, _ := strings.Cut(name, ".")
	seq, err := strconv.ParseUint(number, 10, 32)
	if err != nil {
		return 0
	}
	return Seq(seq)
}

// Object returns the ID of the entry's content.
func (e *Entry) Object() ObjectID { return ObjectID{Txn: e.Txn, Seq: e.Seq} }

// ObjectNames returns the names of the entry's objects. The first is the last to enter the store.
func (e *Entry) ObjectNames() []string {
	switch e.Method {
	case "":
		return nil
	case Delta:
		return []string{e.Seq.ObjectName() + DeltaSuffix, e.Seq.ObjectName() + BaseSuffix}
	default:
		return []string{e.Seq.ObjectName()}
	}
}

// ObjectBytes returns how many bytes the entry added to the store.
func (e *Entry) ObjectBytes() (byteCount int64) {
	switch e.Method {
	case "":
	case Delta:
		for _, extent := range e.Base.Changed {
			byteCount += extent[1]
		}
	default:
		byteCount = e.Before.Size
	}
	return byteCount
}
