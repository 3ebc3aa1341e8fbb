package ui

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"unicode/utf8"
)

// Path is a path in JSON output. Embed it in the object that it belongs to.
type Path struct {
	Path   string `json:"path"`
	Base64 []byte `json:"path_base64,omitempty"`
}

// NewPath returns a path's JSON fields.
func NewPath[S ~string](path S) Path { return Path{string(path), GetNonUTF8Bytes(path)} }

// GetNonUTF8Bytes returns text as bytes, for a field named NAME_base64, if it is not valid UTF-8. Otherwise it returns
// nil.
func GetNonUTF8Bytes[S ~string](text S) []byte {
	if utf8.ValidString(string(text)) {
		return nil
	}
	return []byte(text)
}

// PrintJSON prints a value on one line.
func (c *Console) PrintJSON(value any) error {
	data, err := encodeJSON(value)
	if err == nil {
		_, err = c.Out.Write(append(data, '\n'))
	}
	return err
}

// PrintJSONArray prints an array, one element per line, without buffering the elements.
func (c *Console) PrintJSONArray[T any](elements iter.Seq[T]) error {
	return c.writeArray("[", elements, "]\n")
}

// PrintJSONList prints an array with an element for each item.
func (c *Console) PrintJSONList[T, J any](items []T, element func(T) J) error {
	return c.PrintJSONArray(func(yield func(J) bool) {
		for _, item := range items {
			if !yield(element(item)) {
				return
			}
		}
	})
}

// PrintJSONObject prints object, which must not be empty, with one more field that contains the array of elements.
func (c *Console) PrintJSONObject[T any](object any, field string, elements iter.Seq[T]) error {
	data, err := encodeJSON(object)
	if err != nil {
		return err
	}
	return c.writeArray(fmt.Sprintf("%s,%q:[", data[:len(data)-1], field), elements, "]}\n")
}

func (c *Console) writeArray[T any](opening string, elements iter.Seq[T], closing string) error {
	_, _ = c.Out.WriteString(opening)
	separator := "\n"
	for element := range elements {
		data, err := encodeJSON(element)
		if err != nil {
			return err
		}
		_, _ = c.Out.WriteString(separator)
		_, _ = c.Out.Write(data)
		separator = ",\n"
	}
	if separator != "\n" {
		closing = "\n" + closing
	}
	_, err := c.Out.WriteString(closing)
	return err
}

// encodeJSON marshals value, and also escapes the characters that JSON allows but a terminal interprets.
func encodeJSON(value any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		return nil, err
	}
	data := bytes.TrimSpace(buf.Bytes())
	if !slices.ContainsFunc(data, func(b byte) bool { return b > '~' }) {
		return data, nil
	}
	var escaped []byte
	for _, r := range string(data) {
		if isUnsafeRune(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped, nil
}
