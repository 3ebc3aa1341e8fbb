package install

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"stet/fs/agent"
	"stet/fs/workspace"
	"stet/platform/pathutil"
)

// plugin is also a complete Claude Code plugin.
//
//go:embed plugin/skills plugin/commands
var plugin embed.FS

// pluginFile is a file of the plugin, and its path in Claude Code's own directory.
type pluginFile struct {
	source, destination string
	releasedDigest      string // the SHA-256 of its content in the previous release
}

// compare reports whether the file at path has f's content, or that of the previous release.
func (f pluginFile) compare(path string) (isCurrent, isOutdated bool) {
	original, _ := plugin.ReadFile(f.source)
	content, _ := os.ReadFile(path)
	content = bytes.ReplaceAll(content, []byte("\r"), nil)
	return bytes.Equal(content, original), fmt.Sprintf("%x", sha256.Sum256(content)) == f.releasedDigest
}

// Outside a plugin a command's name has no prefix, so the file name carries it.
var pluginFiles = map[agent.Name][]pluginFile{agent.Claude: {
	{
		source: "plugin/skills/stet/SKILL.md", destination: "skills/stet/SKILL.md",
		releasedDigest: "105045c867f5a2a155cda5012ddf022f43486a5a936e67c5c67e763cdf67a591",
	},
	{
		source: "plugin/commands/undo.md", destination: "commands/stet-undo.md",
		releasedDigest: "432930f1671fb94010b2714534152a3189f88e0a07452fb68ab405d04429a53c",
	},
}}

// Installer edits the settings of one agent.
type Installer struct {
	Adapter *agent.Adapter
	// SettingsPath is the file to edit, in the agent's directory.
	SettingsPath string
	// DryRun makes the methods report the paths that they would change, and write nothing.
	DryRun bool
	// CaptureAndReplace must save the current version of the existing file at path, and then call replace.
	CaptureAndReplace func(path string, replace func() error) error
}

// Result describes an edit.
type Result struct {
	ChangedPaths []string
	Notes        []string // for the user
}

// Install adds the hook and the plugin's files. program is the shell word that starts stet.
func (i Installer) Install(program string) (Result, error) {
	result, err := i.AddHook(program)
	if err != nil {
		return result, err
	}
	for _, file := range pluginFiles[i.Adapter.Name] {
		path := filepath.Join(filepath.Dir(i.SettingsPath), file.destination)
		_, isOutdated := file.compare(path)
		if _, err := os.Lstat(path); err == nil && !isOutdated {
			continue // it may contain the user's edits
		}
		content, _ := plugin.ReadFile(file.source)
		if !i.DryRun {
			if err := WriteFile(path, content, defaultMode); err != nil {
				return result, err
			}
		}
		result.ChangedPaths = append(result.ChangedPaths, path)
	}
	return result, nil
}

// AddHook is like [Installer.Install], but changes only the settings file.
func (i Installer) AddHook(program string) (result Result, err error) {
	settings := i.Adapter.Hook.Settings
	result.ChangedPaths, err = i.editSettings(func(d *document) error {
		original := d.text
		if err := conformToDialect(d, i.Adapter); err != nil {
			return err
		}
		if d.text != original && !i.DryRun {
			result.Notes = append(result.Notes, fmt.Sprintf(
				"removed the byte order mark or trailing commas in %s, which %s cannot parse",
				i.SettingsPath, i.Adapter.Name))
		}
		if disablesHooks(d, settings) {
			return fmt.Errorf("%q is %t, so %s runs no hook",
				settings.DisablingKey, settings.DisablingValue, i.Adapter.Name)
		}
		return addHooks(d, i.Adapter, program)
	})
	if settings.InstallNote != "" {
		result.Notes = append(result.Notes, settings.InstallNote)
	}
	return result, err
}

// Uninstall removes what Install added, except for files and commands that the user has edited.
func (i Installer) Uninstall() (result Result, err error) {
	result.ChangedPaths, err = i.editSettings(func(d *document) error {
		for _, command := range removeHooks(d, i.Adapter) {
			result.Notes = append(result.Notes,
				fmt.Sprintf("%s still has your own command %q, which runs stet's hook", i.SettingsPath, command))
		}
		return nil
	})
	if err != nil {
		return result, err
	}
	agentDirectory := filepath.Dir(i.SettingsPath)
	for _, file := range pluginFiles[i.Adapter.Name] {
		path := filepath.Join(agentDirectory, file.destination)
		if isCurrent, isOutdated := file.compare(path); !isCurrent && !isOutdated {
			continue
		}
		if !i.DryRun {
			if err := os.Remove(path); err != nil {
				return result, err
			}
			removeEmptyDirectories(filepath.Dir(path), agentDirectory)
		}
		result.ChangedPaths = append(result.ChangedPaths, path)
	}
	return result, nil
}

// removeEmptyDirectories removes directory and its ancestors below root, up to the first that is not empty.
func removeEmptyDirectories(directory, root string) {
	for ; directory != root; directory = filepath.Dir(directory) {
		info, err := os.Lstat(directory)
		if err != nil || !info.IsDir() || os.Remove(directory) != nil {
			return
		}
	}
}

// editSettings applies edit to the settings file, and returns its path if that changed it.
func (i Installer) editSettings(edit func(*document) error) ([]string, error) {
	content, err := os.ReadFile(i.SettingsPath)
	isNew := errors.Is(err, os.ErrNotExist)
	if err != nil && !isNew {
		return nil, err
	}
	var original string
	d, err := parseDocument(string(content))
	if err == nil {
		original = d.text
		err = edit(d)
	}
	if err != nil {
		return nil, fmt.Errorf("edit %s: %w; the file is unchanged: correct it, and run this again",
			i.SettingsPath, err)
	}
	if d.text == original {
		return nil, nil
	}
	if i.DryRun {
		return []string{i.SettingsPath}, nil
	}
	replace := func() error { return WriteFile(i.SettingsPath, []byte(d.text), defaultMode) }
	if isNew {
		err = replace()
	} else {
		err = i.CaptureAndReplace(pathutil.Canonical(i.SettingsPath), replace)
	}
	if err != nil {
		return nil, err
	}
	return []string{i.SettingsPath}, nil
}

const defaultMode os.FileMode = 0o644

// WriteFile replaces the file at path atomically, and keeps its mode and any symlink to it. A new file gets mode.
func WriteFile(path string, content []byte, mode os.FileMode) error {
	path = pathutil.Canonical(path)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return workspace.ReplaceFile(path, content, mode)
}
