package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
)

// rewordUsageError replaces cobra's wording of an error in the arguments or flags of cmd.
func rewordUsageError(cmd *cobra.Command, err error) error {
	text, args := err.Error(), cmd.Flags().Args()
	if name := parseUnknownCommand(text); !cmd.HasParent() && equivalentCommands[name] != "" {
		return withHint(fmt.Errorf("unknown command %q for %q", name, cmd.Name()), "%s", equivalentCommands[name])
	}
	switch {
	case strings.Contains(text, " arg(s)") && len(args) == 0:
		return fmt.Errorf("%s needs an argument", cmd.Name())
	case strings.Contains(text, " arg(s)"), cmd.HasParent() && !cmd.HasSubCommands() &&
		strings.HasPrefix(text, "unknown command"):
		return fmt.Errorf("too many arguments for %s: %.200s", cmd.Name(), ui.Quote(args...))
	case strings.HasPrefix(text, "if any flags in the group"):
		_, list, _ := strings.CutLast(text, "[")
		given, _, _ := strings.Cut(list, "]")
		return fmt.Errorf("--%s cannot be used together", strings.ReplaceAll(given, " ", " and --"))
	}
	if unknown, names, ok := strings.Cut(text, "\n\nDid you mean this?"); ok {
		return errors.New(unknown + "; did you mean " + strings.Join(strings.Fields(names), " or ") + "?")
	}
	return err
}

// parseUnknownCommand returns the name in cobra's "unknown command" message, or "" for any other message.
func parseUnknownCommand(message string) string {
	rest, ok := strings.CutPrefix(message, `unknown command "`)
	if !ok {
		return ""
	}
	name, _, _ := strings.Cut(rest, `"`)
	return name
}

const (
	deleteHint = "`stet apply PATH --reason TEXT` deletes files so that they can be restored; " +
		"`stet purge` permanently deletes what the store holds"
	purgeHint    = "use `stet purge`, as in `stet purge --older-than 30d`; old versions also expire automatically"
	undoHint     = "use `stet undo` to revert a transaction, or `stet undo --since WHEN` to revert all since a time"
	restoreHint  = "use `stet restore PATH`; add --force to replace an existing file"
	listHint     = "use `stet list` for the transactions, or `stet show PATH` for the versions of a file"
	protectHint  = "no setup or manual snapshot is needed: `stet run COMMAND` or `stet mount DIR` captures each change"
	searchHint   = "use `stet list NAME`, which also takes part of a name or a quoted glob"
	verifyHint   = "use `stet verify` to check the store, or `stet doctor` to check the installation"
	statusHint   = "use `stet status`"
	unmountHint  = "use `stet unmount DIR`"
	redoHint     = "an undo is a transaction too: find its ID with `stet list`, then run `stet undo ID`"
	auditLogHint = "use `stet log` for the audit log, or `stet list --all` for every transaction"
)

// equivalentCommands maps commands of git, restic and the shell to a hint that names stet's equivalent. They are not
// aliases, because their arguments and effects differ.
var equivalentCommands = map[string]string{
	"rm": deleteHint, "remove": deleteHint, "delete": deleteHint, "trash": deleteHint, "clean": deleteHint,
	"prune": purgeHint, "forget": purgeHint, "gc": purgeHint, "expire": purgeHint,
	"revert": undoHint, "reset": undoHint, "rollback": undoHint, "rewind": undoHint,
	"checkout": restoreHint, "recover": restoreHint, "undelete": restoreHint,
	"snapshots": listHint, "history": listHint, "versions": listHint, "blame": listHint,
	"init": protectHint, "backup": protectHint, "commit": protectHint, "add": protectHint,
	"snapshot": protectHint, "stash": protectHint, "start": protectHint, "exec": protectHint,
	"find": searchHint, "search": searchHint, "grep": searchHint,
	"fsck": verifyHint, "repair": verifyHint,
	"stats": statusHint, "info": statusHint, "du": statusHint,
	"stop":   unmountHint,
	"redo":   redoHint,
	"reflog": auditLogHint,
	"dump":   "use `stet cat PATH`",
	"unlock": "use `stet lock release --owner ID`",
}
