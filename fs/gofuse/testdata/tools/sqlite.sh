#!/bin/sh
set -eu
sqlite3 db 'pragma journal_mode=wal; create table t(writer, n)'
for writer in 1 2 3; do
	seq 100 | sed "s/.*/insert into t values($writer, &);/" | sqlite3 -cmd '.timeout 60000' -cmd 'pragma synchronous=normal' db &
done
wait
sqlite3 db 'select writer, count(*) from t group by writer; pragma integrity_check'
