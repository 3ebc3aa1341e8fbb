package history

import (
	"encoding/binary"
	"unsafe"
)

// codec encodes or decodes the summary cache, so that one field list serves both directions. Decoded strings are
// slices of input, so decoding rarely allocates; the speed of `stet list` depends on that.
type codec struct {
	isDecoding  bool
	input       string
	isTruncated bool // input ended before the last field
	output      []byte
}

// viewAsString returns data, which must not change afterwards, without copying its megabytes.
func viewAsString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

func (c *codec) codeIntegers[N ~int | ~int32 | ~int64](fields ...*N) {
	for _, field := range fields {
		switch {
		case !c.isDecoding:
			c.output = binary.AppendUvarint(c.output, uint64(*field))
		case c.input != "" && c.input[0] < 0x80:
			*field = N(c.input[0])
			c.input = c.input[1:]
		default:
			value, size := binary.Uvarint([]byte(c.input[:min(len(c.input), binary.MaxVarintLen64)]))
			*field = N(value)
			c.input = c.input[max(size, 0):]
			c.isTruncated = c.isTruncated || size <= 0
		}
	}
}

// codeLength encodes length, or returns the decoded one, which never exceeds the remaining input.
func (c *codec) codeLength(length int) int {
	c.codeIntegers(&length)
	if c.isDecoding && (length < 0 || length > len(c.input)) {
		c.isTruncated = true
		return 0
	}
	return length
}

func (c *codec) codeStrings[S ~string](fields ...*S) {
	for _, field := range fields {
		length := c.codeLength(len(*field))
		if c.isDecoding {
			*field = S(c.input[:length])
			c.input = c.input[length:]
		} else {
			c.output = append(c.output, *field...)
		}
	}
}

func (c *codec) codeBool(field *bool) {
	value := 0
	if *field {
		value = 1
	}
	c.codeIntegers(&value)
	*field = value == 1
}

// codeSliceLength codes the length of *slice, and allocates it when decoding. The caller codes the elements.
func (c *codec) codeSliceLength[T any](slice *[]T) int {
	length := c.codeLength(len(*slice))
	if c.isDecoding && length > 0 {
		*slice = make([]T, length)
	}
	return len(*slice)
}

func (c *codec) codeFrame(frame *cacheFrame) {
	c.codeStrings(&frame.id)
	c.codeIntegers(&frame.stamp[0], &frame.stamp[1], &frame.stamp[2])
	c.codeIntegers(&frame.previousStamp[0], &frame.previousStamp[1], &frame.previousStamp[2])
	c.codeStrings(&frame.encodedSummary)
}

func (c *codec) codePrefixSet(set *PathPrefixSet) {
	for i := range c.codeSliceLength(&set.Prefixes) {
		c.codeStrings(&set.Prefixes[i].Path)
		c.codeBool(&set.Prefixes[i].IsDirectory)
	}
	c.codeBool(&set.IsTruncated)
}

// codeSummary defines the field order. A change to it requires a new summaryCacheName.
func (c *codec) codeSummary(s *Summary) {
	c.codeStrings(&s.ID)
	c.codeStrings(&s.Session)
	c.codeStrings(&s.Kind)
	c.codeStrings(&s.Turn)
	c.codeStrings(&s.Reason, &s.Owner, &s.Host, &s.Tool)
	c.codeStrings(&s.Command)
	c.codeStrings(&s.Role)
	c.codeIntegers(&s.Group)
	c.codeStrings(&s.Removal)
	c.codeStrings(&s.Outcome)
	c.codeBool(&s.InRun)
	c.codeBool(&s.IsFullyRemoved)
	c.codeBool(&s.isSpeculative)
	c.codeIntegers(&s.Time, &s.LastTime)
	c.codeIntegers(&s.Bytes, &s.HousekeepingBytes, &s.lossHash)
	c.codeIntegers(&s.Process, &s.Files, &s.Deleted, &s.Overwritten, &s.Directories, &s.Emptied, &s.Shrunk,
		&s.Collisions, &s.Created, &s.Renamed, &s.Modified, &s.Refused, &s.Unseen, &s.AgentState, &s.AgentCaptures,
		&s.Housekeeping, &s.HousekeepingFiles, &s.renameCount, &s.NonBulkCount)
	for i := range c.codeSliceLength(&s.LargeTrees) {
		c.codeStrings(&s.LargeTrees[i])
	}
	c.codePrefixSet(&s.AffectedPaths)
	c.codePrefixSet(&s.allPaths)
	c.codeStrings(&s.pathKeys)
	for i := range c.codeSliceLength(&s.Undoes) {
		c.codeStrings(&s.Undoes[i])
	}
	for i := range c.codeSliceLength(&s.Completed) {
		c.codeStrings(&s.Completed[i])
	}
	for i := range c.codeSliceLength(&s.Problems) {
		c.codeStrings(&s.Problems[i])
	}
}

// codeIndexRows defines the field order. A change to it requires a new transactionIndexName.
func (c *codec) codeIndexRows(rows *[]indexRow) {
	const spareRowCount = 4 * minNewRows // so that adding the new rows does not copy the others
	count := c.codeLength(len(*rows))
	if c.isDecoding {
		*rows = make([]indexRow, count, count+spareRowCount)
		clear(*rows) // a page that is first read and then written faults twice
	}
	for i := range count {
		row := &(*rows)[i]
		c.codeStrings(&row.id)
		c.codeStrings(&row.session)
		c.codeStrings(&row.turn)
		c.codeIntegers(&row.startTime, &row.endTime)
		c.codeIntegers(&row.lossHash)
		c.codeBool(&row.isNotable)
		c.codeBool(&row.isSpeculative)
		c.codeBool(&row.hasRenames)
		c.codeBool(&row.isUndo)
		c.codeBool(&row.isRewind)
		c.codeBool(&row.isRunChange)
		c.codeStrings(&row.pathKeys)
		c.codePrefixSet(&row.allPaths)
	}
}
