#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# perf record --member-times

set -e

data=$(mktemp /tmp/__perf_test.perf.data.XXXXXX)
trap 'rm -f "$data" "$data.old" "$data.injected"' EXIT

fail() {
	echo "[Failed] $1"
	exit 1
}

record() {
	perf record -q -o "$data" -c 100000 -e '{task-clock,cpu-clock}:Su' "$@" \
		perf test -w noploop 0.01
}

# A clock's value is its running time, so that is what its periods add up to.
check_script() {
	perf script -i "$1" -F period,event,read_times | awk '
		{ sum[$2] += $1; seen[$2] = 1 }
		$3 != "enabled:" || $5 != "running:" || $6 > $4 { bad = 1 }
		sum[$2] < $6 * 0.9 || sum[$2] > $6 * 1.1 { bad = 1 }
		END { for (event in seen) n++; exit bad || n != 2 }'
}

record --per-thread --member-times
if ! perf evlist -v -i "$data" | grep -q MEMBER_TIMES; then
	echo "[Skip] the kernel has no PERF_FORMAT_MEMBER_TIMES"
	exit 2
fi

check_script "$data" || fail "perf script has the wrong times"
perf inject -b -i "$data" -o "$data.injected"
check_script "$data.injected" || fail "perf inject spoils the times"

samples=$(perf report -D -i "$data" | grep -c 'group nr 2')
members=$(perf report -D -i "$data" | grep -c ', enabled [0-9a-f]*, running [0-9a-f]*$')
[ "$members" = $((2 * samples)) ] || fail "perf report -D has $members times in $samples samples"

record --per-thread --running-time
perf evlist -v -i "$data" | grep MEMBER_TIMES && fail "member times were not asked for"
check_script "$data" || fail "perf script has the wrong times of the leader"

record
perf script -i "$data" -F event,read_times 2>&1 | grep -q -e --member-times ||
	fail "perf script does not say that there are no times"
