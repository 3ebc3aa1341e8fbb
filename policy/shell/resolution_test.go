package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"stet/platform/pathutil"
)

// recordingDisk is the real filesystem. It records changes without applying them.
type recordingDisk struct {
	changes []Change
	isEmpty bool
}

func (d *recordingDisk) Apply(change Change)          { d.changes = append(d.changes, change) }
func (d *recordingDisk) Canonical(path string) string { return pathutil.Canonical(path) }

func (d *recordingDisk) ReadDir(directory string) ([]os.DirEntry, error) {
	if d.isEmpty {
		return nil, nil
	}
	return os.ReadDir(directory)
}

func (d *recordingDisk) ReadScript(path string) (string, bool) {
	if d.isEmpty {
		return "", false
	}
	content, err := os.ReadFile(path)
	return string(content), err == nil
}

func (d *recordingDisk) Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (d *recordingDisk) IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func newTestEnvironment(directory string, disk *recordingDisk) *Environment {
	variables := map[string]string{"HOME": "/home/u", "_": "/bin/stet"}
	return &Environment{Directory: directory, Disk: disk, LookupEnv: func(name string) (string, bool) {
		value, ok := variables[name]
		return value, ok
	}}
}

// In expected, each target follows its working directory, and ? is an unknown target.
var resolutionTests = []struct{ command, expected string }{
	{`rm *.log`, "./a.log ./b.log"},
	{`for f in *.log; do rm "$f"; done`, "./a.log ./b.log"},
	{`d="x y"; rm "$d" ~/z`, "./x y ./home/u/z"},
	{`(cd sub && rm c); rm d`, "sub/c ./d"},
	{`cd typo; rm a`, "./a"},
	{`cd typo && rm a`, "typo/a"},
	{`cd typo || exit; rm a`, "typo/a"},
	{`git clone x/n.git; cd n; rm a`, "n/a"},
	{`pushd sub; rm c; popd; rm a`, "sub/c ./a"},
	{`cd sub; cd -; rm a; popd; rm b`, "./a ?"},
	{`CDPATH=$PWD; cd /; cd sub; rm c`, "sub/c"},
	{`rm $(basename x/a.c .c) $(dirname x/../y/z) $(echo e)`, "./a ./x/../y ./e"},
	{`cd "$(cd sub && pwd)"; rm c`, "sub/c"},
	{`shopt -s nocaseglob; rm A.*G; set -f; rm *.log`, "./a.log ./*.log"},
	{`shopt -s nullglob; for f in *.c; do rm $f; done`, ""},
	{`GLOBIGNORE=a.log; rm *.log`, "?"},
	{`f() { local d=$1; shift; rm $d "$@"; f; }; d=x; f a b; rm $d; g() { rm g; }`, "./a ./b ./x"},
	{`if x; then d=a; else d=b; fi; rm $d`, "?"},
	{`if x; then cd sub; rm c; else rm a; fi; rm b`, "sub/c(conditional) ./a(conditional) ?"},
	{`cd sub && rm a && x && rm b; x || rm c`, "sub/a sub/b(conditional) sub/c(conditional)"},
	{`for f in a; do x && continue; rm $f; done; rm b; x || exit; rm c`, "./a(conditional) ./b ./c(conditional)"},
	{`env -C sub rm c; sh -c 'rm $1' _ e`, "sub/c ./e"},
	{`rm $UNSET/x $(ls)`, "?"},
	{`ls | while read f; do rm $f; done`, "?"},

	// Tilde prefixes.
	{`rm ~+/a; cd sub; rm ~-/b`, "./ROOT/a sub/ROOT/b"},
	{`rm ~-/a`, "?"},
	{`pushd sub; rm ~1/a ~+1/a ~-0/a`, "?"},
	{`rm ~no-such-user/a`, "?"},
	{`d=~no-such-user; rm $d/a`, "?"},
	{`unset HOME; rm ~/a`, "?"},
	{`rm a=~/b`, "?"},
	{`rm '~+' \~a a~`, "./~+ ./~a ./a~"},

	// Code that runs in the same shell.
	{`d=a; e=b; . ./variables.sh; rm $d $e c`, "? ./b ./c"},
	{`source ./directory.sh; rm a`, "?"},
	{`d=/a; source ./missing.sh; cd /; rm $d`, "?"},
	{`echo cd >>variables.sh; . ./variables.sh; rm a`, "?"},
	{`source venv/bin/activate; rm a ~/b`, "./a ?"},
	{`eval "$(x)"; rm a`, "?"},
	{`$X sub; rm a`, "?"},
	{`alias go=cd; go sub; rm a`, "?"},
	{`trap 'rm $d' EXIT; d=a`, "? ./a"},

	// Assignments other than name=value.
	{`d=a; declare -n r=d; rm $r`, "?"},
	{`d=a; typeset -n r=d; r=b; rm $d`, "?"},
	{`declare -u d; d=a; rm $d`, "?"},
	{`declare -i d=1+1; rm $d`, "?"},
	{`readonly d=a; rm $d; export d=b; rm $d`, "./a ?"},
	{`d=a; export $(cat x); rm $d`, "?"},
	{`d=a; printf -v d b; rm $d`, "?"},
	{`d=a; read -r "$x"; rm $d`, "?"},
	{`d=1; ((d++)); rm $d`, "?"},
	{`d=1; let d=2; rm $d`, "?"},
	{`d=; : ${d:=a}; rm ./$d`, "?"},
	{`d=a; f() { declare -g d=b; }; f; rm $d`, "./b"},
	{`d=a; f() { rm $d; }; d=b f; rm $d`, "./b ./a"},
	{`d=a; echo b | read d; rm $d`, "?"},
	{`touch a; rm $_`, "?"},
	{`rm ${UNSET:-a}`, "?"},
	{`set -- $X b; rm $2`, "?"},

	// Child shells.
	{`d=a; sh -c 'rm ./$d'`, "?"},
	{`env HOME=/x sh -c 'rm ~/a'`, "?"},
	{`sudo -i rm a`, "?"},
	{`sh -c "rm '$X'"`, "?"},
	{"sh <<E\nrm \\$X\nE", "?"},
	{`rm() { :; }; sh -c 'rm a'`, "./a"},
	{`(rm() { :; }); rm a`, "./a"},
	{`if x; then rm() { :; }; fi; rm a`, "./a"},

	// Control flow.
	{`x && cd sub; rm a`, "?"},
	{`x && cd sub || exit; rm a`, "sub/a(conditional)"},
	{`cd typo || rm a`, "./a(conditional)"},
	{`tar xf x.tar; cd new; rm a`, "?"},
	{`d=a; while x; do rm $d; d=b; done`, "./a(conditional) ?"},
	{`while x; do t=$(mktemp); done; rm a`, "./a"},
	{`d=a; while x; do d=b; done; rm $d`, "?"},
	{`d=a; for i in 1; do if x; then d=b; break; fi; done; rm $d`, "?"},
	{`d=a; case $X in 1) d=b ;& 2) rm $d ;; esac`, "?"},

	// zsh.
	{`x >! a.log; x >&! b.log`, "./a.log ./b.log"},
	{`x >&| a.log`, "./a.log"},
	{`rm **/c`, "?"},
	{`rm *.log(N)`, "?"},
	{`rm sub(/)`, "?"},
	{`rm a<1-9>`, "?"},
	{`rm =ls`, "?"},
	{`d=sub/c; rm $d:h ${d:h} ${(L)d} $d[1]`, "?"},
	{`setopt globdots; rm *`, "?"},
	{`cd a b; rm c`, "?"},
	{`zsh -c 'd="a b"; rm $d'`, "?"},

	// PowerShell
	{`Remove-Item *.LOG -Exclude b*`, "./ROOT/a.log"},
	{`Get-ChildItem -Recurse -File -Filter ? | Remove-Item`, "./ROOT/sub/c"},
	{`foreach ($f in gci *.log) { ri $f.FullName }`, "./ROOT/a.log ./ROOT/b.log"},
	{`gci | Where-Object Length -gt 1 | ri`, "?"},
	{`Push-Location sub; ri c; Pop-Location; ri $HOME\a, ~/b, $env:HOME/c`, "sub/c ./home/u/a ./home/u/b ./home/u/c"},
	{`Set-Location sub; [IO.File]::Delete('a')`, "sub/ROOT/a"},
	{`Set-Location typo; ri a`, "./a"},
	{`if ($x) { cd sub }; ri a`, "?"},
	{`if ($x) { exit }; ri a`, "./a(conditional)"},
	{`$d = 'a'; while ($x) { ri $d; $d = 'b' }`, "?"},
	{`$d = 'a'; . .\other.ps1; ri $d`, "?"},
	{`$h = @{ Path = 'a' }; Remove-Item @h`, "?"},
	{`ri "$env:UNSET\*" -Recurse`, "?"},
	{`$null = 'a'; Get-Content b > $null`, ""},
}

func TestClassifyInResolvesTargets(t *testing.T) {
	root := pathutil.Canonical(t.TempDir())
	err := os.CopyFS(root, fstest.MapFS{
		"a.log": {}, "b.log": {}, "sub/c": {},
		"variables.sh": {Data: []byte("export d=$e\n")}, "directory.sh": {Data: []byte("cd sub\n")},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range resolutionTests {
		var disk recordingDisk
		if _, err := ClassifyIn(test.command, newTestEnvironment(root, &disk)); err != nil {
			t.Fatal(err)
		}
		var targets []string
		for _, change := range disk.changes {
			targets = append(targets, formatChange(change, root))
		}
		if actual := strings.Join(slices.Compact(targets), " "); actual != test.expected {
			t.Errorf("%s: got %q, expected %q", test.command, actual, test.expected)
		}
	}
}

func formatChange(change Change, root string) string {
	if !change.Target.Known || change.Directory == "" {
		return "?"
	}
	directory, _ := filepath.Rel(root, change.Directory)
	text := directory + "/" + strings.TrimPrefix(strings.Replace(change.Target.Text, root, "ROOT", 1), "/")
	if change.Conditional {
		text += "(conditional)"
	}
	return text
}
