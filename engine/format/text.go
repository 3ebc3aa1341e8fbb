package format

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"
)

// Text is a string of raw bytes. In a manifest it is a JSON string if it is
// UTF-8 and {"base64": "..."} if not, which a JSON string would corrupt.
type Text string

type encodedText struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements [json.Marshaler].
func (t Text) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(t)) {
		return marshalUTF8(string(t))
	}
	return json.Marshal(encodedText{Base64: []byte(t)})
}

// marshalUTF8 avoids json.Marshal, which is slow, for text that needs no escape.
func marshalUTF8(text string) ([]byte, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		return json.Marshal(text)
	}
	quoted := make([]byte, 0, len(text)+2)
	quoted = append(quoted, '"')
	quoted = append(quoted, text...)
	return append(quoted, '"'), nil
}

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Text) UnmarshalJSON(data []byte) error {
	if n := len(data); n >= 2 && data[0] == '"' && !slices.Contains(data, '\\') {
		*t = Text(data[1 : n-1])
		return nil
	}
	if len(data) == 0 || data[0] != '{' {
		return json.Unmarshal(data, (*string)(t))
	}
	var encoded encodedText
	err := json.Unmarshal(data, &encoded)
	*t = Text(encoded.Base64)
	return err
}
