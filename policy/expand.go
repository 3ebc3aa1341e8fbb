package policy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"stet/platform/pathutil"
	"stet/policy/glob"
)

var errOtherHome = errors.New(
	"only ~/ stands for a home directory; write the path in full, or begin it with ./ if ~ is part of the name")

// expandPath returns the absolute paths that a path argument stands for: at least one, unless it fails.
// They need not exist, but an argument that can never match is an error.
func expandPath(input, base, home string) ([]string, error) {
	if strings.TrimSpace(input) == "" {
		return nil, errors.New("the path is empty")
	}
	directory, err := filepath.Abs(base)
	if err != nil {
		return nil, err
	}
	// The physical directory, because ".." must lead where the kernel would take it.
	pattern, prefixErr := parsePattern(input, pathutil.Canonical(directory), home)
	literal := literalPath(pattern)
	if pathutil.Exists(literal) {
		return []string{literal}, nil
	}
	if strings.TrimSpace(input) != input {
		return expandPath(strings.TrimSpace(input), base, home)
	}
	results, err := glob.Expand([]glob.Pattern{pattern}, glob.Options{})
	if err != nil {
		return nil, err
	}
	if len(results[0].Paths) > 0 {
		return results[0].Paths, nil
	}
	if err := errors.Join(prefixErr, results[0].Err); err != nil {
		return nil, err
	}
	return []string{literal}, nil
}

// parsePattern splits input into a base directory and a relative pattern. If a leading ~ or variable cannot be
// expanded, it returns an error together with a pattern that reads the prefix as a file name.
func parsePattern(input, base, home string) (pattern glob.Pattern, err error) {
	text := filepath.ToSlash(input)
	first, remainder, _ := strings.Cut(text, "/")
	switch {
	case filepath.IsAbs(input):
		volume := filepath.VolumeName(input)
		base, text = volume+pathutil.Separator, text[len(volume):]
	case first == "~":
		base, text = home, remainder
	case strings.HasPrefix(first, "~"):
		err = errOtherHome
	case strings.HasPrefix(first, "$") || strings.HasPrefix(first, "%") && strings.HasSuffix(first, "%"):
		name := strings.Trim(first, "${}%")
		switch value := os.Getenv(name); {
		case value == "":
			err = fmt.Errorf("the variable %s is not set; set it, or write the path in full", name)
		case filepath.IsAbs(value):
			base, text = filepath.Clean(value), remainder
		default:
			base, text = filepath.Join(base, value), remainder
		}
	}
	text = filepath.ToSlash(filepath.Clean(strings.TrimLeft(text, "/")))
	for text == ".." || strings.HasPrefix(text, "../") {
		base, text = filepath.Dir(base), strings.TrimPrefix(text[len(".."):], "/")
	}
	return glob.Pattern{Base: base, Text: text}, err
}

// literalPath returns the path that pattern names if none of its characters is a wildcard.
func literalPath(pattern glob.Pattern) string { return filepath.Join(pattern.Base, pattern.Text) }
