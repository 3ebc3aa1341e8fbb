#!/bin/sh
set -eu
mkdir watched && mkfifo events
inotifywait -m -e create,close_write,moved_to,delete --format '%e %f' watched >events 2>&1 &
exec 3<events
read -r _ <&3 && read -r _ <&3
echo x >watched/a && mv watched/a watched/b && rm watched/b
head -n 4 <&3
kill $!
wait $! 2>/dev/null || true # the mount would outlast the run
