package policy

import (
	"slices"
	"strings"
)

// cutRef splits the path of a loose ref into its git directory, with a trailing slash, and its full name.
func cutRef(filePath string) (gitDirectory, ref string, isRef bool) {
	gitPath, isInGitDir := cutGitDir(filePath)
	start := strings.Index("/"+gitPath, "/refs/")
	if !isInGitDir || start < 0 || strings.HasSuffix("/"+gitPath[:start], "/logs/") ||
		strings.HasSuffix(gitPath, ".lock") {
		return "", "", false
	}
	start += len(filePath) - len(gitPath)
	return filePath[:start], filePath[start:], true
}

// findPackedValue returns the object ID that the content of packed-refs has for ref, or "".
func findPackedValue(packedRefs, ref string) string {
	before, _, found := strings.Cut(packedRefs, " "+ref+"\n")
	if !found {
		return ""
	}
	return before[strings.LastIndexByte(before, '\n')+1:]
}

// ShadowsPackedRef reports whether a new loose ref at filePath, with the content of the file at contentPath, hides a
// packed value that it does not descend from. Such an update replaces no file.
func ShadowsPackedRef(filePath, contentPath string, readFile FileReader) bool {
	gitDirectory, ref, isRef := cutRef(filePath)
	if !isRef {
		return false
	}
	packedRefs, _ := readFile(gitDirectory + "packed-refs")
	oldValue := findPackedValue(packedRefs, ref)
	if oldValue == "" {
		return false
	}
	newValue, _ := readFile(contentPath)
	reflog, _ := readFile(gitDirectory + "logs/" + ref)
	return strings.TrimSpace(newValue) != oldValue && !IsFastForwardSeries(oldValue, newValue, reflog)
}

// IsLosslessRefRemoval reports whether filePath was a loose ref that git has packed, or a checked-out branch that git
// has renamed. It needs no caller, and applies after the command has ended. readOld returns the removed content.
func IsLosslessRefRemoval(filePath string, readOld func() (string, bool), readFile FileReader) bool {
	gitDirectory, ref, isRef := cutRef(filePath)
	if !isRef {
		return false
	}
	content, _ := readOld()
	value := strings.TrimSpace(content)
	if value == "" {
		return false
	}
	packedRefs, _ := readFile(gitDirectory + "packed-refs")
	if findPackedValue(packedRefs, ref) == value {
		return true
	}
	reflog, _ := readFile(gitDirectory + "logs/HEAD")
	for line := range strings.Lines(reflog) {
		_, newRef, isRename := strings.Cut(line, "\tBranch: renamed "+ref+" to ")
		if isRename && strings.Contains(line, value) {
			newValue, _ := readFile(gitDirectory + strings.TrimSpace(newRef))
			if newValue != "" {
				return true
			}
		}
	}
	return false
}

// isLosslessBranchRename reports whether `git branch args` renames a branch, and its change to filePath destroys
// nothing of another branch that has the new name.
func isLosslessBranchRename(filePath string, args []string, readFile FileReader) bool {
	isMoveOption := func(arg string) bool {
		return arg == "--move" || strings.HasPrefix(arg, "-") && strings.EqualFold(strings.Trim(arg, "-fq"), "m")
	}
	names := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	if !slices.ContainsFunc(args, isMoveOption) || len(names) == 0 {
		return false
	}
	target := "refs/heads/" + names[len(names)-1]
	gitDirectory, isTargetFile := strings.CutSuffix(filePath, target)
	gitDirectory = strings.TrimSuffix(gitDirectory, "logs/")
	if !isTargetFile {
		var isPackedRefs bool
		gitDirectory, isPackedRefs = strings.CutSuffix(filePath, "packed-refs")
		if !isPackedRefs {
			return true
		}
		oldContent, _ := readFile(filePath)
		newContent, _ := readFile(filePath + ".new")
		if findPackedValue(oldContent, target) == findPackedValue(newContent, target) {
			return true
		}
	}
	// Git also deletes and recreates a branch that it renames to its own name.
	if len(names) > 1 {
		return names[0] == names[1]
	}
	head, _ := readFile(gitDirectory + "HEAD")
	return strings.TrimSpace(head) == "ref: "+target
}
