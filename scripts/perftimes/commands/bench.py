# SPDX-License-Identifier: GPL-2.0
"""Fail if the patched kernel costs more than stock or misses a target, and draw docs/cost.svg.

ONLY= picks the rows and reports that start with one of its words. KERNEL= names an image to take
the patched kernel's place, and leaves out the report "peer". With either, nothing is drawn.
"""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from perftimes import cache, cli, packages
from perftimes.build import artefacts, custom
from perftimes.guest import harness, machine
from perftimes.process import output
from perftimes.queue.upstream import LINUX
from perftimes.verify import costs, perf_jobs, targets
from perftimes.verify.costs import Rows

BENCH = cli.CHECKOUT / "bench"
KERNEL_ARGUMENTS = ("maxcpus=1", "rcutree.use_softirq=0")
# In seconds. A run takes under a minute of CPU time, but far longer on a busy host.
TIMEOUT = 3600
# Each has a boot of its own, and figures whose names start with its own.
REPORTS = ("agents", "wait", "perf", "peer")
WAIT_CPUS = 4
# Other names that ONLY takes for rows of the sweep.
ALIASES = {
    "open_task_sw": "open_sw",
    "open_task_hw": "open_hw",
    "read_one_sw": "read_sw",
    "read_one_hw": "read_hw",
    "close_cpu_time_sw": "close_sw",
    "close_wall_time_sw": "close_sw",
    "switch_clones_sw": "switch_inherit_sw",
    "cgroup_lopsided_hw": "switch_cgroup_hw",
}


def prefixes_for(word: str) -> tuple[str, ...]:
    return word, *(row for alias, row in ALIASES.items() if alias.startswith(word))


def reports_for(prefixes: list[str]) -> list[str]:
    return [
        name
        for name in REPORTS
        if not prefixes or any(name.startswith(one) or one.startswith(name) for one in prefixes)
    ]


def row_prefixes(prefixes: list[str]) -> list[str]:
    """Leave out those that only a report can match, and add the row that others need."""
    rows = [prefix for prefix in prefixes if not prefix.startswith(REPORTS)]
    needs_bare = any(name.startswith(tuple(rows)) for name in targets.ABOVE_BARE)
    return sorted({*rows, targets.BARE}) if needs_bare else rows


def job_for(image: Path, mode: str, prefixes: list[str]) -> machine.Job:
    program = artefacts.guest_program(BENCH)
    command = [program.name, mode, *prefixes]
    return machine.Job(
        command, str(image), append=KERNEL_ARGUMENTS, add=[program], timeout=TIMEOUT, steady=False
    )


def boot(job: machine.Job) -> str:
    status, printed, trouble = harness.capture(job)
    if status or trouble:
        last = "\n".join(printed.splitlines()[-3:])
        raise cli.Failure(f"'{' '.join(job.command)}' failed on {job.kernel}:\n{last}\n{trouble}")
    return printed


def measure(image: Path, mode: str, prefixes: list[str]) -> Rows:
    return costs.parse(boot(job_for(image, mode, prefixes)))


def _cache_entry(job: machine.Job) -> Path:
    files = [Path(job.kernel), artefacts.emulator(), artefacts.init(), *job.add]
    files += job.files.values()
    contents = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
    return cache.directory("artefacts") / f"costs-{cache.key(contents, job.command, job.append)}"


def boot_once(job: machine.Job) -> str:
    """Like boot(), but keep the output for as long as the guest's files stay the same."""

    def fill(draft: Path, _lock: int) -> None:
        (draft / "rows").write_text(boot(job))

    entry = _cache_entry(job)
    cache.once(entry, f"costs-{job.command[1]}", fill)
    return (entry / "rows").read_text()


def measure_once(image: Path, mode: str, prefixes: list[str]) -> Rows:
    """Like measure(), but from the cache, where a run of all rows serves for any."""
    whole = job_for(image, mode, [])
    job = whole if _cache_entry(whole).exists() else job_for(image, mode, prefixes)
    rows = costs.parse(boot_once(job))
    return {name: row for name, row in rows.items() if name.startswith((*prefixes,) or "")}


def report_job(name: str, image: Path) -> machine.Job:
    job = job_for(image, name, [])
    return replace(job, cpus=WAIT_CPUS, append=(), steady=True) if name == "wait" else job


def measure_reports(names: list[str], baseline: Path, candidate: Path) -> list[targets.Figures]:
    """Return stock's figures and the candidate's. The peer runs only on the patched kernel."""
    stock, patched = [], []
    for name in names:
        if name == "peer":
            patched.append(report_job(name, custom.kernel("patched", btf=True)))
            continue
        files = {"usr/local/bin/perf": perf_jobs.stock_perf()} if name == "perf" else {}
        stock.append(replace(report_job(name, baseline), files=files))
        patched.append(report_job(name, candidate))
    tasks = [*(partial(boot_once, job) for job in stock), *(partial(boot, job) for job in patched)]
    printed = list(harness.in_parallel(tasks))
    return [targets.parse("".join(part)) for part in (printed[: len(stock)], printed[len(stock) :])]


