package setup

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"stet/engine/store"
	"stet/fs/workspace"
	"stet/platform/pathutil"
)

// record is what is needed to revert one target's installation exactly. Unlike a capture, it does not expire.
type record struct {
	Files              map[string]reversePatch `json:"files"`
	CreatedDirectories []string                `json:"created_directories,omitempty"`

	path string
}

// reversePatch turns a file as installed into the original. It holds only the bytes that differ, since settings may
// contain secrets.
type reversePatch struct {
	InstalledDigest string `json:"installed_sha256"`
	WasCreated      bool   `json:"created,omitempty"`
	PrefixLength    int    `json:"prefix_length"`
	SuffixLength    int    `json:"suffix_length"`
	Replacement     []byte `json:"replacement,omitempty"` // for what is between the prefix and the suffix
}

func getDigest(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func newReversePatch(original fileState, installed string) reversePatch {
	text, prefix, suffix := original.content, 0, 0
	limit := min(len(text), len(installed))
	for prefix < limit && text[prefix] == installed[prefix] {
		prefix++
	}
	for prefix+suffix < limit && text[len(text)-1-suffix] == installed[len(installed)-1-suffix] {
		suffix++
	}
	return reversePatch{
		InstalledDigest: getDigest(installed), WasCreated: !original.exists,
		PrefixLength: prefix, SuffixLength: suffix, Replacement: []byte(text[prefix : len(text)-suffix]),
	}
}

// apply returns the original if current is the file as installed, and otherwise current.
func (p reversePatch) apply(current fileState) fileState {
	text := current.content
	isInBounds := min(p.PrefixLength, p.SuffixLength) >= 0 && p.PrefixLength <= len(text)-p.SuffixLength
	if !current.exists || getDigest(text) != p.InstalledDigest || !isInBounds {
		return current
	}
	original := text[:p.PrefixLength] + string(p.Replacement) + text[len(text)-p.SuffixLength:]
	return fileState{content: original, exists: !p.WasCreated}
}

// readRecord returns the record of the target that edits targetPath. It is empty if there is none.
func readRecord(targetPath string) (*record, error) {
	home, err := store.ResolveHome()
	if err != nil {
		return nil, err
	}
	r := &record{path: filepath.Join(home, "setup", store.HashPath(targetPath)+".json")}
	state, err := readFileState(r.path)
	if err == nil && state.exists {
		err = json.Unmarshal([]byte(state.content), r)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w; remove that file, and run this again", r.path, err)
	}
	if r.Files == nil {
		r.Files = map[string]reversePatch{}
	}
	return r, nil
}

// readOriginals returns the files at paths as they were before any installation, and records their missing parents.
func (r *record) readOriginals(paths []string) (map[string]fileState, error) {
	originals := map[string]fileState{}
	for _, path := range paths {
		current, err := readFileState(path)
		if err != nil {
			return nil, err
		}
		originals[path] = r.Files[path].apply(current)
		for directory := range pathutil.Ancestors(filepath.Dir(path)) {
			if !pathutil.Exists(directory) && !slices.Contains(r.CreatedDirectories, directory) {
				r.CreatedDirectories = append(r.CreatedDirectories, directory)
			}
		}
	}
	return originals, nil
}

// save writes the record, with a patch from each file's current state to its state in originals.
func (r *record) save(originals map[string]fileState) error {
	for path, original := range originals {
		installed, err := readFileState(path)
		if err != nil {
			return err
		}
		r.Files[path] = newReversePatch(original, installed.content)
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(r.path), 0o700); err != nil {
		return err
	}
	return workspace.ReplaceFile(r.path, data, 0o600)
}

// revertFiles restores the files that are still as installed, and returns their paths.
func (r *record) revertFiles(ctx context.Context, e *editor) (reverted []string, err error) {
	for _, path := range slices.Sorted(maps.Keys(r.Files)) {
		current, err := readFileState(path)
		if err != nil {
			return reverted, err
		}
		original := r.Files[path].apply(current)
		if original == current {
			continue
		}
		if err := e.setFileState(ctx, path, original); err != nil {
			return reverted, err
		}
		reverted = append(reverted, path)
	}
	return reverted, nil
}

// discard removes the record, and the directories that the installation created and that are empty.
func (r *record) discard() error {
	for _, directory := range slices.Backward(slices.Sorted(slices.Values(r.CreatedDirectories))) {
		if info, err := os.Lstat(directory); err == nil && info.IsDir() {
			_ = os.Remove(directory) // it fails if the directory has gained an entry
		}
	}
	if err := os.Remove(r.path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
