# SPDX-License-Identifier: GPL-2.0
"""How each thing is built."""

import functools
import os
import shlex
from pathlib import Path

from .builder import Recipe, build, patched, stock
from .cli import CHECKOUT
from .upstream import LINUX, QEMU

KERNELS = {"stock": stock, "patched": patched}
KERNEL_NAMES = ("patched", "stock", "debug")
KERNEL_PATHS = r"(?!Documentation/|MAINTAINERS|tools/(testing|perf|lib/perf|include/uapi)/)"
UAPI_PATHS = r"(arch/x86/)?include/uapi/"

PERF = Recipe(
    "perf",
    """
mkdir -p build-perf
make -C tools/perf -f Makefile.perf -j"$JOBS" O="$PWD/build-perf" LDFLAGS=-static \
    DEBUG=1 EXTRA_CFLAGS=-g0 WERROR=0 BUILD_BPF_SKEL=0 \
    NO_{JEVENTS,LIBPYTHON,SLANG,LIBDW,LIBBPF,LIBLLVM,RUST,JVMTI,DEMANGLE,LIBNUMA,CAPSTONE}=1 \
    NO_{BABELTRACE2,LIBZSTD,LZMA,LIBPFM4,LIBDEBUGINFOD,SDT,SHELLCHECK}=1 \
    NO_PERF_READ_{VDSO32,VDSOX32}=1 "$PWD/build-perf/perf"
cp build-perf/perf "$OUT"
""",
    affected_by=r"tools/(?!testing/)",
)

HEADERS = Recipe(
    "headers",
    """
make O=build-selftests -j"$JOBS" headers_install INSTALL_HDR_PATH="$OUT"
cp tools/testing/selftests/kselftest{,_harness}.h "$OUT/include"
""",
    affected_by=rf"{UAPI_PATHS}|tools/testing/selftests/kselftest",
)

SELFTESTS = Recipe(
    "selftests",
    """
make O=build-selftests -j"$JOBS" headers
# The selftests' makefiles do not track headers.
rm -rf build-selftests/kselftest
make -C tools/testing/selftests -j"$JOBS" O="$PWD/build-selftests" TARGETS=perf_events \
    FORCE_TARGETS=1 USERLDFLAGS=-static KSFT_INSTALL_PATH="$OUT" install
""",
    affected_by=rf"{UAPI_PATHS}|tools/(include|testing/selftests)/",
)

EMULATOR = Recipe(
    "qemu",
    """
options=(
    --target-list=x86_64-softmmu --without-default-features --without-default-devices
    --with-devices-x86_64=pmu --enable-tcg --enable-fdt=system --enable-coroutine-pool
    --disable-debug-info --disable-werror --disable-install-blobs --disable-docs --disable-tools
    --with-git-submodules=ignore --firmwarepath=/usr/share/qemu:/usr/share/seabios
    --cc="ccache gcc"
)
wanted="${options[*]} $(gcc --version; cat VERSION configure | cksum)"
if [ "$(cat build/configured)" != "$wanted" ]; then
    rm -rf build
    mkdir build
    (cd build && ../configure "${options[@]}")
    echo "$wanted" >build/configured
fi
make -C build -j"$JOBS" qemu-system-x86_64
cp build/qemu-system-x86_64 "$OUT"
""",
)


def configure_kernel(objects: str, compiler: str = "gcc") -> str:
    """With the objects inside the source, paths are relative, so ccache hits in any tree."""
    return f"""
kbuild() {{ make O={objects} CC="ccache {compiler}" -j"$JOBS" "$@"; }}
kbuild tinyconfig
scripts/kconfig/merge_config.sh -m -O {objects} {objects}/.config "$IN"/*.config
kbuild olddefconfig
"""


def configure_kernel_once(objects: str, key: str) -> str:
    """For builds so short that configuring would show. key stands for the fragments and Kconfig."""
    define, _, configure = configure_kernel(objects).lstrip().partition("\n")
    return f"""
{define}
if [ "$(cat {objects}/configured)" != {key} ]; then
    rm -f {objects}/configured
    {configure}
    echo {key} >{objects}/configured
fi
"""


def kernel_config(*overlays: str) -> dict[str, bytes]:
    """The fragments are merged in the order of their names, so the overlays' sort last."""
    files = {"guest": "guest"} | {f"over-{name}": name for name in overlays}
    return {
        f"{name}.config": (CHECKOUT / "configs" / f"{file}.config").read_bytes()
        for name, file in files.items()
    }


def _debug_kernel() -> Path:
    """Beside the image lie its .config, and gcov's notes under their objects' paths."""
    script = f"""{configure_kernel("build")}
kbuild GCOV_PROFILE='$(if $(filter kernel/events arch/x86/events,$(obj)),y)' bzImage
cd build
cp arch/x86/boot/bzImage vmlinux .config "$OUT"
cp --parents {{kernel,arch/x86}}/events/*.gcno "$OUT"
"""
    recipe = Recipe("kernel", script, KERNEL_PATHS, kernel_config("debug"), workshop="debug")
    return build(recipe, patched(LINUX), "the debug kernel") / "bzImage"


@functools.cache
def kernel(name: str) -> Path:
    if name == "debug":
        return _debug_kernel()
    script = (
        configure_kernel("build")
        + 'kbuild bzImage\ncp build/{arch/x86/boot/bzImage,vmlinux} "$OUT"'
    )
    recipe = Recipe("kernel", script, KERNEL_PATHS, kernel_config())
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


@functools.cache
def guest_program(source: Path) -> Path:
    """Build one file, which may include the headers beside it, the uapi and the harness."""
    headers = build(HEADERS, patched(LINUX), "the kernel's headers") / "include"
    libraries = "-nostdlib" if source.suffix == ".S" else "-pthread"
    script = (
        f"gcc -O2 -Wall -Werror -static {libraries} -isystem {headers} "
        f'{shlex.quote(source.name)} -o "$OUT"/{shlex.quote(source.stem)}'
    )
    inputs = {file.name: file.read_bytes() for file in [source, *sorted(source.parent.glob("*.h"))]}
    recipe = Recipe("program", script, inputs=inputs)
    return build(recipe, title=str(source.relative_to(CHECKOUT))) / source.stem


def init() -> Path:
    return guest_program(CHECKOUT / "scripts/guest/init.c")


def guest_files() -> dict[str, Path]:
    """Return the programs that every guest has, by their paths there."""
    return {"init": init(), "bin/busybox": Path("/bin/busybox"), "usr/local/bin/perf": perf()}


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
