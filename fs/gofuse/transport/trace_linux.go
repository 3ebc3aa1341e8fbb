package transport

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// opcodeNames is indexed by the kernel's enum fuse_opcode. An unassigned opcode has its number as its name.
var opcodeNames = strings.Fields(`0 LOOKUP FORGET GETATTR SETATTR READLINK SYMLINK 7 MKNOD MKDIR UNLINK RMDIR RENAME
	LINK OPEN READ WRITE STATFS RELEASE 19 FSYNC SETXATTR GETXATTR LISTXATTR REMOVEXATTR FLUSH INIT OPENDIR READDIR
	RELEASEDIR FSYNCDIR GETLK SETLK SETLKW ACCESS CREATE INTERRUPT BMAP DESTROY IOCTL POLL NOTIFY_REPLY BATCH_FORGET
	FALLOCATE READDIRPLUS RENAME2 LSEEK COPY_FILE_RANGE SETUPMAPPING REMOVEMAPPING SYNCFS TMPFILE STATX`)

func isTraceEnabled() bool { return slog.Default().Enabled(context.Background(), slog.LevelDebug) }

// traceRequest logs a request's header. It omits the body, which can contain file contents.
func traceRequest(header *fuse.InHeader) {
	name := strconv.Itoa(int(header.Opcode))
	if int(header.Opcode) < len(opcodeNames) {
		name = opcodeNames[header.Opcode]
	}
	slog.Debug("fuse request", "id", header.Unique, "opcode", name, "node", header.NodeId, "thread", header.Pid)
}

// traceFailure logs reply if it reports an error.
func traceFailure(reply []byte) {
	if len(reply) < int(outHeaderSize) {
		return
	}
	if header := (*fuse.OutHeader)(unsafe.Pointer(&reply[0])); header.Status != 0 {
		slog.Debug("fuse request failed", "id", header.Unique, "status", fuse.Status(-header.Status).String())
	}
}
