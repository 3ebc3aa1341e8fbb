package shell

import (
	"path"
	"slices"
	"strings"

	"stet/policy/programs"
)

var (
	// readOnlyPrograms change no file and run no command from their arguments.
	readOnlyPrograms = newNameSet(`echo man info help tldr whatis apropos which whereis type whence hash grep egrep
		fgrep rg ag ack cat bat head tail less more wc ls tree stat file du df diff cmp cut tr jq test [ true false :
		pwd basename dirname realpath readlink date sleep pgrep ps strings ldd printenv compgen complete`)
	// dataPrograms may write files, but take no local command in their arguments.
	dataPrograms = newNameSet(`touch chmod chown chgrp sed awk sort uniq tar zip unzip curl wget gh glab
		vi vim nvim nano code cc gcc clang logger notify-send claude codex gemini`)
	// remotePrograms run commands on, or delete from, something other than the local filesystem.
	remotePrograms = newNameSet(`ssh docker docker-compose podman nerdctl kubectl oc lxc incus vagrant multipass adb
		chroot aws gcloud gsutil az mc s3cmd hdfs hadoop terraform tofu`)
)

// opaquePrograms lists the programs that may destroy files, each group with the reason why that cannot be determined.
var opaquePrograms = []struct {
	contains func(name string) bool
	reason   string
}{
	{
		newNameSet(`make gmake just task ninja cmake mvn gradle gradlew ant bazel tox nox npx pnpx bunx uvx dotnet
			java`).contains,
		"it runs recipes or programs that are not in the command",
	},
	{programs.IsTestRunner, "it runs the project's own code"},
	{programs.IsInterpreter, "it is an interpreter, whose code is not classified"},
	{newNameSet("xargs parallel watch").contains, "it runs a command on arguments that are not known yet"},
	{newNameSet("ssh docker podman kubectl chroot").contains, "it runs commands on another system"},
	{newNameSet("rimraf del-cli shx srm wipe mkfs wipefs").contains, "it destroys in ways that are not classified"},
}

// destructiveArguments lists the programs that may destroy files only with an argument that matches a pattern.
var destructiveArguments = map[string][]string{
	"find":  {"-exec", "-execdir", "-ok", "-okdir", "-delete"},
	"fd":    {"-x", "-X", "--exec", "--exec-batch"},
	"rsync": {"--del*", "--remove-source-files"},
	"sed":   {"-i*", "-[a-zA-Z]i", "--in-place*"},
	"dd":    {"of=*"},
	"awk":   {"*system(*", "-f", "inplace"},
	"tar":   {"--remove-files"},
}

var (
	destructiveGitCommands  = newNameSet("clean reset checkout restore rm switch filter-branch filter-repo prune gc")
	destructiveGitArguments = newNameSet("drop clear remove deinit expire -D -f --force --discard-changes")
	// packageManagerQueries only print.
	packageManagerQueries = newNameSet(`--version -v -V version --help help list ls show view info search outdated
		freeze env config`)
	// commandIntroducers precede a command in the arguments of find, fd, git and the package managers.
	commandIntroducers = newNameSet(`-exec -execdir -ok -okdir -x -X --exec --exec-batch foreach run exec dlx
		-c --command`)
	systemDirectories = newNameSet("/bin /sbin /usr/bin /usr/sbin /usr/local/bin /opt/homebrew/bin")
	scriptPatterns    = []string{"*.sh", "*.bash", "*.py", "*.ps1", "*.bat", "mkfs.*"}
)

// getCommandArguments returns those arguments of the program name that may contain a command for it to run.
func getCommandArguments(name string, arguments []word) []word {
	switch {
	case readOnlyPrograms[name] || dataPrograms[name]:
		return nil
	case name == "git":
		arguments = getGitCommand(arguments)
		if indexWord(arguments, newNameSet("submodule bisect rebase")) != 0 {
			return nil
		}
	case name != "find" && name != "fd" && !programs.IsPackageManager(name):
		return arguments
	}
	if index := indexWord(arguments, commandIntroducers); index >= 0 {
		return arguments[index+1:]
	}
	return nil
}

// getOpaqueReason returns why a program might destroy files that the command does not name, or "".
func getOpaqueReason(name, programPath string, arguments []word) string {
	if len(arguments) == 1 && (arguments[0].text == "--version" || arguments[0].text == "--help") {
		return ""
	}
	for _, group := range opaquePrograms {
		if group.contains(name) {
			return group.reason
		}
	}
	if argument := findDestructiveArgument(name, arguments); argument != "" {
		return "with " + argument + " it may destroy files that are not classified"
	}
	isLocalProgram := strings.ContainsAny(programPath, `/\`) && !systemDirectories[path.Dir(programPath)]
	switch {
	case name == "git":
		return getGitOpaqueReason(arguments)
	case programs.IsPackageManager(name) && indexWord(arguments, packageManagerQueries) != 0:
		return "it runs scripts and changes files that are not named in the command"
	case isLocalProgram || matchesAny(scriptPatterns, name):
		return "it is a script or program whose content is not in the command"
	}
	return ""
}

// findDestructiveArgument returns the first of arguments with which the program name may destroy files, or "".
func findDestructiveArgument(name string, arguments []word) string {
	patterns := destructiveArguments[name]
	if len(patterns) == 0 {
		return ""
	}
	for _, argument := range arguments {
		if matchesAny(patterns, strings.ReplaceAll(argument.text, "/", "_")) {
			return argument.text
		}
	}
	return ""
}

// getGitCommand returns git's arguments from the subcommand on.
func getGitCommand(arguments []word) []word {
	return parseLeadingOptions(arguments, "-C -c --git-dir --work-tree").operands
}

func getGitOpaqueReason(arguments []word) string {
	command := getGitCommand(arguments)
	if len(command) == 0 || slices.Contains([]string{"commit", "add", "log"}, command[0].text) {
		return ""
	}
	if destructiveGitCommands[command[0].text] || indexWord(command[1:], destructiveGitArguments) >= 0 {
		return "what git " + command[0].text + " discards depends on the state of the repository"
	}
	return ""
}
