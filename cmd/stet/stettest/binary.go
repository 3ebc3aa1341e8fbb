package stettest

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

//go:embed as-user.sh
var asUserScript []byte

// binDir holds stet and as-user.
var binDir string

// Main runs a package's tests, collects the binary's coverage data, and removes the binary. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	binDir, err = os.MkdirTemp("", "stet-bin-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(binDir) }()
	m.Run()
	if err := copyCoverage(); err != nil {
		panic(err)
	}
}

// getCoverageDirectory returns the binary's GOCOVERDIR. It is not the test's own, which as-user cannot write to.
func getCoverageDirectory() string { return filepath.Join(binDir, "coverage") }

// copyCoverage copies the binary's coverage data to the test's coverage directory.
func copyCoverage() error {
	destination := flag.Lookup("test.gocoverdir").Value.String()
	if destination == "" {
		return nil
	}
	paths, err := filepath.Glob(filepath.Join(getCoverageDirectory(), "cov*"))
	if err != nil {
		return err
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(filepath.Join(destination, filepath.Base(path)), data, 0o644)
		}
		if err != nil {
			return fmt.Errorf("copy coverage data to %s: %w", destination, err)
		}
	}
	return nil
}

// Binary returns the path of stet, or skips the test under `go test -short`. The binary is built once, with the tests'
// race and coverage settings and the build tags in $STET_TEST_TAGS.
func Binary(tb testing.TB) string {
	tb.Helper()
	if testing.Short() {
		tb.Skip("-short skips tests that run the stet binary")
	}
	if binDir == "" {
		tb.Fatal("call stettest.Main from TestMain")
	}
	if err := buildOnce(); err != nil {
		tb.Fatal(err)
	}
	return getBinaryPath()
}

func getBinaryPath() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(binDir, "stet.exe")
	}
	return filepath.Join(binDir, "stet")
}

var buildOnce = sync.OnceValue(func() error {
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-tags", os.Getenv("STET_TEST_TAGS"), "-o",
		getBinaryPath()}
	info, ok := debug.ReadBuildInfo()
	if ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if mode := testing.CoverMode(); mode != "" {
		args = append(args, "-covermode="+mode, "-coverpkg=stet/...")
		directory := getCoverageDirectory()
		if err := errors.Join(os.Mkdir(directory, 0o777), os.Chmod(directory, 0o777)); err != nil {
			return err
		}
	}
	cmd := exec.Command("go", append(args, "stet/cmd/stet")...)
	cmd.Dir, cmd.Env = startDir, startEnv
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build stet: %w\n%s", err, out)
	}
	if err := os.WriteFile(filepath.Join(binDir, "as-user"), asUserScript, 0o755); err != nil {
		return err
	}
	return os.Chmod(binDir, 0o755)
})

// The build uses the initial working directory and environment, because a test may change both.
var (
	startDir, _ = os.Getwd()
	startEnv    = os.Environ()
)
