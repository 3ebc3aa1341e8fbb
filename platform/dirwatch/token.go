package dirwatch

// watch is the state of one watched directory.
type watch struct {
	eventCount uint64
	isRemoved  bool // it receives no more events
}

// Token stands for a directory at one time. The zero value is never current.
type Token struct {
	watch      *watch
	eventCount uint64
}

// IsWatched reports whether the directory's events still arrive.
func (t Token) IsWatched() bool { return t.watch != nil && !t.watch.isRemoved }

// IsCurrent reports whether [Tracker.Update] has seen no change of the directory or its files since t was issued.
func (t Token) IsCurrent() bool { return t.IsWatched() && t.watch.eventCount == t.eventCount }

// Renew returns a token for the same directory as of the last [Tracker.Update]. t must be watched.
func (t Token) Renew() Token { return Token{watch: t.watch, eventCount: t.watch.eventCount} }
