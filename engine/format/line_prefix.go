package format

import (
	"bytes"
	"strconv"

	"github.com/goccy/go-json"
)

// The functions in this file recognize the most frequent lines by the bytes that AppendRecord writes. A line in any
// other spelling is decoded as JSON.

const (
	entryPrefix = `{"entry":{"seq":`
	donePrefix  = `{"done":{"seq":`
	hashPrefix  = `{"hash":{"seq":`
)

// cutSeq returns the sequence number that follows prefix in line, and the rest of line. seq is 0 if there is none.
func cutSeq(line []byte, prefix string) (seq Seq, rest []byte) {
	digits, hasPrefix := bytes.CutPrefix(line, []byte(prefix))
	if !hasPrefix {
		return 0, nil
	}
	length := 0
	for length < len(digits) && '0' <= digits[length] && digits[length] <= '9' {
		length++
	}
	number, err := strconv.ParseUint(string(digits[:length]), 10, 32)
	if err != nil || digits[0] == '0' {
		return 0, nil
	}
	return Seq(number), digits[length:]
}

// decodeRecord decodes line into record, which is zero.
func decodeRecord(line []byte, record *Record) error {
	if seq, rest := cutSeq(line, donePrefix); seq != 0 && string(rest) == "}}" {
		record.Done = &DoneRecord{Seq: seq}
		return nil
	}
	if seq, rest := cutSeq(line, hashPrefix); seq != 0 {
		digits, hasKey := bytes.CutPrefix(rest, []byte(`,"sha256":"`))
		digits, hasEnd := bytes.CutSuffix(digits, []byte(`"}}`))
		if digest := Digest(digits); hasKey && hasEnd && digest.isValid() {
			record.Hash = &HashRecord{Seq: seq, SHA256: digest}
			return nil
		}
	}
	return json.Unmarshal(line, record)
}

// skipLine applies [ReadOptions.PathFilter], and reports whether line need not be decoded.
func (m *Manifest) skipLine(line []byte, pathFilter func(Path) bool) bool {
	for _, prefix := range [...]string{donePrefix, hashPrefix} {
		if seq, _ := cutSeq(line, prefix); seq != 0 {
			return !m.HasEntry(seq)
		}
	}
	seq, rest := cutSeq(line, entryPrefix)
	_, rest, _ = bytes.Cut(rest, []byte(`path":"`))
	path, _, isTerminated := bytes.Cut(rest, []byte(`"`))
	if !isTerminated || bytes.IndexByte(path, '\\') >= 0 || bytes.Contains(line, []byte(`from"`)) ||
		m.HasEntry(seq) || pathFilter(Path(path)) {
		return false
	}
	m.Ended, m.Removal = false, ""
	return true
}
