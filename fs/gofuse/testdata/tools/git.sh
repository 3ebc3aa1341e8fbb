#!/bin/sh
set -eu
git init -q -b main origin && cd origin
for i in 1 2 3; do mkdir -p "d$i" && echo "$i" >"d$i/f" && git add . && git commit -qm "commit $i"; done
cd .. && git clone -q origin clone && cd clone
git checkout -qb topic HEAD~2 && echo topic >t && git add t && git commit -qm topic && git rebase -q main
echo dirty >>t && git stash -q && git stash pop -q
git worktree add -q ../tree main && git -C ../tree rm -rq d1 && git -C ../tree status --short
git gc -q --prune=now && git fsck --strict && git log --format='%T %s' && git status --short
