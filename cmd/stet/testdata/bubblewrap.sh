#!/usr/bin/env bash
# Usage: bubblewrap.sh run|no-mount|mount|hooks
# Checks stet's commands in a sandbox like those of Claude Code and Codex: new PID and network namespaces, a seccomp
# filter, and a read-only filesystem except for the project. The project's vendor and config.txt are read-only too.
set -euo pipefail
mode=$1 project=$STET_SANDBOX/project output=''

fail() {
	printf '%s\n%s\n' "$1" "$output" >&2
	exit 1
}

call_hook() {
	printf '{"hook_event_name":"%s","tool_name":"Bash","cwd":"%s","tool_input":{"command":"%s"}}' "$1" "$project" "$2" |
		stet hook claude >/dev/null
}

run_bubblewrap() {
	bwrap --ro-bind / / --dev /dev --bind "$project" "$project" --tmpfs "$HOME/hidden" \
		--ro-bind "$project/vendor" "$project/vendor" --ro-bind "$project/config.txt" "$project/config.txt" \
		--unshare-pid --unshare-net --proc /proc --new-session --die-with-parent --seccomp 9 \
		sh -c "$1" 9<"$STET_SANDBOX/filter.bpf"
}

# expect_status STATUS COMMAND runs COMMAND in the sandbox, and sets $output.
expect_status() {
	local status=0
	[[ $mode != hooks ]] || call_hook PreToolUse "$2"
	output=$(run_bubblewrap "$2" 2>&1) || status=$?
	[[ $mode != hooks ]] || call_hook PostToolUse "$2"
	((status == $1)) || fail "$2: exit status $status, expected $1"
}

expect_output() { grep -Eq -- "$1" <<<"$output" || fail "expected output that matches $1"; }
expect_content() { [[ $(<"$1") == "$2" ]] || fail "expected $1 to contain $2"; }
expect_absent() { [[ ! -e $1 ]] || fail "expected $1 to be absent"; }

# run_hint runs the command that the last output gave for use outside the sandbox.
run_hint() {
	expect_output 'outside the sandbox: '
	(cd / && eval "$(sed -n 's/.*outside the sandbox: //p' <<<"$output") --yes")
}

apply='stet apply --reason test --allow-recent --yes'

check_recovery() {
	if [[ $mode == hooks ]]; then expect_status 0 "$apply data"; else expect_status 0 'rm -r data'; fi
	expect_absent data
	expect_status 0 'stet list; stet show data/rows; stet diff data/rows; stet cat data/rows'
	expect_output '^row$'
	expect_status 0 'stet review && stet review --json && stet restore --only-copy --dry-run'
	expect_output 'deleted +data/rows'
	expect_output 'restore +data/'
	expect_status 0 'stet undo --yes && cat data/rows'
	expect_content data/rows row
	expect_status 0 "$apply notes && stet restore notes"
	expect_content notes note
	# shellcheck disable=SC2016  # The backticks are literal.
	expect_status 0 "stet undo --yes $(sed -n 's/.*`stet undo \(.*\)` reverts this/\1/p' <<<"$output")"
	expect_absent notes
}

check_status() {
	expect_status 0 'stet status --json && cd vendor && stet status --json'
	local expected
	expected=$(stet status --json | grep -Eo '"(workspace|mounted|guarded|dead|gone)": ?[^,]*')
	[[ $(grep -Eo '"(workspace|mounted|guarded|dead|gone)": ?[^,]*' <<<"$output") == "$expected"$'\n'"$expected" ]] ||
		fail "expected the same status as outside: $expected"
}

check_denied_paths() {
	$apply data vendor/scratch ~/outside >/dev/null
	expect_status 1 'stet undo --yes'
	expect_output 'skipped vendor/scratch: .*read-only'
	expect_output 'skipped .*/outside: .*read-only'
	expect_content data/rows row
	expect_absent vendor/scratch
	expect_absent ~/outside
	run_hint
	expect_content vendor/scratch scratch
	expect_content ~/outside outside

	expect_status 1 'stet restore notes --to ~/copy'
	expect_absent ~/copy
	expect_status 1 'stet restore ~/hidden/key --at 0s --to copy'
	[[ -z $(find copy -name key 2>/dev/null) ]] || fail 'restore copied a file that the sandbox hides'
	expect_status 1 "$apply data config.txt"
	expect_content config.txt config
	expect_status 1 "$apply --trash data"
	expect_content data/rows row
	expect_absent ~/.local/share/Trash
	expect_status 1 "$apply ~/outside"
	expect_content ~/outside outside
	run_hint
	expect_absent ~/outside
}

check_denied_commands() {
	# The word restore makes the hook start a server.
	for command in 'purge --path notes --force --yes' 'verify' \
		'lock acquire --owner a --purpose b' 'unmount --force .'; do
		expect_status 1 "stet $command # restore"
	done
	expect_status 0 'stet restore notes'
	expect_content notes note
}

check_all() {
	cd "$project"
	check_recovery
	check_status
	check_denied_paths
	check_denied_commands
}

if [[ ${2:-} == --inside ]]; then
	check_all
	exit
fi

mkdir data vendor ~/hidden
echo row >data/rows
echo note >notes
echo config >config.txt
echo scratch >vendor/scratch
echo outside >~/outside
echo key >~/hidden/key

case $mode in
run) stet run bash "$0" "$mode" --inside ;;
no-mount) stet run --no-mount bash "$0" "$mode" --inside ;;
mount)
	exec 8<config.txt
	sleep 600 >/dev/null 2>&1 &
	holder=$!
	exec 8<&-
	cd /
	stet mount "$project"
	trap 'cd /; kill $holder; stet unmount "$project"' EXIT
	check_all
	expect_status 0 'stet status'
	expect_output "underneath .*sleep \($holder\)"
	server=$(stet status | sed -n 's/^server *process //p')
	cd /
	kill -STOP "$server"
	output=$(bwrap --ro-bind / / --unshare-pid --proc /proc --seccomp 9 stet status --everywhere \
		9<"$STET_SANDBOX/filter.bpf" 2>&1) || true
	kill -CONT "$server"
	expect_output 'does not answer'
	expect_output 'unknown'
	;;
hooks)
	check_all
	while stet status | grep -q '^server'; do sleep 0.1; done
	mode=none
	expect_status 0 'stet list && stet undo --dry-run'
	expect_status 1 "$apply notes"
	expect_output 'no server is running'
	expect_content notes note
	;;
esac
