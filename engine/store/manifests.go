package store

import (
	"path/filepath"
	"strings"

	"stet/engine/format"
	"stet/platform"
)

// ManifestPath returns the path of the manifest of the transaction id.
func (ws *Workspace) ManifestPath(id format.TxnID) string {
	return filepath.Join(ws.Dir(), ManifestsDir, id.ManifestName())
}

// ListTransactions returns the ID of every manifest, in no order.
func (ws *Workspace) ListTransactions() ([]format.TxnID, error) {
	dir, err := platform.OpenDir(filepath.Join(ws.Dir(), ManifestsDir))
	if err != nil {
		return nil, IgnoreNotExist(err)
	}
	defer dir.Close()
	names, err := dir.Names()
	ids := make([]format.TxnID, 0, len(names))
	for _, name := range names {
		id, isManifest := strings.CutSuffix(name, format.ManifestSuffix)
		if isManifest && format.IsValidID(id) {
			ids = append(ids, format.TxnID(id))
		}
	}
	return ids, err
}

// HasMarker reports whether the transaction id is open or waits to be hashed, so that its manifest will change.
func (ws *Workspace) HasMarker(id format.TxnID) bool {
	for _, directory := range []string{RecoveryMarkersDir, UnfinalizedDir} {
		if _, err := platform.StatPath(filepath.Join(ws.Dir(), directory, string(id))); err == nil {
			return true
		}
	}
	return false
}

// OpenManifest reads the transaction id as far as it has been written.
func (ws *Workspace) OpenManifest(id format.TxnID) (*format.Manifest, error) {
	return ws.ReadManifest(id, format.ReadOptions{})
}

// OpenManifestWithoutProcesses is OpenManifest with [format.ReadOptions.SkipProcesses].
func (ws *Workspace) OpenManifestWithoutProcesses(id format.TxnID) (*format.Manifest, error) {
	return ws.ReadManifest(id, format.ReadOptions{SkipProcesses: true})
}

// ReadManifest is OpenManifest with options.
func (ws *Workspace) ReadManifest(id format.TxnID, options format.ReadOptions) (*format.Manifest, error) {
	m, err := format.ReadManifest(filepath.Join(ws.Dir(), ManifestsDir), id, options)
	if err != nil {
		return nil, err
	}
	if !m.Ended && ws.openRoots.Load() == nil {
		// The writer may have crashed. Its mount then hides the files that recovery would examine, and the last
		// capture must still be visible.
		m.InferPendingOutcomes(ws.hasContent)
	}
	return m, nil
}

func (ws *Workspace) hasContent(e *format.Entry) bool {
	content, err := ws.OpenContent(e)
	if err != nil {
		return false
	}
	content.Close()
	return true
}
