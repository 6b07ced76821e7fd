# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The log of building perf.

set -o pipefail
bash -eu "$RECIPES/perf.sh" 2>&1 | tee "$OUT/report"
rm "$OUT/perf" "$OUT/tips.txt"
