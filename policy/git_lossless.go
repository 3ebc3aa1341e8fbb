package policy

import (
	"slices"
	"strings"

	"stet/platform"
	"stet/policy/programs"
)

// routineRepackOptions are the options with which `git repack` drops no object before git's default expiry. An entry
// that ends in "=" takes any value.
var routineRepackOptions = programs.NewNameSet(`-d -l -q -f -k -A --quiet --no-quiet --cruft --write-midx
	--keep-unreachable --no-write-bitmap-index --unpack-unreachable=2.weeks.ago --cruft-expiration=2.weeks.ago
	--depth= --window= --geometric= --keep-pack= --max-cruft-size=`)

// branchHeaderPrefix begins a branch's section in git's configuration.
const branchHeaderPrefix = `[branch "`

// FileReader returns the content of the file at a slash-separated path, and whether it could read all of it.
type FileReader func(path string) (content string, isComplete bool)

// IsLosslessGitChange reports whether git, by removing or replacing filePath in a git directory, only repacks data,
// renames refs or adds lines. Git replaces a file by renaming FILE.lock over it. process is nil for an unknown caller.
func IsLosslessGitChange(filePath string, operation Operation, process *platform.Process, readFile FileReader) bool {
	if operation != Unlink && operation != RenameOver || process == nil {
		return false
	}
	if _, isInGitDir := cutGitDir(filePath); !isInGitDir {
		return false
	}
	subcommand, args := programs.Parse(process).ParseGitSubcommand()
	switch subcommand {
	case "":
		return false
	case "pack-refs", "prune-packed", "update-server-info":
		return true
	case "repack":
		return !slices.ContainsFunc(args, isPruningRepackOption)
	case "branch":
		if isLosslessBranchRename(filePath, args, readFile) {
			return true
		}
	case "remote":
		if len(args) > 0 && args[0] == "rename" {
			return true // git refuses a name that exists
		}
	}
	readOld := func() (string, bool) { return readFile(filePath) }
	readNew := func() (string, bool) { return readFile(filePath + ".lock") }
	return operation == RenameOver && IsLosslessGitEdit(filePath, readOld, readNew)
}

// IsLosslessGitEdit reports whether filePath is git's configuration or a reflog, and its new content has all the lines
// of the old. readOld and readNew return a content, and whether it is complete.
func IsLosslessGitEdit(filePath string, readOld, readNew func() (string, bool)) bool {
	gitPath, isInGitDir := cutGitDir(filePath)
	if !isInGitDir || gitPath != "config" && !strings.Contains("/"+gitPath, "/logs/") {
		return false
	}
	oldContent, isOldComplete := readOld()
	newContent, _ := readNew()
	return isOldComplete && containsLinesInOrder(newContent, oldContent)
}

func isPruningRepackOption(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return !routineRepackOptions[arg] && !routineRepackOptions[name+"="]
}

// containsLinesInOrder reports whether the lines of subset are a subsequence of the lines of content.
// Trailing whitespace is ignored, because git adds a tab to a reflog line without a message when it rewrites the file.
// So is the name in the header of a branch's section, which a rename changes.
func containsLinesInOrder(content, subset string) bool {
	for line := range strings.Lines(content) {
		expectedLine, remainder, _ := strings.Cut(subset, "\n")
		areHeaders := strings.HasPrefix(line, branchHeaderPrefix) && strings.HasPrefix(expectedLine, branchHeaderPrefix)
		if areHeaders || strings.TrimRight(line, " \t\r\n") == strings.TrimRight(expectedLine, " \t\r") {
			subset = remainder
		}
	}
	return subset == ""
}
