package maintenance_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/klauspost/compress/zstd"

	"stet/engine/enginetest"
)

func TestRepackSkipsDamagedObjects(t *testing.T) {
	const fileSize = 9 * enginetest.MiB
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	original := bytes.Repeat(enginetest.GenerateBytes(1, enginetest.MiB), fileSize/enginetest.MiB)
	compressed := encoder.EncodeAll(original, nil)
	for name, damaged := range map[string][]byte{
		"truncated stream": compressed[:len(compressed)/2],
		"other content":    encoder.EncodeAll(original[1:], nil),
	} {
		t.Run(name, func(t *testing.T) {
			f := enginetest.NewFixture(t)
			f.SkipVerify = true
			first := f.CaptureDeletion("f", original)
			f.Finalize()
			f.Check(os.Remove(f.GetObjectPath(first, "1")))
			f.Check(os.WriteFile(f.GetObjectPath(first, "1.zst"), damaged, 0o600))
			second := f.CaptureDeletion("f", make([]byte, fileSize))
			enginetest.ExpectEqual(t, "the number of damaged objects", f.Verify().Damaged, 1)
			names, err := os.ReadDir(f.GetObjectPath(first, ""))
			f.Check(err)
			if len(names) != 1 || names[0].Name() != "1.zst" {
				t.Errorf("the object directory has %v, expected only 1.zst", names)
			}
			f.ExpectContents(second, make([]byte, fileSize))
		})
	}
}
