# SPDX-License-Identifier: GPL-2.0
"""Boot one guest, run one command in it, and judge how that went."""

import os
import shlex
import stat
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from perftimes import cache
from perftimes.build import artefacts, custom
from perftimes.cli import CHECKOUT, Failure, say
from perftimes.guest import added, boards, channel, initramfs, kernel_log, root, terminal
from perftimes.guest.channel import Frame
from perftimes.process import CommandFailed, output

MAX_CPUS = 8
MEMORY_MIB = 512
# KASAN takes an eighth, and holds back what is freed.
DEBUG_MEMORY_MIB = 1024
# Any less, and the kernel cannot unpack perf and the selftests.
MIN_MEMORY_MIB = 192
KERNEL_MIB = 48
# The kernel would silently drop whatever goes past 2,047 bytes in all.
MAX_APPEND_BYTES = 1800
KERNEL_ARGUMENTS = "ignore_loglevel printk.devkmsg=on panic=-1 nmi_watchdog=0 nokaslr norandmaps"
# perf's --uid takes only a user who is listed.
USERS = initramfs.Node(stat.S_IFREG | 0o644, b"root:x:0:0::/tmp:/bin/sh\n")


class GuestFailure(Failure):
    """The guest went wrong, whatever its command did."""


class TimedOut(GuestFailure):
    pass


@dataclass(frozen=True)
class Job:
    # Empty for a shell on the terminal.
    command: Sequence[str] = ()
    kernel: str = "patched"
    pmu: str = "intel"
    cpus: int = 2
    append: Sequence[str] = ()
    add: Sequence[Path] = ()
    out: Path | None = None
    timeout: int = 600
    stdin: bytes = b""
    output_is_terminal: bool = False
    arch: str = "x86-64"
    accel: str = "tcg"
    # Without it, each vCPU has a thread of its own and the clock is the host's.
    icount: bool = True
    # Without it, a vCPU that runs alone takes one nanosecond for an instruction.
    steady: bool = True
    # More files, by their paths in the guest.
    files: Mapping[str, Path] = field(default_factory=dict)
    # A shell script that runs after the command, whose status stands.
    epilogue: str = ""
    # These divide the CPUs. Linux numbers a core's threads, then a socket's cores, in a row.
    sockets: int = 1
    threads: int = 1
    # Only scripts/vm sets the rest, so they stay out of the keys of make mutate's verdicts.
    # In MiB. The default depends on the kernel.
    memory: int | None = field(default=None, repr=False)
    # Fragments to merge over the kernel's configuration.
    config: Sequence[Path] = field(default=(), repr=False)
    # The guest starts only once a debugger lets it.
    gdb: bool = field(default=False, repr=False)
    # The kernel also has BTF and the BPF JIT.
    btf: bool = field(default=False, repr=False)
    # A directory of the host for the command to run in, as its root.
    root: Path | None = field(default=None, repr=False)

    @property
    def memory_mib(self) -> int:
        default = DEBUG_MEMORY_MIB if self.kernel == "debug" else MEMORY_MIB
        return default if self.memory is None else self.memory

    @property
    def is_tree(self) -> bool:
        return self.kernel not in artefacts.KERNEL_NAMES and Path(self.kernel).is_dir()

    @property
    def machine(self) -> str:
        """As tests/expected-skips names it."""
        shape = {"sockets": self.sockets, "threads": self.threads}
        divided = "".join(f",{name}={count}" for name, count in shape.items() if count > 1)
        return f"{self.pmu if self.arch == 'x86-64' else self.arch}/{self.cpus}{divided}"


def script(name: str) -> str:
    """Return the text of a shell script that is for guests."""
    return (CHECKOUT / "scripts/guest" / name).read_text()


def _check_cpus(job: Job) -> None:
    if not 1 <= job.cpus <= MAX_CPUS:
        raise Failure(f"--cpus must be from 1 to {MAX_CPUS}")
    if job.pmu == "hybrid" and job.cpus < 2:
        raise Failure("--pmu hybrid needs at least two CPUs, one of each type")
    for option, count in ("--sockets", job.sockets), ("--threads", job.threads):
        if count < 1:
            raise Failure(f"{option} must be at least 1")
        if count > 1 and job.pmu == "hybrid":
            raise Failure(f"{option} does not go with --pmu hybrid, whose CPUs alternate in type")
    if job.cpus % (job.sockets * job.threads):
        raise Failure(
            f"--cpus {job.cpus} is not a multiple of --sockets {job.sockets} "
            f"times --threads {job.threads}"
        )


