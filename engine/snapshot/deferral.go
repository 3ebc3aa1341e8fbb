package snapshot

import "time"

// deferral selects the changes that a walk leaves to the next scan. The zero value selects none.
type deferral struct {
	until         time.Time // see [Request.Until]
	includesNames bool      // see [Request.DefersNames]
}

func (d deferral) isActive() bool { return !d.until.IsZero() }

// includes reports whether the change from old, which may be nil, to n is deferred. n may be absent.
func (d deferral) includes(n, old *node) bool {
	if !d.isActive() {
		return false
	}
	isSameFile := old != nil && isSameInode(&old.stat, &n.stat)
	switch {
	case d.includesNames && !isSameFile:
		return true
	case n.isAbsent() || n.name == "." || n.isDirectory() && isSameFile:
		return false
	case n.isDirectory() && n.stat.ID.Birth != 0:
		return n.stat.ID.Birth > d.until.UnixNano()
	}
	return n.stat.Ctime.Std().After(d.until)
}

// apply makes n a copy of old, or absent if that is nil, if their difference is deferred. It reports whether it did.
func (d deferral) apply(n, old *node) bool {
	if !d.includes(n, old) {
		return false
	}
	n.retain(old, "")
	if old != nil {
		n.gap = old.gap
	}
	if n.dir != nil {
		n.dir = n.dir.share()
	}
	return true
}
