package maintenance

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/engine/textmerge"
	"stet/platform"
	"stet/platform/toolfiles"
)

// The limits of one call of StoreResults.
const (
	maxResultBytes = 64 << 20
	// maxInspectedFiles bounds the files that are read.
	maxInspectedFiles = 5000
	// maxCreatedFiles is the number of files above which a transaction's new files count as generated. They have no
	// results, which only a diff would need.
	maxCreatedFiles = 100
	// maxBlockingManifestBytes bounds the manifests that are read while a command waits.
	maxBlockingManifestBytes = 1 << 20
)

// ResultRequest holds the parameters of [Scheduler.StoreResults].
type ResultRequest struct {
	// Session has just ended. If it is empty, the request is for every transaction that has ended.
	Session format.SessionID
	// IsBlocking leaves the large transactions to a later request, because a command is waiting.
	IsBlocking bool
}

// resultCollector holds the state of one call of StoreResults.
type resultCollector struct {
	task           *task
	remainingBytes int64
	remainingFiles int
	renames        *history.RenameIndex // nil until it is needed
}

// StoreResults copies the text files that this writer's transactions changed and that are still as they left them.
// An undo needs that version to tell their edits from later ones that nothing records.
func (s *Scheduler) StoreResults(ctx context.Context, request ResultRequest) error {
	if err := s.Writer.Flush(); err != nil || s.Writer.Tree == nil {
		return err
	}
	ids := s.takeResultTxns(request)
	if len(ids) == 0 {
		return nil
	}
	t, err := s.startTask(ctx, priorityForeground)
	if err != nil {
		return err
	}
	defer t.finish()
	collector := &resultCollector{task: t, remainingBytes: maxResultBytes, remainingFiles: maxInspectedFiles}
	if usage, isMeasured := s.measureDisks()[s.Writer.Roots.Primary]; isMeasured {
		collector.remainingBytes = min(maxResultBytes, -usage.getExcessBytes(expiryStartPercent, 0))
	}
	for index, id := range ids {
		if ctx.Err() != nil {
			s.Writer.MarkUpdated(ids[index:]...)
			return ctx.Err()
		}
		err = errors.Join(err, collector.storeTransaction(id))
	}
	return err
}

// takeResultTxns returns the transactions that request selects, smallest first: those are the edits of single files.
func (s *Scheduler) takeResultTxns(request ResultRequest) []format.TxnID {
	ids, sizes := s.Writer.TakeUpdatedTxns(request.Session), map[format.TxnID]int64{}
	for _, id := range ids {
		stat, _ := s.Writer.ManifestDir.Stat(id.ManifestName()) // a missing manifest is skipped later
		sizes[id] = stat.Size
	}
	slices.SortFunc(ids, func(a, b format.TxnID) int { return cmp.Compare(sizes[a], sizes[b]) })
	totalBytes := int64(0)
	for index, id := range ids {
		totalBytes += sizes[id]
		if request.IsBlocking && totalBytes > maxBlockingManifestBytes {
			s.Writer.MarkUpdated(ids[index:]...)
			return ids[:index]
		}
	}
	return ids
}

func (c *resultCollector) storeTransaction(id format.TxnID) error {
	if c.remainingBytes <= 0 || c.remainingFiles <= 0 {
		return nil
	}
	manifest, err := c.task.workspace.OpenManifest(id)
	if err != nil {
		return store.IgnoreNotExist(err)
	}
	defer manifest.Close()
	var results []journal.Result
	byteCount := int64(0)
	for _, entry := range c.listFinalEntries(manifest) {
		if entry.After.Size > c.remainingBytes || c.remainingFiles <= 0 {
			continue
		}
		content := c.readUnchangedFile(entry)
		if content == nil {
			continue
		}
		c.remainingFiles--
		if textmerge.IsText(content) && !isSecretFile(entry.Path, content) {
			results = append(results, journal.Result{Entry: entry, Content: content})
			byteCount += entry.After.Size
			c.remainingBytes -= roundUpToBlock(entry.After.Size)
		}
	}
	if len(results) == 0 {
		return nil
	}
	if err := c.task.writer.Roots.Primary.CheckFreeSpace(byteCount); err != nil {
		return err
	}
	return c.task.writer.StoreResults(id, results)
}

