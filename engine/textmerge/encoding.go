package textmerge

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// textEncoding is the encoding of a text, as far as its lines depend on it.
type textEncoding int

const (
	asciiCompatible textEncoding = iota
	utf16LittleEndian
	utf16BigEndian
)

var byteOrders = map[textEncoding]unicode.Endianness{
	utf16LittleEndian: unicode.LittleEndian, utf16BigEndian: unicode.BigEndian,
}

// IsText reports whether content can be merged: it is UTF-16 with a byte order mark, or has no NUL.
func IsText(content []byte) bool {
	_, _, err := decodeText(content)
	return err == nil
}

// decodeText converts UTF-16, in which a byte 0x0A need not end a line, to UTF-8. Other text is returned unchanged.
func decodeText(content []byte) ([]byte, textEncoding, error) {
	encoding := asciiCompatible
	switch {
	case len(content) > MaxSize:
		return nil, encoding, ErrNotText
	case bytes.HasPrefix(content, []byte("\xff\xfe")):
		encoding = utf16LittleEndian
	case bytes.HasPrefix(content, []byte("\xfe\xff")):
		encoding = utf16BigEndian
	}
	text := content
	if encoding != asciiCompatible {
		// The decoder replaces invalid code units, which the round trip detects.
		text, _ = unicode.UTF16(byteOrders[encoding], unicode.ExpectBOM).NewDecoder().Bytes(content)
		encoded, err := encodeText(text, encoding)
		if err != nil || !bytes.Equal(encoded, content) {
			return nil, encoding, ErrNotText
		}
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, encoding, ErrNotText
	}
	return text, encoding, nil
}

// encodeText is the inverse of decodeText.
func encodeText(text []byte, encoding textEncoding) ([]byte, error) {
	if encoding == asciiCompatible {
		return text, nil
	}
	if !utf8.Valid(text) {
		return nil, ErrNotText
	}
	encoder := unicode.UTF16(byteOrders[encoding], unicode.IgnoreBOM).NewEncoder()
	return encoder.Bytes(append([]byte("\ufeff"), text...))
}
