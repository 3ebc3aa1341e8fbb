package policy

import (
	"path"
	"slices"
	"strings"

	"stet/platform/toolfiles"
	"stet/policy/programs"
)

var (
	// gitBookkeepingFiles are rewritten by git during normal operation, and contain no user data.
	gitBookkeepingFiles = programs.NewNameSet(`index FETCH_HEAD ORIG_HEAD AUTO_MERGE COMMIT_EDITMSG MERGE_MSG MERGE_MODE
		MERGE_RR gc.pid gc.log packed-refs.new commit-graph commit-graph-chain`)
	// toolFilePatterns omits backups such as file~, because removing one is often the only capture of the old version.
	toolFilePatterns = strings.Fields(`.*.sw[a-px] .*.swpx .#* #*# .~lock.*# ~$*.*x .*.kate-swp .goutputstream-*
		*___jb_tmp___ .DS_Store .watchman-cookie-* .eslintcache *.tsbuildinfo .*.lock.tmp .package-lock.json .cargo-lock
		*-go-tmp-umask *.dpkg-new *.dpkg-tmp known_hosts.?????????? _update-notifier-last-checked .stet-canary.tmp`)
	cacheDirFragments = strings.Fields(`/__pycache__/ /.pytest_cache/ /.mypy_cache/ /.ruff_cache/ /node_modules/.cache/
		/node_modules/.vite/ /.cache/go-build/ /.cache/pip/ /.cache/uv/ /.npm/_cacache/ /.npm/_logs/ /go/telemetry/`)
)

// vimProbeName is the file that Vim creates to test whether a directory is writable.
const vimProbeName = "4913"

// IsHousekeeping reports whether operation is a tool's change to its own lock, swap, temporary or cache file. filePath
// is slash-separated, and either relative to the workspace or absolute. caller is nil if it is unknown.
func IsHousekeeping(filePath string, operation Operation, caller *programs.Program) bool {
	var program programs.Program
	if caller != nil {
		program = *caller
	}
	name := path.Base(filePath)
	isGit := program.IsGit()
	if gitPath, ok := cutGitDir(filePath); ok {
		isBookkeeping := gitBookkeepingFiles[name] && !strings.Contains(gitPath, "refs/")
		mayBeGit := isGit || caller == nil && operation != Unlink
		return toolfiles.IsGitTemporary(gitPath) || isBookkeeping && mayBeGit ||
			isGit && (operation == Rmdir || isGitScratchFile(gitPath, program))
	}
	isRemovalUtility := programs.IsRemovalUtility(program.Tool)
	isLock := strings.HasSuffix(name, ".lock") && !isRemovalUtility
	switch {
	case isTrashInfoUpdate(filePath, operation):
		return true
	case program.Name == "sed":
		isTemporaryName := len(name) == len("sedXXXXXX") && strings.HasPrefix(name, "sed")
		return isTemporaryName && (operation == Create || operation == Append || operation == SetAttributes)
	case isLock && (operation == Rmdir || strings.HasPrefix(program.Name, "tmux")):
		return true // some tools lock by creating an empty directory
	case isGit && (name == ".gitconfig.lock" || strings.HasSuffix(filePath, "/git/config.lock")):
		return true
	case isRemovalUtility || programs.IsCreationUtility(program.Name) || isGit:
		return false // these programs own no other file, whatever its name
	}
	return matchAny(toolFilePatterns, name) || name == vimProbeName && programs.IsVim(program.Name) ||
		isInCacheDir(filePath) || isSQLiteJournal(name, program.Name)
}

// isGitScratchFile reports whether program, which is git, creates and removes gitPath within one command.
func isGitScratchFile(gitPath string, program programs.Program) bool {
	name := path.Base(gitPath)
	switch subcommand, args := program.ParseGitSubcommand(); subcommand {
	case "init", "clone":
		return len(gitPath) == len("tXXXXXX") && gitPath[0] == 't' // tests whether symlinks are supported
	case "worktree":
		return name == "locked" && len(args) > 0 && args[0] == "add"
	}
	return strings.HasPrefix(name, "index.stash.") && !strings.Contains(gitPath, "refs/")
}

// isTrashInfoUpdate reports whether operation is a step of moving a file to the trash: GIO replaces the empty info file
// that reserved the name, and the mount removes the one in its own .Trash-UID after redirecting the file.
func isTrashInfoUpdate(filePath string, operation Operation) bool {
	if !strings.HasSuffix(filePath, ".trashinfo") || path.Base(path.Dir(filePath)) != "info" {
		return false
	}
	return operation == RenameOver || operation == Unlink && strings.HasPrefix(filePath, ".Trash-")
}

func isInCacheDir(filePath string) bool {
	for _, fragment := range cacheDirFragments {
		dir := fragment[:len(fragment)-1]
		isBelow := strings.Contains(filePath, fragment) || strings.HasPrefix(filePath, fragment[1:])
		if isBelow || strings.HasSuffix(filePath, dir) || filePath == dir[1:] {
			return true
		}
	}
	return false
}

func isSQLiteJournal(name, programName string) bool {
	for _, suffix := range toolfiles.SQLiteJournalSuffixes {
		if database, ok := strings.CutSuffix(name, suffix); ok {
			hasExtension := slices.Contains(toolfiles.SQLiteExtensions, path.Ext(database))
			return programName == "sqlite3" || hasExtension && !programs.IsShell(programName)
		}
	}
	return false
}
