package gofuse_test

import (
	"testing"

	"stet/cmd/stet/stettest"
)

func TestTrashToolsUseHomeTrash(t *testing.T) {
	skipIfShort(t)
	for name, command := range map[string]string{"trash-cli": "trash-put", "gio": "gio trash"} {
		t.Run(name, func(t *testing.T) {
			output := stettest.New(t).Run(t, "as-user", "bash", "-ec", `
				mkdir d; echo first >'a b'; echo second >'d/a b'; mkdir d/tree; echo third >d/tree/f
				stet run -- $0 'a b' 'd/a b' d/tree >&2
				stet list
				find . -mindepth 1
				sed -n "s|^Path=$PWD/||p" ~/.local/share/Trash/info/* | sort
				cat ~/.local/share/Trash/files/{'a b','a b.2',tree/f}
				stet undo --session last --yes >&2
				find . ~/.local/share/Trash -mindepth 1 -type f | sort
				ls -A
				stet verify >&2`, command)
			expected := "./d\n" + "a%20b\nd/a%20b\nd/tree\n" + "first\nsecond\nthird\n" +
				"./a b\n./d/a b\n./d/tree/f\n" + "a b\nd\n"
			if output != expected {
				t.Errorf("got %q, expected %q", output, expected)
			}
		})
	}
}

func TestMountIsLocalForDf(t *testing.T) {
	skipIfShort(t)
	output := stettest.New(t).Run(t, "stet", "run", "--", "df", "--local", "--output=fstype", ".")
	if expected := "Type\nfuse.stet\n"; output != expected {
		t.Errorf("got %q, expected %q", output, expected)
	}
}

func TestMountRefusesSubdirectoryOfRepository(t *testing.T) {
	skipIfShort(t)
	output := stettest.New(t).Run(t, "bash", "-ec", `
		git init -q .; mkdir -p packages/web
		if stet mount packages/web 2>../error; then stet unmount packages/web; exit 1; fi
		grep -cF "stet mount $PWD\"" <(tr '\140' '"' <../error)
		cd packages/web; stet run -- git rev-parse --show-prefix`)
	if expected := "1\npackages/web/\n"; output != expected {
		t.Errorf("got %q, expected %q", output, expected)
	}
}
