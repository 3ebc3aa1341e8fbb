package journal_test

import (
	"math/rand/v2"
	"os"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/maintenance"
	"stet/platform"
)

func TestSmallEditsAreStoredAsDeltas(t *testing.T) {
	const fileSize, editCount = 512 << 10, 24
	f := enginetest.NewFixture(t)
	random := rand.New(rand.NewPCG(1, 2))
	f.WriteUnrecorded("db", enginetest.GenerateBytes(1, fileSize))
	versions := map[format.TxnID][]byte{}
	var ids []format.TxnID
	for index := range editCount {
		if index%8 == 7 {
			f.Close()
			f.Open()
			f.Check(os.Truncate(f.Root+"/db", fileSize+random.Int64N(8000)-4000))
		}
		id := f.Begin("update")
		ids = append(ids, id)
		versions[id] = f.ReadFile("db")
		f.Overwrite(format.Entry{Path: "db"}, random.Int64N(fileSize), string(id))
	}
	if allocatedBytes := f.SumAllocatedBytes(); allocatedBytes > 2*fileSize {
		t.Errorf("%d small edits take %d bytes, expected at most %d", editCount, allocatedBytes, 2*fileSize)
	}
	f.Finalize()
	f.Purge(maintenance.Selection{IDs: ids[:1]})
	versions[ids[0]] = nil
	for id, expected := range versions {
		f.ExpectContents(id, expected)
	}
}

func TestDeltaMayBeLongerOrShorterThanBase(t *testing.T) {
	f := enginetest.NewFixture(t)
	f.WriteUnrecorded("f", []byte("0123456789"))
	id := f.Begin("tool")
	baseObject := f.Overwrite(format.Entry{Path: "f"}, 8, "abcdef")
	newDeltaEntry := func(changed ...platform.Extent) format.Entry {
		return format.Entry{Path: "f", Base: &format.Base{Object: baseObject, Changed: changed}}
	}
	f.Overwrite(newDeltaEntry(platform.Extent{10, 50}, platform.Extent{8, 3}), 1, "X")
	f.Check(os.Truncate(f.Root+"/f", 4))
	f.Overwrite(newDeltaEntry(platform.Extent{1, 1}, platform.Extent{8, 6}), 0, "Y")
	f.ExpectContents(id, []byte("0123456789"), []byte("01234567abcdef"), []byte("0X23"))
	enginetest.ExpectEqual(t, "the method", f.ReadEntries(id)[2].Method, format.Delta)
}

func TestContentEqualsReadsCopiesAndDeltas(t *testing.T) {
	f := enginetest.NewFixture(t)
	f.WriteUnrecorded("f", enginetest.GenerateBytes(1, enginetest.MiB))
	id := f.Begin("tool")
	at := f.OpenPath("f")
	file, err := at.Dir.Open(at.Name, os.O_RDWR, 0)
	f.Check(err)
	defer func() { f.Check(file.Close()) }()
	for index, method := range []format.Method{format.Copied, format.Delta} {
		intent := captureByCopy(f)
		enginetest.ExpectEqual(t, "equal before the write", intent.ContentEquals(file), true)
		_, err = file.WriteAt([]byte(method), enginetest.MiB-10)
		f.Check(err)
		enginetest.ExpectEqual(t, "equal after the write", intent.ContentEquals(file), false)
		intent.Commit(f.Stat("f"))
		enginetest.ExpectEqual(t, "the method", f.ReadEntries(id)[index].Method, method)
	}
}
