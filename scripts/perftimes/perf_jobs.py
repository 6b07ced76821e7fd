# SPDX-License-Identifier: GPL-2.0
"""Jobs for real perf whose true answers are known. make run shows them; make test checks them."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from . import artefacts, machine
from .cli import CHECKOUT

# What the programs in tests/perf/ execute in user mode.
LOOP_INSTRUCTIONS = 100_000_000
THREADS = 4
THREAD_INSTRUCTIONS = 10_000_000
# Each of two emulated CPUs takes two nanoseconds over an instruction, which is one cycle.
CPUS = 2
LOOP_MILLISECONDS = LOOP_INSTRUCTIONS * CPUS / 1e6
SAMPLE_PERIOD = 3_000_000
EIGHT_EVENTS = ",".join(["instructions:u"] * 8)

# Allows for the kernel, a shell or perf itself running beside the workload.
OVERHEAD = 0.02
# Allows also for the error in scaling a count that was multiplexed.
SCALED = 0.05

# A number, or what perf gave instead.
Answer = float | str


@dataclass(frozen=True)
class Figure:
    label: str
    truth: float
    tolerance: float = 0

    def agrees(self, answer: Answer) -> bool:
        return (
            not isinstance(answer, str) and abs(answer - self.truth) <= self.truth * self.tolerance
        )


@dataclass(frozen=True)
class PerfJob:
    name: str
    title: str
    script: str
    figures: Sequence[Figure]
    # Finds an answer for each figure in the script's output.
    read: Callable[[str], Sequence[Answer]]


@dataclass(frozen=True)
class Run:
    job: PerfJob
    answers: Sequence[Answer]
    printed: str


def _stat_rows(text: str) -> list[list[str]]:
    return [line.split(",") for line in re.findall(r"(?m)^(?:[\d.]+|<[a-z ]+>),.*", text)]


def _counts(text: str) -> list[Answer]:
    return [row[0] if row[0].startswith("<") else float(row[0]) for row in _stat_rows(text)]


def _extremes_of_eight(text: str) -> list[Answer]:
    counts = _counts(text)
    numbers = [count for count in counts if not isinstance(count, str)]
    return [min(numbers), max(numbers)] if len(numbers) == 8 else [f"{len(numbers)} of 8"] * 2


def _cgroup_counts_and_times(text: str) -> list[Answer]:
    return [*_counts(text), *(int(row[4]) / 1e6 for row in _stat_rows(text))]


def _group_samples(text: str) -> list[Answer]:
    cycles, instructions = (
        [int(period) for period in re.findall(rf"(?m)^ *(\d+) +{event}:", text)]
        for event in ("cycles", "instructions")
    )
    return [len(cycles), sum(cycles), sum(instructions)]


def _thread_counts(text: str) -> list[Answer]:
    reported = dict(re.findall(r"(?m)^ *\d+ +(\d+) +(\d+) *$", text))
    counts = [int(reported.get(tid, 0)) for tid in re.findall(r"(?m)^thread (\d+)", text)]
    return [sum(count > 0 for count in counts), sum(counts)]


def _scaled(truth: int) -> list[Figure]:
    return [Figure(f"{end} of the 8 estimates", truth, SCALED) for end in ("lowest", "highest")]


SAMPLES = LOOP_INSTRUCTIONS // SAMPLE_PERIOD
JOBS = (
    PerfJob(
        "exact_count",
        "perf stat -e instructions:u",
        "perf stat -x, -e instructions:u loop",
        [Figure("instructions", LOOP_INSTRUCTIONS)],
        _counts,
    ),
    PerfJob(
        "mixed_group",
        "A mixed group: perf stat -e '{task-clock,instructions:u}'",
        "perf stat -x, -e '{task-clock,instructions:u}' loop",
        [
            Figure("task-clock, ms", LOOP_MILLISECONDS, OVERHEAD),
            Figure("instructions", LOOP_INSTRUCTIONS),
        ],
        _counts,
    ),
    PerfJob(
        "multiplexed",
        "More events than counters: perf stat with 8 x instructions:u",
        f"perf stat -x, -e {EIGHT_EVENTS} loop",
        _scaled(LOOP_INSTRUCTIONS),
        _extremes_of_eight,
    ),
    PerfJob(
        "multiplexed_threads",
        "The same, on short threads",
        f"taskset 1 perf stat -x, -e {EIGHT_EVENTS} threads",
        _scaled(THREADS * THREAD_INSTRUCTIONS),
        _extremes_of_eight,
    ),
    PerfJob(
        "multiplexed_cgroup",
        "The same, on a cgroup: -a -G /",
        f"sleep 1; perf stat -x, -a -e {EIGHT_EVENTS} -G / loop",
        _scaled(LOOP_INSTRUCTIONS),
        _extremes_of_eight,
    ),
    PerfJob(
        "root_cgroup",
        "The root cgroup: perf stat -a -e cycles,instructions -G /",
        "sleep 1; perf stat -x, -a -e cycles,instructions -G / loop",
        [
            Figure("cycles", LOOP_INSTRUCTIONS, OVERHEAD),
            Figure("instructions", LOOP_INSTRUCTIONS, OVERHEAD),
            # The idle task is in the root cgroup, so its clock runs on every CPU.
            Figure("cycles' time, ms", LOOP_MILLISECONDS * CPUS, OVERHEAD),
            Figure("instructions' time, ms", LOOP_MILLISECONDS * CPUS, OVERHEAD),
        ],
        _cgroup_counts_and_times,
    ),
    PerfJob(
        "new_cgroup",
        "A new cgroup, with no controller enabled: perf stat -a -e instructions:u -G job",
        "mkdir /sys/fs/cgroup/job; perf stat -x, -a -e instructions:u -G job "
        "sh -c 'echo 0 >/sys/fs/cgroup/job/cgroup.procs; exec loop'",
        [
            Figure("instructions", LOOP_INSTRUCTIONS, OVERHEAD),
            Figure("time, ms", LOOP_MILLISECONDS, OVERHEAD),
        ],
        _cgroup_counts_and_times,
    ),
    # On one CPU, a parent and its child swap their contexts at every switch.
    PerfJob(
        "children",
        "Children that exec and exit: perf stat -e instructions:u sh -c '...'",
        """taskset 1 perf stat -x, -e instructions:u sh -c 'loop; sh -c "loop; loop"; true'""",
        [Figure("instructions", 3 * LOOP_INSTRUCTIONS, OVERHEAD)],
        _counts,
    ),
    PerfJob(
        "group_samples",
        f"Group samples: perf record -e '{{cycles,instructions}}:S' -c {SAMPLE_PERIOD}",
        f"taskset 1 perf record -o data -e '{{cycles,instructions}}:S' -c {SAMPLE_PERIOD} loop; "
        "perf script -i data -F period,event",
        [
            Figure("samples", SAMPLES),
            Figure("cycles in them", SAMPLES * SAMPLE_PERIOD, 0.0001),
            Figure("instructions in them", SAMPLES * SAMPLE_PERIOD, 0.0001),
        ],
        _group_samples,
    ),
    PerfJob(
        "per_thread_counts",
        "Counts per thread: perf record -s, perf report -T",
        "taskset 1 perf record -o data -s -e instructions:u threads; "
        "perf report -i data -T --stdio",
        [
            Figure("threads", THREADS),
            Figure("their instructions", THREADS * THREAD_INSTRUCTIONS, 0.001),
        ],
        _thread_counts,
    ),
)


def workloads() -> list[Path]:
    return [
        artefacts.guest_program(CHECKOUT / "tests/perf" / name) for name in ("loop.S", "threads.c")
    ]


def run(guest: machine.Job) -> list[Run]:
    """Run every job, in one guest."""
    script = "".join(f"echo '=== job'; sh -e 2>&1 <<'END'\n{job.script}\nEND\n" for job in JOBS)
    printed = io.BytesIO()
    guest = replace(guest, command=["sh", "-c", script], cpus=CPUS, add=workloads())
    machine.run(guest, printed, printed)
    outputs = printed.getvalue().decode(errors="replace").split("=== job\n")[1:]
    runs = []
    for job, text in zip(JOBS, outputs, strict=True):
        answers = job.read(text)
        complete = len(answers) == len(job.figures)
        runs.append(Run(job, answers if complete else ["perf failed"] * len(job.figures), text))
    return runs


def show(answer: Answer) -> str:
    return answer if isinstance(answer, str) else f"{answer:,.0f}"
