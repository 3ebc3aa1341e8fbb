package hook

import (
	"path/filepath"

	"stet/engine/format"
	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy"
	"stet/policy/shell"
	"stet/policy/shell/simulate"
)

// evaluateReplacement evaluates a move, a link or a copy that replaces the directory entry at the step's path.
func (e *evaluator) evaluateReplacement(step simulate.Step) {
	var movedPath string
	var movedID platform.FileID
	if source, err := platform.StatPath(step.Source); err == nil && step.Change.Effect == shell.Move {
		if e.denyIfProtected(policy.RenameAway, step.Source, &source) {
			return
		}
		movedPath, movedID = step.Source, source.ID
	}
	e.captureOrigins(step)
	target, err := platform.StatPath(step.Path)
	switch {
	case err != nil:
		e.findCollisions(step.Source, step.Path)
	case step.Change.NoClobber || target.ID == movedID || e.denyIfProtected(policy.RenameOver, step.Path, &target):
	case target.Kind() != platform.KindDir && !e.isCovered(step.Path):
		path := e.resolveNameCase(step.Path)
		e.captureUnlessInSnapshot(captureTarget{Op: format.OpRenameOver, Path: path, From: movedPath})
	}
}

// captureOrigins captures, at their current paths, the files that earlier steps bring to the path that step overwrites.
func (e *evaluator) captureOrigins(step simulate.Step) {
	for _, origin := range step.Origins {
		switch {
		case origin.Effect == shell.HardLink && step.Change.Effect == shell.Overwrite && !origin.IsUnknown:
			e.evaluateOverwrite(simulate.Step{Path: origin.Path})
		case origin.Effect != shell.Move || e.isCovered(step.Path) || e.isInSnapshot(origin):
		case origin.IsUnknown:
			e.denyAfterMove(origin, "overwrite", step.Path)
		default:
			if stat, err := platform.StatPath(origin.Path); err == nil && stat.Kind() != platform.KindDir {
				e.captures = append(e.captures, captureTarget{Op: format.OpUnlink, Path: origin.Path})
			}
		}
	}
}

func (e *evaluator) evaluateOverwrite(step simulate.Step) {
	e.captureOrigins(step)
	path := step.Path
	stat, err := platform.StatPath(path)
	switch {
	case pathutil.IsWithin(path, "/proc") || pathutil.IsWithin(path, "/sys"):
	case err != nil:
		e.findCollisions(step.Source, path)
	case stat.Kind() == platform.KindBlock:
		e.deny("nothing can be captured of the disk %s. Ask the user to run this.", quoteText(path))
	case stat.Kind() != platform.KindFile || e.denyIfProtected(policy.Truncate, path, &stat):
	case !e.isCovered(path) && stat.Size > 0:
		path = e.resolveNameCase(path)
		e.captureUnlessInSnapshot(captureTarget{Op: format.OpTruncate, Path: path})
	}
}

func (e *evaluator) captureUnlessInSnapshot(target captureTarget) {
	// A scan would see a file that is moved in from elsewhere as new, and undo would not move it back.
	if !e.scan.covers(target.Path) || target.From != "" && !e.scan.covers(target.From) {
		e.captures = append(e.captures, target)
	}
}

// resolveNameCase returns the on-disk spelling of an existing path, and records a collision if it differs from path.
func (e *evaluator) resolveNameCase(path string) string {
	parent, err := platform.OpenDir(filepath.Dir(path))
	if err != nil {
		return path
	}
	defer parent.Close()
	actual := filepath.Join(filepath.Dir(path), parent.ResolveNameCase(filepath.Base(path)))
	if actual != path {
		e.recordCollision(path, actual)
	}
	return actual
}

func (e *evaluator) recordCollision(path, existing string) {
	e.collisions = append(e.collisions,
		quoteText(path)+" differs only by case or Unicode form from "+quoteText(filepath.Base(existing)))
}

// findCollisions records the existing names, other than source, that only a case-sensitive filesystem tells from path.
func (e *evaluator) findCollisions(source, path string) {
	if e.isCovered(path) {
		return
	}
	similarPaths, _ := e.merger.ListEquivalentPaths(path)
	for _, existing := range similarPaths {
		if existing != source && !e.deletedPaths[existing] {
			e.recordCollision(path, existing)
		}
	}
}
