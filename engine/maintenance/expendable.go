package maintenance

import (
	"cmp"
	"maps"
	"slices"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// This file is the retention rule: which captured versions may expire before `keep`, and in which order.

// expiryRank orders versions for early expiry, the lowest first.
type expiryRank uint8

const (
	rankCache        expiryRank = iota // in a cache or dependency directory, or a tool's temporary file
	rankIntermediate                   // neither the first nor the last version of its path in its scope
	rankResult                         // a copy of a file that was not destroyed
	rankRetained                       // never expires early
)

// retentionScope identifies the transactions within which a path's first and last versions are retained.
// It never spans two sessions.
type retentionScope struct {
	session format.SessionID
	turn    format.TurnID
}

func getRetentionScope(header *format.Header) retentionScope {
	return retentionScope{session: header.Session, turn: header.Turn}
}

// versionKey identifies the content of a file at one time. A rename leaves it unchanged.
type versionKey struct {
	id    platform.FileID
	size  int64
	mtime platform.Time
}

func getVersionKey(state *format.State) versionKey {
	return versionKey{state.ID, state.Size, state.Mtime}
}

// storedVersion is a captured version whose content is in the store.
type storedVersion struct {
	object    format.ObjectID
	time      format.Timestamp
	key       versionKey
	scope     retentionScope
	digest    format.Digest
	byteCount int64
	inCache   bool
	rank      expiryRank
	journals  []*storedVersion // of a database, those that expire with it
}

func compareTime(a, b *storedVersion) int { return cmp.Compare(a.time, b.time) }

// expiryGroup is a set of versions that expire together: a file, or a database and its journals.
type expiryGroup struct {
	rank     expiryRank
	versions []*storedVersion
	// sessionEnd is the time of the last entry of its session.
	sessionEnd format.Timestamp
}

// versionWrite identifies the entry that produced a version.
type versionWrite struct {
	txn  format.TxnID
	time format.Timestamp
}

// sessionVersions collects what one session wrote and destroyed.
type sessionVersions struct {
	writes map[versionKey]versionWrite // how the session first produced each version
	// isDiscarded has the versions that no longer exist in the workspace, and whose capture has been removed.
	isDiscarded map[versionKey]bool
	byPath      map[format.Path][]*storedVersion
	results     []*storedVersion
}

func newSessionVersions() *sessionVersions {
	return &sessionVersions{
		writes: map[versionKey]versionWrite{}, isDiscarded: map[versionKey]bool{},
		byPath: map[format.Path][]*storedVersion{},
	}
}

func (s *sessionVersions) addManifest(manifest *format.Manifest, isInCacheDirectory func(*format.Entry) bool) {
	for entry := range manifest.EntriesAndResults() {
		if entry.Seq.IsResult() {
			s.addResult(entry)
			continue
		}
		s.recordWrite(entry)
		// A file may outlast a speculative capture, or the removal of one of its links.
		if entry.Method != "" && entry.Removal != "" && !entry.Speculative && entry.Before.Links <= 1 {
			s.isDiscarded[getVersionKey(entry.Before)] = true
		}
		if !hasStoredContent(entry) {
			continue
		}
		_, isJournal := entry.Path.CutJournalSuffix()
		s.byPath[entry.Path] = append(s.byPath[entry.Path], &storedVersion{
			object: entry.Object(), time: entry.Time, key: getVersionKey(entry.Before),
			scope: getRetentionScope(&manifest.Header), digest: entry.SHA256,
			byteCount: roundUpToBlock(entry.ObjectBytes()),
			inCache:   entry.Housekeeping && !isJournal || isInCacheDirectory(entry),
		})
	}
}

// addResult adds result, unless it holds bytes from before the session that were not captured.
func (s *sessionVersions) addResult(result *format.Entry) {
	_, isOwn := s.writes[getVersionKey(result.Before)]
	if isOwn && hasStoredContent(result) {
		s.results = append(s.results, &storedVersion{
			object: result.Object(), time: result.Time, byteCount: roundUpToBlock(result.ObjectBytes()),
		})
	}
}

func roundUpToBlock(byteCount int64) int64 {
	return (byteCount + store.BlockSize - 1) / store.BlockSize * store.BlockSize
}

// recordWrite records entry.After as the session's own if it holds no older bytes that were not captured.
func (s *sessionVersions) recordWrite(entry *format.Entry) {
	if entry.After == nil || entry.After.Kind != platform.KindFile {
		return
	}
	var isOwn bool
	switch entry.Op {
	case format.OpCreate:
		isOwn = true
	case format.OpTruncate, format.OpOverwrite:
		isOwn = entry.Method != ""
	case format.OpAppend, format.OpChmod:
		isOwn = s.wasWrittenBefore(getVersionKey(entry.Before), entry.Time)
	default:
	}
	key := getVersionKey(entry.After)
	if isOwn && !s.wasWrittenBefore(key, entry.Time) {
		s.writes[key] = versionWrite{entry.Txn, entry.Time}
	}
}

func (s *sessionVersions) wasWrittenBefore(key versionKey, time format.Timestamp) bool {
	write, found := s.writes[key]
	return found && write.time < time
}

// findRelevantTxns returns the transactions that can affect the rank of a stored or future version: those that have
// stored content, or that produced a version which is stored or may still be captured.
func (s *sessionVersions) findRelevantTxns() map[format.TxnID]bool {
	isRelevant := map[format.TxnID]bool{}
	for _, versions := range s.byPath {
		for _, version := range versions {
			isRelevant[version.object.Txn] = true
			isRelevant[s.writes[version.key].txn] = true
		}
	}
	for _, result := range s.results {
		isRelevant[result.object.Txn] = true
	}
	for key, write := range s.writes {
		if !s.isDiscarded[key] {
			isRelevant[write.txn] = true
		}
	}
	return isRelevant
}

// rankVersions sorts the versions of one path by time, and sets their ranks.
func (s *sessionVersions) rankVersions(versions []*storedVersion) {
	slices.SortFunc(versions, compareTime)
	first, last := map[retentionScope]*storedVersion{}, map[retentionScope]*storedVersion{}
	for _, version := range versions {
		first[version.scope] = cmp.Or(first[version.scope], version)
		last[version.scope] = version
	}
	for _, version := range versions {
		switch {
		case !s.wasWrittenBefore(version.key, version.time):
			version.rank = rankRetained
		case version.inCache:
			version.rank = rankCache
		case version == first[version.scope] || version == last[version.scope]:
			version.rank = rankRetained
		default:
			version.rank = rankIntermediate
		}
	}
}

// buildGroups returns the session's expendable groups. A group has the highest rank of its versions.
func (s *sessionVersions) buildGroups(sessionEnd format.Timestamp) (groups []expiryGroup) {
	for _, versions := range s.byPath {
		s.rankVersions(versions)
	}
	for _, result := range s.results {
		group := expiryGroup{rank: rankResult, versions: []*storedVersion{result}, sessionEnd: sessionEnd}
		groups = append(groups, group)
	}
	// In descending order a journal precedes its database, also where that is itself named like a journal.
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(s.byPath))) {
		database, isJournal := path.CutJournalSuffix()
		for _, version := range s.byPath[path] {
			members := append([]*storedVersion{version}, version.journals...)
			if isJournal && len(s.byPath[database]) > 0 {
				owner := findNearestVersion(s.byPath[database], version)
				owner.journals = append(owner.journals, members...)
				continue
			}
			group := expiryGroup{versions: members, sessionEnd: sessionEnd}
			for _, member := range members {
				group.rank = max(group.rank, member.rank)
			}
			if group.rank != rankRetained {
				groups = append(groups, group)
			}
		}
	}
	return groups
}

// findNearestVersion returns the version of a database that was captured next to journal: in the same
// transaction, or else closest in time. versions is sorted by time and not empty.
func findNearestVersion(versions []*storedVersion, journal *storedVersion) *storedVersion {
	index, _ := slices.BinarySearchFunc(versions, journal, compareTime)
	previous, next := versions[max(index-1, 0)], versions[min(index, len(versions)-1)]
	preferPrevious := journal.time-previous.time <= next.time-journal.time
	txn := journal.object.Txn
	if (previous.object.Txn == txn) != (next.object.Txn == txn) {
		preferPrevious = previous.object.Txn == txn
	}
	if preferPrevious {
		return previous
	}
	return next
}
