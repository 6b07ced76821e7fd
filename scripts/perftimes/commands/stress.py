# SPDX-License-Identifier: GPL-2.0
"""Run the tests on the debug kernel, race calls, fail allocations and run the model at length.

ONLY= picks parts, machines by their PMU, or both, as in ONLY=model,icelake.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from perftimes import cache, cli
from perftimes.build import artefacts
from perftimes.guest import features, harness
from perftimes.guest.machine import Job
from perftimes.guest.results import Outcome, Result
from perftimes.verify import coverage, suites
from perftimes.verify.suites import Run

TIMEOUT = 3600
PMUS = ("icelake", "zen4", "intel", "amd", "hybrid", "none")
REALISTIC_MACHINES = (
    Job(pmu="icelake", cpus=4, threads=2),
    Job(pmu="icelake", cpus=4, sockets=2),
    Job(pmu="icelake", append=suites.WATCHDOG),
    suites.ZEN4,
)
MODEL_MACHINES = (
    *REALISTIC_MACHINES,
    *(Job(pmu=pmu, cpus=cpus) for pmu in ("intel", "amd") for cpus in (1, 2, 4)),
    *(Job(pmu="hybrid", cpus=cpus) for cpus in (2, 4)),
)
RACE_MACHINES = (*REALISTIC_MACHINES, Job(), Job(pmu="amd", cpus=4), Job(pmu="hybrid"))
# The machines share these. No two runs have a seed in common, nor does one with make test.
SEEDS = {"patched": range(1_000_000, 1_050_000), "debug": range(2_000_000, 2_002_000)}

sequences_run: Counter[str] = Counter()
sequences_broken: Counter[str] = Counter()


def check_config() -> list[Result]:
    """Kconfig silently drops an option whose dependencies are not met."""
    wanted = re.findall(r"(?m)^CONFIG_.*", (cli.CHECKOUT / "configs/debug.config").read_text())
    built = (artefacts.kernel("debug").parent / ".config").read_text().splitlines()
    missing = [line for line in wanted if line not in built]
    return [Result("config", Outcome.FAIL if missing else Outcome.PASS, f"it lacks {missing}")]


def is_chosen(job: Job) -> bool:
    return job.pmu in (set(cli.only()) & set(PMUS) or PMUS)


def on_debug(machines: Iterable[Job]) -> list[Job]:
    return [replace(job, kernel="debug", timeout=TIMEOUT) for job in machines if is_chosen(job)]


def guest_run(title: str, run: Callable[[Job], list[Result]], job: Job) -> Run:
    plain = suites.guest_run(title, run, job)
    return replace(plain, title=" ".join([plain.title, *job.append]))


def kunit(counts: Path) -> Iterator[Run]:
    run = partial(harness.run_program, harness.KUNIT_SUITE, unwrap=harness.kunit_cases)
    for job in on_debug([Job(harness.KUNIT_RESULTS)]):
        yield Run("the debug kernel's options", check_config)
        yield guest_run("kunit", run, coverage.collecting(job, counts))


def kselftests(counts: Path) -> Iterator[Run]:
    # The model has parts of its own.
    pairs = [pair for pair in suites.kselftest_machines() if pair[0] != "time_model"]
    machines = {plain.machine: plain for _, plain in pairs}
    for job in on_debug(sorted(machines.values(), key=lambda plain: PMUS.index(plain.pmu))):
        programs = [program for program, plain in pairs if plain.machine == job.machine]
        run = partial(harness.run_kselftests, programs)
        yield guest_run("kselftests", run, coverage.collecting(job, counts))


def vm_options(job: Job) -> str:
    options = f"--kernel {job.kernel} --pmu {job.pmu} --cpus {job.cpus}"
    options += f" --sockets {job.sockets} --threads {job.threads}"
    return " ".join([options, *(f"--append {argument}" for argument in job.append)])


def run_model(seeds: range, job: Job) -> list[Result]:
    command = [*harness.DISRUPTIVE, features.variable("TIME_MODEL_EXPECT", job), "time_model"]
    command += ["--seed", str(seeds.start), "--count", str(len(seeds))]
    status, printed, trouble = harness.capture(replace(job, command=command))
    totals = re.search(r"(?m)^# (\d+) of (\d+) sequences broken", printed)
    broken, ran = map(int, totals.groups()) if totals else (0, 0)
    sequences_run[job.kernel] += ran
    sequences_broken[job.kernel] += broken
    good = ran == len(seeds) and not (broken or status or trouble)
    replay = " ".join(["scripts/vm", vm_options(job), "--", *command])
    detail = "\n".join([replay, trouble, *printed.splitlines()[-80:]])
    return [Result("time_model", Outcome.PASS if good else Outcome.FAIL, detail)]


def model(kernel: str, counts: Path) -> Iterator[Run]:
    artefacts.kernel(kernel)
    total, shares = len(SEEDS[kernel]), len(MODEL_MACHINES)
    for number, plain in enumerate(MODEL_MACHINES):
        if not is_chosen(plain):
            continue
        seeds = SEEDS[kernel][total * number // shares : total * (number + 1) // shares]
        job = replace(plain, kernel=kernel, timeout=TIMEOUT)
        if kernel == "debug":
            job = coverage.collecting(job, counts)
        yield guest_run(f"{len(seeds)} sequences, {kernel},", partial(run_model, seeds), job)


def own_program(source: str, title: str, job: Job, *variables: str) -> Run:
    program = artefacts.guest_program(suites.TESTS / "stress" / source)
    job = replace(job, command=["env", *variables, program.name], add=[program])
    return guest_run(title, partial(harness.run_program, program.name), job)


def races(_counts: Path) -> Iterator[Run]:
    for job in on_debug(RACE_MACHINES):
        yield own_program("races", "races", job, features.variable("RACE_EXPECT", job))


def parallel_races(_counts: Path) -> Iterator[Run]:
    for job in on_debug(Job(pmu="none", cpus=cpus, icount=False) for cpus in (2, 4)):
        # A host with few cores would take hours for all the calls.
        yield own_program("races", "races in parallel", job, "RACE_SECONDS=30")


def allocations(_counts: Path) -> Iterator[Run]:
    for job in on_debug([Job(append=["kmemleak=on"])]):
        yield own_program("allocations.c", "allocations", job)


PARTS: dict[str, Callable[[Path], Iterator[Run]]] = {
    "kunit": kunit,
    "kselftests": kselftests,
    "model-debug": partial(model, "debug"),
    "races": races,
    "parallel": parallel_races,
    "allocations": allocations,
    "model": partial(model, "patched"),
}


def chosen_parts() -> list[Callable[[Path], Iterator[Run]]]:
    for word in cli.only():
        if word not in PARTS and word not in PMUS:
            raise cli.Failure(
                f"ONLY: unknown part or machine '{word}'; choose from {', '.join([*PARTS, *PMUS])}"
            )
    return [PARTS[word] for word in cli.only() if word in PARTS] or list(PARTS.values())


def main(_options: cli.Options) -> int:
    parts = chosen_parts()
    artefacts.prepare_guests(*([] if parts == [PARTS["model"]] else ["debug"]))
    with cache.scratch() as counts:
        runs = [run for part in parts for run in part(counts)]
        if not runs:
            raise cli.Failure("ONLY: none of those parts runs on any of those machines")
        status = suites.report(runs)
        for kernel, ran in sequences_run.items():
            print(f"{kernel} kernel: {sequences_broken[kernel]} of {ran} sequences broken")
        if any(counts.iterdir()):
            print(coverage.summary(counts))
    return status


COMMAND = cli.Command(__doc__, main)
