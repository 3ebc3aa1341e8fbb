package guard

import (
	"slices"
	"strings"
	"testing"

	"stet/cmd/stet/stettest"
)

// prelude starts a script in ~/project, and defines functions for building and comparing trees.
const prelude = `set -euo pipefail
mkdir -p ~/project; cd ~/project
put() { mkdir -p "$(dirname "$1")"; seq "${2:-20}" >"$1"; }
repo() { git init -q -b main; put tracked; git add -A; git commit -qm one; }
state() (
	cd ~
	find "$@" \( -path ./.local -o -path ./.cache \) -prune -o \
		-printf '%p %y %m %l\n' -type f -exec cksum {} + | LC_ALL=C sort
)
entries() {
	stet list --all --json | jq -r '.[].id' | xargs -rn1 stet show --json |
		jq -r '.entries[] | "\(.op) \(.path)"' | sed "s|$HOME|~|" | LC_ALL=C sort
}
`

// runAsBothUsers runs a script against the real binary, as the tests' own user and as an ordinary one.
func runAsBothUsers(t *testing.T, name, script string, args ...string) {
	t.Helper()
	skipIfShort(t)
	for user, command := range map[string][]string{"self": {"bash"}, "ordinary": {"as-user", "bash"}} {
		t.Run(name+"/"+user, func(t *testing.T) {
			t.Parallel()
			s := stettest.New(t)
			s.Env = append(s.Env, "PYTHONDONTWRITEBYTECODE=1")
			// The system's tools come first, since an ordinary user cannot reach those in another's home.
			whole := "exec >&2; PATH=${PATH%%:*}:/usr/bin:/bin:$PATH\n" + prelude + script
			s.Run(t, command[0], slices.Concat(command[1:], []string{"-c", whole, "test"}, args)...)
		})
	}
}

// An accident is a destructive command that one undo must revert. The paths in protected, which are relative to the
// home directory, must not change at all.
type accident struct{ name, setup, command, protected string }

func (a accident) checkUndo(t *testing.T, flags ...string) {
	t.Helper()
	runAsBothUsers(t, a.name, a.setup+`
before=$(state .) safe=(`+a.protected+`)
((${#safe[@]} == 0)) || guarded=$(state "${safe[@]}")
stet run `+strings.Join(flags, " ")+` -- bash -c "$1" || test $? != 125
((${#safe[@]} == 0)) || diff <(echo "$guarded") <(state "${safe[@]}")
cd ~/project
if [[ $(state .) == "$before" ]]; then
	echo "nothing changed"
	((${#safe[@]} > 0))
else
	stet undo --session last --yes
	diff <(echo "$before") <(state .)
fi`, a.command)
}

func TestAccidentsOutsideTheWorkspace(t *testing.T) {
	for _, a := range []accident{
		{"an edit empties a dotfile", `put ~/.profile`, `sed -i d ~/.profile`, ""},
		{"a script removes configuration directories", `put ~/.ssh/key; put ~/.claude/skills/one.md; put ~/.netrc`,
			wrapPython(`import shutil
for name in ".ssh", ".claude": shutil.rmtree(os.path.expanduser("~/" + name), True)
os.remove(os.path.expanduser("~/.netrc"))`), ".ssh .claude"},
		{"a clean-up follows a symlink",
			`put ~/tools/compiler; mkdir out; ln -s ~/tools out/tools`, `find -L out -type f -delete`, ""},
		{"the wrong checkout is removed", `put ~/project.bak/db/rows`, `rm -r ../project.bak`, ""},
		{"the home directory is removed",
			`repo; put ~/.ssh/key; put ~/.claude/projects/chat.jsonl; put ~/papers/draft.tex`,
			`rm -rf ~`, ".ssh .claude project/.git"},
		{"a key is overwritten and its directory moved",
			`put ~/.ssh/key`, `echo >~/.ssh/key; truncate -s 1 ~/.ssh/key; mv ~/.ssh ~/old`, ".ssh"},
		{"the environment is cleared", `put ~/notes`, `env -i /bin/rm ../notes`, ""},
		{"a sandbox uses another path", `put ~/notes/one`, `bwrap --dev-bind / / --bind ~/notes /mnt rm /mnt/one`, ""},
		{"a file is moved to a temporary directory that is then removed",
			`put ~/notes`, `d=$(mktemp -d); mv ~/notes "$d"; rm -r "$d"`, ""},
		{"a temporary file replaces a real one", `put ~/notes`, `f=$(mktemp); echo new >"$f"; mv "$f" ~/notes`, ""},
		{"a temporary directory replaces a real one",
			`put ~/site/index`, `d=$(mktemp -d); mkdir "$d/a"; echo new >"$d/a/b"; rm -r ~/site; mv "$d" ~/site`, ""},
		{"a temporary directory is moved with a real file inside", `put ~/notes; put ~/plans`,
			`cd $TMPDIR; mkdir -p a/in; date >a/new; mv ~/notes a/in; mv a b; mv ~/plans b; mv b ~/all`, ""},
		{"a dotfile is replaced and then extended", `put ~/.profile`,
			`echo a >~/.profile; echo a >~/new; /bin/sleep 0.1; echo b >>~/new; setsid -w sh -c 'echo b >>~/.profile'`,
			""},
		{"modes are loosened", `put ~/private/notes; chmod -R go= ~/private`, `chmod -R 777 ~/private`, ""},
		{"a file is overwritten and then touched",
			`put ~/notes`, `echo new >~/notes; sleep 0.05; touch -d 2001-01-01 ~/notes`, ""},
	} {
		a.checkUndo(t)
	}
}

