package format

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/goccy/go-json"

	"stet/platform"
)

const pageSize = 16

// indexPage indexes pageSize consecutive entries. It is small, because a deletion may have millions.
type indexPage struct {
	lines        [pageSize]entryLines
	doneMask     uint16                  // a bit for each entry that is committed
	filteredMask uint16                  // a bit for each entry that Manifest.filter rejected
	extras       *pageExtras             // nil while it would be zero
	records      *[pageSize]entryRecords // nil without ReadOptions.RetainRecords
}

// pageExtras is the part of an indexPage that a deletion rarely needs.
type pageExtras struct {
	afterLines [pageSize]lineRef // the done records that have a state
	removals   [pageSize]uint8   // indexes into removalReasons
}

var noExtras pageExtras

// getExtras returns the extras for reading.
func (p *indexPage) getExtras() *pageExtras { return cmp.Or(p.extras, &noExtras) }

func (p *indexPage) getOrCreateExtras() *pageExtras {
	if p.extras == nil {
		p.extras = new(pageExtras)
	}
	return p.extras
}

func (p *indexPage) isDone(index Seq) bool { return p.doneMask&(1<<index) != 0 }

// setDone commits the entry at index. afterLine is its done record if that has a state, and otherwise noLine.
func (p *indexPage) setDone(index Seq, afterLine lineRef) {
	p.doneMask |= 1 << index
	if afterLine != noLine || p.extras != nil {
		p.getOrCreateExtras().afterLines[index] = afterLine
	}
}

// drop forgets the lines of the entry at index.
func (p *indexPage) drop(index Seq) {
	p.setDone(index, noLine)
	p.doneMask &^= 1 << index
	p.lines[index] = entryLines{}
}

// entryRecords is the decoded form of entryLines.
type entryRecords struct {
	entry *Entry
	done  *DoneRecord
	hash  *HashRecord
}

var removalReasons = []RemovalReason{"", Purged, Expired, MovedBack, Lost, NotCovered}

// entryLines locates the records of one entry.
type entryLines struct{ entry, hash lineRef }

// lineRef is the offset of a line plus 1, in 5 bytes because a manifest may have millions of lines.
type lineRef [5]byte

var (
	noLine = lineRef{}

	errLineTooLong   = fmt.Errorf("the line exceeds %d bytes", MaxLineLength)
	errInvalidRecord = errors.New("unknown or invalid record")
)

func newLineRef(offset int64) lineRef {
	var encoded [8]byte
	binary.LittleEndian.PutUint64(encoded[:], uint64(offset+1))
	return lineRef(encoded[:])
}

func (r lineRef) offset() int64 { return int64(binary.LittleEndian.Uint32(r[:])) + int64(r[4])<<32 - 1 }

// buildIndex validates and indexes the lines that options select. It adds a damaged line to m.Problems and continues.
func (m *Manifest) buildIndex(options ReadOptions) error {
	st, err := m.file.Stat()
	if err != nil || st.Kind() != platform.KindFile {
		return errors.Join(fmt.Errorf("read %s: not a regular file", m.path), err)
	}
	if options.Extents == nil {
		return m.indexLines(NewFileReader(m.file), platform.Extent{0, st.Size}, options)
	}
	for _, extent := range options.Extents {
		if err := m.indexLines(io.NewSectionReader(m.file, extent[0], extent[1]), extent, options); err != nil {
			return err
		}
	}
	return nil
}

// indexLines indexes the lines of source, which starts at the offset of extent and has about its length.
func (m *Manifest) indexLines(source io.Reader, extent platform.Extent, options ReadOptions) error {
	var record Record
	return ScanLines(source, extent[1], func(line Line) error {
		if options.PathFilter != nil && m.skipLine(line.Text, options.PathFilter) {
			return nil
		}
		line.Offset += extent[0]
		record = Record{}
		err := errLineTooLong
		if line.Text != nil {
			err = decodeRecord(line.Text, &record)
		}
		if line.Number == 1 && err != nil {
			// A newer format may have changed every other field.
			var version struct{ Format int }
			_ = json.Unmarshal(line.Text, &version)
			record.Format = version.Format
		}
		if record.Format > CurrentVersion {
			return &VersionError{File: m.path, Format: record.Format}
		}
		if err == nil {
			err = m.indexRecord(&record, newLineRef(line.Offset))
		}
		if err == nil && m.retainsRecords {
			m.retainRecord(&record)
		}
		if err == nil && options.VisitRecord != nil {
			return options.VisitRecord(&record, platform.Extent{line.Offset, int64(len(line.Text)) + 1})
		}
		if err != nil && len(m.Problems) < MaxProblems {
			m.Problems = append(m.Problems, fmt.Errorf("%s line %d is damaged: %w", m.path, line.Number, err))
		}
		return nil
	})
}

