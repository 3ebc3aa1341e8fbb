#!/bin/sh
set -eu
for _ in 1 2; do
	rm -rf venv && python3 -m venv --without-pip venv
	echo 'print("imported")' >"$(echo venv/lib/python*/site-packages)/module.py"
	venv/bin/python -c 'import module'
done
find venv | sort
