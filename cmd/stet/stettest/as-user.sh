#!/bin/sh
# as-user COMMAND... runs a command as an ordinary user who owns the sandbox.
# Under root it gets a mount namespace of its own, with a /dev/fuse that anyone
# can open, so a mount that it makes is visible only to the same command.
set -eu
[ "$(id -u)" = 0 ] || exec "$@"
if [ "${1-}" != --inside ]; then
	chown -hR --from=0 65534:65534 "${STET_SANDBOX:?}"
	exec unshare --mount "$0" --inside "$@"
fi
shift
nodes=$(mktemp -d)
mount -t tmpfs tmpfs "$nodes"
mknod -m 666 "$nodes/fuse" c 10 229
mount --bind "$nodes/fuse" /dev/fuse
umount "$nodes"
rmdir "$nodes"
exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