func (m *Manifest) indexRecord(record *Record, line lineRef) error {
	switch {
	case record.Header != nil && m.Kind == "":
		m.Header = *record.Header
		m.Undoes = slices.DeleteFunc(m.Undoes, func(id TxnID) bool { return !IsValidID(string(id)) })
	case record.Process != nil:
		if m.Processes != nil {
			m.Processes[record.Process.N] = record.Process
		}
	case record.Root.IsExternal() && record.Root.IsValid():
		m.Roots = append(m.Roots, record.Root)
		m.roots[record.Root] = true
	case record.Entry != nil:
		return m.indexEntry(record.Entry, line)
	case record.Result != nil:
		return m.indexResult(record.Result, line)
	case record.Done != nil && record.Done.After.isValid():
		if record.Done.After == nil {
			line = noLine
		}
		m.getOrCreatePage(record.Done.Seq).setDone(record.Done.Seq%pageSize, line)
	case record.Drop != nil:
		m.getOrCreatePage(record.Drop.Seq).drop(record.Drop.Seq % pageSize)
	case record.Hash != nil && record.Hash.SHA256.isValid():
		m.getOrCreateLines(record.Hash.Seq).hash = line
	case record.Removal != nil && slices.Contains(removalReasons, record.Removal.Reason):
		m.indexRemoval(record.Removal)
	case record.Outcome != "":
		m.Outcome, m.Completed = record.Outcome, record.Completed
	case record.End != 0:
		m.Ended = true
	default:
		return errInvalidRecord
	}
	return nil
}

// retainRecord keeps a record that indexRecord has accepted.
func (m *Manifest) retainRecord(record *Record) {
	getRecords := func(seq Seq) *entryRecords {
		return &m.getOrCreatePage(seq).records[seq%pageSize]
	}
	switch {
	case record.Header != nil || record.Process != nil || record.Root != "":
	case record.Entry != nil:
		getRecords(record.Entry.Seq).entry = record.Entry
	case record.Result != nil:
		getRecords(record.Result.Seq).entry = record.Result
	case record.Done != nil && record.Done.After.isValid():
		getRecords(record.Done.Seq).done = record.Done
	case record.Drop != nil:
		*getRecords(record.Drop.Seq) = entryRecords{}
	case record.Hash != nil && record.Hash.SHA256.isValid():
		getRecords(record.Hash.Seq).hash = record.Hash
	}
}

func (m *Manifest) indexEntry(e *Entry, line lineRef) error {
	if err := e.Validate(m.roots); err != nil {
		return err
	}
	lines := m.getOrCreateLines(e.Seq)
	if lines.entry != noLine && !e.Revised {
		return fmt.Errorf("entry %d: duplicate seq", e.Seq)
	}
	lines.entry = line
	m.Ended, m.Removal = false, ""
	m.LastEntryTime = max(m.LastEntryTime, e.Time)
	if m.filter != nil && !m.filter(e) {
		m.pages[e.Seq/pageSize].filteredMask |= 1 << (e.Seq % pageSize)
	}
	if m.Time == 0 {
		m.Time = e.Time // the header is damaged
	}
	return nil
}

func (m *Manifest) indexRemoval(removal *RemovalRecord) {
	reasonIndex := uint8(slices.Index(removalReasons, removal.Reason))
	if removal.Seq != 0 {
		if page := m.pages[removal.Seq/pageSize]; page != nil {
			page.getOrCreateExtras().removals[removal.Seq%pageSize] = reasonIndex
		}
		return
	}
	if m.Removal != "" {
		return
	}
	m.Removal = removal.Reason
	for _, page := range m.pages {
		for index, lines := range page.lines {
			if lines.entry != noLine && page.getExtras().removals[index] == 0 {
				page.getOrCreateExtras().removals[index] = reasonIndex
			}
		}
	}
}

func (m *Manifest) getOrCreateLines(seq Seq) *entryLines {
	return &m.getOrCreatePage(seq).lines[seq%pageSize]
}

func (m *Manifest) getOrCreatePage(seq Seq) *indexPage {
	page := m.pages[seq/pageSize]
	if page == nil {
		page = new(indexPage)
		if m.retainsRecords {
			page.records = new([pageSize]entryRecords)
		}
		m.pages[seq/pageSize] = page
	}
	return page
}
