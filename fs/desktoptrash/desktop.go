package desktoptrash

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"net/url"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"stet/engine/format"
	"stet/platform/pathutil"
)

const (
	osWindows = "windows"
	osDarwin  = "darwin"
)

// Desktop identifies the user's trash directories.
type Desktop struct {
	OS        string
	User      string      // the user ID, or on Windows the SID
	HomeTrash format.Path // empty on Windows
}

// DetectDesktop reads the current user's trash location from the environment.
func DetectDesktop() (Desktop, error) {
	if runtime.GOOS == osWindows {
		current, err := user.Current()
		if err != nil {
			return Desktop{}, err
		}
		return Desktop{OS: osWindows, User: current.Uid}, nil
	}
	home, err := os.UserHomeDir()
	dataHome := os.Getenv("XDG_DATA_HOME")
	var trash string
	switch {
	case runtime.GOOS == osDarwin:
		trash = filepath.Join(home, ".Trash")
	case filepath.IsAbs(dataHome):
		trash = filepath.Join(dataHome, "Trash")
	default:
		trash = filepath.Join(home, ".local", "share", "Trash")
	}
	homeTrash := format.Path(pathutil.Canonical(trash))
	return Desktop{OS: runtime.GOOS, User: strconv.Itoa(os.Getuid()), HomeTrash: homeTrash}, err
}

// getVolumeTrash returns the user's trash on the filesystem at mountPoint. hasSharedTrash is true if mountPoint has
// a .Trash directory with the sticky bit.
func (d Desktop) getVolumeTrash(mountPoint format.Path, hasSharedTrash bool) format.Path {
	switch {
	case d.OS == osWindows:
		return mountPoint.Join("$Recycle.Bin").Join(d.User)
	case d.OS == osDarwin:
		return mountPoint.Join(".Trashes").Join(d.User)
	case hasSharedTrash:
		return mountPoint.Join(".Trash").Join(d.User)
	}
	return mountPoint.Join(".Trash-" + d.User)
}

// Layout describes one trash directory in its desktop's format.
type Layout struct {
	FilesPath, InfoPath format.Path
	GenerateName        func(originalName string, attempt int) string
	// EncodeInfo returns the content of an item's info file. It is nil if the desktop has no info files.
	EncodeInfo func(originalPath format.Path, size int64, now time.Time) []byte
}

// getLayout describes the trash in directory. mountPoint is that of its filesystem, or empty for the home trash.
func (d Desktop) getLayout(directory, mountPoint format.Path) Layout {
	switch d.OS {
	case osWindows:
		return Layout{directory, directory, generateRecycleBinName, encodeRecycleBinInfo}
	case osDarwin:
		return Layout{FilesPath: directory, InfoPath: directory, GenerateName: generateNumberedName}
	}
	encodeInfo := func(originalPath format.Path, _ int64, now time.Time) []byte {
		location := url.URL{Path: string(originalPath)}
		if mountPoint != "" {
			// A relative path stays valid if a removable disk is mounted elsewhere.
			location.Path = strings.TrimPrefix(string(originalPath[len(mountPoint):]), "/")
		}
		deletionDate := now.Format("2006-01-02T15:04:05")
		return fmt.Appendf(nil, "[Trash Info]\nPath=%s\nDeletionDate=%s\n", location.EscapedPath(), deletionDate)
	}
	return Layout{directory.Join("files"), directory.Join("info"), generateNumberedName, encodeInfo}
}

// generateNumberedName inserts attempt before the extension, unless it is 1. It truncates a long name, so that the
// number and the info file's suffix fit.
func generateNumberedName(name string, attempt int) string {
	const maxLength = 200
	if len(name) > maxLength {
		name = cmp.Or(strings.ToValidUTF8(name[:maxLength], ""), "item")
	}
	if attempt == 1 {
		return name
	}
	return strings.TrimSuffix(name, path.Ext(name)) + "." + strconv.Itoa(attempt) + path.Ext(name)
}

func generateRecycleBinName(name string, _ int) string {
	return "$R" + rand.Text()[:6] + path.Ext(generateNumberedName(name, 1))
}

// encodeRecycleBinInfo returns the record of Windows 10 and later: the version, size, deletion time and path.
func encodeRecycleBinInfo(originalPath format.Path, size int64, now time.Time) []byte {
	const version, ticksBefore1970 = 2, 116444736000000000
	name := utf16.Encode([]rune(strings.ReplaceAll(string(originalPath), "/", `\`) + "\x00"))
	info, _ := binary.Append(nil, binary.LittleEndian, []int64{version, size, now.UnixNano()/100 + ticksBefore1970})
	info = binary.LittleEndian.AppendUint32(info, uint32(len(name)))
	info, _ = binary.Append(info, binary.LittleEndian, name)
	return info
}
