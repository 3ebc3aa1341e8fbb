#!/bin/sh
set -eu
mkdir -p src/sub && echo text >src/a && ln src/a src/sub/hard && ln -s a src/soft && mkfifo src/pipe
truncate -s 1M src/sparse && setfattr -n user.note -v kept src/a && chmod 750 src/sub
find src -exec touch -hd 2001-02-03 {} +
rsync -aHXS src/ synced && rm src/soft && rsync -aHXS --delete --inplace src/ synced
mkdir untarred && tar c --xattrs -C src . | tar xp --xattrs -C untarred && cp -a src copied
find synced untarred copied -printf '%p %y %m %n %TY %l\n' | sort && getfattr -d synced/a untarred/a copied/a

echo first >saved && sed -i s/first/second/ saved
vim -es -u NONE -c 'set backupcopy=no writebackup' -c 's/second/third/' -c wq saved && cat saved
flock lock sh -c 'flock -n lock true || echo excluded' && flock -n lock echo free
