# SPDX-License-Identifier: GPL-2.0
"""Check the series with what others wrote: perf's and libperf's tests, and QEMU's arm64 PMU."""

import re
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from perftimes import cli, packages
from perftimes.build import artefacts, builder, cross
from perftimes.guest import harness, initramfs, machine
from perftimes.process import output
from perftimes.queue.upstream import LINUX
from perftimes.verify import suites

PMUS = ("intel", "amd", "hybrid")
PASSED = "Ok"
# The scripts that count and record, and need no Python, debug information or special PMU.
SCRIPTS = (
    "lib record.sh record_sideband.sh record_weak_term.sh stat.sh stat+csv_output.sh "
    "stat+csv_summary.sh stat+event_uniquifying.sh stat+std_output.sh test_event_open_fallback.sh"
)
# busybox lacks these, or options that the tests use. One test looks for libc in sleep's mappings.
HOST_PROGRAMS = "bash bc date find getconf grep mktemp objdump readelf rm sed sleep taskset"

UPSTREAM_TESTS = builder.Recipe(
    "witnesses", "witnesses.sh", r"tools/(?!testing/)", arguments=SCRIPTS.split()
)


def host_programs() -> dict[str, Path]:
    packages.require(packages.WITNESS)
    files: dict[str, Path] = {}
    for name in HOST_PROGRAMS.split():
        program = Path(shutil.which(name, path="/usr/bin:/bin") or name)
        libraries = re.findall(r"(/\S+) \(0x", output("ldd", program))
        files |= {f"usr/local/bin/{name}": program} | {one[1:]: Path(one) for one in libraries}
    return files | {"bin/bash": files["usr/local/bin/bash"]}


def perf_verdicts(text: str) -> dict[str, str]:
    found = re.findall(r"(?m)^ *([\d.]+): (.*?) *: (Ok|Skip|FAILED)", text)
    return {f"{number} {name}": verdict for number, name, verdict in found}


def libperf_verdicts(text: str) -> dict[str, str]:
    parts = re.findall(r"(?s)- running \S*/(\S+)\.c\.\.\.(.*?)(?=- running|\Z)", text)
    return {name: PASSED if said.strip() == "OK" else "FAILED" for name, said in parts}


@dataclass(frozen=True)
class Witness:
    name: str
    script: str
    verdicts: Callable[[str], dict[str, str]]
    pmus: tuple[str, ...] = PMUS
    btf: bool = False

    def job(self, kernel: str, pmu: str, files: dict[str, Path]) -> machine.Job:
        command = ["sh", "-c", self.script]
        return machine.Job(command, kernel, pmu, files=files, timeout=3600, btf=self.btf)


WITNESSES = (
    Witness("perf", "perf test --sequential", perf_verdicts),
    # perf record --uid filters with BPF.
    Witness(
        "perf-scripts", machine.script("witness-perf-scripts.sh"), perf_verdicts, ("intel",), True
    ),
    Witness("libperf", machine.script("witness-libperf.sh"), libperf_verdicts),
)


def hear(witness: Witness, job: machine.Job) -> dict[str, str]:
    _, printed, trouble = harness.capture(job)
    if trouble and job.kernel == "patched":
        raise cli.Failure(f"{witness.name} on {job.machine}: {trouble}")
    # A test that the user skips says nothing.
    return witness.verdicts(re.sub(r".*user override.*", "", printed))


def compare(witnesses: list[Witness]) -> int:
    """What passes on stock must pass on patched."""
    artefacts.prepare_guests(*artefacts.KERNELS)
    built = builder.build(UPSTREAM_TESTS, builder.patched(LINUX), "perf's and libperf's tests")
    files = host_programs() | initramfs.tree(built / "shell", "witness/tests/shell")
    files["usr/local/bin/libperf-tests"] = built / "libperf-tests"

    runs = [(witness, pmu) for witness in witnesses for pmu in witness.pmus]
    heard = harness.in_parallel(
        partial(hear, witness, witness.job(kernel, pmu, files))
        for witness, pmu in runs
        for kernel in ("stock", "patched")
    )
    problems = 0
    for witness, pmu in runs:
        stock, patched = next(heard), next(heard)
        print(f"{witness.name} on {pmu}")
        for kernel, verdicts in ("stock", stock), ("patched", patched):
            counts = sorted(Counter(verdicts.values()).items())
            print(f"  {kernel:<8}", ", ".join(f"{count} {verdict}" for verdict, count in counts))
        if PASSED not in stock.values():
            print("  error: nothing passed on stock, so this shows nothing")
            problems += 1
        for name in stock | patched:
            before, after = stock.get(name, "no result"), patched.get(name, "no result")
            regressed = before == PASSED != after
            problems += regressed
            if before != after or after == "FAILED":
                print(f"  {'error: ' * regressed}{name}: {before} on stock, {after} on patched")
    print(f"\n{problems} problems")
    return 1 if problems else 0


def kselftests_on_arm64() -> int:
    cross.kernel("patched")
    cross.selftests()
    cross.guest_files()
    job = machine.Job(arch="arm64", pmu="native", timeout=1800)
    return suites.report(
        [
            suites.guest_run(f"kselftest {program}", partial(harness.run_kselftest, program), job)
            for program in suites.our_kselftests()
        ]
    )


def main(_options: cli.Options) -> int:
    parts = cli.selected({witness.name: witness for witness in WITNESSES} | {"arm64": None})
    witnesses = [part for part in parts if part]
    status = compare(witnesses) if witnesses else 0
    return status | (kselftests_on_arm64() if None in parts else 0)


COMMAND = cli.Command(__doc__, main)
