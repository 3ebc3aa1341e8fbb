package format

import (
	"hash/crc32"
	"io"
)

const tailSize = 4096

// Checksum is the CRC-32 of the last tailSize bytes of a file, or 0 if they could not be read.
type Checksum uint32

// ComputeTailChecksum returns the checksum of the last bytes of content before the offset size, or 0 if they cannot be
// read.
func ComputeTailChecksum(content io.ReaderAt, size int64) Checksum {
	tail := make([]byte, min(size, tailSize))
	count, _ := content.ReadAt(tail, size-int64(len(tail)))
	if count < len(tail) {
		return 0
	}
	return Checksum(crc32.ChecksumIEEE(tail))
}
