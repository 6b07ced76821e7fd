# SPDX-License-Identifier: GPL-2.0
"""Boot a kernel on an emulated PMU, run a command as root and exit with its status."""

import os
import sys
from pathlib import Path
from typing import Any

from perftimes import cli

TIMED_OUT = 124
FAILED = 125
PMUS = ("intel", "amd", "hybrid", "icelake", "zen4", "native", "none")


def declare_options(parser: cli.Parser) -> None:
    parser.usage = "%(prog)s [OPTION]... [-- COMMAND [ARG]...]"
    parser.epilog = (
        f"With no command, gives a shell. Exits with {TIMED_OUT} after a time-out, and with "
        f"{FAILED} after a panic, a WARN, a BUG or an error of its own."
    )
    option = parser.add_argument
    option("--kernel", metavar="patched|stock|debug|PATH", help="image or tree; default: patched")
    option("--config", action="append", type=Path, metavar="FRAGMENT", help="more kernel options")
    option("--btf", action="store_true", help="build the kernel with BTF, for perf's BPF features")
    option("--base", metavar="VERSION", help="the Linux to build on, as make's BASE; default: 7.3")
    option("--arch", choices=["x86-64", "arm64"], help="default: x86-64")
    option("--accel", choices=["tcg", "kvm"], help="default: tcg; kvm uses the host's counters")
    option("--pmu", choices=PMUS, help="default: intel, or native with arm64 and kvm")
    option("--no-icount", dest="icount", action="store_false", help="run the vCPUs in parallel")
    option("--cpus", type=int, metavar="N", help="default: 2")
    option("--sockets", type=int, metavar="N", help="divide the CPUs among N sockets; default: 1")
    option("--threads", type=int, metavar="N", help="give each core N of the CPUs; default: 1")
    option("--append", action="append", metavar="ARGS", help="add to the kernel's command line")
    option("--memory", type=int, metavar="MIB", help="default: 512, or 1024 on the debug kernel")
    option(
        "--add",
        action="append",
        type=Path,
        metavar="PATH",
        help="put a file on the guest's PATH, or a directory in /tmp, with their libraries",
    )
    option("--root", type=Path, metavar="DIR", help="run in DIR as the root, such as the host's /")
    option("--out", type=Path, metavar="DIR", help="receive what the guest writes to /out")
    option("--timeout", type=int, metavar="SECONDS", help="default: 600; 0: none")
    option("--gdb", action="store_true", help="wait for gdb before booting, and say how to run it")


def job_options(given: dict[str, Any]) -> dict[str, Any]:
    """Return the options that were given, and the PMU that they imply."""
    options = {name: value for name, value in given.items() if value is not None}
    if given["arch"] == "arm64" or given["accel"] == "kvm":
        options.setdefault("pmu", "native")
    elif not given["icount"]:
        options.setdefault("pmu", "none")
    return options


def main(given: cli.Options) -> int:
    options = job_options(vars(given))
    if "base" in options:
        os.environ["BASE"] = options.pop("base")
    try:
        # Importing it settles the base.
        from perftimes.guest import machine
    except SystemExit as refusal:
        cli.say(str(refusal))
        return FAILED

    if not options["command"] and not sys.stdin.isatty():
        options |= {"command": ["sh"], "stdin": sys.stdin.buffer.read()}
    if not options["command"] or options["gdb"]:
        options.setdefault("timeout", 0)
    job = machine.Job(output_is_terminal=sys.stdout.isatty(), **options)
    try:
        return machine.run(job, sys.stdout.buffer, sys.stderr.buffer)
    except machine.TimedOut as error:
        cli.say(f"error: {error}")
        return TIMED_OUT


COMMAND = cli.Command(__doc__, main, declare_options, takes_command=True, failure_status=FAILED)
