package history

import (
	"stet/engine/format"
	"stet/platform"
)

// severity ranks entries. One entry of a higher severity counts for more than any number of a lower one.
type severity int

const (
	severityHousekeeping severity = iota
	severityChange
	severityRefusal
	severityLoss
)

func getSeverity(entry *format.Entry) severity {
	switch {
	case entry.Op == format.OpRefused:
		return severityRefusal
	case entry.Housekeeping:
		return severityHousekeeping
	case entry.DestroysData():
		return severityLoss
	}
	return severityChange
}

// summaryBuilder computes a summary one entry at a time, from a manifest or while the journal writes one.
type summaryBuilder struct {
	summary       Summary
	maxSeverity   severity
	entryCounts   map[int]int // the entries with maxSeverity, by process number
	maxEntryCount int
	roles         map[int]format.ProcessRole // by process number
	trees         treeCounter
	losses        lossSet
	sizes         sizeTracker
	swaps         SwapResolver
}

func newSummaryBuilder(header format.Header) *summaryBuilder {
	return &summaryBuilder{
		summary:     Summary{Header: header},
		entryCounts: map[int]int{},
		trees:       treeCounter{},
		roles:       map[int]format.ProcessRole{},
	}
}

// addProcess records the role of the process with the given number. A tool call becomes the summary's Command.
func (b *summaryBuilder) addProcess(number int, process *platform.Process, role format.ProcessRole) {
	b.roles[number] = role
	if role == format.RoleToolCall {
		b.summary.setProcess(number, process, role)
	}
}

// addEntry counts a committed entry, and returns the size of the content that it replaced. caller may be nil.
func (b *summaryBuilder) addEntry(entry *format.Entry, caller *platform.Process) (replacedSize int64) {
	summary := &b.summary
	summary.LastTime = max(summary.LastTime, entry.Time)
	summary.isSpeculative = summary.isSpeculative || entry.Speculative
	summary.allPaths.Add(entry.Path, false)
	summary.pathKeys = summary.pathKeys.withEntry(entry)
	if entry.Op.IsRename() {
		summary.allPaths.Add(entry.From, false)
		summary.renameCount++
	}
	b.countBulk(entry.Path)
	b.swaps.AddEntry(summary.ID, entry)
	b.attributeEntry(entry, caller)
	if getSeverity(entry) == severityHousekeeping {
		summary.Housekeeping++
		if entry.Op.IsDestructive() && !entry.IsDirectory() {
			summary.HousekeepingFiles++
			summary.HousekeepingBytes += entry.Size()
		}
		return 0
	}
	b.countEntry(entry)
	if entry.IsLoss() {
		summary.lossHash = b.losses.add(entry.Path)
	}
	return b.sizes.trackReplacedSize(entry)
}

// attributeEntry updates AffectedPaths and Command, which describe the entries with the highest severity.
func (b *summaryBuilder) attributeEntry(entry *format.Entry, caller *platform.Process) {
	summary, entrySeverity := &b.summary, getSeverity(entry)
	if entrySeverity > b.maxSeverity {
		b.maxSeverity = entrySeverity
		clear(b.entryCounts)
		b.maxEntryCount = 0
		summary.AffectedPaths = PathPrefixSet{}
	}
	if entrySeverity == b.maxSeverity {
		path := b.swaps.ResolvePath(summary.getDisplayPath(entry))
		summary.AffectedPaths.Add(path, entry.Before != nil && entry.IsDirectory())
	}
	if caller == nil || summary.Role == format.RoleToolCall {
		return
	}
	if entrySeverity == b.maxSeverity {
		b.entryCounts[entry.Process]++
	}
	entryCount := b.entryCounts[entry.Process]
	if entryCount <= b.maxEntryCount && summary.Command != "" {
		return
	}
	b.maxEntryCount = entryCount
	if summary.Process != entry.Process {
		summary.setProcess(entry.Process, caller, b.roles[entry.Process])
	}
}

func (b *summaryBuilder) countEntry(entry *format.Entry) {
	summary, isCapture := &b.summary, entry.Op.IsDestructive() || entry.ShadowsRef
	switch {
	case entry.Op == format.OpRefused:
		summary.Refused++
		return
	case entry.Op == format.OpUnseen:
		summary.Unseen++
		return
	case summary.ID.IsSwapPath(entry.From):
		return // counted with the rename to that name
	case isCapture && !entry.DestroysData():
		summary.Modified++
		return
	case isCapture && entry.IsDirectory():
		summary.Directories++
	case entry.Op == format.OpUnlink:
		summary.Deleted++
	case isCapture:
		summary.Overwritten++
	case entry.Op == format.OpCreate || entry.Op == format.OpLink:
		summary.Created++
	case entry.Op.IsRename():
		summary.Renamed++
	default:
		summary.Modified++
	}
	summary.Files = summary.Deleted + summary.Overwritten
	if isCapture {
		summary.Bytes += entry.Size()
	}
	if entry.Collision {
		summary.Collisions++
	}
	if entry.AgentState {
		summary.AgentState++
	}
	if entry.AgentState && isCapture {
		summary.AgentCaptures++
	}
}

// countShrinkage adds delta to the summary's counter for shrinkage.
func (b *summaryBuilder) countShrinkage(shrinkage Shrinkage, delta int) {
	switch shrinkage {
	case Emptied:
		b.summary.Emptied += delta
	case Shrunk:
		b.summary.Shrunk += delta
	case NotShrunk:
	}
}

// computeSummary builds the summary of the transaction id from its manifest.
func (r *Reader) computeSummary(id format.TxnID) (*Summary, error) {
	manifest, err := r.workspace.OpenManifest(id)
	if err != nil {
		return nil, err
	}
	defer manifest.Close()
	builder := newSummaryBuilder(manifest.Header)
	callers := map[int]*platform.Process{}
	for number, process := range manifest.Processes {
		callers[number] = process.ToPlatform()
		builder.addProcess(number, callers[number], process.Role)
	}
	summary := &builder.summary
	summary.Removal = manifest.Removal
	hasContent := false
	for entry := range manifest.Entries() {
		replacedSize := builder.addEntry(entry, callers[entry.Process])
		builder.countShrinkage(classifyShrinkage(replacedSize, entry.After), +1)
		if summary.Time == 0 {
			summary.Time = entry.Time // the header is damaged
		}
		// A directory that no snapshot could list has lost content, although it has no Method.
		if entry.Method == "" && entry.Removal != format.NotCovered || entry.Housekeeping && summary.HasCaptures() {
			continue
		}
		if entry.Removal == "" {
			hasContent = true
		} else if summary.Removal == "" || !entry.Housekeeping {
			summary.Removal = entry.Removal
		}
	}
	summary.IsFullyRemoved = summary.Removal != "" && !hasContent
	for _, problem := range manifest.Problems {
		summary.Problems = append(summary.Problems, format.Text(problem.Error()))
	}
	return new(*summary), nil
}
