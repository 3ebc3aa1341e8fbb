package maintenance

import (
	"cmp"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/platform"
)

// expendableScanner finds the content of a workspace that may expire early. It remembers which transactions cannot
// affect a later scan, and does not read their manifests again.
type expendableScanner struct {
	workspace *store.Workspace
	tree      *store.Tree // for live CACHEDIR.TAG files; may be nil
	txns      map[format.TxnID]*scannedTxn
}

// scannedTxn is what the scanner caches about a transaction. It is valid while the manifest has manifestBytes.
type scannedTxn struct {
	id            format.TxnID
	session       format.SessionID // empty unless the transaction is of kind TxnCommand
	start, end    format.Timestamp
	manifestBytes int64
	isObsolete    bool // see sessionVersions.findRelevantTxns
}

func (t *scannedTxn) setHeader(header *format.Header, lastTime format.Timestamp) {
	// What a restore or an undo writes is older content.
	if header.Kind == format.TxnCommand {
		t.session = header.Session
	}
	t.start = header.Time
	t.end = max(header.Time, lastTime)
}

// findGroups returns the groups that may expire early, in the order in which they do. It skips the sessions that
// ended before since, and calls throttle between manifests. open lists the transactions that this process is writing.
func (s *expendableScanner) findGroups(
	since format.Timestamp, open []journal.OpenTxn, throttle func() error,
) ([]expiryGroup, error) {
	s.refreshTxns(open)
	txnsBySession := map[format.SessionID][]*scannedTxn{}
	sessionEnds := map[format.SessionID]format.Timestamp{}
	for _, txn := range s.txns {
		sessionEnds[txn.session] = max(sessionEnds[txn.session], txn.end)
		if txn.session != "" && !txn.isObsolete {
			txnsBySession[txn.session] = append(txnsBySession[txn.session], txn)
		}
	}
	var groups []expiryGroup
	for session, txns := range txnsBySession {
		if sessionEnds[session] < since {
			continue
		}
		versions, err := s.readSession(txns, throttle)
		if err != nil {
			return nil, err
		}
		groups = append(groups, versions.buildGroups(sessionEnds[session])...)
	}
	slices.SortFunc(groups, func(a, b expiryGroup) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.versions[0].time, b.versions[0].time))
	})
	return groups, nil
}

// refreshTxns updates s.txns for the manifests that were added, changed or removed. It omits those that cannot be
// read, so their content is retained.
func (s *expendableScanner) refreshTxns(open []journal.OpenTxn) {
	ids, _ := s.workspace.ListTransactions()
	previous := s.txns
	s.txns = make(map[format.TxnID]*scannedTxn, len(ids))
	changed := map[format.TxnID]*scannedTxn{}
	for _, id := range ids {
		stat, err := platform.StatPath(s.workspace.ManifestPath(id))
		if err != nil {
			continue
		}
		if txn := previous[id]; txn != nil && txn.manifestBytes == stat.Size {
			s.txns[id] = txn
		} else {
			changed[id] = &scannedTxn{id: id, manifestBytes: stat.Size}
		}
	}
	addChanged := func(header *format.Header, lastTime format.Timestamp) {
		if txn := changed[header.ID]; txn != nil {
			txn.setHeader(header, lastTime)
			s.txns[txn.id] = txn
			delete(changed, txn.id)
		}
	}
	// The manifest of an open transaction may be large, and reading it here would double the cost of a scan.
	openSummaries := map[format.TxnID]*history.Summary{}
	for _, txn := range open {
		addChanged(&txn.Header, txn.Last)
		openSummaries[txn.Header.ID] = &history.Summary{Header: txn.Header}
	}
	if previous == nil {
		// For the whole history, the summary cache is faster than the manifests.
		summaries, _ := history.NewReader(s.workspace).ReadSummariesReusing(openSummaries)
		for _, summary := range summaries {
			addChanged(&summary.Header, summary.LastTime)
		}
	}
	for id := range changed {
		if manifest, err := s.workspace.OpenManifestWithoutProcesses(id); err == nil {
			addChanged(&manifest.Header, manifest.LastEntryTime)
			manifest.Close()
		}
	}
}

// readSession reads txns, which belong to one session, and sets isObsolete for each.
func (s *expendableScanner) readSession(txns []*scannedTxn, throttle func() error) (*sessionVersions, error) {
	slices.SortFunc(txns, func(a, b *scannedTxn) int { return cmp.Compare(a.start, b.start) })
	versions := newSessionVersions()
	var readTxns []*scannedTxn
	for _, txn := range txns {
		if err := throttle(); err != nil {
			return nil, err
		}
		manifest, err := s.workspace.OpenManifestWithoutProcesses(txn.id)
		if err != nil {
			continue
		}
		versions.addManifest(manifest, matchCacheEntries(s.workspace, s.tree, manifest))
		manifest.Close()
		readTxns = append(readTxns, txn)
	}
	isRelevant := versions.findRelevantTxns()
	for _, txn := range readTxns {
		txn.isObsolete = !isRelevant[txn.id]
	}
	return versions, nil
}
