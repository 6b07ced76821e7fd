# SPDX-License-Identifier: GPL-2.0
"""The kernels and programs of an arm64 guest."""

import functools
import shutil
from dataclasses import replace
from pathlib import Path

from . import artefacts, builder, cache, packages
from .builder import Recipe, Source, patched
from .cli import CHECKOUT, say
from .process import output
from .upstream import LINUX

COMPILER = "aarch64-linux-gnu-gcc"
TOOLCHAIN = f"export ARCH=arm64 CROSS_COMPILE={COMPILER.removesuffix('gcc')}\n"


def configure_kernel(objects: str) -> str:
    return TOOLCHAIN + artefacts.configure_kernel(objects, COMPILER)


def kernel_config() -> dict[str, bytes]:
    return artefacts.kernel_config("arm64")


def build(recipe: Recipe, source: Source | None, title: str) -> Path:
    packages.require(packages.ARM64)
    inputs = {**recipe.inputs, "compiler": output(COMPILER, "--version").encode()}
    recipe = replace(recipe, inputs=inputs, workshop="arm64")
    return builder.build(recipe, source, f"{title} for arm64")


@functools.cache
def kernel(name: str) -> Path:
    script = (
        configure_kernel("build") + 'kbuild Image\ncp build/{arch/arm64/boot/Image,vmlinux} "$OUT"'
    )
    recipe = Recipe("kernel", script, artefacts.KERNEL_PATHS, kernel_config())
    return build(recipe, artefacts.KERNELS[name](LINUX), f"the {name} kernel") / "Image"


@functools.cache
def selftests() -> Path:
    recipe = replace(artefacts.SELFTESTS, script=TOOLCHAIN + artefacts.SELFTESTS.script)
    return build(recipe, patched(LINUX), "the selftests")


def _init() -> Path:
    script = f'{COMPILER} -O2 -Wall -Werror -static init.c -o "$OUT/init"'
    inputs = {"init.c": (CHECKOUT / "scripts/guest/init.c").read_bytes()}
    return build(Recipe("program", script, inputs=inputs), None, "init") / "init"


def _busybox() -> Path:
    def fetch(draft: Path, _lock: int) -> None:
        say("Fetching busybox-static for arm64 from Debian")
        with cache.scratch() as work:
            (work / "lists/partial").mkdir(parents=True)
            # The machine's own sources, through a private state that needs no root.
            apt = (
                *("apt-get", "-oAPT::Architecture=arm64", "-oAPT::Architectures=arm64"),
                *(f"-oDir::State::lists={work}/lists", f"-oDir::Cache={work}"),
                "-oAcquire::Languages=none",
            )
            output(*apt, "update")
            output(*apt, "download", "busybox-static:arm64", cwd=work)
            output("dpkg-deb", "--extract", *work.glob("*.deb"), work / "unpacked")
            shutil.copy(work / "unpacked/bin/busybox", draft)

    return cache.once(cache.root() / "artefacts/busybox-arm64", "busybox", fetch) / "busybox"


@functools.cache
def guest_files() -> dict[str, Path]:
    return {"init": _init(), "bin/busybox": _busybox()}
