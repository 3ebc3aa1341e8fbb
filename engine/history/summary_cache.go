package history

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"stet/engine/format"
	"stet/engine/history/lineindex"
	"stet/engine/store"
	"stet/platform"
)

const (
	// summaryCacheName must change with the encoding of a frame and with the meaning of a summary's fields.
	summaryCacheName = "summaries-10.cache"
	// summaryCacheGlob matches the caches of all versions, and their temporary files.
	summaryCacheGlob = "summaries*.cache*"
	frameHeaderSize  = 8 // the length and the CRC-32 of the body
)

// manifestStamp changes whenever a manifest does.
type manifestStamp = lineindex.Stamp

func newManifestStamp(stat *platform.Stat) manifestStamp {
	return manifestStamp{stat.Size, int64(stat.ID.Ino), stat.Ctime.Std().UnixNano() ^ stat.Mtime.Std().UnixNano()<<1}
}

// cacheFrame is the summary of a manifest with the given stamp. If encodedSummary is empty, the frame declares that
// the summary for previousStamp is also valid for stamp.
type cacheFrame struct {
	id                   format.TxnID
	stamp, previousStamp manifestStamp
	encodedSummary       string
}

func newCacheFrame(summary *Summary, stamp manifestStamp) cacheFrame {
	var encoder codec
	encoder.codeSummary(summary)
	return cacheFrame{id: summary.ID, stamp: stamp, encodedSummary: string(encoder.output)}
}

// decodeSummary fills in summary, and reports whether the frame has a complete one.
func (f *cacheFrame) decodeSummary(summary *Summary) bool {
	decoder := codec{isDecoding: true, input: f.encodedSummary}
	decoder.codeSummary(summary)
	return !decoder.isTruncated
}

// appendTo appends the frame's header and body to data.
func (f *cacheFrame) appendTo(data []byte) []byte {
	var encoder codec
	encoder.codeFrame(f)
	data = binary.LittleEndian.AppendUint32(data, uint32(len(encoder.output)))
	data = binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(encoder.output))
	return append(data, encoder.output...)
}

// applyUpdate replaces f by later, a later frame of the same transaction, unless that refers to another stamp.
func (f *cacheFrame) applyUpdate(later cacheFrame) {
	switch {
	case later.encodedSummary != "":
		*f = later
	case later.previousStamp == f.stamp:
		*f = cacheFrame{id: later.id, stamp: later.stamp, encodedSummary: f.encodedSummary}
	}
}

// summaryCache is a file of frames, in which a later frame for a transaction replaces an earlier one. A frame is valid
// only while its manifest has the frame's stamp, so any process may append to, rewrite or delete the file without a
// lock. For the same reason a failed write is ignored: it only makes a later read slower.
type summaryCache struct {
	path string
}

func newSummaryCache(workspace *store.Workspace) summaryCache {
	return summaryCache{filepath.Join(workspace.Dir(), summaryCacheName)}
}

// scanFrames yields the frames in file order, as far as the file is intact. If it is torn or damaged, the last frame
// is empty.
func (c summaryCache) scanFrames(yield func(cacheFrame) bool) {
	data, _ := os.ReadFile(c.path)
	text := viewAsString(data) // the decoded strings are slices of this one
	for offset := 0; offset < len(data); {
		start, end := offset+frameHeaderSize, len(data)+1
		if start <= len(data) {
			end = start + int(binary.LittleEndian.Uint32(data[offset:]))
		}
		var frame cacheFrame
		if end > len(data) || crc32.ChecksumIEEE(data[start:end]) != binary.LittleEndian.Uint32(data[offset+4:]) {
			yield(frame)
			return
		}
		decoder := codec{isDecoding: true, input: text[start:end]}
		decoder.codeFrame(&frame)
		if !yield(frame) {
			return
		}
		offset = end
	}
}

// readLatestFrames returns the current frame of each transaction, and the number of frames in the file.
func (c summaryCache) readLatestFrames() (latest map[format.TxnID]*cacheFrame, frameCount int) {
	latest = map[format.TxnID]*cacheFrame{}
	for frame := range c.scanFrames {
		frameCount++
		if current := latest[frame.id]; current != nil {
			current.applyUpdate(frame)
		} else {
			latest[frame.id] = new(frame)
		}
	}
	return latest, frameCount
}

func (c summaryCache) appendFrames(frames ...*cacheFrame) {
	if len(frames) == 0 {
		return
	}
	var data []byte
	for _, frame := range frames {
		data = frame.appendTo(data)
	}
	file, err := os.OpenFile(c.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	_, _ = file.Write(data)
	_ = file.Close()
}

// replaceFrames atomically rewrites the file with those of frames that have a summary.
func (c summaryCache) replaceFrames(frames []*cacheFrame) {
	var data []byte
	for _, frame := range frames {
		if frame.encodedSummary != "" {
			data = frame.appendTo(data)
		}
	}
	_ = store.ReplaceCacheFile(c.path, data)
}

// RemoveCachedSummaries removes the summaries of txns, which contain command lines, from the summary cache. It also
// deletes the caches that other versions of stet wrote.
func (r *Reader) RemoveCachedSummaries(txns Summaries) error {
	cache := newSummaryCache(r.workspace)
	frames, _ := cache.readLatestFrames()
	for _, txn := range txns {
		delete(frames, txn.ID)
	}
	files, err := os.ReadDir(r.workspace.Dir())
	for _, file := range files {
		if isCache, _ := filepath.Match(summaryCacheGlob, file.Name()); isCache {
			err = errors.Join(err, store.IgnoreNotExist(os.Remove(filepath.Join(r.workspace.Dir(), file.Name()))))
		}
	}
	cache.replaceFrames(slices.Collect(maps.Values(frames)))
	return err
}
