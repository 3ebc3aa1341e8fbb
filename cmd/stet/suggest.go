package main

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"stet/engine/history"
)

// argumentKind is the kind of object that an argument names.
type argumentKind int

const (
	kindTransaction argumentKind = iota
	kindSession
	kindPath
)

// commandsByKind maps a command and an argumentKind to the command and flag that accept an argument of that kind.
var commandsByKind = map[string]map[argumentKind][]string{
	"undo":    {kindTransaction: {"undo"}, kindSession: {"undo", "--session"}, kindPath: {"restore"}},
	"restore": {kindTransaction: {"restore", "--id"}, kindSession: {"restore", "--session"}, kindPath: {"restore"}},
	"purge":   {kindTransaction: {"purge"}, kindSession: {"list", "--session"}, kindPath: {"purge", "--path"}},
	"show":    {kindTransaction: {"show"}, kindSession: {"list", "--session"}, kindPath: {"show"}},
	"diff":    {kindTransaction: {"diff"}, kindSession: {"list", "--session"}, kindPath: {"diff"}},
	"cat":     {kindTransaction: {"show"}, kindSession: {"list", "--session"}, kindPath: {"cat"}},
}

// suggestCorrection prints a corrected command line if cmd failed because it was passed the wrong kind of argument (a
// transaction ID, a session ID or a path), or a file name without its directory.
func (a *app) suggestCorrection(cmd *cobra.Command) {
	commands := commandsByKind[cmd.Name()]
	if commands == nil {
		return
	}
	input := map[string]string{} // keyed by flag; "" is the single positional argument
	if args := cmd.Flags().Args(); len(args) == 1 {
		input[""] = args[0]
	}
	for _, name := range []string{"id", "session"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed {
			input["--"+name] = flag.Value.String()
		}
	}
	location, err := a.locateWorkspace()
	if err != nil || location.Workspace == nil || len(input) != 1 {
		return
	}
	h := a.newHistory(location, func(error) {}) // the command has already printed these errors
	h.catalog.LoadOwn()
	for flag, word := range input {
		kind, corrected := h.classifyArgument(word)
		if corrected == "" {
			return
		}
		words := commands[kind]
		isAccepted := words[0] == cmd.Name() && (len(words) == 1 && flag == "" || len(words) == 2 && words[1] == flag)
		if !isAccepted || corrected != word {
			a.Note("hint: ", "did you mean `"+h.formatCommand(slices.Concat(words, []string{corrected})...)+"`?")
		}
	}
}

// classifyArgument returns the kind of word and its correct spelling. The spelling is "" if word matches nothing.
func (h *historyView) classifyArgument(word string) (argumentKind, string) {
	if word == "" {
		return kindPath, ""
	}
	for range h.catalog.ScanCaptures(word) {
		return kindPath, word
	}
	for _, summary := range h.catalog.Own.Summaries {
		if string(summary.ID) == word {
			return kindTransaction, word
		} else if string(summary.Session) == word || word == history.LastSession {
			return kindSession, word
		}
	}
	newest, ok := h.catalog.FindNewestLossByName(word)
	if !ok {
		return kindPath, ""
	}
	return kindPath, h.formatPathArgument(newest.Change.Path.In(newest.Source.Location.Root))
}

// formatPathArgument returns abs as a command-line argument: relative to the working directory if it is inside it.
func (h *historyView) formatPathArgument(abs string) string {
	rel, err := filepath.Rel(h.location.Abs("."), abs)
	if err != nil || !filepath.IsLocal(rel) {
		return abs
	}
	if strings.HasPrefix(rel, "-") || strings.HasPrefix(rel, "~") {
		return "./" + rel
	}
	return rel
}