def _check_kernel(job: Job) -> None:
    if job.kernel not in artefacts.KERNEL_NAMES and not job.is_tree:
        if not Path(job.kernel).is_file():
            raise Failure(
                f"--kernel: '{job.kernel}' is not patched, stock, debug, an image or a tree"
            )
        if job.config or job.btf:
            option = "--config" if job.config else "--btf"
            raise Failure(f"{option} cannot change an image; give --kernel a name or a tree")
    if job.arch == "arm64" and (job.accel == "kvm" or job.kernel == "debug"):
        raise Failure("--accel kvm and --kernel debug are for x86-64 only")
    if job.arch == "arm64" and (job.config or job.btf or job.root or job.is_tree):
        raise Failure("--config, --btf, --root and --kernel TREE are for x86-64 only")


def _check(job: Job) -> None:
    _check_cpus(job)
    if job.timeout < 0:
        raise Failure("--timeout must not be negative")
    if len(os.fsencode(" ".join(job.append))) > MAX_APPEND_BYTES:
        raise Failure(f"--append is longer than the limit of {MAX_APPEND_BYTES} bytes")
    host_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    if job.memory is not None and not MIN_MEMORY_MIB <= job.memory <= host_mib:
        raise Failure(f"--memory must be from {MIN_MEMORY_MIB} to this machine's {host_mib} MiB")
    _check_kernel(job)
    if job.root and job.add:
        raise Failure("--add does not go with --root, where the guest finds the files in place")
    if job.root:
        root.check(job.root)
    if job.out:
        job.out.mkdir(parents=True, exist_ok=True)
        if not os.access(job.out, os.W_OK):
            raise Failure(f"--out: cannot write to {job.out}")


def _board(job: Job) -> boards.Board:
    if job.arch == "arm64":
        return boards.arm64(job.pmu, job.icount)
    if job.accel == "kvm":
        return boards.kvm(job.pmu)
    return boards.x86(job.pmu, job.icount, job.steady)


def _kernel(job: Job, board: boards.Board) -> Path:
    if job.config or job.btf or job.is_tree:
        return custom.kernel(job.kernel, job.config, job.btf)
    return board.kernel(job.kernel) if job.kernel in artefacts.KERNEL_NAMES else Path(job.kernel)


def _debugger_options(kernel: Path, work: Path) -> list[str]:
    """Unlike a port, a socket in work is closed to other users."""
    socket = work / "gdb"
    # Our builds keep vmlinux beside the image, and kbuild leaves it three directories up.
    places = (one / "vmlinux" for one in kernel.resolve().parents[0:4:3])
    symbols = [str(one) for one in places if one.exists()][:1]
    command = shlex.join(["gdb", *symbols, "-ex", f"target remote {socket}"])
    say(f"The guest waits for: {command}")
    return ["-S", "-gdb", f"unix:{socket},server=on,wait=off"]


def _strings(strings: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(string) + b"\0" for string in strings)


def _initramfs(job: Job, given: Mapping[str, initramfs.Entry], archive: Path) -> Path:
    files, variables = terminal.settings(has_keyboard=not job.command)
    files |= given
    variables |= boards.VARIABLES.get(job.pmu, {})
    wrapper = ["sh", "-c", f'"$@"; status=$?; {job.epilogue}\nexit $status', "sh"]
    command = [*wrapper, *job.command] if job.epilogue else job.command
    job_files = {"command": _strings(command), "input": job.stdin}
    if job.root:
        files = root.layered(files)
        variables |= root.environment(job.root)
        job_files["directory-in-root"] = _strings([root.working_directory(job.root)])
    else:
        files.setdefault("etc/passwd", USERS)
    job_files["environment"] = _strings(f"{name}={value}" for name, value in variables.items())
    flags = {"send-out": job.out, "output-is-terminal": job.output_is_terminal}
    job_files |= {name: b"" for name, wanted in flags.items() if wanted}
    return initramfs.pack(archive, files, job_files)


def _room(job: Job, archive: Path) -> str:
    """Size the root. By default it gets half of what the archive leaves, which may not hold it."""
    files_mib = (archive.stat().st_size >> 20) + 1
    # The archive is freed only once it is unpacked.
    if (needed := 2 * files_mib + KERNEL_MIB) > job.memory_mib:
        raise Failure(f"the guest's files take {files_mib} MiB; give --memory {needed} or more")
    return f"initramfs_options=size={files_mib + job.memory_mib // 2}M"


