package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileSize = 1 << 20

// tomlValue is a decoded TOML value of any type.
type tomlValue = any

// decodeFile calls setKey for each top-level key of a TOML file, in sorted order. A missing file has no keys.
func decodeFile(path string, setKey func(key string, value tomlValue) error) error {
	text, err := ReadText(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot read the configuration: %w", err)
	}
	var values map[string]tomlValue
	if err := toml.Unmarshal(text, &values); err != nil {
		location := path
		if syntaxErr, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := syntaxErr.Position()
			location = fmt.Sprintf("%s:%d", path, line)
			err = describeInvalidRune(err, text, line, column)
		}
		return fmt.Errorf(`%s: %w; write lines such as keep = "30d" or protect = ['data']`, location, err)
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if err := setKey(key, values[key]); err != nil {
			return fmt.Errorf("%s: key %q: %w", path, key, err)
		}
	}
	return nil
}

// describeInvalidRune corrects a syntax error at a multi-byte rune, of which the parser reports only the first byte.
// column counts bytes; for an invalid escape sequence it points at the backslash.
func describeInvalidRune(err error, text []byte, line, column int) error {
	lines := strings.Split(string(text), "\n")
	if line < 1 || line > len(lines) || column < 1 || column > len(lines[line-1]) {
		return err
	}
	suffix := strings.TrimPrefix(lines[line-1][column-1:], `\`)
	char, size := utf8.DecodeRuneInString(suffix)
	if size == 0 || char < utf8.RuneSelf {
		return err
	}
	description := fmt.Sprintf("%#U", char)
	if size == 1 {
		description = fmt.Sprintf("byte %#x (not UTF-8)", suffix[0])
	} else if strings.ContainsRune("‘’“”„", char) {
		description += " (a curly quote, where TOML needs a straight one)"
	}
	return errors.New(strings.Replace(err.Error(), fmt.Sprintf("%#U", suffix[0]), description, 1))
}

// ReadText returns a small text file as UTF-8. It rejects a FIFO or a large file, either of which could block a start.
func ReadText(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() && info.Mode()&fs.ModeCharDevice == 0 || info.Size() > maxFileSize {
		return nil, fmt.Errorf("%s is not a regular file of at most 1 MiB; fix or remove it", path)
	}
	if info.Size() == 0 {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return text, err
}
