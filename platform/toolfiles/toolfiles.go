// Package toolfiles classifies the files of databases, git and editors by name. Both engine and policy need these
// tables, and neither may import the other. It imports only platform/pathutil.
package toolfiles

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stet/platform/pathutil"
)

// A cache directory contains a file named CacheTagName that begins with CacheTagSignature.
const (
	CacheTagName      = "CACHEDIR.TAG"
	CacheTagSignature = "Signature: 8a477f597d28d172789f06886806bc55"
)

var (
	// SQLiteJournalSuffixes are appended to the name of a SQLite database to form the names of its journals.
	SQLiteJournalSuffixes = []string{"-wal", "-journal", "-shm"}
	// JournalSuffixes are [SQLiteJournalSuffixes] and the suffix of DuckDB's journal.
	JournalSuffixes = append(slices.Clone(SQLiteJournalSuffixes), ".wal")
	// SQLiteExtensions are the usual extensions of a SQLite database.
	SQLiteExtensions = []string{".db", ".db3", ".sqlite", ".sqlite3", ".vscdb", ".coverage"}
	// DatabaseMarkers holds sets of names. A directory that contains all the names of one set is a database of
	// PostgreSQL, MySQL, MongoDB, LMDB, or LevelDB or RocksDB.
	DatabaseMarkers = [][]string{{"PG_VERSION"}, {"ibdata1"}, {"WiredTiger"}, {"data.mdb"}, {"CURRENT", "LOCK"}}
)

// CacheDirectoryNames are the usual names of dependency and cache directories. They omit names such as build, dist,
// vendor and env, which may hold a user's own files.
var CacheDirectoryNames = strings.Fields(`node_modules bower_components __pycache__ site-packages .venv .tox .nox
	.pytest_cache .mypy_cache .ruff_cache .next .nuxt .svelte-kit .turbo .parcel-cache .dart_tool .zig-cache .cache
	_cacache`)

// HomeCacheDirectories are the caches of build tools and package managers, relative to the home directory.
var HomeCacheDirectories = strings.Fields(`.cache .npm .yarn/berry/cache .bun/install/cache .local/share/pnpm/store
	.cargo/registry .gradle/caches .ccache go/pkg/mod/cache .config/go/telemetry Library/Caches`)

// openDatabaseSuffixes end the names of the files that a running database engine keeps open for writing.
var openDatabaseSuffixes = []string{".db", ".sqlite", ".sqlite3", "-wal", "-shm", ".duckdb", ".mdb", ".ibd", ".wt"}

// IsDatabaseFile reports whether a process that has the file at filePath open for writing is using a database.
// It may read the filesystem.
func IsDatabaseFile(filePath string) bool {
	name := strings.ToLower(filepath.Base(filePath))
	dir := filepath.Dir(filePath)
	hasSuffix := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	isLevelDBLock := name == "lock" && pathutil.Exists(filepath.Join(dir, "CURRENT"))
	return slices.ContainsFunc(openDatabaseSuffixes, hasSuffix) || filepath.Base(dir) == "pg_wal" || isLevelDBLock ||
		hasSQLiteHeader(filePath)
}

func hasSQLiteHeader(filePath string) bool {
	const header = "SQLite format 3\x00"
	return ReadPrefix(filePath, len(header)) == header
}

// ReadPrefix returns up to length bytes from the start of a regular file, and "" for any other file or on failure.
func ReadPrefix(filePath string, length int) string {
	info, err := os.Stat(filePath)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(filePath)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	prefix, _ := io.ReadAll(io.LimitReader(file, int64(length)))
	return string(prefix)
}

// IsGitTemporary reports whether a slash-separated path in a git directory is a lock or an incomplete object.
func IsGitTemporary(relativePath string) bool {
	hasTemporaryName := strings.Contains(relativePath, "/tmp_") || strings.Contains(relativePath, "/.tmp-")
	return strings.HasSuffix(relativePath, ".lock") || strings.Contains(relativePath, "objects/") && hasTemporaryName
}

// IsGitTransientName reports whether git creates a file of this name only for the duration of one command.
func IsGitTransientName(name string) bool {
	return strings.HasSuffix(name, ".lock") || strings.HasPrefix(name, "tmp_") || name == "gc.pid"
}

// IsEditorLockName reports whether name is a swap or lock file of Vim, Emacs or LibreOffice.
func IsEditorLockName(name string) bool {
	isSwapFile, _ := path.Match(".*.sw?", name)
	return isSwapFile || strings.HasPrefix(name, ".#") || strings.HasPrefix(name, ".~lock.")
}
