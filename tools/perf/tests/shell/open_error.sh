#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The kernel's reason for a failed open

set -e

missing=software/config=1000/u
reason="software event"

# Usage: expect PATTERN PERF-ARGUMENT...
expect() {
	pattern=$1
	shift
	output=$(perf "$@" true 2>&1) || true
	echo "$output" | grep -q "$pattern" && return
	echo "[Failed] perf $* does not print '$pattern':"
	echo "$output"
	exit 1
}

if ! grep -q perf_open_error /proc/kallsyms; then
	echo "[Skip] the kernel has no PERF_FLAG_OPEN_ERROR"
	exit 2
fi

expect "<not supported> .* # .*$reason" stat -e task-clock:u,$missing
expect "The kernel refused .*$reason" stat -e $missing
expect "The kernel refused .*$reason" stat -v -x, -e task-clock:u,$missing
expect "The kernel refused .*$reason" record -o /dev/null -e $missing

for format in '-x,' -j; do
	if perf stat $format -e task-clock:u,$missing true 2>&1 | grep "$reason"; then
		echo "[Failed] perf stat $format has an extra field"
		exit 1
	fi
done
