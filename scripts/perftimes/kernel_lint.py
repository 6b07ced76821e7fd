# SPDX-License-Identifier: GPL-2.0
"""sparse and W=1 on the kernel files that the series touches, for the lines that it adds."""

import posixpath
import re
import shlex

from . import artefacts, builder, store
from .cli import CHECKOUT
from .patch import split_diff
from .upstream import LINUX

# Also stands in for the headers that the series touches.
CORE = "kernel/events/core.c"
DIAGNOSTIC = re.compile(r"(?:Warning: )?(?:\.\./|\./)*(?P<path>[\w./-]+):(?P<line>\d+)[: ]")


def added_lines(diff: str) -> dict[str, set[int]]:
    """Read a diff that has no context lines."""
    added: dict[str, set[int]] = {}
    for part in split_diff(diff):
        for start, count in re.findall(r"(?m)^@@ \S+ \+(\d+),?(\d*) @@", part):
            lines = added.setdefault(part.split("\n", 1)[0].rsplit(" b/", 1)[-1], set())
            lines.update(range(int(start), int(start) + int(count or 1)))
    return added


def on_lines(report: str, lines: dict[str, set[int]]) -> list[str]:
    kept = [
        text
        for text in report.splitlines()
        if (place := DIAGNOSTIC.match(text))
        and int(place["line"]) in lines.get(posixpath.normpath(place["path"]), ())
        and ": note: " not in text
    ]
    return list(dict.fromkeys(kept))


def findings() -> list[str]:
    source = builder.patched(LINUX)
    diff = store.repository(LINUX)("diff-tree", "-r", "-p", "-U0", source.base, source.head)
    added = added_lines(diff)
    included = re.findall(r'(?m)^\+#include "(.*\.c)"', diff)
    objects = [
        path.removesuffix(".c") + ".o"
        for path in sorted({CORE, *added})
        if path.endswith(".c")
        and re.match(artefacts.KERNEL_PATHS, path)
        and posixpath.basename(path) not in included
    ]
    script = f"""{artefacts.configure_kernel("build-lint")}
kbuild prepare
(cd build-lint && rm -f {shlex.join(objects)})
kbuild W=1 C=1 CHECK="bash $IN/sparse" KCFLAGS="-Wno-error -ftrack-macro-expansion=0" \
    --output-sync {shlex.join(objects)} 2>&1 | tee "$OUT/report"
test "${{PIPESTATUS[0]}}" = 0
# kbuild only warns if it cannot use the checker.
grep -q 'CHECK .*{CORE}' "$OUT/report"
"""
    inputs = artefacts.kernel_config() | {"sparse": (CHECKOUT / "scripts/sparse").read_bytes()}
    recipe = builder.Recipe("lint", script, artefacts.KERNEL_PATHS, inputs)
    report = builder.build(recipe, source, "the touched files with sparse and W=1") / "report"
    return on_lines(report.read_text("utf-8", "replace"), added)
