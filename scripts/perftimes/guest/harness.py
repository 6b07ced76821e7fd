# SPDX-License-Identifier: GPL-2.0
"""Run programs built on kselftest_harness.h in guests."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from perftimes.build import artefacts
from perftimes.cli import Failure
from perftimes.guest import features, machine
from perftimes.guest.results import Outcome, Result, parse_ktap

COLLECTION = "perf_events"
# Allows the cases that can leave a kernel worse off, since the guest is thrown away.
DISRUPTIVE = ("env", "PERF_TIME_DISRUPTIVE=1")
KUNIT_SUITE = "perf_time"
KUNIT_RESULTS = ("cat", f"/sys/kernel/debug/kunit/{KUNIT_SUITE}/results")

Value = TypeVar("Value")


def in_parallel(tasks: Iterable[Callable[[], Value]]) -> Iterator[Value]:
    """Yield the tasks' values in order. A guest keeps one core busy."""
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        for future in [pool.submit(task) for task in tasks]:
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def capture(job: machine.Job) -> tuple[int, str, str]:
    """Return the command's status and output, and what went wrong with the guest."""
    printed = io.BytesIO()
    status, trouble = 0, ""
    try:
        status = machine.run(job, printed, printed)
    except machine.GuestFailure as failure:
        trouble = str(failure)
    return status, printed.getvalue().decode(errors="replace"), trouble


def run_program(name: str, job: machine.Job, unwrap: Callable[[str], str] = str) -> list[Result]:
    status, printed, trouble = capture(job)
    results = parse_ktap(name, unwrap(printed), trouble)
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
    expect = features.variable("TIME_MODEL_EXPECT", job)
    command = [*DISRUPTIVE, expect, "run_kselftest.sh", "--test", f"{COLLECTION}:{program}"]
    return run_program(program, replace(job, command=command), _nested_output)


def split_kselftests(programs: Sequence[str], printed: str, trouble: str) -> list[Result]:
    """Judge each program by its own part of the output of run_kselftest.sh."""
    _, *parts = re.split(rf"(?m)^# selftests: {COLLECTION}: (\S+)\n", printed)
    outputs = dict(zip(parts[::2], parts[1::2], strict=True))
    results = [Result("guest", Outcome.FAIL, trouble)] if trouble else []
    for program in programs:
        own = parse_ktap(program, _nested_output(outputs.get(program, "")))
        verdict = re.search(r"(?m)^not ok .*", outputs.get(program, ""))
        if verdict and all(result.outcome != Outcome.FAIL for result in own):
            own.append(Result(program, Outcome.FAIL, verdict[0]))
        results += own
    return results


def run_kselftests(programs: Sequence[str], job: machine.Job) -> list[Result]:
    """Run them all in one guest, for a kernel that is slow to boot."""
    command = [*DISRUPTIVE, "run_kselftest.sh"]
    for program in programs:
        command += ["--test", f"{COLLECTION}:{program}"]
    _, printed, trouble = capture(replace(job, command=command))
    return split_kselftests(programs, printed, trouble)


def kunit_cases(text: str) -> str:
    """A suite's own results are indented."""
    return "\n".join(re.findall(r"(?m)^    (.*)", text))


def parse_case_list(text: str) -> list[str]:
    """Read the harness's -l: for each fixture, a column of variants beside a column of tests."""
    cases = []
    for block in re.split(r"(?m)^(?:-{20,}|# FIXTURE.*)\n", text)[1:]:
        columns: list[list[str]] = [[], [], []]
        for line in block.splitlines():
            rest = line
            # A long name pushes the later columns to the right.
            for column, width in zip(columns, (20, 25, 0), strict=True):
                name = rest.partition(" ")[0]
                column.extend([name] if name else [])
                rest = rest[max(len(name), width) + 1 :]
        fixture, variants, tests = columns
        cases += [
            ".".join(filter(None, [*fixture, variant, test]))
            for variant in variants or [""]
            for test in tests
        ]
    return cases


def list_cases(program: str) -> list[str]:
    return parse_case_list(capture(machine.Job([program, "-l"]))[1])
