#!/usr/bin/env bash
# isolate.sh ROOT AGENTS STET TEST ARG... runs the test binary TEST with ARG... as an ordinary user.
# The caller has created mount, PID and network namespaces. The empty directory ROOT backs /home and /tmp there.
set -euo pipefail
root=$1 agents=$2 stet=$3 test=$4
shift 4
user_id=54321

bind_read_only() {
  if [[ -d $1 ]]; then mkdir "$2"; else touch "$2"; fi
  mount --bind -o ro "$1" "$2"
}

ip link set lo up
umask 022
cd "$root"
mkdir -p devices home/{dev,tools/bin}
mkdir -m 1777 tmp
chown "$user_id:$user_id" home/dev

# The originals may be in directories that only root can enter.
bind_read_only "$agents/node_modules" home/tools/node_modules
bind_read_only "$(node --print process.execPath)" home/tools/bin/node
bind_read_only "$stet" home/tools/bin/stet
bind_read_only "$test" home/tools/bin/e2e.test

printf '%s\n' root:x:0:0::/root:/bin/bash "dev:x:$user_id:$user_id::/home/dev:/bin/bash" >passwd
mount --bind passwd /etc/passwd
# The machine's /dev/fuse may have mode 0600.
mount -t tmpfs tmpfs devices
mknod -m 666 devices/fuse c 10 229
mount --bind devices/fuse /dev/fuse
mount --no-canonicalize --rbind home /home
mount --no-canonicalize --bind tmp /tmp

cd /home/dev
# This shell stays as PID 1 to reap orphans. Its exit kills every process that the test left.
setpriv --reuid "$user_id" --regid "$user_id" --clear-groups env -i \
  PATH=/home/tools/bin:/home/tools/node_modules/.bin:/usr/bin:/bin HOME=/home/dev USER=dev SHELL=/bin/bash \
  LANG=C.UTF-8 TERM=xterm-256color GORACE='atexit_sleep_ms=0 halt_on_error=1' STET_TEST_ISOLATED=1 e2e.test "$@"
exit
