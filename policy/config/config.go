// Package config parses the configuration files, and the durations, sizes and times that users type.
// It imports no other package of stet.
package config

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// WorkspaceFile is the name of the configuration file in a workspace's root directory.
const WorkspaceFile = ".stet.toml"

var knownKeys = []string{"protect", "unprotect", "snapshot", "keep", "budget", "compress"}

// Config is the user's configuration.
type Config struct {
	Protect, Unprotect []string      // as written; a relative entry is relative to the workspace
	Snapshot           []string      // the paths outside the workspace that snapshots also cover, as written
	Keep               time.Duration // [Forever] disables expiry by age
	Budget             Budget
	Compress           bool
}

// Default returns the configuration that applies when no key is set.
func Default() Config { return Config{Keep: 30 * day, Budget: Budget{Percent: 10}} }

// HomeDir returns the user's home directory.
func HomeDir() (string, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		// A service is often started without HOME, although its account has a home directory.
		account, lookupErr := user.Current()
		if lookupErr != nil {
			return "", fmt.Errorf("cannot tell what to protect: %w; set it to your home directory", err)
		}
		home = account.HomeDir
	}
	if !filepath.IsAbs(home) {
		return "", fmt.Errorf(
			"cannot tell what to protect: the home directory %q is not an absolute path; set HOME to one", home)
	}
	return filepath.Clean(home), nil
}

// UserFile returns the path of the user's configuration file, given the home directory.
func UserFile(home string) string {
	directory := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(directory) {
		directory = filepath.Join(home, ".config")
	}
	return filepath.Join(directory, "stet", "config.toml")
}

// Load reads the user's configuration file. A missing file gives the defaults.
func Load() (Config, error) {
	config := Default()
	home, err := HomeDir()
	if err != nil {
		return config, err
	}
	err = decodeFile(UserFile(home), config.setKey)
	return config, err
}

// LoadWorkspace returns the protect entries of the [WorkspaceFile] in root. A missing file has none.
func LoadWorkspace(root string) ([]string, error) {
	var config Config
	err := decodeFile(filepath.Join(root, WorkspaceFile), func(key string, value tomlValue) error {
		if key == "protect" || !slices.Contains(knownKeys, key) {
			return config.setKey(key, value)
		}
		home, err := HomeDir()
		if err != nil {
			return err
		}
		return fmt.Errorf("a workspace can only add protection; move this key to %s", UserFile(home))
	})
	return config.Protect, err
}

func (c *Config) setKey(key string, value tomlValue) (err error) {
	switch key {
	case "protect":
		c.Protect, err = parsePathList(value)
	case "unprotect":
		c.Unprotect, err = parsePathList(value)
	case "snapshot":
		c.Snapshot, err = parsePathList(value)
	case "keep":
		c.Keep, err = parseRetention(fmt.Sprint(value))
	case "budget":
		c.Budget, err = parseBudget(fmt.Sprint(value))
	case "compress":
		c.Compress, err = strconv.ParseBool(fmt.Sprint(value))
		if err != nil {
			err = fmt.Errorf("%q is not a boolean; write true or false", fmt.Sprint(value))
		}
	default:
		err = fmt.Errorf("unknown key; the keys are %s", strings.Join(knownKeys, ", "))
	}
	return err
}

// parsePathList accepts an array of strings, or a single string.
func parsePathList(value tomlValue) ([]string, error) {
	items, isArray := value.([]tomlValue)
	if !isArray {
		items = []tomlValue{value}
	}
	var paths []string
	for _, item := range items {
		path, _ := item.(string)
		if strings.TrimSpace(path) == "" {
			return nil, errors.New(`write a list of paths, none of them empty, such as ["data", "~/notes"]`)
		}
		if strings.ContainsAny(path, "\x00\b\t\n\f\r") {
			return nil, fmt.Errorf("%q contains a control character; write one path per string, "+
				"and put a path with backslashes in single quotes", path)
		}
		paths = append(paths, path)
	}
	return paths, nil
}
