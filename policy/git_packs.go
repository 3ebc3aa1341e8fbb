package policy

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"regexp"
	"slices"
	"sort"
	"strings"

	"stet/platform"
)

// The layout of version 2 of a pack index: a signature, 256 cumulative object counts, and the sorted object IDs.
const (
	packIndexSignature = "\xfftOc\x00\x00\x00\x02"
	packIndexIDOffset  = len(packIndexSignature) + 256*4
)

// looseObjectPattern matches a loose object or its directory. The groups are the object database and the ID's parts.
var looseObjectPattern = regexp.MustCompile(`^(.*\.git/(?:.+/)?objects)/([0-9a-f]{2})(?:/([0-9a-f]{38,62}))?$`)

// IsPackedObjectRemoval reports whether filePath was a loose git object that a pack now has, or the directory of loose
// objects in a repository that has a pack. openDirectory takes a slash-separated path.
func IsPackedObjectRemoval(filePath string, openDirectory func(path string) (platform.Dir, error)) bool {
	if !strings.Contains(filePath, "/objects/") {
		return false
	}
	match := looseObjectPattern.FindStringSubmatch(filePath)
	if match == nil {
		return false
	}
	id, err := hex.DecodeString(match[2] + match[3])
	if err != nil {
		return false
	}
	packDirectory, err := openDirectory(match[1] + "/pack")
	if err != nil {
		return false
	}
	defer packDirectory.Close()
	names, _ := packDirectory.Names()
	return slices.ContainsFunc(names, func(name string) bool {
		stem, isIndex := strings.CutSuffix(name, ".idx")
		return isIndex && slices.Contains(names, stem+".pack") &&
			(match[3] == "" || isInPackIndex(packDirectory, name, id))
	})
}

// isInPackIndex reports whether the pack index name in directory lists id. It is false if the index cannot be read.
func isInPackIndex(directory platform.Dir, name string, id []byte) bool {
	stat, err := directory.Stat(name)
	if err != nil || stat.Kind() != platform.KindFile {
		return false
	}
	file, err := directory.OpenReadOnly(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	header := make([]byte, packIndexIDOffset)
	byteCount, _ := file.ReadAt(header, 0)
	if byteCount < len(header) || !bytes.HasPrefix(header, []byte(packIndexSignature)) {
		return false
	}
	objectCount := int(binary.BigEndian.Uint32(header[len(header)-4:]))
	candidate := make([]byte, len(id))
	_, isFound := sort.Find(objectCount, func(index int) int {
		byteCount, _ := file.ReadAt(candidate, int64(packIndexIDOffset)+int64(index)*int64(len(id)))
		if byteCount < len(id) {
			return -1
		}
		return bytes.Compare(id, candidate)
	})
	return isFound
}
