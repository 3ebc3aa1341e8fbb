package guard

import (
	"encoding/binary"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"stet/fs/intercept"
	"stet/platform"
)

// A request is the numbers of a call, then its strings, each ended by NUL. A reply is one number: the errno, or 0.
// Both ends are on one machine, so numbers have its native byte order.
const numberSize = 8

// Replies that are not the caller's errno.
const (
	replyUnreachable = unix.EREMCHG  // tracker.ErrUnreachable
	replyStale       = unix.ERESTART // tracker.ErrStale
	replyPerformed   = unix.EALREADY // tracker.ErrPerformed
)

func appendCall(buf []byte, call intercept.Call) []byte {
	for _, n := range [...]int64{
		int64(call.Thread), int64(call.Kind), int64(call.Number), int64(call.Flags), int64(call.Rename), call.Size,
		int64(call.Parent.Dev), int64(call.Parent.Ino), int64(call.File.Dev), int64(call.File.Ino), call.File.Birth,
		int64(call.Mount), call.TranslatedAt, int64(call.Privilege), int64(call.UID),
		encodeBool(call.NeedsDirectory), encodeBool(call.KernelErrno),
		int64(call.Crossing), int64(call.MountDevice), int64(len(call.Symlinks)),
	} {
		buf = appendNumber(buf, n)
	}
	for _, texts := range [...][]string{{call.Path, call.To}, call.Symlinks, call.Command} {
		for _, text := range texts {
			buf = append(append(buf, text...), 0)
		}
	}
	return buf
}

func encodeBool(value bool) int64 {
	if value {
		return 1
	}
	return 0
}

func parseCall(request []byte) intercept.Call {
	readNumber := func() int64 {
		n := parseNumber(request)
		request = request[numberSize:]
		return n
	}
	call := intercept.Call{
		Thread:         platform.PID(readNumber()),
		Kind:           intercept.CallKind(readNumber()),
		Number:         int(readNumber()),
		Flags:          int(readNumber()),
		Rename:         platform.RenameFlags(readNumber()),
		Size:           readNumber(),
		Parent:         platform.FileID{Dev: uint64(readNumber()), Ino: uint64(readNumber())},
		File:           platform.FileID{Dev: uint64(readNumber()), Ino: uint64(readNumber()), Birth: readNumber()},
		Mount:          uint64(readNumber()),
		TranslatedAt:   readNumber(),
		Privilege:      intercept.Privilege(readNumber()),
		UID:            uint32(readNumber()),
		NeedsDirectory: readNumber() != 0,
		KernelErrno:    readNumber() != 0,
		Crossing:       intercept.Crossing(readNumber()),
		MountDevice:    uint64(readNumber()),
	}
	symlinkCount := readNumber()
	texts := strings.Split(string(request[:len(request)-1]), "\x00")
	call.Path, call.To = texts[0], texts[1]
	call.Symlinks, call.Command = slices.Clip(texts[2:2+symlinkCount]), texts[2+symlinkCount:]
	return call
}

func appendNumber(buf []byte, n int64) []byte {
	return binary.NativeEndian.AppendUint64(buf, uint64(n))
}

func parseNumber(buf []byte) int64 { return int64(binary.NativeEndian.Uint64(buf)) }
