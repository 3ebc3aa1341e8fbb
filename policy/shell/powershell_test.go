package shell

import (
	"strings"
	"testing"
)

func TestClassifyPowerShell(t *testing.T) {
	for _, test := range []struct{ command, expected string }{
		{
			`if (Test-Path a) { Remove-Item a -Rec -Fo } elseif ($x -gt 1) { ri b } else { del c }`,
			"Remove-Item:a ri:b del:c",
		},
		{`foreach ($f in 'a', "b c") { Remove-Item -LiteralPath $f }`, "Remove-Item:a Remove-Item:b c"},
		{`'a','b' | % { rm "$_.txt" }`, "rm:a.txt rm:b.txt"},
		{`'a' | Remove-Item -ea:0 -Confirm:$false -WhatIf:$false`, "Remove-Item:a"},
		{`$d = 'x'; Remove-Item (Join-Path $D y), $d\z`, `Remove-Item:x/y Remove-Item:x\z`},
		{`$d = 'x'; if ($y) { $d = 'z' }; Remove-Item $d`, "Remove-Item:$d"},
		{`Set-Content -Value a b; Clear-Content c; 1 | Out-File d`, "Set-Content:b Clear-Content:c Out-File:d"},
		{`Get-Content a > b 2>&1; 'x' *> c; 'x' >> d; gci 2>$null`, ">:b? >:c?"},
		{
			`[System.IO.File]::Delete('a'); [IO.Directory]::Delete("b", $true)`,
			"[System.IO.File]::Delete:a [IO.Directory]::Delete:b",
		},
		{`(Get-Item a).Delete(); New-Item b -Force; New-Item c`, "Delete:a New-Item:b"},
		{"try { Remove-Item `\n 'it''s' } catch [Exception] { } finally { }", "Remove-Item:it's"},
		{`function f([string]$p = 1) { Remove-Item $p }; f a`, "Remove-Item:$p"},
		{`for ($i = 0; $i -lt 2; $i++) { Write-Host "$(Remove-Item a)" }`, "Remove-Item:a"},
		{`switch ($x) { 1 { Remove-Item a } default { & 'Remove-Item' b } }`, "Remove-Item:a Remove-Item:b"},
		{`Remove-Item –Recurse “a b”; iex 'Remove-Item c'`, "Remove-Item:a b Remove-Item:c"},
		{`pwsh -c 'if ($true) { Remove-Item a }'`, "Remove-Item:a"},
		{`Test-Path a && rm -rf b`, "rm:b"},
		{`$h = @{ a = 1; 'b' = { Remove-Item c } }`, "Remove-Item:c"},
		{"$s = @'\nRemove-Item a\n'@; <# ri b #> Write-Host 'ri c' # ri d", ""},
		{`Remove-Item a -wh; Remove-Item Env:\B; 1 | Out-File c -App`, ""},
		{`git commit -m "use \"; Remove-Item a; \" here"; grep Remove-Item b`, ""},
	} {
		result, err := Classify(test.command)
		if actual := formatTargets(result); err != nil || actual != test.expected {
			t.Errorf("%s: targets %q, error %v; expected %q", test.command, actual, err, test.expected)
		}
	}
}

func TestClassifyPowerShellFindsRestrictedCommand(t *testing.T) {
	result, err := Classify(`if (Test-Path a) { & stet.exe purge --force }`)
	if err != nil || result.Restricted != RestrictedPurge {
		t.Errorf("restricted command %q, error %v; expected %q", result.Restricted, err, RestrictedPurge)
	}
}

// Each of these would exhaust the stack, the memory or the test's timeout without its limit.
func TestClassifyPowerShellIsBounded(t *testing.T) {
	for _, command := range []string{
		strings.Repeat("(", 100_000), strings.Repeat(`"$(`, 100_000), strings.Repeat("$a=", 100_000),
		strings.Repeat("@{a=", 100_000), "$a" + strings.Repeat(".b", 100_000), strings.Repeat("[a]", 100_000),
		"$a='x';" + strings.Repeat(`$a=$a,$a;`, 100), "$a='x';" + strings.Repeat(`$a="$a$a";`, 100),
		strings.Repeat("foreach($a in 1,2,3,4){", 30) + "ri $a" + strings.Repeat("}", 30),
		"function f { f; f; f; f }; f", `$a = 'iex $a'; iex $a`,
	} {
		env := newTestEnvironment(t.TempDir(), &recordingDisk{isEmpty: true})
		env.IsPowerShell = true
		result, err := ClassifyIn("Remove-Item first\n"+command, env)
		if err != nil || result.Verdict == NoMatch {
			t.Errorf("%.40s: verdict %s, error %v; expected a finding", command, result.Verdict, err)
		}
	}
}
