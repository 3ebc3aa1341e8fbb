package guard

import "testing"

func TestRecords(t *testing.T) {
	for name, script := range map[string]string{
		"the mount's work is recorded once": `put a; put b
			stet run -- sh -c 'rm a; echo >b'
			diff <(entries) - <<<$'truncate b\nunlink a'`,
		"a long removal continues outside the mount": `for n in $(seq 20); do put d/$n; done; put ~/e/last
			stet run -- rm -r d ~/e
			entries | grep -x 'unlink ~/e/last'`,
		"a removed file has no link left": `put ~/f
			stet run -- bash -c 'exec 7<~/f; rm ~/f; test $(stat -Lc %h /dev/fd/7) = 0'`,
		"a filesystem that was just used can be unmounted": `mkdir ~/m
			unshare -rm stet run --no-mount -- sh -ec 'mount -t tmpfs t ~/m; date >~/m/f; date >~/m/f; umount ~/m'
			unshare -rm stet run --no-mount -- sh -ec 'mount -t tmpfs t ~/m; date >~/m/f; : 1<>~/m/f; umount ~/m'`,
		"operations without effect are not recorded": `put ~/log
			stet run -- sh -c 'echo >/dev/null; : >>~/log; : 1<>~/log; d=$(mktemp -d)
				date >$d/f; date >$d/f; mv $d/f $d/g; rmdir $d; rm -r $d'
			diff <(entries) /dev/null`,
		"a temporary file of another process is captured": `
			stet run -- sh -c 'touch ready; until test -e $TMPDIR/theirs; do sleep 0.01; done; rm $TMPDIR/theirs' &
			until test -e ~/project/ready; do sleep 0.01; done
			put ~/theirs; mv ~/theirs "$TMPDIR"; wait $!
			entries | grep -x "unlink $TMPDIR/theirs"`,
		"a call that fails leaves nothing": `put ~/d/f; mkdir ~/e
			stet run -- sh -c '! rmdir ~/d && ! mv -T ~/e ~/d && ! unlink ~/absent'
			diff <(entries) /dev/null
			test "$(stat -c %h ~/d/f)" = 1`,
		"an open and a truncation are one entry": `put ~/f
			stet run -- truncate -s 3 ~/f
			diff <(entries) - <<<'truncate ~/f'`,
		"touch overwrites nothing": `put ~/f
			stet run -- touch ~/f
			test -z "$(entries | grep -v ^chmod)"`,
		"a new file's final metadata is recorded": `put ~/f; chmod 751 ~/f; touch -d 2001-01-01 ~/f
			stet run -- cp -p ~/f ~/copy
			diff <(entries) - <<<'create ~/copy'
			stet undo --session last --yes
			test ! -e ~/copy`,
		"a run inside a run": `put ~/f
			stet run -- stet run -- rm ~/f
			diff <(entries) - <<<'unlink ~/f'`,
		"a daemon stays covered": `put ~/f; put ~/.ssh/key; mkfifo ~/go ~/done
			stet run -- setsid -f sh -c 'cd; read -r _ <go; rm f .ssh/key; echo >done' &>/dev/null
			echo >~/go; read -r _ <~/done
			test -e ~/.ssh/key -a ! -e ~/f
			stet restore ~/f
			test -e ~/f`,
	} {
		runAsBothUsers(t, name, script)
	}
}

func TestUninspectableCallIsAllowedAndReported(t *testing.T) {
	runAsBothUsers(t, "unlink", `put ~/f
		stet run -- bash -c "$1" 2>~/stderr
		test ! -e ~/f
		if [[ $(id -u) == 0 ]]; then entries | grep -x 'unlink ~/f'; else grep unseen ~/stderr; fi`,
		wrapPython(`c.prctl(4, 0); os.remove("../f")  # PR_SET_DUMPABLE`))
}

// Each tool does its usual work outside the workspace, and nothing may be refused or be recorded as unseen.
func TestCommonToolsAreNotRefused(t *testing.T) {
	for _, c := range []struct{ name, setup, work string }{
		{"git", `put ~/.config/git/ignore; git config --global core.pager cat; repo`,
			`git config --global user.name A; git clone -q . ~/copy; cd ~/copy; git commit -q --allow-empty -m two
			git gc -q; git config --global --unset user.name`},
		{"ssh", `mkdir -m 700 ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/old
			echo "host $(cat ~/.ssh/old.pub)" >~/.ssh/known_hosts`,
			`ssh-keygen -qt ed25519 -N '' -f ~/.ssh/new; ssh-keygen -qp -P '' -N secret -f ~/.ssh/new
			ssh-keygen -R host -f ~/.ssh/known_hosts
			echo "other $(cat ~/.ssh/new.pub)" >>~/.ssh/known_hosts; ssh-keygen -H -f ~/.ssh/known_hosts`},
		{"npm", `mkdir ~/lib; echo '{"name":"lib","version":"1.0.0"}' >~/lib/package.json; echo {} >package.json`,
			`npm config set update-notifier false; npm pack --silent ~/lib
			npm install --offline --no-audit lib-1.0.0.tgz; test -d node_modules/lib`},
		{"cc", `echo 'int main(void) { return 0; }' >a.c`, `cc -o ~/a a.c; cc -O2 -o ~/a a.c; ~/a`},
		{"apt", `mkdir -p ~/root/{etc/apt/{apt.conf,preferences,sources.list}.d,var/lib/{apt/lists/partial,dpkg}}
			mkdir -p ~/root/{var/cache/apt/archives/partial,var/log/apt} ~/debs/p/DEBIAN
			printf 'Package: p\nVersion: 1\nArchitecture: all\nMaintainer: test\nDescription: test\n' \
				>~/debs/p/DEBIAN/control
			put ~/debs/p/usr/share/p/data; : >~/root/var/lib/dpkg/status; cd ~/debs; dpkg-deb -Znone -b p p.deb
			{ cat p/DEBIAN/control; echo "Filename: ./p.deb"; echo "Size: $(stat -c %s p.deb)"
			echo "SHA256: $(sha256sum <p.deb | cut -c-64)"; } >Packages
			echo "deb [trusted=yes] file:$PWD ./" >~/root/etc/apt/sources.list
			echo "Dir \"$HOME/root\"; DPkg::Options { \"--root=$HOME/root\";
				\"--log=$HOME/root/log\"; \"--force-not-root\"; };" >~/apt.conf
			cd ~/project`,
			`export APT_CONFIG=~/apt.conf; apt-get -qq update; apt-get -qqy install p
			test -e ~/root/usr/share/p/data; apt-get -qqy remove p`},
		{"tmux", `mkfifo ~/done`,
			`tmux -S $TMPDIR/tmux new -d 'date >~/date; echo >~/done'; read -r _ <~/done; test -s ~/date`},
		{"bubblewrap", ``, `bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs /run \
			--bind . "$PWD" --unshare-all sh -c 'date >/run/x; date >y; rm y'`},
	} {
		runAsBothUsers(t, c.name, c.setup+`
			stet run -- bash -ec "$1"
			stet list --all --json | jq -e 'all(.refused == 0 and .unseen == null)'`, c.work)
	}
}
