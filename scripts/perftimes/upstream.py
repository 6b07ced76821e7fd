# SPDX-License-Identifier: GPL-2.0
"""The projects that we patch."""

from dataclasses import dataclass
from pathlib import Path

from .cli import CHECKOUT


@dataclass(frozen=True)
class Upstream:
    name: str
    # Holds the series file, and mirrors the top of the upstream tree.
    root: Path
    # Names the user's own tarball or tree.
    source_variable: str
    # A file that tells this project's source from any other.
    landmark: str
    debian_package: str
    debian_suite: str
    # "deb" if the package is a binary one that holds a tarball, else "deb-src".
    debian_kind: str
    # Directories whose one patches/ also serves their subdirectories.
    patch_homes: tuple[str, ...]

    @property
    def series_file(self) -> Path:
        return self.root / "series"


LINUX = Upstream(
    name="linux",
    root=CHECKOUT,
    source_variable="LINUX_SRC",
    landmark="kernel/events/core.c",
    debian_package="linux-source-7.3",
    debian_suite="trixie-backports",
    debian_kind="deb",
    patch_homes=("Documentation", "arch/x86/events", "tools/lib/perf", "tools/perf"),
)
QEMU = Upstream(
    name="qemu",
    root=CHECKOUT / "qemu",
    source_variable="QEMU_SRC",
    landmark="target/i386/cpu.c",
    debian_package="qemu",
    debian_suite="bookworm",
    debian_kind="deb-src",
    patch_homes=("target/i386",),
)
UPSTREAMS = {upstream.name: upstream for upstream in (LINUX, QEMU)}
