package hook

import (
	"slices"
	"strings"

	"stet/fs/agent"
	"stet/policy"
	"stet/policy/shell"
)

// maxApplyCommandSize bounds the suggested command, in bytes. A shell accepts twice as much in one argument.
const maxApplyCommandSize = 64 << 10

const leaveToUser = "Only the user may do that, in their own terminal. Do not work around this."

var restrictedEffects = map[shell.RestrictedCommand]string{
	shell.RestrictedPurge:       "`stet purge` permanently destroys the saved versions of files",
	shell.RestrictedUnmount:     "`stet unmount` turns protection off",
	shell.RestrictedUninstall:   "`stet hook uninstall` turns protection off",
	shell.RestrictedRemoveSetup: "`stet setup --remove` turns protection off",
	shell.RestrictedUnprotect:   "`--unprotect` removes the protection of a path",
}

func denyRestricted(command shell.RestrictedCommand) agent.Denial {
	reason := restrictedEffects[command] + ". " + leaveToUser
	if command == shell.RestrictedUnknown {
		reason = "stet's subcommand is known only when it runs, and may be reserved for the user. Write it out."
	}
	return agent.Denial{Reason: "stet stopped this command: " + reason}
}

func (e *evaluator) getDenial(command string) agent.Denial {
	switch {
	case len(e.denialReasons) > 0:
		return agent.Denial{Reason: "stet stopped this command: " + joinFirst(slices.Compact(e.denialReasons), "\n")}
	case len(e.uncapturedDeletes) > 0:
		return agent.Denial{Reason: "stet stopped this command, because what it deletes could not be restored. " +
			"None of it has run. " + e.suggestApply(command)}
	case len(e.collisions) > 0:
		return agent.Denial{AsksUser: true, Reason: "stet found a name collision: " + joinFirst(e.collisions, "; ") +
			". Where case is ignored, one replaces the other. Unless the user intends that, choose another name."}
	}
	return agent.Denial{}
}

// suggestApply says how to delete the same files as command so that they can be restored.
func (e *evaluator) suggestApply(command string) string {
	const limits = ". It takes only paths that exist, and no symlink: rm may remove those."
	applyCommand := formatApplyCommand(command)
	if e.hasConditionalDelete {
		return "Which paths it deletes depends on how it runs; it may delete " +
			joinFirst(e.quoteTopLevelPaths(e.uncapturedDeletes, quoteText), ", ") +
			". Keep its conditions, and in place of each delete give the paths to `" +
			applyCommand + " PATH...`" + limits
	}
	replacement := applyCommand + " " + strings.Join(e.quoteTopLevelPaths(e.uncapturedDeletes, policy.Quote), " ")
	if others := e.quoteTopLevelPaths(e.capturedDeletes, policy.Quote); len(others) > 0 {
		replacement += " && rm -rf -- " + strings.Join(others, " ")
	}
	if len(replacement) > maxApplyCommandSize {
		return "In place of the delete, give the same wildcards to `" + applyCommand + " PATH...`" + limits
	}
	return "In place of the delete, run this, which removes the same files and keeps a copy:\n" + replacement
}

// quoteTopLevelPaths returns the quoted paths that are not deleted with an ancestor.
func (e *evaluator) quoteTopLevelPaths(paths []string, quote func(string) string) (quoted []string) {
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if !e.hasDeletedAncestor(path) {
			quoted = append(quoted, quote(path))
		}
	}
	return quoted
}

// formatApplyCommand returns the `stet apply` command line that replaces command, without its paths.
func formatApplyCommand(command string) string {
	reason := "instead of " + truncateText(strings.Join(strings.Fields(command), " "), maxNameLength)
	return "stet apply --reason " + policy.Quote(reason) + " --allow-recent --yes --"
}
