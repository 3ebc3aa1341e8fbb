//go:build linux

package reliability

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

var (
	pathGenerator = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 3),
		func(names []string) string {
			return strings.Join(names, "/")
		})
	offsetGenerator = rapid.Int64Range(0, 20_000)
	modeGenerator   = rapid.SampledFrom([]uint32{0o700, 0o750, 0o755})
	dataGenerator   = rapid.Custom(func(t *rapid.T) []byte {
		return bytes.Repeat([]byte{rapid.ByteMin(1).Draw(t, "byte")}, rapid.IntRange(1, 9000).Draw(t, "length"))
	})
)

func (m *model) actions() map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"open": m.open, "save": m.save, "write": m.write, "write again": m.write, "ftruncate": m.ftruncate,
		"punch": m.punch,
		"mmap":  m.mmap, "copy": m.copyRange, "read": m.read, "unlink": m.unlink, "rename": m.rename,
		"rename again": m.rename,
		"sealed":       m.modifySealedFile,
		"close":        func(t *rapid.T) { m.closeHandle(m.drawHandle(t)) },
		"mkdir":        m.newPathAction(func(path string) error { return unix.Mkdir(path, 0o755) }),
		"mkdir -p": m.newPathAction(func(path string) error {
			return errors.Unwrap(os.MkdirAll(path, 0o750))
		}),
		"rmdir":   m.newPathAction(unix.Rmdir),
		"symlink": m.newPathAction(func(path string) error { return unix.Symlink("/nowhere/at/all", path) }),
		"link": func(t *rapid.T) {
			from, to := m.drawExistingPath(t), m.drawPath(t)
			m.applyToBothSides(t,
				func(side int) (string, error) { return "", unix.Link(m.joinPath(side, from), m.joinPath(side, to)) })
		},
		"chmod": func(t *rapid.T) {
			mode := modeGenerator.Draw(t, "mode")
			m.newPathAction(func(path string) error { return unix.Chmod(path, mode) })(t)
		},
		"fchmod": func(t *rapid.T) {
			h, mode := m.handles[m.drawHandle(t)], modeGenerator.Draw(t, "mode")
			m.applyToBothSides(t, func(side int) (string, error) { return "", unix.Fchmod(h[side], mode) })
		},
		"setxattr": func(t *rapid.T) {
			value := rapid.StringMatching(`[a-z]{1,4}`).Draw(t, "value")
			m.newPathAction(func(path string) error { return unix.Lsetxattr(path, "user.tag", []byte(value), 0) })(t)
		},
		"stat": func(t *rapid.T) {
			path := m.drawPath(t)
			m.applyToBothSides(t, func(side int) (string, error) {
				var stat unix.Stat_t
				err := unix.Lstat(m.joinPath(side, path), &stat)
				return formatStat(&stat), err
			})
		},
		"end transaction": func(t *rapid.T) {
			if rapid.IntRange(0, 2).Draw(t, "now") == 2 {
				m.endTransaction(t)
			}
		},
	}
}

func formatStat(stat *unix.Stat_t) string {
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		stat.Size = 0
	}
	return fmt.Sprintf("mode %o, %d links, %d bytes", stat.Mode, stat.Nlink, stat.Size)
}

func (m *model) joinPath(side int, path string) string { return filepath.Join(m.roots[side], path) }

// drawExistingPath draws an existing path, so that most operations succeed.
func (m *model) drawExistingPath(t *rapid.T) string {
	var paths []string
	for _, pattern := range []string{"[abc]", "[abc]/*", "[abc]/*/*", "[abc]/*/*/*"} {
		found, _ := filepath.Glob(m.joinPath(plain, pattern))
		paths = append(paths, found...)
	}
	if len(paths) == 0 {
		return pathGenerator.Draw(t, "path")
	}
	return rapid.Map(rapid.SampledFrom(paths), func(p string) string { return p[len(m.roots[plain])+1:] }).Draw(t,
		"path")
}

func (m *model) drawPath(t *rapid.T) string {
	if rapid.Bool().Draw(t, "existing") {
		return m.drawExistingPath(t)
	}
	return pathGenerator.Draw(t, "path")
}

func (m *model) drawHandle(t *rapid.T) int {
	if len(m.handles) == 0 {
		t.Skip("no file is open")
	}
	return rapid.IntRange(0, len(m.handles)-1).Draw(t, "handle")
}