def _cost(rows: Rows, name: str, n: int) -> str:
    return f"{rows[name][n].cost:,}" if n in rows.get(name, {}) else ""


def print_table(stock: Rows, patched: Rows, *more: Rows) -> None:
    layout = "{:<33}{:>4}{:>12}{:>12}{:>7}{:>10}{:>12}{:>7}{:>8}"
    print(f"{'':<37}{'emulated guest instructions per operation':^53}{'PMU MSR writes':>15}")
    titles = "row N stock patched ratio settled eligible stock patched"
    print(layout.format(*titles.split()))
    for name, row in stock.items():
        for n, theirs in row.items():
            ours = patched[name][n]
            ratios = f"{ours.cost / theirs.cost:.2f}", f"{ours.settled / theirs.settled:.2f}"
            cells = [_cost(rows, name, n) for rows in (stock, patched, *more)]
            print(layout.format(name, n, *cells[:2], *ratios, *cells[2:]).rstrip())


def print_figures(
    stock: Mapping[str, int], patched: Mapping[str, int], limits: Mapping[str, float]
) -> None:
    layout = "{:<33}{:>4}{:>18}{:>12}{:>12}"
    print("", layout.format("figure", "N", "stock", "patched", "target"), sep="\n")
    for name in patched:
        cells = (f"{one[name]:,.0f}" if name in one else "" for one in (stock, patched, limits))
        print(layout.format(*name.split(":"), *cells).rstrip())


def draw(stock: Rows, patched: Rows) -> None:
    lines = (
        f"{name} {n} {figures.cost} {patched[name][n].cost}\n"
        for name, row in stock.items()
        for n, figures in row.items()
    )
    with cache.scratch() as work:
        (work / "costs").write_text("".join(lines))
        picture = output("gnuplot", BENCH / "cost.gnuplot", cwd=work)
    (cli.CHECKOUT / "docs/cost.svg").write_text(picture)


def measure_rows(prefixes: list[str], baseline: Path, candidate: Path) -> list[Rows]:
    """Return the instructions on stock, patched and with eligible_time, then both MSR writes."""
    tasks = [
        partial(measure_once, baseline, "instructions", prefixes),
        partial(measure, candidate, "instructions", prefixes),
        partial(measure, candidate, "eligible", prefixes),
        partial(measure_once, baseline, "msrs", prefixes),
        partial(measure, candidate, "msrs", prefixes),
    ]
    return list(harness.in_parallel(tasks))


def main(_options: cli.Options) -> int:
    if LINUX.is_backport:
        raise cli.Failure("the backport has neither the optimisations nor attr.eligible_time")
    excuses = costs.read_excuses(BENCH / "excuses")
    goals = targets.read(BENCH / "targets")
    prefixes = sorted({prefix for word in cli.only() for prefix in prefixes_for(word)})
    own_kernel = bool(os.environ.get("KERNEL"))
    reports = [name for name in reports_for(prefixes) if name != "peer" or not own_kernel]
    complete = not prefixes and not own_kernel
    if complete:
        packages.require("gnuplot-nox")
    candidate = custom.candidate_kernel()
    artefacts.prepare_guests("stock")
    artefacts.guest_program(BENCH)
    baseline = artefacts.kernel("stock")

    cli.say("Measuring")
    tables: list[Rows] = [{}] * 5
    if not prefixes or row_prefixes(prefixes):
        tables = measure_rows(row_prefixes(prefixes), baseline, candidate)
    stock, patched, eligible, stock_msrs, patched_msrs = tables
    stock_figures, figures = measure_reports(reports, baseline, candidate)
    for word in cli.only():
        if not any(name.startswith(prefixes_for(word)) for name in (*stock, *figures)):
            raise cli.Failure(f"ONLY: no row starts with '{word}'; see docs/performance.md")
    if stock and not eligible and not own_kernel:
        raise cli.Failure("the patched kernel refuses attr.eligible_time")
    stock_figures |= targets.from_rows(stock, stock_msrs)
    figures |= targets.from_rows(patched, patched_msrs)

    found = costs.breaches(stock, patched, eligible)
    verdict = costs.judge(found, excuses, stock, complete=not prefixes)
    failures = verdict.failures + targets.judge(goals, figures, complete)
    if stock:
        print_table(stock, patched, eligible, stock_msrs, patched_msrs)
    if figures:
        print_figures(stock_figures, figures, targets.limits(goals, figures))
    print(
        "",
        *(f"excused: {text}" for text in verdict.excused),
        *(f"FAIL {text}" for text in failures),
        f"{len(stock)} rows, {sum(map(len, stock.values())) + len(figures)} figures: "
        f"{len(failures)} failed, {len(verdict.excused)} excused",
        sep="\n",
    )
    if complete:
        draw(stock, patched)
    return 1 if failures else 0


COMMAND = cli.Command(__doc__, main)
