# SPDX-License-Identifier: GPL-2.0
"""What a guest must offer to the tests that use whatever they find."""

from perftimes.guest.machine import Job
from perftimes.queue.upstream import LINUX

ICELAKE = ("pebs", "topdown", "energy", "steady_power", "residency")
NEW_ABI = ("eligible_time", "member_times", "open_error")


def expected(job: Job) -> list[str]:
    """Return the features by time_model's names, for a run that may take CPUs offline."""
    # Nothing is known of a user's own kernel or counters, and stock cannot monitor a new cgroup.
    if job.kernel not in ("patched", "debug") or job.accel != "tcg":
        return []
    counts = job.pmu != "none"
    icelake = job.pmu == "icelake"
    wanted = {
        ("breakpoints", "tracepoints", "cgroups"): True,
        ("pmu",): counts,
        ("sharing",): counts and not LINUX.is_backport,
        ("hotplug",): job.cpus > 1 and job.arch == "x86-64",
        ("watchdog",): counts and "nmi_watchdog=1" in job.append,
        ICELAKE: icelake,
        # It takes a core or a socket with two CPUs, of which neither is the boot CPU.
        ("migration",): icelake and job.cpus == 4 and 2 in (job.sockets, job.threads),
        NEW_ABI: not LINUX.is_backport,
    }
    return [name for names, holds in wanted.items() if holds for name in names]


def variable(name: str, job: Job) -> str:
    return f"{name}={','.join(expected(job))}"