// listFinalEntries returns the last entry of each path in manifest that needs a result. The edited files come first.
func (c *resultCollector) listFinalEntries(manifest *format.Manifest) []*format.Entry {
	if manifest.Removal != "" || mayHaveWrittenSecret(manifest) {
		return nil
	}
	isInCacheDirectory := matchCacheEntries(c.task.workspace, c.task.writer.Tree, manifest)
	lastEntries, isEdited := map[format.Path]*format.Entry{}, map[format.Path]bool{}
	for entry := range manifest.Entries() {
		if entry.AgentState || entry.Op == format.OpRefused || manifest.Kind.IsRewind() && !entry.Merged ||
			isInToolDirectory(entry.Path) && !isGitTag(entry.Path) {
			continue
		}
		if _, isKnown := isEdited[entry.Path]; !isKnown {
			isEdited[entry.Path] = entry.Before != nil && entry.Op != format.OpRename
		}
		if entry.Op == format.OpRename {
			if _, isKnown := isEdited[entry.From]; !isKnown {
				isEdited[entry.From] = true // an editor may move the file to its backup, and then create it
			}
			isEdited[entry.Path] = isEdited[entry.Path] || isEdited[entry.From]
			delete(lastEntries, entry.From)
		}
		delete(lastEntries, entry.Path)
		if needsResult(entry) && !manifest.HasEntry(entry.Seq.ResultSeq()) && !isInCacheDirectory(entry) {
			lastEntries[entry.Path] = entry
		}
	}
	var edited, created []*format.Entry
	for path, entry := range lastEntries {
		if isEdited[path] {
			edited = append(edited, entry)
		} else if !path.IsExternal() {
			created = append(created, entry)
		}
	}
	if len(created) > maxCreatedFiles {
		created = nil
	}
	compareSeq := func(a, b *format.Entry) int { return cmp.Compare(a.Seq, b.Seq) }
	slices.SortFunc(edited, compareSeq)
	slices.SortFunc(created, compareSeq)
	return append(edited, created...)
}

// mayHaveWrittenSecret reports whether a command line in manifest was redacted, or all of them were purged.
func mayHaveWrittenSecret(manifest *format.Manifest) bool {
	isPurged := len(manifest.Processes) > 0
	for _, process := range manifest.Processes {
		if slices.ContainsFunc(process.Args, store.IsRedacted) {
			return true
		}
		isPurged = isPurged && len(process.Args) == 0
	}
	return isPurged
}

// isSecretFile reports whether path is an environment file whose content has a recognizable secret. Source code is not
// inspected, because assignments in it resemble secrets.
func isSecretFile(path format.Path, content []byte) bool {
	isEnvironmentFile := strings.HasPrefix(path.Base(), ".env") || strings.HasSuffix(path.Base(), ".env")
	return isEnvironmentFile && store.IsRedacted(store.RedactText(format.Text(content)))
}

func needsResult(entry *format.Entry) bool {
	after := entry.After
	return after != nil && after.Kind == platform.KindFile && after.Size > 0 && after.Size <= textmerge.MaxSize &&
		!entry.Housekeeping && entry.Removal == "" && (entry.Before == nil || !entry.Before.IsSameVersion(after))
}

// isGitTag reports whether path is a loose tag. It has no reflog that would tell its value once git has packed it.
func isGitTag(path format.Path) bool { return strings.Contains(string(path), ".git/refs/tags/") }

// isInToolDirectory reports whether path is in a git directory or in a dependency or cache directory.
func isInToolDirectory(path format.Path) bool {
	for name := range strings.SplitSeq(string(path), "/") {
		if name == ".git" || slices.Contains(toolfiles.CacheDirectoryNames, name) {
			return true
		}
	}
	return false
}

// readUnchangedFile returns the content of the file that entry left, or nil if it has changed or cannot be read.
func (c *resultCollector) readUnchangedFile(entry *format.Entry) []byte {
	tree := c.task.writer.Tree
	at, err := tree.Open(entry.Path)
	if errors.Is(err, os.ErrNotExist) { // a parent directory may have been renamed
		if c.renames == nil {
			summaries, _ := c.task.reader.ReadSummaries() // an unreadable rename only leaves the file without a result
			c.renames = c.task.reader.NewRenameIndex(summaries)
		}
		at, err = tree.Open(c.renames.ResolvePath(entry.Path, entry.Time))
	}
	if err != nil {
		return nil
	}
	defer at.Dir.Close()
	isUnchanged := func(stat platform.Stat, err error) bool {
		return err == nil && format.StateOf(&stat).IsSameVersion(entry.After)
	}
	if !isUnchanged(at.Dir.Stat(at.Name)) {
		return nil
	}
	file, err := at.Dir.OpenReadOnly(at.Name)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	content := make([]byte, entry.After.Size)
	_, err = io.ReadFull(format.NewFileReader(file), content)
	if err != nil || !isUnchanged(file.Stat()) {
		return nil
	}
	return content
}
