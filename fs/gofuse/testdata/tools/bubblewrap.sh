#!/bin/sh
set -eu
mkdir frozen && echo kept >frozen/f
bwrap --ro-bind / / --dev /dev --bind "$PWD" "$PWD" --ro-bind "$PWD/frozen" "$PWD/frozen" --chdir "$PWD" \
	sh -c 'echo made >f; rm frozen/f 2>/dev/null || echo refused'
cat f frozen/f
