//go:build linux

package reliability

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"stet/cmd/stet/stettest"
)

func TestMain(m *testing.M) {
	if seed, err := strconv.ParseUint(os.Getenv(workerSeedVariable), 10, 64); err == nil {
		if err := runModelWorker(seed, os.Args[1:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	// The defaults give a quick, deterministic run. The command line overrides them.
	for name, value := range map[string]string{
		"rapid.seed": "1", "rapid.checks": "12", "rapid.steps": "150", "rapid.nofailfile": "true",
	} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	tags := strings.TrimPrefix(os.Getenv("STET_TEST_TAGS")+",faults", ",")
	if err := os.Setenv("STET_TEST_TAGS", tags); err != nil {
		panic(err)
	}
	stettest.Main(m)
}

// snapshot maps each relative path in a tree to its mode, content and extended attribute.
type snapshot map[string]string

func takeSnapshot(root string) (snapshot, error) {
	s := snapshot{}
	return s, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && path != root {
			s[path[len(root)+1:]], err = describeFile(path)
		}
		return err
	})
}

func describeFile(path string) (string, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return "", err
	}
	content := ""
	switch info.Mode().Type() {
	case 0:
		content, err = hashFile(path)
	case fs.ModeSymlink:
		content, err = os.Readlink(path)
	}
	value := make([]byte, 64)
	n, _ := unix.Lgetxattr(path, "user.tag", value)
	return fmt.Sprintf("%v %s %q", info.Mode(), content, value[:max(n, 0)]), err
}

func hashFile(path string) (string, error) {
	data, err := os.ReadFile(path)
	return fmt.Sprintf("%x", sha256.Sum256(data)), err
}
