package gitdir

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"io"
	"sort"
	"strings"
)

// ObjectID is the hexadecimal name of an object.
type ObjectID string

// The sizes of an object's hash, in bytes.
const (
	SHA1Size   = 20
	SHA256Size = 32
)

// LoosePath returns the path of the object's loose file.
func (id ObjectID) LoosePath() string { return "objects/" + string(id[:2]) + "/" + string(id[2:]) }

// ParseHashSize returns the hash size that the content of a repository's config selects.
func ParseHashSize(config []byte) int {
	if bytes.Contains(bytes.ToLower(config), []byte("objectformat = sha256")) {
		return SHA256Size
	}
	return SHA1Size
}

// IsPartialClone reports whether the content of a repository's config allows objects to be missing.
func IsPartialClone(config []byte) bool { return bytes.Contains(config, []byte("promisor = true")) }

// ParseObjectIDs returns the objects that the content of a ref, of a reflog or of packed-refs names.
func ParseObjectIDs(content []byte) []ObjectID {
	var ids []ObjectID
	for line := range strings.Lines(string(content)) {
		fields := strings.Fields(line)
		for _, field := range fields[:min(len(fields), 2)] {
			isHash := len(field) == 2*SHA1Size || len(field) == 2*SHA256Size
			if isHash && isHexadecimal(field) && strings.Trim(field, "0") != "" {
				ids = append(ids, ObjectID(field))
			}
		}
	}
	return ids
}

// ParseIndexObjectIDs returns the blobs that the content of an index names, in version 2, 3 or 4 of its format.
// It stops at the first truncated entry.
func ParseIndexObjectIDs(content []byte, hashSize int) []ObjectID {
	const (
		headerSize, statSize, modeOffset = 12, 40, 24
		extendedFlag, gitlinkType        = 0x4000, 0o16
	)
	if len(content) < headerSize || string(content[:4]) != "DIRC" {
		return nil
	}
	version, entryCount := binary.BigEndian.Uint32(content[4:]), binary.BigEndian.Uint32(content[8:])
	var ids []ObjectID
	for entry := content[headerSize:]; entryCount > 0; entryCount-- {
		offset := statSize + hashSize + 2
		if len(entry) < offset+2 {
			break
		}
		// An entry with extended flags may be intent-to-add, which has no blob.
		if binary.BigEndian.Uint16(entry[offset-2:])&extendedFlag != 0 {
			offset += 2
		} else if binary.BigEndian.Uint32(entry[modeOffset:])>>12 != gitlinkType {
			ids = append(ids, ObjectID(hex.EncodeToString(entry[statSize:statSize+hashSize])))
		}
		if version == 4 {
			_, prefixSize := binary.Uvarint(entry[offset:])
			offset += max(prefixSize, 0)
		}
		nameLength := bytes.IndexByte(entry[offset:], 0)
		if nameLength < 0 {
			break
		}
		offset += nameLength + 1
		if version < 4 {
			offset = (offset + 7) &^ 7
		}
		entry = entry[min(offset, len(entry)):]
	}
	return ids
}

// PackContains reports whether a pack's index file, in version 2 of its format, lists the object id.
func PackContains(packIndex io.ReaderAt, id ObjectID) bool {
	const countOffset, namesOffset = 8 + 255*4, 8 + 256*4
	hash, err := hex.DecodeString(string(id))
	var count [4]byte
	if n, _ := packIndex.ReadAt(count[:], countOffset); n < len(count) || err != nil {
		return false
	}
	name := make([]byte, len(hash))
	_, found := sort.Find(int(binary.BigEndian.Uint32(count[:])), func(i int) int {
		if n, _ := packIndex.ReadAt(name, namesOffset+int64(i)*int64(len(name))); n < len(name) {
			return -1
		}
		return bytes.Compare(hash, name)
	})
	return found
}
