package format

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/goccy/go-json" // decodes an entry three times as fast as encoding/json/v2

	"stet/platform"
)

const (
	// MaxLineLength bounds a line, including its newline. A longer one is damaged.
	MaxLineLength = 16<<20 - 1
	// MaxProblems bounds how many damaged lines of one file are reported.
	MaxProblems = 100

	maxScanBufferSize = 64 << 10
)

// VersionError reports that File has a Format newer than CurrentVersion.
type VersionError struct {
	File   string
	Format int
}

func (e *VersionError) Error() string {
	return fmt.Sprintf("%s has format %d, and this stet reads up to format %d; upgrade stet",
		e.File, e.Format, CurrentVersion)
}

// NewFileReader returns a reader of f from offset 0. It does not use the offset of f.
func NewFileReader(f platform.File) io.Reader { return io.NewSectionReader(f, 0, math.MaxInt64) }

// Line is one line of a file, without its newline.
type Line struct {
	Number int
	Offset int64
	Text   []byte // valid until the next line is read; nil if the line exceeds MaxLineLength
}

// ScanLines calls visit for each line of r that is not blank, until it fails. A torn last line, which has no
// newline, is skipped. sizeHint only sizes the buffer.
func ScanLines(r io.Reader, sizeHint int64, visit func(Line) error) error {
	reader := lineReader{source: bufio.NewReaderSize(r, int(min(sizeHint+1, maxScanBufferSize)))}
	var offset int64
	for number := 1; ; number++ {
		text, length, err := reader.readLine()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if text == nil || len(bytes.TrimSpace(text)) > 0 {
			if err := visit(Line{Number: number, Offset: offset, Text: text}); err != nil {
				return err
			}
		}
		offset += length
	}
}

// lineReader reads lines in bounded memory.
type lineReader struct {
	source   *bufio.Reader
	longLine []byte // holds a line that exceeds the buffer of source
}

// readLine returns the next [Line.Text], and the line's length including its newline.
func (r *lineReader) readLine() (text []byte, length int64, err error) {
	text, err = r.source.ReadSlice('\n')
	length = int64(len(text))
	if errors.Is(err, bufio.ErrBufferFull) {
		r.longLine = append(r.longLine[:0], text...)
		for errors.Is(err, bufio.ErrBufferFull) {
			text, err = r.source.ReadSlice('\n')
			length += int64(len(text))
			if length <= MaxLineLength {
				r.longLine = append(r.longLine, text...)
			}
		}
		text = r.longLine
	}
	if err != nil || length > MaxLineLength {
		return nil, length, err
	}
	return text[:len(text)-1], length, nil
}

// AppendRecord appends record to buffer as one line of a manifest.
func AppendRecord(buffer []byte, record *Record) ([]byte, error) {
	text, err := json.MarshalWithOption(record, json.DisableHTMLEscape(), json.DisableNormalizeUTF8())
	if err != nil {
		return buffer, err
	}
	if len(text) >= MaxLineLength {
		return buffer, fmt.Errorf("encode a record: %d bytes exceed the limit of %d", len(text)+1, MaxLineLength)
	}
	buffer = append(buffer, text...)
	return append(buffer, '\n'), nil
}

// TruncateTornLine removes the bytes after the last newline of f, and returns the new size.
func TruncateTornLine(f platform.File) (int64, error) {
	st, err := f.Stat()
	if err != nil {
		return 0, err
	}
	size, buffer := st.Size, make([]byte, 4096)
	for size > 0 {
		block := buffer[:min(size, int64(len(buffer)))]
		size -= int64(len(block))
		_, err := f.ReadAt(block, size)
		if err != nil {
			return 0, err
		}
		if index := bytes.LastIndexByte(block, '\n'); index >= 0 {
			size += int64(index) + 1
			break
		}
	}
	if size == st.Size {
		return size, nil
	}
	return size, f.Truncate(size)
}
