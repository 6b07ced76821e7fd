# SPDX-License-Identifier: GPL-2.0
"""A directory of the host as the command's root. Init mounts it; see scripts/guest/init.c."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from perftimes.cli import Failure
from perftimes.guest.added import PROGRAMS
from perftimes.guest.initramfs import Entry

# The part of the initramfs that lies over the host's files, and takes what is written.
LAYER = "layer"
# Under /usr/local/bin, the host's own programs would come to the front of PATH with ours.
OUR_PROGRAMS = "guest/bin"
OUR_PATH = f"/{OUR_PROGRAMS}:/kselftest:/kselftest/perf_events"
USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Init stays outside the root, with these.
OUTSIDE = ("init", "bin/busybox")


def check(root: Path) -> None:
    if not root.is_dir():
        raise Failure(f"--root: no such directory: {root}")
    if not os.access(root, os.R_OK | os.X_OK):
        raise Failure(f"--root: you may not read {root}")


def qemu_options(root: Path) -> list[str]:
    path = str(root.resolve()).replace(",", ",,")
    # Inode numbers repeat across the host's file systems, unless QEMU maps them.
    share = f"local,id=root,path={path},readonly=on,security_model=none,multidevs=remap"
    # With ioeventfd, another thread would serve a request while the guest's clock ran ahead.
    return ["-fsdev", share, "-device", "virtio-9p-pci,fsdev=root,mount_tag=root,ioeventfd=off"]


def layered(files: Mapping[str, Entry]) -> dict[str, Entry]:
    """Move a guest's files to where the command will find them."""

    def place(name: str) -> str:
        if name in OUTSIDE:
            return name
        if name.startswith(f"{PROGRAMS}/"):
            name = OUR_PROGRAMS + name.removeprefix(PROGRAMS)
        return f"{LAYER}/{name}"

    return {place(name): entry for name, entry in files.items()}


def _in_guest(root: Path, directory: Path) -> str | None:
    directory, root = directory.resolve(), root.resolve()
    if directory.is_dir() and directory.is_relative_to(root):
        return str(PurePosixPath("/") / directory.relative_to(root))
    return None


def working_directory(root: Path) -> str:
    return _in_guest(root, Path.cwd()) or "/"


def environment(root: Path) -> dict[str, str]:
    """The caller's PATH and HOME mean something only in the caller's own root."""
    ours = dict(os.environ) if root.samefile("/") else {}
    return {
        "PATH": f"{OUR_PATH}:{ours.get('PATH') or USUAL_PATH}",
        "HOME": ours.get("HOME") or "/tmp",
    }
