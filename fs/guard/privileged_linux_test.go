package guard

import "testing"

func TestPrivilegedProgramIsReportedOnce(t *testing.T) {
	for name, script := range map[string]string{
		"as the command":   `expect_notices su stet run -- su --version`,
		"in a script":      `expect_notices su stet run -- sh -c 'cd /usr; bin/su -V; bin/su -V; mount -V'`,
		"on one processor": `expect_notices su env GOMAXPROCS=1 GOGC=1 stet run --no-mount -- su --version`,
		"others are not": `stet run -- sh -c 'ls; echo su; ssh-agent true' 2>~/stderr
			stet run --no-guard -- su --version 2>>~/stderr
			test "$(grep -c privileges ~/stderr)" = 0`,
	} {
		runAsBothUsers(t, name, `expect_notices() {
				"${@:2}" 2>~/stderr
				test "$(grep -c "$1\" cannot get its privileges.*--no-guard" ~/stderr)" = $((EUID != 0))
				test "$(grep -c privileges ~/stderr)" = $((EUID != 0))
			}
			`+script)
	}
}
