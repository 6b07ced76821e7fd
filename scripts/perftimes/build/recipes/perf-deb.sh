# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# perf's package. Argument: the program.

umask 022
# perf would take the rest of a name that starts with "perf-" for a command.
install -D -s "$1" root/usr/bin/perf_times
install -D -m 644 "${1%/*}/tips.txt" root/usr/share/perf-times/tips.txt
install -D -m 644 control root/DEBIAN/control
dpkg-deb --root-owner-group --build root "$OUT"
