package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/policy/shell"
)

const noMatchDisclaimer = "nothing matched; this is no claim of safety"

func newCheckCommand(a *app) *cobra.Command {
	var isHistory bool
	cmd := &cobra.Command{
		Use:   "check -- 'COMMAND' | check --history FILE...",
		Short: "Show what a shell command would destroy, without running it",
		Long: `Show what a shell command would destroy. The command is not run, and no file is read.

  DESTRUCTION   it names a target that it destroys; the exit status is 1
  OUT_OF_SCOPE  something might destroy, but its effect cannot be determined
  NO_MATCH      ` + noMatchDisclaimer + `

Pass - to read the command, or a history, from standard input.`,
		Example: `  stet check -- 'rm -rf build && make > log'
  stet check --history ~/.bash_history ~/.claude/projects/*/*.jsonl`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if isHistory {
				return a.checkHistories(args)
			}
			return a.checkCommand(args)
		},
	}
	cmd.Flags().BoolVar(&isHistory, "history", false, "scan bash, zsh and fish histories and Claude Code transcripts")
	return cmd
}

func (a *app) checkCommand(args []string) error {
	command := args[0]
	if len(args) > 1 {
		command = ui.Quote(args...)
	} else if command == "-" {
		text, err := io.ReadAll(io.LimitReader(os.Stdin, shell.MaxCommandSize+1))
		if err != nil {
			return err
		}
		command = string(text)
	}
	result, err := shell.Classify(command)
	if err != nil {
		return usageError{err}
	}
	note := ""
	if result.Verdict == shell.NoMatch {
		note = noMatchDisclaimer
	}
	if a.isJSON {
		err = a.PrintJSON(struct {
			shell.Classification
			Note string `json:"note,omitempty"`
		}{result, note})
	} else {
		a.PrintLinef("%s", strings.TrimSuffix(string(result.Verdict)+": "+note, ": "))
		a.printFindings(result.Findings)
	}
	if err == nil && result.Verdict == shell.Destruction {
		return errReported
	}
	return err
}

func (a *app) printFindings(findings []shell.Finding) {
	for _, finding := range findings {
		switch operation := cmp.Or(finding.Verb, finding.Operator); {
		case finding.Verdict == shell.OutOfScope:
			a.PrintLinef("  %s", strings.TrimPrefix(operation+": "+finding.Reason, ": "))
		case finding.Conditional:
			a.PrintLinef("  %s replaces %s, if it exists", operation, finding.Target)
		default:
			a.PrintLinef("  %s destroys %s", operation, finding.Target)
		}
	}
}

type historyCommandJSON struct {
	File string `json:"file"`
	shell.HistoryCommand
}

func (a *app) checkHistories(files []string) (status error) {
	var found []historyCommandJSON
	var commandCount, outOfScopeCount int
	for _, file := range files {
		scan, err := a.scanHistory(file)
		if err != nil {
			a.reportError(withHint(fmt.Errorf("read %s: %w", file, err), "name a history file or a transcript"))
			status = errReported
		}
		commandCount += scan.CommandCount
		outOfScopeCount += scan.OutOfScopeCount
		for _, entry := range scan.Destructive {
			found = append(found, historyCommandJSON{file, entry})
			status = errReported
		}
	}
	if a.isJSON {
		return cmp.Or(a.PrintJSONArray(slices.Values(found)), status)
	}
	for _, entry := range found {
		a.PrintLinef("%s:%d: %s", entry.File, entry.Line, entry.Command)
		a.printFindings(entry.Findings)
	}
	a.Notef("%s: %s destructive, %s out of scope; for the rest, %s",
		ui.FormatCount(commandCount, "command"), ui.FormatNumber(len(found)), ui.FormatNumber(outOfScopeCount),
		noMatchDisclaimer)
	return status
}

func (a *app) scanHistory(file string) (shell.History, error) {
	if file == "-" {
		return shell.ScanHistory(os.Stdin)
	}
	path, err := a.resolvePath(file)
	if err != nil {
		return shell.History{}, err
	}
	finding, err := os.Open(path)
	if err != nil {
		return shell.History{}, err
	}
	defer func() { _ = finding.Close() }()
	return shell.ScanHistory(finding)
}
