# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# All that gcc's W=1 and sparse say. Arguments: the configuration's key, then the objects.

# shellcheck source=kbuild.sh
. "$RECIPES/kbuild.sh"

objects=build-lint
configure_once "$1"
shift
# With other flags than the objects, all that "prepare" makes would be made twice each time.
flags=(W=1 KCFLAGS="-Wno-error -ftrack-macro-expansion=0")
kbuild "${flags[@]}" prepare
(cd "$objects" && rm -f "$@")
kbuild "${flags[@]}" C=1 CHECK="bash $IN/sparse" --output-sync "$@" 2>&1 | tee "$OUT/report"
test "${PIPESTATUS[0]}" = 0
# kbuild only warns if it cannot use the checker.
grep -q "CHECK .*${1%.o}.c" "$OUT/report"
