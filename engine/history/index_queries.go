package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"stet/engine/format"
)

// Selection is a union of transactions. A zero field adds none.
type Selection struct {
	// Paths adds at least the transactions that [Reader.ScanPath] reads for each, so that a scan of the result equals
	// one of the whole history.
	Paths []format.Path
	// Since adds the transactions that began or had an entry at or after it.
	Since format.Timestamp
	// RewindsSince is Since for the restores and undos alone.
	RewindsSince format.Timestamp
	IDs          []format.TxnID
	// HasRenames adds at least the transactions that a [RenameIndex] reads.
	HasRenames bool
}

// Select returns the transactions in selection. RepeatCount may count only those.
func (x *Index) Select(selection Selection) Summaries {
	isSelected := map[format.TxnID]bool{}
	for _, id := range selection.IDs {
		isSelected[id] = true
	}
	for _, path := range selection.Paths {
		maps.Copy(isSelected, x.findPathTransactions(path))
	}
	return x.selectSummaries(func(row *indexRow) bool {
		return isSelected[row.id] || selection.Since != 0 && row.endTime >= selection.Since ||
			selection.RewindsSince != 0 && row.isRewind && row.endTime >= selection.RewindsSince ||
			selection.HasRenames && row.hasRenames
	})
}

// findPathTransactions returns the transactions that may have an entry about path, under any of its names.
func (x *Index) findPathTransactions(path format.Path) map[format.TxnID]bool {
	isSelected := map[format.TxnID]bool{}
	for _, txn := range x.listDamaged() { // a damaged line may be about any path
		isSelected[txn.ID] = true
	}
	aliases := &pathAliases{path: path}
	renameReader := NewCachingReader(x.reader.workspace)
	defer renameReader.Close()
	for previousCount := -1; ; previousCount = len(isSelected) {
		for i := range x.rows {
			if row := &x.rows[i]; aliases.mayMatchPaths(row.pathKeys, &row.allPaths) {
				isSelected[row.id] = true
			}
		}
		if len(isSelected) == previousCount {
			return isSelected
		}
		// A rename in a selected transaction adds a name, which may select more.
		summaries := x.loadSummaries(slices.Sorted(maps.Keys(isSelected)))
		aliases = renameReader.NewRenameIndex(summaries).findAliases(path)
		if len(aliases.byName) == 0 {
			return isSelected
		}
	}
}

// listDamaged returns the loaded transactions that have a damaged line. The file has no row for those.
func (x *Index) listDamaged() (damaged Summaries) {
	for _, txn := range x.loaded {
		if txn != nil && len(txn.Problems) > 0 {
			damaged = append(damaged, txn)
		}
	}
	return damaged
}

// seriesPrefix is equal for the transactions that may be in one series of repeats.
type seriesPrefix struct {
	session  format.SessionID
	lossHash int64
}

func (row *indexRow) getSeriesPrefix() seriesPrefix {
	return seriesPrefix{session: row.session, lossHash: row.lossHash}
}

// FindTransaction is [Summaries.FindTransaction] for the whole history.
func (x *Index) FindTransaction(input string) (*Summary, error) {
	prefix := format.NormalizeID(input)
	isMatch := func(row *indexRow) bool { return prefix != "" && strings.HasPrefix(string(row.id), prefix) }
	isInSeries := map[seriesPrefix]bool{}
	for i := range x.rows {
		if row := &x.rows[i]; row.lossHash != 0 && isMatch(row) {
			isInSeries[row.getSeriesPrefix()] = true
		}
	}
	candidates := x.selectSummaries(func(row *indexRow) bool {
		return isMatch(row) || isInSeries[row.getSeriesPrefix()]
	})
	return candidates.FindTransaction(input)
}

// Page is the part of a history that a list with a limit needs.
type Page struct {
	Summaries Summaries
	// These count the other transactions. Each is intact, no repeat, not speculative, and beyond the limit if listed.
	NotableCount, OtherCount int
}

// SelectPage returns at least the newest limit notable transactions, and the newest limit of any kind.
func (x *Index) SelectPage(limit int) (page Page) {
	seriesLengths := make(map[seriesPrefix]int32, len(x.rows))
	rows := make([]*indexRow, len(x.rows))
	for i := range x.rows {
		rows[i] = &x.rows[i]
		seriesLengths[rows[i].getSeriesPrefix()]++
	}
	slices.SortFunc(rows, func(a, b *indexRow) int { return cmp.Compare(b.startTime, a.startTime) })
	isSelected := map[format.TxnID]bool{}
	for _, txn := range x.listDamaged() {
		isSelected[txn.ID] = true
	}
	listedCount, lastListedTime := 0, format.Timestamp(0)
	for index, row := range rows {
		mayBeRepeat := row.lossHash != 0 && seriesLengths[row.getSeriesPrefix()] >= minRepeats
		switch {
		case mayBeRepeat || row.isSpeculative || isSelected[row.id]:
			isSelected[row.id] = true
		case index < limit || row.isNotable && listedCount < limit || row.startTime == lastListedTime:
			isSelected[row.id], lastListedTime = true, row.startTime
			if row.isNotable {
				listedCount++
			}
		case row.isNotable:
			page.NotableCount++
		default:
			page.OtherCount++
		}
	}
	page.Summaries = x.selectSummaries(func(row *indexRow) bool { return isSelected[row.id] })
	return page
}
