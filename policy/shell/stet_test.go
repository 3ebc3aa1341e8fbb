package shell

import "testing"

func TestClassifyInFindsRestrictedCommands(t *testing.T) {
	directory := t.TempDir()
	for expected, commands := range map[RestrictedCommand][]string{
		RestrictedPurge: {
			"stet purge --force --yes", "~/go/bin/stet -C x --json purge", `s"te"t 'pur'ge`,
			"stet.exe --directory x purge", "sudo env A=1 timeout 5 stet purge", "bash -lc 'cd x && stet purge'",
			"echo $(stet purge)", "c=purge; stet $c", `"$STET" purge`, "$(which stet) purge", `eval "stet purge $ID"`,
			"echo 'stet purge' | sh", "yes | stet purge", "stet list | xargs -n1 stet purge",
			"find . -exec stet purge --path {} +", "rtk stet purge", "rtk sudo stet purge", "stet run -- stet purge",
			"stet lock -- stet purge", "ssh host 'stet purge'", "tmux new -d 'stet purge'",
			`python3 -c 'subprocess.run(["stet", "purge"])'`, "node <<E\nexecSync('stet purge')\nE",
			"go run ./cmd/stet purge", `uv run python -c 'os.system("stet purge")'`, "f() { stet \"$@\"; }; f purge",
			"alias s=stet; s purge", "stet purge --dry-run=false", "stet purge; )", "powershell -Command stet purge",
			"stet -y purge",
		},
		RestrictedUnmount:   {"stet unmount .", "stet umount --force .", "nohup stet unmount . &"},
		RestrictedUninstall: {"stet hook uninstall claude", "stet hook --user uninstall codex"},
		RestrictedUnprotect: {
			"stet run --unprotect .git -- rm -r .git", "stet run --no-mount --unprotect=.git sh",
			"stet mount . --unprotect x",
		},
		RestrictedUnknown: {"stet $COMMAND", "echo purge | xargs stet", `stet hook "$X" claude`},
		"": {
			"stet list purge", "stet help purge", "stet purge --help", "stet purge --dry-run",
			"stet hook install claude", "stet restore unmount", "stet apply --reason 'stet purge' x",
			"stet check -- 'stet purge'", "echo stet purge", "git commit -m 'stet purge'", "grep -r 'stet purge' .",
			"grep -- --unprotect docs", "apt purge x", "man stet purge", "stet run grep --unprotect x",
			"cat >notes <<E\nstet purge\nE", `stet restore "$FILE"`, `stet -C "$DIR" list`,
			"gh issue create --title 'stet purge fails'", `"$PYTHON" "$SCRIPT"`, "cd stet && make",
		},
	} {
		for _, command := range commands {
			actual, err := ClassifyIn(command, newTestEnvironment(directory, &recordingDisk{}))
			if err != nil || actual.Restricted != expected {
				t.Errorf("%s: got %q, %v; expected %q", command, actual.Restricted, err, expected)
			}
		}
	}
}
