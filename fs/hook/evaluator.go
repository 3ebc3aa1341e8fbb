package hook

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"stet/engine/format"
	"stet/fs/apply"
	"stet/fs/client"
	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy"
	"stet/policy/shell"
	"stet/policy/shell/simulate"
)

// evaluator decides, for each step of one command, whether to allow it, capture its target first, or deny it.
type evaluator struct {
	rules      *ruleGate
	directory  string
	isCovered  func(path string) bool // by a mount or the guard, which also enforce the rules
	scan       eventScan
	listMounts func() ([]platform.MountEntry, error)
	caller     policy.Lineage
	merger     apply.ConflictFinder

	denialReasons        []string        // each denies the command outright
	uncapturedDeletes    []string        // for `stet apply` to remove instead
	capturedDeletes      []string        // the other paths that the command deletes
	hasConditionalDelete bool            // a condition decides whether one of the deletes happens
	collisions           []string        // for the user to decide on
	captures             []captureTarget // to capture before the command runs
	deletedPaths         map[string]bool // what earlier steps delete
}

func newEvaluator(rules *ruleGate, directory string, isCovered func(path string) bool, scan eventScan) *evaluator {
	return &evaluator{
		rules: rules, directory: directory, isCovered: isCovered, scan: scan,
		listMounts: sync.OnceValues(platform.Mounts), deletedPaths: map[string]bool{},
	}
}

// isRecoverable reports whether some layer has, or will capture, what is at path now.
func (e *evaluator) isRecoverable(path string) bool { return e.isCovered(path) || e.scan.covers(path) }

func (e *evaluator) deny(format string, arguments ...any) {
	e.denialReasons = append(e.denialReasons, fmt.Sprintf(format, arguments...))
}

func (e *evaluator) evaluateSteps(simulation *simulate.Simulation) {
	e.caller = policy.Lineage{{Args: append([]string{"rm"}, simulation.NamedPaths...)}}
	for _, step := range simulation.Steps {
		switch {
		case step.Path == "":
			e.evaluateUnknownTarget(step.Change)
		case step.Change.Effect == shell.Unmount:
			e.evaluateUnmount(step.Path)
		case step.Change.Effect == shell.Overwrite:
			e.evaluateOverwrite(step)
		case len(step.Change.Sources) > 0:
			e.evaluateReplacement(step)
		default:
			e.evaluateRemoval(step)
		}
	}
}

// evaluateUnknownTarget denies a change whose target is known only when the command runs, unless it is covered.
func (e *evaluator) evaluateUnknownTarget(change shell.Change) {
	target := change.Target.Text
	isRelative := strings.IndexAny(target, "/~") != 0
	// An unrecognised program's `rm "$id"` usually names no file.
	if change.Wrapper != "" || e.isCovered(e.directory) && (isRelative || e.isCovered(target)) {
		return
	}
	// A move may bring a file from elsewhere, which a later step destroys.
	if len(change.Sources) == 0 && !change.Target.Known && e.scan.coversPattern(change.Directory, target) {
		return
	}
	unknownPart := "target"
	advice := "Name the paths, or give the same ones to " + formatApplyCommand(change.Verb) + " PATH..."
	if len(change.Sources) > 0 || change.Effect == shell.Overwrite {
		advice = "Write the paths out, or loop over a wildcard."
	}
	if change.Target.Known {
		unknownPart = "directory"
		advice = "Use absolute paths, or run it as a command of its own."
	}
	if change.Verb == "mv" || change.Verb == "cp" {
		advice += " If it is to replace nothing, use `" + change.Verb + " -n`."
	}
	e.deny("nothing can be captured for `%s` of %s, whose %s is known only when it runs. %s",
		change.Verb, quoteText(target), unknownPart, advice)
}

func (e *evaluator) evaluateUnmount(path string) {
	coverage := client.GetCoverage(path)
	if coverage.Mount && coverage.Point == path {
		e.deny("unmounting %s turns stet's protection off. %s", quoteText(path), leaveToUser)
	}
}

