package shell

import (
	"errors"
	"strings"
	"testing"

	"stet/policy"
)

// formatTargets lists what a command destroys as verb:target, with a ? for a conditional one.
func formatTargets(c Classification) string {
	var out []string
	for _, f := range c.Findings {
		if f.Verdict == Destruction {
			out = append(out, f.Verb+f.Operator+":"+f.Target+map[bool]string{true: "?"}[f.Conditional])
		}
	}
	return strings.Join(out, " ")
}

var destructiveCommands = map[string]string{
	`rm -rf build "my dir" -- -x`:                     "rm:build rm:my dir rm:-x",
	`/bin/rm a; \rm b; 'r'"m" c\ d`:                   "rm:a rm:b rm:c d",
	`rmdir d && unlink f || shred -n 3 -u s`:          "rmdir:d unlink:f shred:s",
	`truncate -s 0 log; truncate --size=0 b`:          "truncate:log truncate:b",
	`mv a b; mv -t dir x y; mv f{,.bak}`:              "mv:b? mv:dir/x? mv:dir/y? mv:f.bak?",
	`mv a s/b d; mv c d/; mv e ..`:                    "mv:d/a? mv:d/b? mv:d/c? mv:../e?",
	`echo >! a; echo >!b; x 1>&c`:                     ">!:a? >:!b? >!:b? >&:c?",
	`x &>| a`:                                         "&>|:a?",
	`echo 'rm a' | sh; =rm b`:                         "rm:a rm:b",
	`rmdir -p a/b/c/`:                                 "rmdir:a/b/c/ rmdir:a/b rmdir:a",
	`echo x > a 2>b &>c >|d >&e 2>&1`:                 ">:a? >:b? &>:c? >|:d? >&:e?",
	"cat <<EOF > out\nrm x\nEOF":                      ">:out?",
	`A=1 sudo -u root env -i B=2 timeout -k 1 5 rm x`: "rm:x",
	`stet lock --owner a -- rm x; stet run -- rm y`:   "rm:x",
	`command rm x; nice -n 5 nohup rm y &`:            "rm:x rm:y",
	`for f in *.log; do rm "$f"; done`:                "rm:$f",
	`if true; then (rm a); else { rm b; }; fi`:        "rm:a rm:b",
	`while read f; do rm -- "$f"; done < list`:        "rm:$f",
	`case $x in a) rm a;; esac; f() { rm b; }`:        "rm:a rm:b",
	"echo \"$(rm a)\" `rm b` <(rm c); x=$(rm d)":      "rm:a rm:b rm:c rm:d",
	`sh -c 'rm a'; bash -lc "sh -ec 'rm b'"`:          "rm:a rm:b",
	`eval 'rm a'; trap 'rm b' EXIT; su -c 'rm c'`:     "rm:a rm:b rm:c",
	"bash <<'X'\nrm a\nX":                             "rm:a",
	`rm -rf "$DIR"/ ~/x $'a\tb'`:                      "rm:$DIR/ rm:~/x rm:a\tb",
	`$HOME/bin/rm x; make`:                            "rm:x",
	"rm a\r\nrm b\r\n":                                "rm:a rm:b",
	"rm a\necho 'open":                                "rm:a",
	`Remove-Item -Recurse -Force C:\Users\me\data`:    `Remove-Item:C:\Users\me\data`,
	`ri -Path a\b,c -ErrorAction Stop`:                `ri:a\b ri:c`,
	`del /f /q "C:\a b\c.txt"; RD /S /Q build`:        `del:C:\a b\c.txt RD:build`,
	`rmdir /s /q .\out; rm -Recurse x; erase y`:       `rmdir:.\out rm:x erase:y`,
	`Move-Item -Destination b -Path a; move /y c d`:   "Move-Item:b? move:d?",
	`cmd /c "del a"; cmd.exe /C rd /s b`:              "del:a rd:b",
	`powershell -NoProfile -Command "Remove-Item x"`:  "Remove-Item:x",
}

