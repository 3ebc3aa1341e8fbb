package policy

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"stet/platform"
	"stet/platform/pathutil"
	"stet/platform/toolfiles"
	"stet/policy/programs"
)

var (
	// gitOperationState holds the files of an interrupted git command, which users remove manually.
	gitOperationState = programs.NewNameSet(`rebase-merge rebase-apply sequencer MERGE_HEAD MERGE_MSG MERGE_MODE
		MERGE_RR AUTO_MERGE SQUASH_MSG CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD BISECT_LOG BISECT_START gc.log gc.pid`)
	// gitRepositoryData holds the files that make up a repository.
	gitRepositoryData = programs.NewNameSet(
		"HEAD objects refs reftable packed-refs logs index config shallow worktrees modules lfs")
	// findNameOptions are the options of find whose value is a pattern for a name or a path.
	findNameOptions = programs.NewNameSet("-name -iname -path -ipath -wholename")
)

// isGitRemovalAllowed reports whether a general-purpose program may remove relativePath from the git directory root.
// The file must be expendable, and the command line must name it explicitly.
func isGitRemovalAllowed(root *Root, relativePath string, query Query, lineage []platform.Process) bool {
	relativePath = filepath.ToSlash(relativePath)
	caller := &lineage[0]
	if len(lineage) > 1 && programs.Parse(&lineage[1]).Name == "find" {
		caller = &lineage[1] // with -exec, find selects the files
	}
	program := programs.Parse(caller)
	isScriptLock := program.Script != "" && strings.HasSuffix(relativePath, ".lock")
	isOwnFile := query.Origin == CreatedByGeneralPurpose && program.IsInterpreted()
	if isOwnFile && (query.Operation == RenameAway || isScriptLock) {
		return true // a script commits or abandons its own write
	}
	depth := findExpendableDepth(relativePath, query.Origin)
	if depth == 0 {
		return false
	}
	operands := parseOperands(program, caller.Cwd)
	isNamed := func(name string) bool { return operands.matches(filepath.ToSlash(root.Path)+"/"+name, root.FoldCase) }
	if isNamed("HEAD") || isNamed("objects") {
		return false // the command selects the whole repository, as .git/* does
	}
	for current := relativePath; strings.Count(current, "/")+1 >= depth && current != "."; current = path.Dir(current) {
		if isNamed(current) {
			return true
		}
	}
	return false
}

// findExpendableDepth returns the number of components in the shortest expendable prefix of relativePath, or 0 if there
// is none.
func findExpendableDepth(relativePath string, origin Origin) int {
	components := strings.Split(relativePath, "/")
	isNestedRepository := components[0] == "worktrees" || components[0] == "modules"
	for index, component := range components {
		if index > 0 && (!isNestedRepository || component == "refs") {
			break
		}
		if gitOperationState[component] {
			return index + 1
		}
		if component == "hooks" && index+1 < len(components) {
			return index + 2
		}
	}
	switch {
	case origin != Preexisting && !gitRepositoryData[components[0]] && components[0] != "hooks":
		return 1
	case origin == CreatedByGeneralPurpose, toolfiles.IsGitTemporary(relativePath), path.Ext(relativePath) == ".swp":
		return len(components)
	}
	return 0
}

// commandOperands are the files that a command line names.
type commandOperands struct {
	cwd            string
	paths          []string // arguments, which match one path exactly
	suffixPatterns []string // patterns of find and tokens of inline code, which match the end of a path
}

func parseOperands(program programs.Program, cwd string) commandOperands {
	operands := commandOperands{cwd: cwd}
	isDelimiter := func(char rune) bool { return strings.ContainsRune(" \t\n'\"`(),;=<>{}", char) }
	for index, arg := range program.Args {
		switch {
		case program.Name == "find" && index > 0 && findNameOptions[program.Args[index-1]]:
			isNegated := slices.Contains(program.Args[:index], "!") || slices.Contains(program.Args[:index], "-not")
			if !isNegated && !slices.Contains(program.Args, "-prune") {
				operands.suffixPatterns = append(operands.suffixPatterns, arg)
			}
		case program.IsInterpreted():
			operands.suffixPatterns = append(operands.suffixPatterns, strings.FieldsFunc(arg, isDelimiter)...)
		default:
			operands.paths = append(operands.paths, arg)
		}
	}
	return operands
}

// matches reports whether an operand names target, which is absolute and slash-separated.
func (o commandOperands) matches(target string, foldCase bool) bool {
	for _, arg := range o.paths {
		absolutePath := filepath.Clean(arg)
		if !filepath.IsAbs(arg) {
			absolutePath = filepath.Join(o.cwd, arg)
		}
		// An argument may reach the git directory through a symlink, which cannot be resolved here.
		_, gitSuffix, hasGitComponent := strings.Cut(filepath.ToSlash(absolutePath), "/.git/")
		suffix, isWithin := pathutil.Relative(filepath.FromSlash(target), absolutePath, foldCase)
		if isWithin && suffix == "" || hasGitComponent && strings.HasSuffix(target, "/.git/"+gitSuffix) {
			return true
		}
	}
	for _, suffix := range o.suffixPatterns {
		pattern := "**/" + strings.TrimPrefix(path.Clean("/"+filepath.ToSlash(suffix)), "/")
		isMatch, _ := doublestar.Match(pattern, strings.TrimPrefix(target, "/"))
		if isMatch && pattern != "**/" {
			return true
		}
	}
	return false
}

// cutGitDir returns the part of a slash-separated path after its git directory, and whether it is in one.
func cutGitDir(filePath string) (string, bool) {
	if suffix, ok := strings.CutPrefix(filePath, ".git/"); ok {
		return suffix, true
	}
	_, suffix, found := strings.Cut(filePath, ".git/")
	isInBareRepository := strings.HasPrefix(suffix, "objects/") || strings.HasPrefix(suffix, "refs/")
	return suffix, found && (strings.Contains(filePath, "/.git/") || isInBareRepository)
}
