package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/failpoint"
)

const (
	indexName  = "snapshot.index"
	indexMagic = "stet snapshot index 1\n"
	// batchHeaderSize is the size of a batch's length and checksum.
	batchHeaderSize = 12
	// minRewriteSize is the size below which the index file is not rewritten to drop outdated listings.
	minRewriteSize = 64 << 10
	// topKey is the key of the top directory. That of any other is its parent's, a slash and its name.
	topKey = "/"
)

var (
	errIndexDamaged = errors.New("the snapshot index is damaged")
	checksumTable   = crc32.MakeTable(crc32.Castagnoli)
)

// index is the state of the scanned paths. Its file is a log of batches, and the newest listing of a directory counts.
type index struct {
	top *directory // nil before the first scan
	// since is a time before which the tree reflects every entry of the journal.
	since    format.Timestamp
	txn      format.TxnID // the transaction that the scan itself recorded
	scanTime format.Timestamp

	fileSize       int64 // the end of the last valid batch; 0 if the file must be rewritten
	firstBatchSize int64
}

func getIndexPath(workspace *store.Workspace) string {
	return filepath.Join(workspace.Dir(), indexName)
}

// HasIndex reports whether workspace has been scanned.
func HasIndex(workspace *store.Workspace) bool { return ReadScanTime(workspace) != 0 }

// readIndex returns the saved index of workspace, which is empty if there is none.
func readIndex(workspace *store.Workspace) (index, error) {
	path := getIndexPath(workspace)
	data, err := os.ReadFile(path)
	if err != nil {
		return index{}, store.IgnoreNotExist(err)
	}
	result, isValid := decodeIndex(data)
	if !isValid {
		return index{}, fmt.Errorf("read %s: %w", path, errIndexDamaged)
	}
	result.scanTime = ReadScanTime(workspace)
	return result, nil
}

// decodeIndex ignores a last batch that an interrupted append left incomplete.
func decodeIndex(data []byte) (result index, isValid bool) {
	rest, hasMagic := bytes.CutPrefix(data, []byte(indexMagic))
	listings := map[string][]byte{}
	for hasMagic && len(rest) >= batchHeaderSize {
		length, checksum := binary.LittleEndian.Uint64(rest), binary.LittleEndian.Uint32(rest[8:])
		rest = rest[batchHeaderSize:]
		if length == 0 || length > uint64(len(rest)) {
			break
		}
		batch := decoder{data: rest[:length]}
		rest = rest[length:]
		if crc32.Checksum(batch.data, checksumTable) != checksum {
			if len(rest) > 0 {
				return result, false
			}
			break
		}
		result.since = format.Timestamp(batch.readInt())
		result.txn = format.TxnID(batch.readBytes())
		for len(batch.data) > 0 {
			key := string(batch.readBytes())
			listings[key] = batch.readBytes()
		}
		result.fileSize = int64(len(data) - len(rest))
		if result.firstBatchSize == 0 {
			result.firstBatchSize = result.fileSize
		}
	}
	result.top = &directory{}
	var group errgroup.Group
	group.SetLimit(getWorkerCount())
	err := result.top.decodeTree(&group, topKey, listings)
	return result, errors.Join(err, group.Wait()) == nil
}

// decodeTree fills in d and its descendants, partly in goroutines of group.
func (d *directory) decodeTree(group *errgroup.Group, key string, listings map[string][]byte) error {
	listing := decoder{data: listings[key]}
	d.nodes, d.savedKey = listing.readListing(), key
	if listing.isDamaged {
		return errIndexDamaged
	}
	for position := range d.nodes {
		n := &d.nodes[position]
		if n.dir == nil {
			continue
		}
		decodeChild := func() error { return n.dir.decodeTree(group, key+"/"+n.name, listings) }
		if group.TryGo(decodeChild) {
			continue
		}
		if err := decodeChild(); err != nil {
			return err
		}
	}
	return nil
}

// batchEncoder encodes the listings that the index file lacks.
type batchEncoder struct {
	encoder
	listing     encoder
	includesAll bool
	keys        map[*directory]string
}

func (e *batchEncoder) putTree(key string, dir *directory) {
	if e.includesAll || dir.savedKey != key {
		e.listing.data = e.listing.data[:0]
		e.listing.putListing(dir)
		e.putString(key)
		e.putInt(int64(len(e.listing.data)))
		e.data = append(e.data, e.listing.data...)
		e.keys[dir] = key
	}
	for position := range dir.nodes {
		if n := &dir.nodes[position]; n.dir != nil {
			e.putTree(key+"/"+n.name, n.dir)
		}
	}
}

// save makes the index durable in dir, and reports whether it had changed.
func (x *index) save(dir platform.Dir) (isChanged bool, err error) {
	isRewrite := x.fileSize == 0 || x.fileSize > 2*x.firstBatchSize+minRewriteSize
	batch := batchEncoder{includesAll: isRewrite, keys: map[*directory]string{}}
	batch.data = make([]byte, batchHeaderSize)
	batch.putInt(int64(x.since))
	batch.putString(string(x.txn))
	if x.fileSize > 0 && !x.top.hasUnsavedListing(topKey) {
		return false, dir.SetTimes(indexName, platform.TimeOmit, platform.TimeNow)
	}
	batch.putTree(topKey, x.top)
	payload := batch.data[batchHeaderSize:]
	binary.LittleEndian.PutUint64(batch.data, uint64(len(payload)))
	binary.LittleEndian.PutUint32(batch.data[8:], crc32.Checksum(payload, checksumTable))
	write := x.appendBatch
	if isRewrite {
		write = x.rewriteFile
	}
	if err := failpoint.Run(stepSaveIndex, func() error { return write(dir, batch.data) }); err != nil {
		x.fileSize = 0
		return false, fmt.Errorf("save the snapshot index: %w", err)
	}
	for saved, key := range batch.keys {
		saved.savedKey = key
	}
	return true, nil
}

func (d *directory) hasUnsavedListing(key string) bool {
	if d.savedKey != key {
		return true
	}
	for position := range d.nodes {
		if n := &d.nodes[position]; n.dir != nil && n.dir.hasUnsavedListing(key+"/"+n.name) {
			return true
		}
	}
	return false
}

func (x *index) appendBatch(dir platform.Dir, batch []byte) error {
	file, err := dir.Open(indexName, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	err = writeDurably(file, batch, x.fileSize)
	x.fileSize += int64(len(batch))
	return err
}

func (x *index) rewriteFile(dir platform.Dir, batch []byte) error {
	const temporaryName = indexName + store.PartSuffix
	file, err := dir.Open(temporaryName, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	data := slices.Concat([]byte(indexMagic), batch)
	if err := writeDurably(file, data, 0); err != nil {
		return errors.Join(err, dir.Unlink(temporaryName))
	}
	if err := dir.Rename(temporaryName, dir, indexName, 0); err != nil {
		return err
	}
	x.fileSize, x.firstBatchSize = int64(len(data)), int64(len(data))
	return dir.Sync()
}

// writeDurably replaces what follows offset in file by data, and syncs and closes file.
func writeDurably(file platform.File, data []byte, offset int64) error {
	err := file.Truncate(offset)
	if err == nil {
		_, err = file.WriteAt(data, offset)
	}
	if err == nil {
		err = file.SyncData()
	}
	return errors.Join(err, file.Close())
}
