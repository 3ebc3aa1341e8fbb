package journal

import (
	"reflect"
	"slices"

	"stet/engine/format"
	"stet/engine/store"
)

// IsObjectDirDirty reports whether the next sync includes the object directory of the transaction id.
func (w *Writer) IsObjectDirDirty(id format.TxnID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	dirty := w.dirty[id]
	return dirty != nil && slices.Contains(dirty.paths.ForRoot(w.Roots.Primary).Dirs, store.ObjectsDir+"/"+string(id))
}

// CountMapKeys returns the number of keys in the maps that the writer holds directly.
func (w *Writer) CountMapKeys() (keyCount int) {
	for _, field := range reflect.ValueOf(w).Elem().Fields() {
		if field.Kind() == reflect.Map {
			keyCount += field.Len()
		}
	}
	return keyCount
}