def qemu_command(job: Job, work: Path, log: Path) -> list[str | Path]:
    """Build what is missing, and leave the guest's files in work."""
    users_files = added.entries(job.add, job.memory_mib // 4, job.arch == "x86-64")
    board = _board(job)
    kernel = _kernel(job, board)
    files: dict[str, initramfs.Entry] = {**board.files, **users_files, **job.files}
    streams = {
        "log": f"file,path={log}",
        "channel": channel.create(work),
        "terminal": "null" if job.command else "stdio,signal=off",
    }
    # An idle guest skips ahead to its next timer, unless a person is typing.
    icount = "-icount", f"shift=0,sleep={'off' if job.command else 'on'}"
    archive = _initramfs(job, files, work / "initramfs")
    arguments = [board.kernel_arguments, KERNEL_ARGUMENTS, _room(job, archive), *job.append]
    return [
        # Whatever kills us must not leave a guest running.
        *("setpriv", "--pdeathsig", "TERM", board.emulator),
        *("-m", str(job.memory_mib)),
        *("-nodefaults", "-display", "none", "-nic", "none", "-no-reboot"),
        *("-smp", f"{job.cpus},sockets={job.sockets},threads={job.threads}"),
        *(word for name, kind in streams.items() for word in ("-chardev", f"{kind},id={name}")),
        *board.options,
        *(icount if job.icount and job.accel == "tcg" else ()),
        *("-seed", "1", "-rtc", "base=2026-01-01,clock=vm"),
        *("-kernel", kernel, "-append", " ".join(arguments)),
        *("-initrd", archive),
        *(root.qemu_options(job.root) if job.root else ()),
        *(_debugger_options(kernel, work) if job.gdb else ()),
    ]


@dataclass
class _Ending:
    status: int | None = None
    timed_out: bool = False


def _shared_memory_options(job: Job, memory: int) -> list[str]:
    backend = f"id=ram,size={job.memory_mib}M,mem-path=/proc/self/fd/{memory},share=on"
    return ["-object", f"memory-backend-file,{backend}", "-machine", "memory-backend=ram"]


def _emulate(job: Job, work: Path, log: Path, sinks: dict[int, BinaryIO]) -> _Ending:
    complaints = work / "complaints"
    command = qemu_command(job, work, log)
    stdin = subprocess.DEVNULL if job.command else None
    ending = _Ending()
    with ExitStack() as stack:
        # The UART carries under 1 MB a second, so we take /out from the guest's memory.
        memory = os.memfd_create("guest")
        stack.callback(os.close, memory)
        command += _shared_memory_options(job, memory) if job.out else []

        def read_memory(address: int, length: int) -> bytes:
            return os.pread(memory, length, boards.memory_offset(job.arch, address))

        stderr = stack.enter_context(complaints.open("wb"))
        qemu = subprocess.Popen(command, stdin=stdin, stderr=stderr, pass_fds=[memory])
        stack.enter_context(qemu)
        stack.callback(qemu.terminate)
        line = channel.Channel(work, job.timeout, expects_files=bool(job.out))
        for kind, data in line.frames(lambda: qemu.poll() is None):
            if kind == Frame.STATUS:
                ending.status = data[0]
            elif kind == Frame.WINDOW:
                channel.copy_window(data, read_memory, sinks[Frame.ARCHIVE])
                line.reply(channel.TAKEN)
            elif kind in sinks:
                sinks[kind].write(data)
                sinks[kind].flush()
            else:
                raise GuestFailure("the command wrote to /dev/ttyS1, which is the runner's own")
    ending.timed_out = line.timed_out
    if qemu.returncode and not ending.timed_out:
        said = complaints.read_text("utf-8", "replace").rstrip()
        raise GuestFailure(f"QEMU failed with status {qemu.returncode}:\n{said}")
    return ending


def _extract(archive: Path, out: Path, is_whole: bool) -> None:
    """Keep what there is of an archive that was cut short."""
    as_ours = "--no-same-owner", "--no-same-permissions", "--no-overwrite-dir", "--touch"
    with suppress(*([] if is_whole else [CommandFailed])):
        output("tar", "--extract", *as_ours, "--file", archive, cwd=out)
    if not is_whole:
        say(f"warning: --out: {out} has only as much of /out as the guest had sent")


def run(job: Job, stdout: BinaryIO, stderr: BinaryIO) -> int:
    """Build what is missing, stream the command's output and return its status."""
    _check(job)
    log = kernel_log.create()
    with cache.scratch() as work:
        with (work / "out.tar").open("wb") as archive:
            sinks: dict[int, BinaryIO] = {
                Frame.STDOUT: stdout,
                Frame.STDERR: stderr,
                Frame.ARCHIVE: archive,
            }
            ending = _emulate(job, work, log, sinks)
        if job.out and (work / "out.tar").stat().st_size:
            _extract(work / "out.tar", job.out, ending.status is not None)
    if ending.timed_out:
        excerpt = kernel_log.first_report(log) or kernel_log.ending(log)
        raise TimedOut(f"timed out after {job.timeout} s; the kernel's log is {log}{excerpt}")
    if report := kernel_log.first_report(log):
        raise GuestFailure(f"the kernel reported a fault; its log is {log}{report}")
    if ending.status is None:
        raise GuestFailure(
            f"the guest stopped before the command ended; its log is {log}{kernel_log.ending(log)}"
        )
    return ending.status
