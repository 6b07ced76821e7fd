# SPDX-License-Identifier: GPL-2.0
"""What the project needs, by Debian's names. scripts/install-packages knows their files."""

import functools
import subprocess

from perftimes.cli import CHECKOUT, Reported

# One list for fetching, building and booting, so that sudo asks once, at the start.
BUILD = (
    "debian-archive-keyring dpkg-dev gpgv util-linux xz-utils "
    "bc bison build-essential ccache flex libelf-dev libtraceevent-dev rsync "
    "clang libbz2-dev libdw-dev liblzma-dev libslang2-dev libssl-dev libzstd-dev "
    "libcap-ng-dev libfdt-dev libglib2.0-dev libpixman-1-dev meson ninja-build pkgconf zlib1g-dev "
    "busybox-static qemu-system-data seabios"
)
ARM64 = "gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-system-arm"
BTF = "pahole"
KVM = "qemu-system-x86"
WITNESS = "bash bc binutils coreutils findutils grep sed"
PAPI = "libpapi-dev libpfm4-dev"
# The tests sign mock sources.
SIGNING = "gpg gpg-agent"
LINT = "mypy perl shellcheck sparse"


@functools.cache
def require(packages: str) -> None:
    installer = CHECKOUT / "scripts/install-packages"
    if subprocess.run([installer, *packages.split()], check=False).returncode:
        raise Reported
