# SPDX-License-Identifier: GPL-2.0
"""Compile what one step of the kernel's series changes, and find the warnings that are new."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from perftimes.build import artefacts, builder
from perftimes.build.builder import Recipe, Source
from perftimes.lint import kernel_lint
from perftimes.queue import store
from perftimes.queue.upstream import LINUX

SELFTESTS = "tools/testing/selftests/perf_events"


def _changed(old: str, new: str, pattern: str) -> list[str]:
    git = store.repository(LINUX)
    paths = git("diff-tree", "-r", "--name-only", "--diff-filter=d", old, new).splitlines()
    return [path for path in paths if re.match(pattern, path)]


def _without_places(report: str) -> dict[str, str]:
    """Key each diagnostic by what stays the same when its line moves."""
    lines = [line for line in report.splitlines() if kernel_lint.is_diagnostic(line)]
    return {re.sub(r":\d+", "", line): line for line in lines}


def _reach(path: str) -> str:
    """Return the start of the paths of the C files that a change to this file can break."""
    if path.endswith(".c"):
        return path
    if "include/" in path or "Kconfig" in path:
        return ""
    return posixpath.dirname(path)


def _kernel(parent: str, source: Source) -> Iterator[str]:
    changed = _changed(parent, source.head, artefacts.KERNEL_PATHS)
    reach = tuple(map(_reach, changed))
    touched = [kernel_lint.CORE, *kernel_lint.added_lines(source)]
    changed += [path for path in touched if path.startswith(reach)]
    # Given no target, make would build the whole kernel.
    if not (targets := kernel_lint.objects(source, changed)):
        return
    report = kernel_lint.report(source, targets)
    yield from kernel_lint.on_lines(report, kernel_lint.added_lines(source))

    # A change can also bring a warning to upstream's lines, as by removing a function's last use.
    stock, whole = builder.stock(LINUX), builder.patched(LINUX)
    everything = kernel_lint.objects(stock, [kernel_lint.CORE, *kernel_lint.added_lines(whole)])
    known = _without_places(kernel_lint.report(stock, everything))
    yield from (line for key, line in _without_places(report).items() if key not in known)


def _warnings(recipe: Recipe, source: Source, title: str) -> list[str]:
    report = builder.build(recipe, source, title) / "report"
    return report.read_text("utf-8", "replace").splitlines()


def _added_lines_in(directory: str, log: list[str], source: Source) -> list[str]:
    """The compiler names files relative to the directory in which make runs."""
    from_the_top = "\n".join(f"{directory}/{line}" for line in log)
    return kernel_lint.on_lines(from_the_top, kernel_lint.added_lines(source))


def _selftests(parent: str, source: Source) -> list[str]:
    changed = [PurePosixPath(path) for path in _changed(parent, source.head, f"{SELFTESTS}/")]
    if not changed:
        return []
    only_programs = all(str(path) == f"{SELFTESTS}/{path.stem}.c" for path in changed)
    recipe = replace(
        artefacts.SELFTESTS,
        name="commit",
        script="selftests-warnings.sh",
        workshop=kernel_lint.WORKSHOP,
        arguments=[path.stem for path in changed] if only_programs else [],
    )
    return _added_lines_in(SELFTESTS, _warnings(recipe, source, "the selftests"), source)


def _perf(parent: str, source: Source) -> list[str]:
    if not _changed(parent, source.head, artefacts.PERF.affected_by):
        return []
    # In the everyday workshop, where perf is already built. Only the log is kept.
    recipe = replace(artefacts.PERF, name="commit", script="perf-warnings.sh")
    return _added_lines_in("tools/perf", _warnings(recipe, source, "perf"), source)


def findings(parent: str, commit: str) -> list[str]:
    """Raise Failure if something does not build."""
    source = replace(builder.stock(LINUX), head=commit)
    found = [*_kernel(parent, source), *_selftests(parent, source), *_perf(parent, source)]
    return list(dict.fromkeys(found))