func (e *evaluator) evaluateRemoval(step simulate.Step) {
	path, change := step.Path, step.Change
	// In `mv a b; rm b` the loss is not at a path that the delete names.
	moveIndex := slices.IndexFunc(step.Origins, func(origin simulate.Origin) bool {
		return origin.Effect == shell.Move && !e.isInSnapshot(origin)
	})
	if moveIndex >= 0 && !e.isCovered(path) {
		e.denyAfterMove(step.Origins[moveIndex], "delete", path)
	}
	stat, err := platform.StatPath(path)
	if err != nil {
		return
	}
	isDirectory := stat.Kind() == platform.KindDir
	name := filepath.Base(change.Target.Text)
	switch {
	case isDirectory && change.Effect == shell.DeleteFile, !isDirectory && change.Effect == shell.DeleteEmptyDirectory,
		isDirectory && change.Effect != shell.DeleteTree && !e.isEmptied(path),
		e.denyIfProtected(policy.Unlink, path, &stat), name == ".", name == "..",
		e.deletedPaths[path] && change.Conditional:
		return
	case e.isRecoverable(path):
		e.capturedDeletes = append(e.capturedDeletes, path)
	case stat.Kind() == platform.KindSymlink || e.rules.isInRoot(path):
		e.captureTree(path, &stat) // `stet apply` takes neither a symlink nor a stale lock
		e.capturedDeletes = append(e.capturedDeletes, path)
	case stat.Kind() == platform.KindChar || stat.Kind() == platform.KindBlock:
		e.deny("nothing can be captured of the device %s. Ask the user to run this.", quoteText(path))
	case change.Wrapper != "":
		e.evaluateWrappedRemoval(step, &stat)
	default:
		e.uncapturedDeletes = append(e.uncapturedDeletes, path)
		if isDirectory {
			e.denyIfContainsMount(path)
		}
	}
	e.deletedPaths[path] = true
	e.hasConditionalDelete = e.hasConditionalDelete || change.Conditional || change.Wrapper != ""
}

// evaluateWrappedRemoval handles a delete that an unrecognised program may not perform, so that `stet apply` is no
// equivalent. It captures a file, and denies only the delete of a tree, which may be too large to copy.
func (e *evaluator) evaluateWrappedRemoval(step simulate.Step, stat *platform.Stat) {
	change := step.Change
	if stat.Kind() != platform.KindDir || change.Effect != shell.DeleteTree {
		e.captureTree(step.Path, stat)
		return
	}
	e.deny("%s may run `%s` on the directory %s, which could not be restored. If it does not, ask the user to run it. "+
		"If it does, run this in place of the delete:\n%s %s",
		quoteText(change.Wrapper), change.Verb, quoteText(step.Path),
		formatApplyCommand(change.Verb), policy.Quote(step.Path))
}

func (e *evaluator) isInSnapshot(origin simulate.Origin) bool {
	return !origin.IsUnknown && e.scan.covers(origin.Path)
}

func (e *evaluator) denyAfterMove(origin simulate.Origin, verb, path string) {
	e.deny("nothing can be captured when one command moves %s and then %ss %s. Run the move and the %[2]s separately.",
		quoteText(origin.Path), verb, quoteText(path))
}

// denyIfContainsMount denies the delete of a directory with a mount point in it, as `stet apply` would.
func (e *evaluator) denyIfContainsMount(directory string) {
	mounts, _ := e.listMounts()
	index := slices.IndexFunc(mounts, func(m platform.MountEntry) bool { return pathutil.IsWithin(m.Point, directory) })
	if index >= 0 {
		e.deny("deleting %s would empty the filesystem that is mounted on %s. "+
			"Ask the user to unmount it, or name the paths in it and beside it.",
			quoteText(directory), quoteText(mounts[index].Point))
	}
}

// denyIfProtected denies the command if a protected root forbids act on path, and reports whether it does.
func (e *evaluator) denyIfProtected(act policy.Operation, path string, stat *platform.Stat) bool {
	reason := e.rules.explainDenial(policy.Query{Operation: act, Path: path, Caller: e.caller}, stat, e.isCovered(path))
	if reason != "" {
		e.deny("%s", reason)
	}
	return reason != ""
}

// isEmptied reports whether earlier steps delete everything in directory.
func (e *evaluator) isEmptied(directory string) bool {
	return !slices.ContainsFunc(listChildren(directory), func(path string) bool { return !e.deletedPaths[path] })
}

// listChildren returns the paths of the entries of directory, or none if it cannot be read.
func listChildren(directory string) []string {
	entries, _ := os.ReadDir(directory)
	paths := make([]string, len(entries))
	for index, entry := range entries {
		paths[index] = filepath.Join(directory, entry.Name())
	}
	return paths
}

func (e *evaluator) captureTree(path string, stat *platform.Stat) {
	op := format.OpUnlink
	if stat.Kind() == platform.KindDir {
		op = format.OpRmdir
		for _, child := range listChildren(path) {
			if childStat, err := platform.StatPath(child); err == nil {
				e.captureTree(child, &childStat)
			}
		}
	}
	e.captures = append(e.captures, captureTarget{Op: op, Path: path})
}

func (e *evaluator) hasDeletedAncestor(path string) bool {
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		if e.deletedPaths[parent] {
			return true
		}
	}
	return false
}
