# SPDX-License-Identifier: GPL-2.0
"""The fixed limits that the benchmark holds some figures to, whatever stock gives."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from perftimes import lists
from perftimes.cli import Failure
from perftimes.verify.costs import Rows

# Values by "NAME:N".
Figures = dict[str, int]

# What these rows cost beyond the row without events is a figure, ROW_added.
BARE = "cgroup_bare"
ABOVE_BARE = ("cgroup_usual", "cgroup_nested", "cgroup_sw")
# The MSR writes of these rows are a figure, ROW_msrs.
WITH_MSRS = ("cgroup_usual", "cgroup_nested", "switch_pairs")


@dataclass(frozen=True)
class Target:
    pattern: str
    most: float
    # If not empty, the limit is a multiple of this figure.
    of: str = ""

    def limit(self, figures: Mapping[str, int]) -> float:
        if self.of and self.of not in figures:
            raise Failure(f"the target for {self.pattern} needs {self.of}, which is not a figure")
        return self.most * figures[self.of] if self.of else self.most


def read(file: Path) -> list[Target]:
    found = []
    for pattern, limit in lists.read_rows(file, "FIGURE LIMIT"):
        if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?)(?:\*(\w+:\d+))?", limit)):
            raise Failure(f"{file}: the limit {limit!r} is not NUMBER or NUMBER*NAME:N")
        found.append(Target(pattern, float(parts[1]), parts[2] or ""))
    return found


def parse(printed: str) -> Figures:
    figures = {}
    for line in printed.splitlines():
        if not (parts := re.fullmatch(r"(\w+) (\d+) (-?\d+)", line)):
            raise Failure(f"the benchmark printed {line!r}, not a figure's name and two numbers")
        figures[f"{parts[1]}:{parts[2]}"] = int(parts[3])
    return figures


def from_rows(instructions: Rows, msrs: Rows) -> Figures:
    added = {
        f"{name}_added:{n}": figures.cost - instructions[BARE][1].cost
        for name in ABOVE_BARE
        for n, figures in instructions.get(name, {}).items()
    }
    return added | {
        f"{name}_msrs:{n}": figures.cost
        for name in WITH_MSRS
        for n, figures in msrs.get(name, {}).items()
    }


def limits(targets: Sequence[Target], figures: Mapping[str, int]) -> dict[str, float]:
    """Return the lowest limit of each figure that has any."""
    return {
        name: min(found)
        for name in figures
        if (found := [one.limit(figures) for one in targets if fnmatchcase(name, one.pattern)])
    }


def judge(targets: Sequence[Target], figures: Mapping[str, int], complete: bool) -> list[str]:
    """Return the failures. A target without a figure is one only if the run was complete."""
    missed = [
        f"{name} is {figures[name]:,}, above its target of {limit:,.0f}"
        for name, limit in limits(targets, figures).items()
        if figures[name] > limit
    ]
    return missed + [
        f"{target.pattern} has a target, and is not a figure"
        for target in targets
        if complete and not any(fnmatchcase(name, target.pattern) for name in figures)
    ]
