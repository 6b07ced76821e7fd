# SPDX-License-Identifier: GPL-2.0
"""The kinds of machine that a guest can run on."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from perftimes import packages
from perftimes.build import artefacts, cross
from perftimes.cli import Failure
from perftimes.guest import initramfs

GIB = 1 << 30
INTEL = "qemu64,vendor=GenuineIntel,family=6"
AMD = "EPYC,check=off,x-pmu-counters=6"
# The server, as Debian's PAPI has no preset events for the client (model 126).
# Linux loads the cstate and uncore drivers only where it sees no hypervisor.
ICELAKE = (
    "model=106,hypervisor=off,x-pmu-version=5,x-pmu-counters=8,x-pmu-skid=300,"
    "x-pmu-pebs=on,x-pmu-topdown=on,x-pmu-power=on,x-pmu-uncore=on"
)
CPU_MODELS = {
    "intel": f"{INTEL},model=2,pmu=on",
    "amd": f"{AMD},pmu=on",
    "hybrid": f"{INTEL},model=151,level=0x1a,x-pmu-counters=6,x-pmu-atoms=0xaa,pmu=on",
    "icelake": f"{INTEL},{ICELAKE},pmu=on",
    "zen4": f"{AMD},family=25,model=17,xlevel=0x80000022,x-pmu-version=2,pmu=on",
    "none": f"{INTEL},model=2",
}
# The hybrid lacks Alder Lake's topdown events, for want of which perf stat would refuse to run
# that model's default metrics. So perf is told of a model that it has no tables for.
VARIABLES = {"hybrid": {"PERF_CPUID": "GenuineIntel-6-2-0"}}


@dataclass(frozen=True)
class Board:
    emulator: str | Path
    # They connect the character devices log, channel and terminal; see scripts/guest/init.c.
    options: Sequence[str]
    kernel_arguments: str
    # Builds one of our kernels, by its name.
    kernel: Callable[[str], Path]
    files: dict[str, Path]


def memory_offset(arch: str, address: int) -> int:
    """Turn a physical address into an offset in the guest's memory."""
    if arch == "arm64":
        return address - GIB
    # A PC whose memory does not fit below its devices has 3 GiB there, and the rest from 4 GiB.
    return address - GIB if address >= 4 * GIB else address


def _tcg(icount: bool) -> str:
    return "tcg" if icount else "tcg,thread=multi"


def _pc(emulator: str | Path, accelerator: str, cpu: str) -> Board:
    uarts = "-serial chardev:log -serial chardev:channel -serial chardev:terminal"
    return Board(
        emulator,
        f"-machine pc -accel {accelerator} -cpu {cpu} {uarts}".split(),
        "console=ttyS0,115200 reboot=t tsc=reliable",
        artefacts.kernel,
        artefacts.guest_files() | initramfs.tree(artefacts.selftests(), "kselftest"),
    )


def _native_switch(pmu: str, option: str) -> str:
    if pmu not in ("native", "none"):
        raise Failure(f"--pmu {pmu} does not go with {option}; choose native or none")
    return "pmu=on" if pmu == "native" else "pmu=off"


def x86(pmu: str, icount: bool, steady: bool) -> Board:
    if pmu not in CPU_MODELS:
        raise Failure(f"--pmu {pmu} needs --arch arm64 or --accel kvm")
    if not icount and pmu != "none":
        raise Failure(f"--pmu {pmu} needs icount, which is what it counts; drop --no-icount")
    cpu = CPU_MODELS[pmu] + (",x-pmu-steady=on" if icount and steady else "")
    return _pc(artefacts.emulator(), _tcg(icount), cpu)


def check_kvm_host(needs_pmu: bool, root: Path = Path("/")) -> None:
    device = root / "dev/kvm"
    if not device.exists():
        raise Failure(f"--accel kvm: this host has no {device}; without the option, QEMU emulates")
    if not os.access(device, os.R_OK | os.W_OK):
        raise Failure(f"--accel kvm: you may not use {device}; join the group that owns it")
    if not needs_pmu:
        return
    if not any((root / "sys/bus/event_source/devices").glob("cpu*")):
        raise Failure("--accel kvm: this host has no hardware PMU, as is usual in a VM")
    switch = root / "sys/module/kvm/parameters/enable_pmu"
    if switch.exists() and switch.read_text().strip() == "N":
        raise Failure(f"--accel kvm: KVM gives guests no PMU, as on hybrid CPUs; {switch} is N")


def kvm(pmu: str) -> Board:
    """Our own QEMU is built without KVM."""
    cpu = f"host,{_native_switch(pmu, '--accel kvm')}"
    check_kvm_host(pmu == "native")
    packages.require(packages.KVM)
    return _pc("qemu-system-x86_64", "kvm", cpu)


def arm64(pmu: str, icount: bool) -> Board:
    cpu = f"cortex-a57,{_native_switch(pmu, '--arch arm64')}"
    # The board has one UART. The card's second and third get the names that they have on a PC.
    uarts = "-serial chardev:log -device pci-serial-4x,chardev2=channel,chardev3=terminal"
    return Board(
        "qemu-system-aarch64",
        f"-machine virt,dtb-randomness=off -accel {_tcg(icount)} -cpu {cpu} {uarts}".split(),
        "console=ttyAMA0",
        cross.kernel,
        cross.guest_files() | initramfs.tree(cross.selftests(), "kselftest"),
    )
