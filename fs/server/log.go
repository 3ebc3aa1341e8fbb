package server

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"stet/engine/store"
	"stet/redact"
)

// LogLevelVariable is the environment variable that sets a server's log level: debug, info, warn or error.
const LogLevelVariable = "STET_LOG"

// maxLogSize bounds the log file, and its one backup.
const maxLogSize = 4 << 20

// LogPath returns the path of the server's log.
func LogPath(ws *store.Workspace) string { return filepath.Join(ws.Dir(), "server.log") }

// OpenLog opens the server's log for appending.
func OpenLog(ws *store.Workspace) (*os.File, error) {
	return os.OpenFile(LogPath(ws), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// startLogging directs the default logger to the log of ws, for the rest of this process's life.
func startLogging(ws *store.Workspace) error {
	level, err := parseLogLevel(os.Getenv(LogLevelVariable))
	if err != nil {
		return err
	}
	output := io.Discard // a full disk must not stop the server
	file, err := OpenLog(ws)
	if err == nil {
		output = &logFile{file: file, maxSize: maxLogSize}
	}
	slog.SetDefault(newLogger(output, level))
	return nil
}

func parseLogLevel(text string) (slog.Level, error) {
	level := slog.LevelInfo
	name := strings.TrimSpace(text)
	if name != "" && level.UnmarshalText([]byte(name)) != nil {
		return level, fmt.Errorf("%s is %q, expected debug, info, warn or error", LogLevelVariable, text)
	}
	return level, nil
}

func newLogger(output io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(output, &slog.HandlerOptions{Level: level, ReplaceAttr: redactAttribute}))
}

// redactAttribute removes secrets from each value that can contain a command line.
func redactAttribute(_ []string, attribute slog.Attr) slog.Attr {
	switch value := attribute.Value.Any().(type) {
	case string:
		return slog.String(attribute.Key, redact.Text(value))
	case error:
		return slog.String(attribute.Key, redact.Text(value.Error()))
	case []string:
		return slog.Any(attribute.Key, redact.Args(value))
	}
	return attribute
}

// logFailure logs err, unless it is nil, as the failure of an action that the server can continue without.
func logFailure(action string, err error) {
	if err != nil {
		slog.Warn("cannot "+action, "error", err)
	}
}

// recordEvent appends event to the workspace's event log.
func recordEvent(ws *store.Workspace, event store.Event) {
	if err := ws.AppendEvent(event); err != nil {
		slog.Warn("cannot record an event", "kind", event.Kind, "error", err)
	}
}

// logFile is a log of at most maxSize bytes. It rotates by copying and truncating, because the same file is the
// server's standard error, which receives a panic's stack trace.
type logFile struct {
	mu      sync.Mutex
	file    *os.File
	maxSize int64
}

func (f *logFile) Write(record []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	info, err := f.file.Stat()
	if err != nil {
		return 0, err
	}
	if info.Size()+int64(len(record)) > f.maxSize {
		if err := f.rotate(); err != nil {
			return 0, err
		}
	}
	return f.file.Write(record)
}

func (f *logFile) rotate() error {
	path := f.file.Name()
	content, err := os.ReadFile(path)
	if err == nil {
		_ = os.WriteFile(path+".1", content, 0o600) // on a full disk, the newer records take priority
	}
	return os.Truncate(path, 0)
}
