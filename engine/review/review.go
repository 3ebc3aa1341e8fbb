package review

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
	"stet/platform"
)

// GCPercent is the garbage collection target for a process that builds a review. Nearly all that a review allocates
// stays in use, so a collection would only cost time.
const GCPercent = 1000

// Review is the net effect of some transactions.
type Review struct {
	Start, End format.Timestamp
	// Changes are in the order of their first entries.
	Changes Changes
	// Groups are the turns, and the transactions without a turn that changed or were refused something, oldest first.
	Groups   []*Group
	Refusals []*history.Change
	// UnseenCount is the number of calls that the guard could not inspect, whose effects the review lacks.
	UnseenCount int
	// RemovedCount is the number of transactions whose content has partly or wholly left the store.
	RemovedCount int

	content          *contentSource
	countedFileCount int // by CountLines
}

// ListRefusedCommands returns the first refusal of each process or, for an agent, of each tool call.
func (r *Review) ListRefusedCommands() []*history.Change {
	type command struct {
		txn     format.TxnID
		process int
	}
	isListed := map[command]bool{}
	return slices.DeleteFunc(slices.Clone(r.Refusals), func(refusal *history.Change) bool {
		key := command{txn: refusal.Txn, process: refusal.Process}
		if refusal.Summary.Role == format.RoleToolCall {
			key.process = 0
		}
		isRepeat := isListed[key]
		isListed[key] = true
		return isRepeat
	})
}

// Group is one turn, or one transaction.
type Group struct {
	Turn    history.Turn      // its ID is empty for a transaction without a turn
	Txns    history.Summaries // oldest first; empty for a turn that changed nothing
	Changes Changes

	entries []*history.Change
}

// Time returns when the group began.
func (g *Group) Time() format.Timestamp {
	if g.Turn.Time != 0 {
		return g.Turn.Time
	}
	return g.Txns[0].Time
}

// IsUndone reports whether the group changed the user's files, and each such transaction is fully undone.
func (g *Group) IsUndone() bool {
	changed := g.Txns.Filter(func(txn *history.Summary) bool { return txn.CountChanges() > txn.AgentState })
	return len(changed) > 0 &&
		!slices.ContainsFunc(changed, func(txn *history.Summary) bool { return !txn.IsFullyUndone() })
}

// IsPartlyUndone reports whether some of the group's transactions have been undone, but changes may remain.
func (g *Group) IsPartlyUndone() bool {
	return !g.IsUndone() && slices.ContainsFunc(g.Txns, func(txn *history.Summary) bool { return txn.UndoneBy != "" })
}

// Reviewer reviews the transactions of one workspace.
type Reviewer struct {
	workspace            *store.Workspace
	reader               *history.Reader
	root, storeDirectory string
}

// NewReviewer returns a reviewer of workspace, whose files are at root and whose store is at storeDirectory.
func NewReviewer(workspace *store.Workspace, root, storeDirectory string) *Reviewer {
	return &Reviewer{
		workspace: workspace, reader: history.NewReader(workspace), root: root, storeDirectory: storeDirectory,
	}
}

// Build reviews txns. Each of turns becomes a group, even without a transaction. With an error, the review is of
// what could be read.
func (r *Reviewer) Build(ctx context.Context, txns history.Summaries, turns history.Turns) (*Review, error) {
	entries, readErr := r.loadEntries(txns)
	review := &Review{Groups: groupEntries(txns, turns, entries), content: r.newContentSource(entries)}
	review.addTotals(txns, entries)
	isReplayed := make(chan struct{})
	go func() {
		defer close(isReplayed)
		review.Changes = replay(entries).listChanges()
	}()
	lists := []Changes{nil}
	for _, group := range review.Groups {
		group.Changes = replay(group.entries).listChanges()
		lists = append(lists, group.Changes)
	}
	<-isReplayed
	lists[0] = review.Changes
	r.classifyLosses(ctx, r.newClassifier(), lists)
	err := r.markRestored(nil, txns, lists)
	review.Changes = review.content.dropUnchanged(review.Changes.mergeRewrittenRenames())
	for _, group := range review.Groups {
		group.Changes = group.Changes.mergeRewrittenRenames()
	}
	review.Groups = slices.DeleteFunc(review.Groups, func(group *Group) bool {
		return group.Turn.ID == "" && len(group.Changes) == 0 && group.Txns[0].Refused == 0
	})
	return review, errors.Join(readErr, err)
}

// loadEntries returns the entries of txns in chronological order.
func (r *Reviewer) loadEntries(txns history.Summaries) ([]*history.Change, error) {
	entries, err := r.reader.LoadChanges(txns)
	return r.dropSpeculative(entries), err
}

// dropSpeculative omits the captures that a hook made before a command that has not changed their files.
func (r *Reviewer) dropSpeculative(entries []*history.Change) []*history.Change {
	return slices.DeleteFunc(entries, func(entry *history.Change) bool {
		if !entry.Speculative {
			return false
		}
		current, err := platform.StatPath(entry.Path.In(r.root))
		return err == nil && !entry.HasHappened(&current)
	})
}

func (r *Review) addTotals(txns history.Summaries, entries []*history.Change) {
	for _, txn := range txns {
		if r.Start == 0 || txn.Time < r.Start {
			r.Start = txn.Time
		}
		r.End = max(r.End, txn.Time, txn.LastTime)
		r.UnseenCount += txn.Unseen
		if txn.Removal != "" && txn.IsDestructive() {
			r.RemovedCount++
		}
	}
	if len(r.Groups) > 0 {
		first, last := r.Groups[0].Time(), r.Groups[len(r.Groups)-1].Time()
		if r.Start == 0 || first < r.Start {
			r.Start = first
		}
		r.End = max(r.End, last)
	}
	for _, entry := range entries {
		if entry.Op == format.OpRefused {
			r.Refusals = append(r.Refusals, entry)
		}
	}
}

func groupEntries(txns history.Summaries, turns history.Turns, entries []*history.Change) (groups []*Group) {
	byTurn := map[format.TurnID]*Group{}
	for _, turn := range turns {
		byTurn[turn.ID] = &Group{Turn: turn}
		groups = append(groups, byTurn[turn.ID])
	}
	byTxn := map[*history.Summary]*Group{}
	for _, txn := range slices.SortedFunc(slices.Values(txns), history.CompareStartTime) {
		group := byTurn[txn.Turn]
		if group == nil {
			group = &Group{}
			groups = append(groups, group)
		}
		if txn.Turn != "" {
			group.Turn.ID = txn.Turn // its record may have been purged
			byTurn[txn.Turn] = group
		}
		group.Txns = append(group.Txns, txn)
		byTxn[txn] = group
	}
	for _, entry := range entries {
		group := byTxn[entry.Summary]
		group.entries = append(group.entries, entry)
	}
	slices.SortStableFunc(groups, func(a, b *Group) int { return cmp.Compare(a.Time(), b.Time()) })
	return groups
}
