package main

import (
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// installUsageTemplate removes from the help the "[=true|false]" that pflag appends to every boolean flag.
func installUsageTemplate(root *cobra.Command) {
	cobra.AddTemplateFunc("flagTable", formatFlagTable)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", " | flagTable"))
}

func formatFlagTable(flags *pflag.FlagSet) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
	for line := range strings.Lines(strings.ReplaceAll(flags.FlagUsages(), "[=true|false]", "")) {
		indent, rest, _ := strings.Cut(line, "--")
		name, usage, _ := strings.Cut(rest, "  ")
		_, _ = w.Write([]byte(indent + "--" + name + "\t" + strings.TrimLeft(usage, " ")))
	}
	_ = w.Flush()
	return b.String()
}

// formatSynopsis returns the suffix of a usage hint that shows the arguments of cmd, or "" if it takes none.
func formatSynopsis(cmd *cobra.Command) string {
	if _, operands, ok := strings.Cut(cmd.Use, " "); ok {
		return "; usage: " + cmd.CommandPath() + " " + operands
	}
	return ""
}
