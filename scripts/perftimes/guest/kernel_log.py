# SPDX-License-Identifier: GPL-2.0
"""Keep the guests' kernel logs, and find the trouble in them."""

import os
import re
import tempfile
import time
from pathlib import Path

from perftimes import cache

LOGS_KEPT = 500
EXCERPT_LINES = 30
REPORT = re.compile(
    r"(\[[^]]*\] ?)*"
    r"(WARNING: |BUG: |kernel BUG at |Kernel panic|Oops|UBSAN: |watchdog: BUG|rcu: INFO: |"
    r"INFO: task .* blocked|unchecked MSR access|Uhhuh\. NMI|init: |Initramfs unpacking failed|"
    # KUnit's, and those of lockdep and DEBUG_LIST that come with no WARNING.
    r" *(not ok \d+ |# \S+ (EXPECTATION|ASSERTION) FAILED)|INFO: trying to register|list_\w+ corr)"
)


def create() -> Path:
    directory = cache.directory("logs")
    for old in sorted(directory.glob("vm-*.log"))[:-LOGS_KEPT]:
        old.unlink(missing_ok=True)
    prefix = time.strftime("vm-%Y%m%d-%H%M%S-", time.gmtime())
    descriptor, name = tempfile.mkstemp(".log", prefix, directory)
    os.close(descriptor)
    return Path(name)


def _lines(log: Path) -> list[str]:
    return log.read_text("utf-8", "replace").splitlines()


def _indented(lines: list[str]) -> str:
    return "".join(f"\n  {line}" for line in lines)


def first_report(log: Path) -> str:
    """Quote the start of the first panic, WARN or BUG, if there is one."""
    lines = _lines(log)
    start = next((row for row, line in enumerate(lines) if REPORT.match(line)), len(lines))
    return _indented(lines[start : start + EXCERPT_LINES])


def ending(log: Path) -> str:
    return _indented(_lines(log)[-5:])