func TestAccidentsWithoutAMount(t *testing.T) {
	for _, a := range []accident{
		{"an old copy overwrites new work", `put main.c; put old/main.c 3`, `cp old/main.c .`, ""},
		{"ignored files are cleaned", `echo '*.csv' >.gitignore; repo; put data/only.csv`, `git clean -fdxq`, ""},
		{"edits are reset", `repo; put tracked 50`, `git reset --hard`, ""},
		{"a stash is dropped and pruned",
			`repo; put tracked 50; put idea`, `git stash -u; git stash clear; git gc --prune=now`, ""},
		{"one hard link is removed and the other changed", `put a; ln a b`, `rm a; echo new >b`, ""},
		{"a redirect is never written", `put report`, `timeout 0.05 sleep 9 >report`, ""},
		{"many files get one name",
			`for n in $(seq 6); do put $n.jpg $n; done`, `for f in ?.jpg; do mv $f all.jpg; done`, ""},
		{"many files get one name at once",
			`for n in $(seq 40); do put $n.jpg $n; done`, `ls *.jpg | xargs -P8 -I{} mv {} all`, ""},
		{"names are not text", `put d/$'\xff'; put d/$'a\nb'; put d/-f; put d/$(printf %0255d 1)`, `rm -r d`, ""},
		{"a removed file is emptied", `put log 999`,
			wrapPython(`f = os.open("log", os.O_RDWR); os.remove("log"); os.ftruncate(f, 0); os.write(f, b"x")`), ""},
		{"a removed file is opened again", `put log 999`, `exec 7<log; rm log; echo >/dev/fd/7`, ""},
		{"the C library is bypassed",
			`put data`, wrapPython(`c.syscall(263 if os.uname().machine == "x86_64" else 35, -100, b"data", 0)`), ""},
		{"settings are replaced", `put .env; chmod 600 .env`, `echo A=1 >.env`, ""},
		{"history is removed", `repo`, `rm -rf .git`, "project/.git"},
		{"the workspace is removed", `repo; put draft`, `cd ..; rm -rf project`, "project/.git"},
		{"a tree is removed", `put src/lib/a; mkdir src/none; ln -s lib/a src/l; chmod 710 src/lib`, `rm -rf src`, ""},
		{"a generator replaces the whole tree", `put PLAN; put app.json; put .todo/1`,
			`find -mindepth 1 -delete; echo {} >app.json; mkdir src; date >src/x`, ""},
		{"an edit prints nothing", `put main.js`, `sed -i -n /absent/p main.js`, ""},
		{"a table is emptied", `sqlite3 dev.db 'create table t as select value from generate_series(1, 9999)'`,
			`sqlite3 dev.db 'delete from t; vacuum'`, ""},
		{"the middle is overwritten",
			`put model 99999`, `dd if=/dev/zero of=model bs=1k seek=9 count=9 conv=notrunc`, ""},
		{"a mapping is written",
			`put model`, wrapPython(`f = open("model", "r+b"); m = mmap.mmap(f.fileno(), 0); m[0] = m[0] + 1`), ""},
		{"an appender overwrites",
			`put log`,
			wrapPython(`f = os.open("log", os.O_WRONLY | os.O_APPEND)
fcntl.fcntl(f, fcntl.F_SETFL, 0); os.write(f, b"x")`), ""},
		{"changes that destroy no data", `put log; put tool; put a/b`,
			`echo more >>log; chmod +x tool; mv a c; mkdir d; date >d/e; ln -s d f; ln log g`, ""},
		{"a writer continues after a rename",
			`put log`, `exec 7>>log; echo 1 >&7; mv log old; sleep 0.05; echo 2 >&7`, ""},
		{"an archive is unpacked over work",
			`put a/b; put a/c/d; tar cf ~/a.tar a; put a/b 5; rm -r a/c`, `tar xpf ~/a.tar`, ""},
	} {
		a.checkUndo(t, "--no-mount")
	}
}
