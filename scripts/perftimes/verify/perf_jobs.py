# SPDX-License-Identifier: GPL-2.0
"""Jobs for real perf whose true answers are known. make run shows them; make test checks them."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from perftimes.build import artefacts, builder
from perftimes.cli import CHECKOUT
from perftimes.guest import machine
from perftimes.queue.upstream import LINUX

# What the programs in tests/perf/ execute in user mode.
LOOP_INSTRUCTIONS = 100_000_000
THREADS = 4
THREAD_INSTRUCTIONS = 10_000_000
INSTRUCTIONS_PER_CPU = 60_000_000
# Each of two emulated CPUs takes two nanoseconds over an instruction, which is one cycle.
CPUS = 2
LOOP_MILLISECONDS = LOOP_INSTRUCTIONS * CPUS / 1e6
SAMPLE_PERIOD = 3_000_000
# The emulated PMUs ignore config2, but events that differ in it share no counter.
EIGHT_EVENTS = ",".join(f"instructions/config2={i}/u" for i in range(8))
SIXTEEN_ON_ATOM = ",".join(f"cpu_atom/instructions,config2={i}/u" for i in range(16))
AGENTS = 8

# Allows for the kernel, a shell or perf itself running beside the workload.
OVERHEAD = 0.02
# Allows also for the error in scaling a count that was multiplexed.
SCALED = 0.05
# Allows for the instructions that take a workload to its CPU.
MIGRATION = 0.000001

# A number, or what perf gave instead.
Answer = float | str


@dataclass(frozen=True)
class Figure:
    label: str
    truth: Answer
    tolerance: float = 0

    def agrees(self, answer: Answer) -> bool:
        if isinstance(answer, str) or isinstance(self.truth, str):
            return answer == self.truth
        return abs(answer - self.truth) <= self.truth * self.tolerance


@dataclass(frozen=True)
class PerfJob:
    name: str
    title: str
    script: str
    figures: Sequence[Figure]
    # Finds an answer for each figure in the script's output.
    read: Callable[[str], Sequence[Answer]]
    pmus: Sequence[str] = ("intel", "amd")
    # Matches a line of output that is worth showing as it is.
    quote: str = ""


@dataclass(frozen=True)
class Run:
    job: PerfJob
    answers: Sequence[Answer]
    printed: str

    def quotes(self) -> list[str]:
        return re.findall(self.job.quote, self.printed)[:1] if self.job.quote else []


def _stat_rows(text: str) -> list[list[str]]:
    return [line.split(",") for line in re.findall(r"(?m)^(?:[\d.]+|<[a-z ]+>),.*", text)]


def _counts(text: str) -> list[Answer]:
    return [row[0] if row[0].startswith("<") else float(row[0]) for row in _stat_rows(text)]


def _extremes(events: int) -> Callable[[str], list[Answer]]:
    def read(text: str) -> list[Answer]:
        numbers = [count for count in _counts(text) if not isinstance(count, str)]
        if len(numbers) != events:
            return [f"{len(numbers)} of {events}"] * 2
        return [min(numbers), max(numbers)]

    return read


def _agents(text: str) -> list[Answer]:
    counts = _counts(text)
    numbers = [count for count in counts if not isinstance(count, str)] or [0]
    shares = [float(row[4]) for row in _stat_rows(text)] or [0]
    counted = sum(count != "<not counted>" for count in counts)
    return [counted, min(shares), min(numbers), max(numbers)]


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


def _core_types(text: str) -> list[Answer]:
    counts = {
        row[2].partition("/")[0]: count
        for row, count in zip(_stat_rows(text), _counts(text), strict=True)
    }
    return [counts[pmu] for pmu in ("cpu_core", "cpu_atom") if pmu in counts]


def _core_types_and_scaling(text: str) -> list[Answer]:
    counts = _core_types(text)
    total = sum(count for count in counts if not isinstance(count, str))
    return [*counts, total, sum(row[4] != "100.00" for row in _stat_rows(text))]


def _names(cause: str) -> Callable[[str], list[Answer]]:
    return lambda text: ["yes" if cause in text else "no"]


def _scaled(truth: int, events: int = 8) -> list[Figure]:
    ends = "lowest", "highest"
    return [Figure(f"{end} of the {events} estimates", truth, SCALED) for end in ends]


SAMPLES = LOOP_INSTRUCTIONS // SAMPLE_PERIOD
# Any perf can run these.
FIXES = (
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
        "More events than counters: perf stat with 8 that count instructions:u",
        f"perf stat -x, -e {EIGHT_EVENTS} loop",
        _scaled(LOOP_INSTRUCTIONS),
        _extremes(8),
    ),
    PerfJob(
        "multiplexed_threads",
        "The same, on short threads",
        f"taskset 1 perf stat -x, -e {EIGHT_EVENTS} threads",
        _scaled(THREADS * THREAD_INSTRUCTIONS),
        _extremes(8),
    ),
    PerfJob(
        "multiplexed_cgroup",
        "The same, on a cgroup: -a -G /",
        f"sleep 1; perf stat -x, -a -e {EIGHT_EVENTS} -G / loop",
        _scaled(LOOP_INSTRUCTIONS),
        _extremes(8),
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

# Any perf can run this too, but the backport shares no counters.
SHARING = PerfJob(
    "agents",
    f"{AGENTS} agents at once: perf stat -e cycles:u,instructions:u, with -C 0 or -p",
    f"""mkfifo go; taskset 1 sh -c 'read -r line <go; exec loop' & job=$!
    for i in $(seq {AGENTS // 2}); do for scope in '-C 0' "-p $job"; do
        taskset 2 perf stat -x, -o "agent $i $scope" $scope -e cycles:u,instructions:u sleep 4 &
    done; done
    sleep 2; echo >go; wait; cat agent*""",
    [
        Figure("events that counted", 2 * AGENTS),
        Figure("least time counting, %", 100),
        Figure("lowest estimate", LOOP_INSTRUCTIONS, OVERHEAD),
        Figure("highest estimate", LOOP_INSTRUCTIONS, OVERHEAD),
    ],
    _agents,
)

# These need the series' perf, which uses the new ABI.
NEW_ABI = (
    PerfJob(
        "bound_to_cpu",
        "Half of the work is on CPU 0: perf stat -e instructions/cpu=0/u",
        "perf stat -x, -e instructions/cpu=0/u migrate",
        [Figure("instructions", INSTRUCTIONS_PER_CPU, MIGRATION)],
        _counts,
    ),
    PerfJob(
        "refused_group",
        "A refused open: perf stat with a group of 8 x instructions:u",
        f"perf stat -e '{{{EIGHT_EVENTS}}}' true",
        [Figure("perf names the cause", "yes")],
        _names("does not fit the PMU's counters"),
        quote=r"The kernel refused.*|<not supported> +\S+",
    ),
    PerfJob(
        "held_counters",
        "Another program has pinned every counter: perf stat -e branches:u",
        "job hold 0 taskset 1 perf stat -e branches:u loop",
        [Figure("perf names the cause", "yes")],
        _names("pinned events hold the counters"),
        quote=r"<not counted> +\S+(?: +# .*')?",
    ),
    # The last on its machine: a v1 hierarchy with a child outlives its mount, and keeps perf_event.
    PerfJob(
        "refused_cgroup",
        "A refused open: perf record -G on a hierarchy without the perf_event controller",
        "mkdir v1; mount -t cgroup -o perf_event none v1; mkdir v1/child; umount v1; "
        "perf record -o data -a -e instructions:u -G / true",
        [Figure("perf names the cause", "yes")],
        _names("without the perf_event controller"),
        quote=r"The kernel refused.*|The .* is not supported.*",
    ),
    PerfJob(
        "both_core_types",
        "Hybrid, half of the work on each core type: perf stat -e instructions:u",
        "perf stat -x, -e instructions:u migrate",
        [
            Figure("on the Core", INSTRUCTIONS_PER_CPU, MIGRATION),
            Figure("on the Atom", INSTRUCTIONS_PER_CPU, MIGRATION),
            Figure("together", 2 * INSTRUCTIONS_PER_CPU, MIGRATION),
            Figure("counts shown as scaled", 0),
        ],
        _core_types_and_scaling,
        pmus=("hybrid",),
    ),
    PerfJob(
        "one_core_type",
        "Hybrid, all of the work on the Core",
        "taskset 1 perf stat -x, -e instructions:u loop",
        [Figure("on the Core", LOOP_INSTRUCTIONS), Figure("on the Atom", 0)],
        _core_types,
        pmus=("hybrid",),
    ),
    PerfJob(
        "hybrid_multiplexed",
        "Hybrid, more events than counters: 16 x cpu_atom/instructions/u",
        f"perf stat -x, -e {SIXTEEN_ON_ATOM} migrate",
        _scaled(INSTRUCTIONS_PER_CPU, 16),
        _extremes(16),
        pmus=("hybrid",),
    ),
)

# A backport has only the fixes.
JOBS: Sequence[PerfJob] = FIXES if LINUX.is_backport else (*FIXES, SHARING, *NEW_ABI)


def pmus() -> list[str]:
    return list(dict.fromkeys(pmu for job in JOBS for pmu in job.pmus))


def workloads() -> list[Path]:
    names = "loop.S", "migrate.S", "threads.c", "job.c"
    return [artefacts.guest_program(CHECKOUT / "tests/perf" / name) for name in names]


def stock_perf() -> Path:
    return builder.build(artefacts.PERF, builder.stock(LINUX), "the stock perf") / "perf"


def run(guest: machine.Job, jobs: Sequence[PerfJob] = JOBS) -> list[Run]:
    """Run the jobs that are for the guest's PMU, in one boot."""
    jobs = [job for job in jobs if guest.pmu in job.pmus]
    script = "".join(f"echo '=== job'; sh -e 2>&1 <<'END'\n{job.script}\nEND\n" for job in jobs)
    printed = io.BytesIO()
    add = [*guest.add, *workloads()]
    guest = replace(guest, command=["sh", "-c", script], cpus=CPUS, add=add)
    machine.run(guest, printed, printed)
    outputs = printed.getvalue().decode(errors="replace").split("=== job\n")[1:]
    runs = []
    for job, text in zip(jobs, outputs, strict=True):
        answers = job.read(text)
        complete = len(answers) == len(job.figures)
        runs.append(Run(job, answers if complete else ["perf failed"] * len(job.figures), text))
    return runs


def show(answer: Answer) -> str:
    return answer if isinstance(answer, str) else f"{answer:,.0f}"
