package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// createHome sets a temporary home directory, and returns the path of the user's configuration file.
func createHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	return UserFile(home)
}

func TestLoad(t *testing.T) {
	userFile := createHome(t)
	actual, err := Load()
	if err != nil || actual.Keep != 30*day || actual.Budget.Of(1000) != 100 || actual.Compress {
		t.Errorf("defaults: got %+v, %v", actual, err)
	}
	writeFile(t, userFile, "\ufeffprotect = ['~/a']\r\nkeep = \"2 Weeks\"\r\nbudget = '1.5 GB'\r\ncompress = true\r\n")
	expected := Config{Protect: []string{"~/a"}, Keep: 14 * day, Budget: Budget{Bytes: 1.5e9}, Compress: true}
	actual, err = Load()
	if err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %+v, %v; expected %+v", actual, err, expected)
	}
	root := t.TempDir()
	writeFile(t, filepath.Join(root, WorkspaceFile), `protect = "b"`)
	entries, err := LoadWorkspace(root)
	if err != nil || !slices.Equal(entries, []string{"b"}) {
		t.Errorf("workspace entries: got %q, %v", entries, err)
	}
}

func TestParseRetention(t *testing.T) {
	for text, expected := range map[string]time.Duration{
		"forever": Forever, " Forever ": Forever, "6mo": 180 * day, "6 months": 180 * day, "6min": 6 * time.Minute,
		"1h30m": 90 * time.Minute, "90D": 90 * day, "one year": 365 * day,
	} {
		actual, err := parseRetention(text)
		if err != nil || actual != expected {
			t.Errorf("%q: got %v, %v; expected %v", text, actual, err, expected)
		}
	}
}

func TestUserFileErrorsShowTheFix(t *testing.T) {
	userFile := createHome(t)
	for text, expected := range map[string]string{
		"keep = '6m'":       `"6 months" or "6 minutes"`,
		"keep = '3M'":       `"3 months"`,
		"keep = '1y 6 m'":   `"6 months"`,
		"keep = 0":          `"forever"`,
		"keep = '0d'":       `"forever"`,
		"keep = -1":         `"forever"`,
		"keep = 'never'":    `"forever"`,
		"keep = 30":         `"30 days"`,
		"budget = 20":       `"20 GB"`,
		"budget = '500'":    `"500 MB"`,
		"budget = 0":        "no unit",
		"budget = '1,5 GB'": "not a size",
		"budget = '200%'":   "not a size",
	} {
		writeFile(t, userFile, text)
		_, err := Load()
		if err == nil || !strings.Contains(err.Error(), expected) || !strings.Contains(err.Error(), userFile) {
			t.Errorf("%q: got %v; expected %s", text, err, expected)
		}
	}
}

func TestWorkspaceFileErrorsNameTheCause(t *testing.T) {
	createHome(t)
	root := t.TempDir()
	path := filepath.Join(root, WorkspaceFile)
	for text, expected := range map[string]string{
		"unprotect = ['.git']":         "only add protection",
		"keep = '1s'":                  "only add protection",
		"protct = []":                  "protct",
		"\nprotect = [":                ":2",
		`protect = ["C:\new"]`:         "single quotes",
		"# é\nprotect = ['é', “data”]": "U+201C '“' (a curly quote",
		"‘protect’ = []":               "U+2018",
		"protect = []\u00a0":           "U+00A0",
		`protect = ["\é"]`:             "U+00E9",
		"protect = [\x93data\x94]":     "byte 0x93",
		"protect = [1]":                "list of paths",
	} {
		writeFile(t, path, text)
		_, err := LoadWorkspace(root)
		if err == nil || !strings.Contains(err.Error(), expected) || !strings.Contains(err.Error(), path) {
			t.Errorf("%q: got %v; expected %s", text, err, expected)
		}
	}
}

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 3, 4, 12, 0, 0, 0, time.FixedZone("", 3600))
	for expected, inputs := range map[string][]string{
		"03-04 11:50": {"10m", "10.minutes.ago"},
		"03-04 11:00": {"an hour ago", "last hour"},
		"03-04 10:30": {"1h30m", "1.5.hours.ago", "1.hour.30.minutes.ago", "1H30M"},
		"03-04 10:00": {" 2 Hours ago"},
		"03-04 09:15": {"9:15"},
		"03-03 14:30": {"14:30", "2:30 PM"},
		"03-03 12:00": {"yesterday.noon", "1.day"},
		"03-03 09:00": {"yesterday at 9am"},
		"03-03 00:00": {"yesterday"},
		"03-02 12:00": {"2d", "2.days.ago", "2 days ago", "2_days_ago", "two days ago"},
		"03-02 00:00": {"monday", "last.monday"},
		"02-25 12:00": {"last week"},
		"02-01 00:00": {"2026-02-01", "Feb 1, 2026", "Feb. 1 2026"},
		"02-01 08:05": {"2026-02-01 08:05", "2026-02-01T08:05:00", "1 feb 8:05", "Sun Feb 1 08:05:00 2026 +0100"},
		"02-01 09:05": {"2026-02-01T08:05:00.5Z", "Sun, 1 Feb 2026 08:05:00 +0000", "@1769933100"},
	} {
		for _, input := range inputs {
			actual, err := ParseTime(input, now)
			if err != nil || actual.In(now.Location()).Format("2006-01-02 15:04") != "2026-"+expected {
				t.Errorf("%q: got %v, %v; expected %s", input, actual, err, expected)
			}
		}
	}
	for _, input := range []string{
		"", "10", "-5m", "3M", "01/02/2026", "25:00", "2026-02-30", "99999999999y", "5 parsecs", "nan days", "inf days",
	} {
		if actual, err := ParseTime(input, now); err == nil {
			t.Errorf("%q: got %v; expected an error", input, actual)
		}
	}
}
