# SPDX-License-Identifier: GPL-2.0
"""Compile the files that the series touches, without a warning, in other configurations."""

import re
from dataclasses import dataclass, replace

from perftimes import cli, packages
from perftimes.build import artefacts, builder, cross
from perftimes.lint import kernel_lint
from perftimes.queue.upstream import LINUX

# They call into perf, so they need the header's stubs when it is off.
CALLERS = ("kernel/exit.c", "kernel/fork.c")
# The targets of Debian's cross compilers.
TRIPLETS = {"powerpc": "powerpc64le-linux-gnu", "riscv": "riscv64-linux-gnu"}


@dataclass(frozen=True)
class Config:
    name: str
    lines: tuple[str, ...]
    arch: str = "x86"
    # A file that this configuration cannot build.
    lacks: str = ""


CONFIGS = (
    Config("no-cgroup-perf", ("# CONFIG_CGROUP_PERF is not set",)),
    Config("no-smp", ("# CONFIG_SMP is not set",)),
    Config("i386", ("# CONFIG_64BIT is not set",)),
    # x86 always selects it.
    Config("no-perf-events", ("# CONFIG_PERF_EVENTS is not set",), "arm64"),
    # The series changes the drivers of these three.
    Config("arm64", ("CONFIG_ARM_PMU=y",), "arm64"),
    Config("riscv", ("CONFIG_RISCV_PMU_SBI=y",), "riscv", "kernel/events/hw_breakpoint.c"),
    Config(
        "powerpc",
        ("CONFIG_PPC64=y", "CONFIG_CPU_LITTLE_ENDIAN=y", "CONFIG_PPC_POWERNV=y"),
        "powerpc",
        "arch/powerpc/perf/core-fsl-emb.c",
    ),
)


def objects(config: Config) -> list[str]:
    source = builder.patched(LINUX)
    paths = [path for path in kernel_lint.added_lines(source) if not path.endswith("_test.c")]
    if config.name == "no-perf-events":
        needs_perf = "arch/|kernel/events/|drivers/perf/|kernel/trace/"
        paths = [*CALLERS, *(one for one in paths if not re.match(needs_perf, one))]
    return kernel_lint.objects(source, set(paths) - {config.lacks}, config.arch)


def check(config: Config) -> str:
    files = objects(config)
    platform = cross if config.arch == "arm64" else artefacts
    lines = "".join(f"{line}\n" for line in config.lines).encode()
    inputs = platform.kernel_config() | kernel_lint.DRIVERS_CONFIG | {"over-this.config": lines}
    recipe = builder.Recipe(
        "config", "config.sh", artefacts.KERNEL_PATHS, inputs, "configs", [config.name, *files]
    )
    if triplet := TRIPLETS.get(config.arch):
        packages.require(f"gcc-{triplet}")
        recipe = replace(recipe, variables={"ARCH": config.arch, "CROSS_COMPILE": f"{triplet}-"})
    if config.arch == "arm64":
        cross.build(recipe, builder.patched(LINUX), config.name)
    else:
        builder.build(recipe, builder.patched(LINUX), config.name)
    return " ".join(files)


def main(_options: cli.Options) -> int:
    status = 0
    for config in cli.selected({config.name: config for config in CONFIGS}):
        try:
            print(f"{config.name}: clean: {check(config)}", flush=True)
        except cli.Failure as failure:
            print(f"{config.name}: FAILED: {failure}", flush=True)
            status = 1
    return status


COMMAND = cli.Command(__doc__, main)
