package client

import (
	"errors"
	"strings"

	"stet/fs/workspace"
	"stet/platform/pathutil"
	"stet/policy"
	"stet/policy/config"
)

// RootFlags are the values of the --protect and --unprotect flags.
type RootFlags struct{ Protect, Unprotect []string }

// ErrUnprotectInRun refuses --unprotect inside a run.
var ErrUnprotectInRun = errors.New("--unprotect does not work from inside a run; give it to the outer `stet run`")

// LoadRules returns the rules that a session beginning now would have with no flags.
// They match no file by identity until FindLinks is called.
func LoadRules(location *workspace.Location) (*policy.Rules, error) {
	setup, _, err := loadSetup(location, FindEnclosingRun() != nil)
	if err != nil {
		return nil, err
	}
	setup.SkipFileIndex = true
	setup.StoreDirs = []string{location.Home}
	if location.Workspace != nil {
		setup.StoreDirs = location.Workspace.StoreDirs()
	}
	return policy.Load(setup)
}

// loadSetup reads both configuration files. Inside a run, no configuration can unprotect a root.
func loadSetup(location *workspace.Location, inRun bool) (policy.LoadOptions, config.Record, error) {
	settings, err := config.Load()
	if err != nil {
		return policy.LoadOptions{}, config.Record{}, err
	}
	if inRun {
		settings.Unprotect = nil
	}
	record, err := loadProtectRecord(location)
	return policy.LoadOptions{Workspace: location.Root, Config: settings, WorkspaceLists: record.Lists()}, record, err
}

// SessionRules are the configuration and the rules of a new session.
type SessionRules struct {
	Config                  config.Config
	WithoutFlags, WithFlags *policy.Rules
}

// LoadSessionRules loads the rules of a new session, which also protect storeDirs. A relative path in flags is
// resolved against base or, if it does not exist there, against the workspace.
func LoadSessionRules(
	location *workspace.Location, storeDirs []string, flags RootFlags, base string, inRun bool,
) (SessionRules, error) {
	setup, record, err := loadSetup(location, inRun)
	if err != nil {
		return SessionRules{}, err
	}
	saveProtectRecord(location, record)
	setup.StoreDirs = storeDirs
	withoutFlags, err := policy.Load(setup)
	rules := SessionRules{Config: setup.Config, WithoutFlags: withoutFlags, WithFlags: withoutFlags}
	if err != nil || len(flags.Protect)+len(flags.Unprotect) == 0 {
		return rules, err
	}
	setup.Protect = resolveRoots(location, flags.Protect, base)
	setup.Unprotect = resolveRoots(location, flags.Unprotect, base)
	rules.WithFlags, err = policy.Load(setup)
	return rules, err
}

func resolveRoots(location *workspace.Location, inputs []string, base string) []string {
	paths := make([]string, len(inputs))
	for i, input := range inputs {
		paths[i] = input
		trimmed := strings.TrimSpace(input)
		if trimmed == "" || input[0] == '$' || input[0] == '%' {
			continue // policy reports or expands these
		}
		paths[i] = location.Path(workspace.ResolvePath(base, input)).In(location.Root)
		alternatives := []string{workspace.ResolvePath(base, trimmed), workspace.ResolvePath(location.Root, input)}
		for _, alternative := range alternatives {
			if !pathutil.Exists(paths[i]) && pathutil.Exists(alternative) {
				paths[i] = location.Path(alternative).In(location.Root)
			}
		}
	}
	return paths
}
