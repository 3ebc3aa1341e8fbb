package review

import (
	"cmp"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
)

// minFoldedChanges is the number of changes from which an ordinary directory may be folded.
const minFoldedChanges = 3

// Fold is one change, or several below the directory Path.
type Fold struct {
	Path    format.Path
	Changes Changes
}

// Fold combines the changes in each dependency, cache or git directory. While more than limit folds remain, it also
// combines those below one top-level directory, the largest first. It keeps the order of the changes.
func (c Changes) Fold(limit int) []Fold {
	counts := map[format.Path]int{}
	getKey := func(change *Change) (key format.Path, isRequired bool) {
		if gitDirectory, _, isInGit := cutGitDirectory(change.Path); isInGit || change.CacheDirectory != "" {
			return cmp.Or(change.CacheDirectory, gitDirectory), true
		}
		return history.GetTopLevelPath(change.Path), false
	}
	for _, change := range c {
		key, _ := getKey(change)
		counts[key]++
	}
	isFolded := map[format.Path]bool{}
	foldCount := len(c)
	var optionalKeys []format.Path
	for _, change := range c {
		key, isRequired := getKey(change)
		if _, isSeen := isFolded[key]; isSeen {
			continue
		}
		isFolded[key] = isRequired
		if isRequired {
			foldCount -= counts[key] - 1
		} else if counts[key] >= minFoldedChanges {
			optionalKeys = append(optionalKeys, key)
		}
	}
	slices.SortStableFunc(optionalKeys, func(a, b format.Path) int { return cmp.Compare(counts[b], counts[a]) })
	for _, key := range optionalKeys {
		if foldCount > limit {
			isFolded[key] = true
			foldCount -= counts[key] - 1
		}
	}
	var folds []Fold
	indexes := map[format.Path]int{}
	for _, change := range c {
		key, isRequired := getKey(change)
		index, exists := indexes[key]
		if !exists || !isFolded[key] {
			indexes[key] = len(folds)
			folds = append(folds, Fold{Path: change.Path, Changes: Changes{change}})
			continue
		}
		fold := &folds[index]
		fold.Changes = append(fold.Changes, change)
		for fold.Path != key && (isRequired || !change.Path.IsWithin(fold.Path)) && fold.Path.Parent() != fold.Path {
			fold.Path = fold.Path.Parent()
		}
	}
	return folds
}