func TestClassifyFindsDestruction(t *testing.T) {
	for command, expected := range destructiveCommands {
		got, err := Classify(command)
		if err != nil || got.Verdict != Destruction || formatTargets(got) != expected {
			t.Errorf("%s: got %s %q, %v; expected %q", command, got.Verdict, formatTargets(got), err, expected)
		}
	}
}

func TestClassifyOtherVerdicts(t *testing.T) {
	for expected, commands := range map[Verdict][]string{
		OutOfScope: {
			"make clean", "npm run clean", "ls | xargs rm", `find . -exec rm {} \;`, "find . -delete",
			"git -C x clean -fdx", "git stash drop", `python3.12 -c 'import os'`, "node x.js", "./clean.sh",
			"bash clean.sh", "curl x | sh", "$CMD x", `"$(which rm)" x`, `sh -c "$CMD"`, `eval "$x"`, `rm "open`,
			"rm x; )", ". ./env", "ls | Remove-Item", "dd of=/a/b", strings.Repeat("eval ", 40) + "rm x",
			strings.Repeat("$(", 400_000), strings.Repeat("( ", 400_000), "rtk rm -rf a", "rtk proxy /bin/rm a",
			"direnv exec . rm a", "mise exec -- mv a b", "dotenv -- sh -c 'rm a'", "tmux new 'cd a && rm b'",
			"nix-shell --run='rm a'", "strace git clean -fd", "git submodule foreach rm a", "repeat 2 rm a",
			"strace find . -delete",
		},
		NoMatch: {
			"", "ls -la", "echo x >> log 2>&1", "x > /dev/null 2>/dev/stderr >&2", `echo "rm -rf /"`, "ls # rm x",
			"grep rm f", "rm", "rm --help x", "command -v rm", "git status", `git commit -m 'rm x'`, "[[ a > b ]]",
			"((a > 1))", "mv -n a b", "cp a b", "truncate -s +1 f", "trash x", "gio trash x",
			"cat <<'X'\n$(rm x)\nX", "Remove-Item x -WhatIf", "x > $null", "find . -name x", "x > >(cat)",
			"ln -sf a b", "install a b", "echo 1<> f", "stet apply --reason x -- y", "git log --grep rm -- a",
			"man rm mv", "echo rm a", "which rm mv", "gh pr create -t 'rm a'", "notes --title 'rm a'",
			"dotenv -- grep rm a", "find . -name rm -print", "git grep rm a",
		},
	} {
		for _, command := range commands {
			got, err := Classify(command)
			hasReason := len(got.Findings) > 0 && got.Findings[0].Reason != ""
			if err != nil || got.Verdict != expected || (expected == OutOfScope) != hasReason {
				t.Errorf("%.60s: got %.200v, %v; expected %s", command, got, err, expected)
			}
		}
	}
}

func TestClassifyRefusesHugeCommand(t *testing.T) {
	if _, err := Classify(strings.Repeat("x", MaxCommandSize+1)); !errors.Is(err, ErrTooLong) {
		t.Fatalf("got %v", err)
	}
}

func FuzzClassify(f *testing.F) {
	for command := range destructiveCommands {
		f.Add(command)
	}
	for _, test := range resolutionTests {
		f.Add(test.command)
	}
	directory := f.TempDir()
	f.Fuzz(func(t *testing.T, command string) {
		for _, env := range []*Environment{nil, newTestEnvironment(directory, &recordingDisk{isEmpty: true})} {
			got, err := ClassifyIn(command, env)
			isConsistent := (got.Verdict == Destruction) == (formatTargets(got) != "") &&
				(got.Verdict == NoMatch) == (len(got.Findings) == 0)
			if err == nil && !isConsistent {
				t.Errorf("the verdict does not follow from the findings: %+v", got)
			}
		}
		if got, _ := Classify("echo " + policy.Quote(command)); len(got.Findings) > 0 {
			t.Errorf("quoted text was classified as a command: %+v", got)
		}
	})
}
