package server

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLogIsBounded(t *testing.T) {
	const maxSize = 100
	path := filepath.Join(t.TempDir(), "server.log")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	output := &logFile{file: file, maxSize: maxSize}
	for index := range 95 {
		if _, err := fmt.Fprintf(output, "record %02d\n", index); err != nil {
			t.Fatal(err)
		}
	}
	for name, expectedSuffix := range map[string]string{path: "record 94\n", path + ".1": "record 89\n"} {
		content, err := os.ReadFile(name)
		if err != nil || len(content) > maxSize || !strings.HasSuffix(string(content), expectedSuffix) {
			t.Errorf("%s = %q, %v; expected at most %d bytes ending in %q", name, content, err, maxSize, expectedSuffix)
		}
	}
}

func TestLogRedactsSecrets(t *testing.T) {
	const command = "deploy --password hunter2"
	for _, value := range []any{command, strings.Fields(command), errors.New("run " + command)} {
		var output strings.Builder
		newLogger(&output, slog.LevelDebug).Debug("decision", "value", value)
		if text := output.String(); strings.Contains(text, "hunter2") || !strings.Contains(text, "deploy") {
			t.Errorf("record for %T = %q, expected the command without its password", value, text)
		}
	}
}

func TestParseLogLevel(t *testing.T) {
	for text, expected := range map[string]slog.Level{
		"": slog.LevelInfo, "debug": slog.LevelDebug, "\tDEBUG\r": slog.LevelDebug, "error": slog.LevelError,
	} {
		level, err := parseLogLevel(text)
		if err != nil || level != expected {
			t.Errorf("parseLogLevel(%q) = %v, %v; expected %v", text, level, err, expected)
		}
	}
	if _, err := parseLogLevel("verbose"); err == nil {
		t.Error(`parseLogLevel("verbose") = nil, expected an error`)
	}
}
