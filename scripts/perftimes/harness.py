# SPDX-License-Identifier: GPL-2.0
"""Run programs built on kselftest_harness.h, each in a fresh guest."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from . import artefacts, machine
from .cli import Failure
from .results import Outcome, Result, parse_ktap

COLLECTION = "perf_events"
# Allows the cases that can leave a kernel worse off, since the guest is thrown away.
DISRUPTIVE = ("env", "PERF_TIME_DISRUPTIVE=1")

Value = TypeVar("Value")


def in_parallel(tasks: Iterable[Callable[[], Value]]) -> Iterator[Value]:
    """Yield the tasks' values in order. A guest keeps one core busy."""
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        for future in [pool.submit(task) for task in tasks]:
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_program(name: str, job: machine.Job, unwrap: Callable[[str], str] = str) -> list[Result]:
    printed = io.BytesIO()
    status, trouble = 0, ""
    try:
        status = machine.run(job, printed, printed)
    except machine.GuestFailure as failure:
        trouble = str(failure)
    results = parse_ktap(name, unwrap(printed.getvalue().decode(errors="replace")), trouble)
    if status and all(result.outcome != Outcome.FAIL for result in results):
        results.append(Result(name, Outcome.FAIL, f"it exited with status {status}"))
    return results


def kselftest_programs() -> list[str]:
    entries = (artefacts.selftests() / "kselftest-list.txt").read_text().split()
    if not entries:
        raise Failure("the selftests' makefile lists no programs")
    return [entry.removeprefix(f"{COLLECTION}:") for entry in entries]


def _nested_output(text: str) -> str:
    """run_kselftest.sh reports on the program as a whole, and quotes its output as comments."""
    return "\n".join(re.findall(r"(?m)^# (.*)", text))


def run_kselftest(program: str, job: machine.Job) -> list[Result]:
    command = [*DISRUPTIVE, "run_kselftest.sh", "--test", f"{COLLECTION}:{program}"]
    return run_program(program, replace(job, command=command), _nested_output)
