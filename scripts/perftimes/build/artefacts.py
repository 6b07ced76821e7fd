# SPDX-License-Identifier: GPL-2.0
"""How each thing is built."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path

from perftimes.build.builder import Recipe, build, patched, stock
from perftimes.cli import CHECKOUT
from perftimes.queue.upstream import LINUX, QEMU

KERNELS = {"stock": stock, "patched": patched}
KERNEL_NAMES = ("patched", "stock", "debug")
KERNEL_PATHS = r"(?!Documentation/|MAINTAINERS|tools/(testing|perf|lib/perf|include/uapi)/)"
LIBRARY = CHECKOUT / "tools/testing/selftests/perf_events/lib"
UAPI_PATHS = r"(arch/x86/)?include/uapi/"

PERF = Recipe("perf", "perf.sh", r"tools/(?!testing/)", workshop="perf")
HEADERS = Recipe("headers", "headers.sh", rf"{UAPI_PATHS}|tools/testing/selftests/kselftest")
SELFTESTS = Recipe("selftests", "selftests.sh", rf"{UAPI_PATHS}|tools/(include|testing/selftests)/")
EMULATOR = Recipe("qemu", "qemu.sh")


def kernel_config(*overlays: str) -> dict[str, bytes]:
    """The fragments are merged in the order of their names, so the overlays' sort last."""
    files = {"guest": "guest"} | {f"over-{name}": name for name in overlays}
    return {
        f"{name}.config": (CHECKOUT / "configs" / f"{file}.config").read_bytes()
        for name, file in files.items()
    }


def _debug_kernel() -> Path:
    """Beside the image lie its .config, and gcov's notes under their objects' paths."""
    recipe = Recipe("kernel", "debug-kernel.sh", KERNEL_PATHS, kernel_config("debug"), "debug")
    return build(recipe, patched(LINUX), "the debug kernel") / "bzImage"


@functools.cache
def kernel(name: str) -> Path:
    if name == "debug":
        return _debug_kernel()
    image = "arch/x86/boot/bzImage"
    recipe = Recipe("kernel", "kernel.sh", KERNEL_PATHS, kernel_config(), arguments=[image])
    return build(recipe, KERNELS[name](LINUX), f"the {name} kernel") / "bzImage"


@functools.cache
def perf() -> Path:
    return build(PERF, patched(LINUX)) / "perf"


@functools.cache
def selftests() -> Path:
    """Return the directory that holds run_kselftest.sh."""
    return build(SELFTESTS, patched(LINUX), "the selftests")


@functools.cache
def emulator() -> Path:
    if given := os.environ.get("PERF_TIMES_QEMU"):
        return Path(given).resolve()
    return build(EMULATOR, patched(QEMU), "QEMU") / "qemu-system-x86_64"


def _headers() -> list[str]:
    """Return gcc's arguments for the patched uapi and the kselftest harness."""
    return ["-isystem", str(build(HEADERS, patched(LINUX), "the kernel's headers") / "include")]


def _contents(files: Iterable[Path]) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in sorted(files)}


@functools.cache
def _library() -> list[str]:
    """Return gcc's arguments for the selftests' lib/."""
    inputs = _contents(LIBRARY.glob("*.[ch]"))
    recipe = Recipe("library", "library.sh", inputs=inputs, arguments=_headers())
    built = build(recipe, title="the selftests' library")
    return ["-iquote", str(built), str(built / "lib.a")]


@functools.cache
def guest_program(source: Path, *more_libraries: str) -> Path:
    """Build one file, or all the .c files of a directory, with the headers beside them.

    They may include the uapi, the harness and the selftests' "lib/NAME.h", which is linked.
    """
    files = sorted(source.glob("*.c")) if source.is_dir() else [source]
    inputs = _contents([*files, *files[0].parent.glob("*.h")])
    libraries = ["-nostdlib"] if source.suffix == ".S" else ["-pthread"]
    if any(b'#include "lib/' in text for text in inputs.values()):
        libraries += _library()
    libraries += more_libraries
    arguments = [source.stem, *_headers(), *(file.name for file in files), *libraries]
    recipe = Recipe("program", "program.sh", inputs=inputs, arguments=arguments)
    return build(recipe, title=str(source.relative_to(CHECKOUT))) / source.stem


def init() -> Path:
    return guest_program(CHECKOUT / "scripts/guest/init.c")


def guest_files() -> dict[str, Path]:
    """Return the files that every guest has, by their paths there."""
    return {
        "init": init(),
        "bin/busybox": Path("/bin/busybox"),
        "usr/local/bin/perf": perf(),
        "usr/share/perf-times/tips.txt": perf().with_name("tips.txt"),
    }


def prepare_guests(*kernels: str) -> None:
    """Build all that these kernels' guests need, before threads start to boot them."""
    # Both series are applied first, so that a bad patch shows before the long builds.
    patched(LINUX)
    emulator()
    for name in kernels:
        kernel(name)
    perf()
    selftests()
    init()