// applyToBothSides applies op to each side, and reports whether it succeeded.
func (m *model) applyToBothSides(t *rapid.T, op func(side int) (string, error)) bool {
	t.Helper()
	expected, expectedErr := op(plain)
	actual, err := op(mounted)
	if expected != actual || !errors.Is(err, expectedErr) {
		t.Fatalf("the mount returned %.200q, %v; the plain directory %.200q, %v", actual, err, expected, expectedErr)
	}
	return err == nil
}

func (m *model) newPathAction(op func(path string) error) func(*rapid.T) {
	return func(t *rapid.T) {
		path := m.drawPath(t)
		m.applyToBothSides(t, func(side int) (string, error) { return "", op(m.joinPath(side, path)) })
	}
}

// version is a file on the plain side just before an operation.
type version struct {
	ino    uint64
	size   int64
	sha256 string // empty unless it is a regular file with a name
}

func readVersion(path string, statFile func(string, *unix.Stat_t) error) (v version) {
	var stat unix.Stat_t
	if statFile(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink > 0 {
		v.ino, v.size = stat.Ino, stat.Size
		v.sha256, _ = hashFile(path)
	}
	return v
}

func (m *model) readVersionByName(path string) version {
	return readVersion(m.joinPath(plain, path), unix.Lstat)
}

func readVersionByHandle(h [2]int) version {
	return readVersion(fmt.Sprintf("/proc/self/fd/%d", h[plain]), unix.Stat)
}

func (m *model) requireCapture(v version) {
	if v.sha256 != "" {
		m.requiredDigests = append(m.requiredDigests, v.sha256)
	}
}

func (m *model) recordTruncate(v version, size int64) {
	m.writtenInodes[v.ino] = true
	if size < v.size {
		m.requireCapture(v)
	}
}

func (m *model) recordOverwrite(v version, from int64) {
	if from < v.size && !m.writtenInodes[v.ino] {
		m.requireCapture(v)
	}
	m.writtenInodes[v.ino] = true
}

func (m *model) openWith(t *rapid.T, flags int) bool {
	path := m.drawPath(t)
	v := m.readVersionByName(path)
	var h [2]int
	if !m.applyToBothSides(t, func(side int) (_ string, err error) {
		h[side], err = unix.Open(m.joinPath(side, path), flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o644)
		return "", err
	}) {
		return false
	}
	m.handles = append(m.handles, h)
	if flags&unix.O_TRUNC != 0 {
		m.recordTruncate(v, 0)
	}
	if v.sha256 == "" {
		m.writtenInodes[readVersionByHandle(h).ino] = true
	}
	return true
}

func (m *model) open(t *rapid.T) {
	if len(m.handles) > 5 {
		m.closeHandle(0)
	}
	m.openWith(t, rapid.SampledFrom([]int{
		unix.O_RDWR, unix.O_RDWR | unix.O_CREAT, unix.O_RDWR | unix.O_CREAT | unix.O_EXCL, unix.O_WRONLY | unix.O_TRUNC,
		unix.O_RDONLY, unix.O_WRONLY | unix.O_CREAT | unix.O_APPEND,
	}).Draw(t, "flags"))
}

func (m *model) save(t *rapid.T) {
	if m.openWith(t, unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC) {
		last, data := len(m.handles)-1, dataGenerator.Draw(t, "data")
		m.applyToBothSides(t,
			func(side int) (string, error) { return formatCount(unix.Write(m.handles[last][side], data)) })
		m.closeHandle(last)
	}
}

func formatCount(n int, err error) (string, error) { return fmt.Sprint(n), err }

func (m *model) write(t *rapid.T) {
	h, data, offset := m.handles[m.drawHandle(t)], dataGenerator.Draw(t, "data"), offsetGenerator.Draw(t, "offset")
	v := readVersionByHandle(h)
	if m.applyToBothSides(t,
		func(side int) (string, error) { return formatCount(unix.Pwrite(h[side], data, offset)) }) {
		if flags, _ := unix.FcntlInt(uintptr(h[plain]), unix.F_GETFL, 0); flags&unix.O_APPEND != 0 {
			offset = v.size
		}
		m.recordOverwrite(v, offset)
	}
}

func (m *model) ftruncate(t *rapid.T) {
	h, size := m.handles[m.drawHandle(t)], offsetGenerator.Draw(t, "size")
	v := readVersionByHandle(h)
	if m.applyToBothSides(t, func(side int) (string, error) { return "", unix.Ftruncate(h[side], size) }) {
		m.recordTruncate(v, size)
	}
}

func (m *model) punch(t *rapid.T) {
	h, offset := m.handles[m.drawHandle(t)], offsetGenerator.Draw(t, "offset")
	const mode = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE
	v := readVersionByHandle(h)
	if m.applyToBothSides(t,
		func(side int) (string, error) { return "", unix.Fallocate(h[side], mode, offset, 5000) }) {
		m.recordOverwrite(v, offset)
	}
}

func (m *model) mmap(t *rapid.T) {
	h, data := m.handles[m.drawHandle(t)], dataGenerator.Draw(t, "data")
	v := readVersionByHandle(h)
	if v.size == 0 {
		t.Skip("nothing to map")
	}
	if m.applyToBothSides(t, func(side int) (string, error) {
		mapped, err := unix.Mmap(h[side], 0, int(v.size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		if err != nil {
			return "", err
		}
		copy(mapped, data)
		seen := string(mapped)
		return seen, errors.Join(unix.Msync(mapped, unix.MS_SYNC), unix.Munmap(mapped))
	}) {
		m.recordOverwrite(v, 0)
	}
}

func (m *model) copyRange(t *rapid.T) {
	src, dst, offset := m.handles[m.drawHandle(t)], m.handles[m.drawHandle(t)], offsetGenerator.Draw(t, "offset")
	v, n := readVersionByHandle(dst), 0
	if m.applyToBothSides(t, func(side int) (_ string, err error) {
		from, to := int64(0), offset
		n, err = unix.CopyFileRange(src[side], &from, dst[side], &to, 3000, 0)
		return formatCount(n, err)
	}) && n > 0 {
		m.recordOverwrite(v, offset)
	}
}

func (m *model) read(t *rapid.T) {
	h, offset := m.handles[m.drawHandle(t)], offsetGenerator.Draw(t, "offset")
	m.applyToBothSides(t, func(side int) (string, error) {
		var stat unix.Stat_t
		if err := unix.Fstat(h[side], &stat); err != nil {
			return "", err
		}
		buf := make([]byte, 10_000)
		n, err := unix.Pread(h[side], buf, offset)
		return formatStat(&stat) + string(buf[:max(n, 0)]), err
	})
}

func (m *model) unlink(t *rapid.T) {
	path := m.drawPath(t)
	v := m.readVersionByName(path)
	if m.applyToBothSides(t, func(side int) (string, error) { return "", unix.Unlink(m.joinPath(side, path)) }) {
		m.requireCapture(v)
	}
}

func (m *model) rename(t *rapid.T) {
	from, to := m.drawExistingPath(t), m.drawPath(t)
	flags := rapid.SampledFrom(renameFlags()).Draw(t, "flags")
	src, target := m.readVersionByName(from), m.readVersionByName(to)
	if m.applyToBothSides(t, func(side int) (string, error) {
		return "", unix.Renameat2(unix.AT_FDCWD, m.joinPath(side, from), unix.AT_FDCWD, m.joinPath(side, to), flags)
	}) && flags == 0 && src.ino != target.ino {
		m.requireCapture(target)
	}
}

// modifySealedFile tries to destroy the sealed file in the mount only, so the next comparison detects any effect.
func (m *model) modifySealedFile(t *rapid.T) {
	key, other := m.joinPath(mounted, "sealed/key"), m.joinPath(mounted, "other")
	operations := []func() error{
		func() error { return os.Remove(key) },
		func() error { return os.Truncate(key, 1) },
		func() error { return os.WriteFile(key, nil, 0o600) },
		func() error { return os.Rename(key, other) },
		func() error { return os.Rename(filepath.Dir(key), other) },
		func() error {
			f, err := os.OpenFile(key, os.O_WRONLY, 0)
			if err == nil {
				_, err = f.WriteAt([]byte("x"), 5)
				err = errors.Join(err, f.Close())
			}
			return err
		},
	}
	if err := operations[rapid.IntRange(0, len(operations)-1).Draw(t, "operation")](); !errors.Is(err, unix.EPERM) {
		t.Fatalf("modifying a sealed file returned %v, expected EPERM", err)
	}
}
