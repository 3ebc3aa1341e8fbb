package format

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"stet/platform"
)

// Manifest reads one transaction. It keeps the offsets of each entry's lines in memory, and decodes entries on
// demand. It is not safe for concurrent use.
type Manifest struct {
	Header
	Processes     map[int]*Process
	Roots         []Path        // the directories outside the workspace in which entries may lie
	Ended         bool          // no entry follows its last end record
	Removal       RemovalReason // why all its content was removed, if it was
	LastEntryTime Timestamp
	Problems      []error // one for each damaged line

	path   string
	file   platform.File
	roots  ExternalRoots
	filter func(*Entry) bool
	pages  map[Seq]*indexPage // by Seq / pageSize, so that a large Seq cannot claim much memory
	// retainsRecords is [ReadOptions.RetainRecords].
	retainsRecords bool
	// Hash records are far from their entries, so they have their own window.
	entryWindow, hashWindow readWindow
}

// ReadOptions reduce the cost of reading a manifest.
type ReadOptions struct {
	// Filter, unless it is nil, selects the entries that Entries yields. It receives each entry without the fields
	// that later lines set. Every line is still validated.
	Filter func(*Entry) bool
	// PathFilter, unless it is nil, lets the reader omit an entry that has no From and whose Path it rejects, which is
	// many times as fast as Filter. The lines of such an entry are not validated, and do not count for LastEntryTime.
	PathFilter func(Path) bool
	// SkipProcesses leaves Manifest.Processes nil.
	SkipProcesses bool
	// Extents, unless it is nil, restricts reading to those whole lines. It is sorted.
	Extents []platform.Extent
	// VisitRecord, unless it is nil, receives each valid record and the extent of its line. An error ends the read.
	// The record itself is reused for the next line.
	VisitRecord func(*Record, platform.Extent) error
	// RetainRecords keeps every record in memory, so that no line is decoded twice. Each call of [Manifest.Entry]
	// then returns the same pointer.
	RetainRecords bool
}

// ReadManifest opens and indexes the manifest of the transaction id in directory.
func ReadManifest(directory string, id TxnID, options ReadOptions) (*Manifest, error) {
	if !IsValidID(string(id)) {
		return nil, fmt.Errorf("%q is not the ID of a transaction: %w", id, os.ErrNotExist)
	}
	m := &Manifest{
		path:   filepath.Join(directory, id.ManifestName()),
		roots:  ExternalRoots{},
		filter: options.Filter,
		pages:  map[Seq]*indexPage{},

		retainsRecords: options.RetainRecords,
	}
	if !options.SkipProcesses {
		m.Processes = map[int]*Process{}
	}
	dir, err := platform.OpenDir(directory)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	m.file, err = dir.OpenReadOnly(id.ManifestName())
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: m.path, Err: err}
	}
	if err := m.buildIndex(options); err != nil {
		m.Close()
		return nil, err
	}
	m.ID = id
	if m.Kind == "" {
		m.Kind = TxnCommand
	}
	return m, nil
}

// Close closes the manifest's file.
func (m *Manifest) Close() { _ = m.file.Close() }

// Stat returns the status of the manifest's file.
func (m *Manifest) Stat() (platform.Stat, error) { return m.file.Stat() }

// IsEmpty reports whether the manifest has neither an entry nor a damaged line.
func (m *Manifest) IsEmpty() bool { return len(m.pages) == 0 && len(m.Problems) == 0 }

// HasEntry reports whether the entry seq is recorded and not dropped.
func (m *Manifest) HasEntry(seq Seq) bool {
	page := m.pages[seq/pageSize]
	return page != nil && page.lines[seq%pageSize].entry != noLine
}

// InferPendingOutcomes treats each pending entry as committed if it has an object for which isStored returns true.
func (m *Manifest) InferPendingOutcomes(isStored func(*Entry) bool) {
	for pageNumber, page := range m.pages {
		for index := range Seq(pageSize) {
			if page.lines[index].entry == noLine || page.isDone(index) {
				continue
			}
			e, err := m.Entry(pageNumber*pageSize + index)
			if err == nil && e.Method != "" && isStored(e) {
				page.setDone(index, noLine)
			}
		}
	}
}

// Entry returns the entry seq, with the fields that later lines set. It fails if that is dropped or damaged.
func (m *Manifest) Entry(seq Seq) (*Entry, error) {
	if !m.HasEntry(seq) {
		return nil, fmt.Errorf("transaction %s has no entry %d", m.ID, seq)
	}
	page, index := m.pages[seq/pageSize], seq%pageSize
	var records entryRecords
	var err error
	if m.retainsRecords {
		records = page.records[index]
	} else {
		records, err = m.decodeRecords(page.lines[index], page.getExtras().afterLines[index])
	}
	e := records.entry
	if err != nil || e == nil {
		return nil, errors.Join(fmt.Errorf("%s changed while entry %d was read", m.path, seq), err)
	}
	e.Txn = m.ID
	e.Pending = m.isPending(page, index)
	e.Removal = removalReasons[page.getExtras().removals[index]]
	if records.done != nil {
		e.After = records.done.After
	}
	if records.hash != nil {
		e.SHA256 = records.hash.SHA256
	}
	return e, nil
}

func (m *Manifest) decodeRecords(lines entryLines, afterLine lineRef) (entryRecords, error) {
	var entryRecord, doneRecord, hashRecord Record
	err := m.entryWindow.decodeLine(m.file, lines.entry.offset(), &entryRecord)
	if entryRecord.Entry == nil {
		entryRecord.Entry = entryRecord.Result
	}
	if err == nil && afterLine != noLine {
		err = m.entryWindow.decodeLine(m.file, afterLine.offset(), &doneRecord)
	}
	if err == nil && lines.hash != noLine {
		err = m.hashWindow.decodeLine(m.file, lines.hash.offset(), &hashRecord)
	}
	if err == nil && entryRecord.Entry != nil {
		err = entryRecord.Entry.Validate(m.roots)
	}
	return entryRecords{entry: entryRecord.Entry, done: doneRecord.Done, hash: hashRecord.Hash}, err
}

// isPending reports whether an entry awaits its outcome. In a manifest that has ended, none does: the outcome was on
// a damaged line, which must not hide the capture.
func (m *Manifest) isPending(page *indexPage, index Seq) bool { return !page.isDone(index) && !m.Ended }

// Entries yields the committed entries, oldest first. If one cannot be read, it adds to Problems and stops.
func (m *Manifest) Entries() iter.Seq[*Entry] { return m.scanEntries(false) }

// AllEntries is [Manifest.Entries], including the pending and the filtered entries, and the results.
func (m *Manifest) AllEntries() iter.Seq[*Entry] { return m.scanEntries(true) }

func (m *Manifest) scanEntries(includeAll bool) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for _, pageNumber := range slices.Sorted(maps.Keys(m.pages)) {
			page := m.pages[pageNumber]
			for index, lines := range page.lines {
				isExcluded := m.isPending(page, Seq(index)) || page.filteredMask&(1<<index) != 0
				if lines.entry == noLine || isExcluded && !includeAll {
					continue
				}
				e, err := m.Entry(pageNumber*pageSize + Seq(index))
				if err != nil {
					m.Problems = append(m.Problems, err)
					return
				}
				if !yield(e) {
					return
				}
			}
		}
	}
}
