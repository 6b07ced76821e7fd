# SPDX-License-Identifier: GPL-2.0
"""Pack the guest's whole file system. A guest that waited for the host would see its clock leap."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import artefacts
from .cli import Failure
from .process import output

ADDED_MIB_LIMIT = 128


def check_added(files: Sequence[Path]) -> None:
    by_name: dict[str, Path] = {}
    for file in files:
        if not file.is_file():
            raise Failure(f"--add: no such file: {file}")
        if not by_name.setdefault(file.name, file).samefile(file):
            raise Failure(f"--add: {by_name[file.name]} and {file} have the same name")
    if sum(file.stat().st_size for file in files) > ADDED_MIB_LIMIT << 20:
        raise Failure(f"--add: the files come to more than the limit of {ADDED_MIB_LIMIT} MiB")


def pack(work: Path, added: Sequence[Path], job_files: Mapping[str, bytes]) -> Path:
    """job_files are init's instructions, by their names under /job."""
    links = {
        "init": artefacts.init(),
        "bin/busybox": Path("/bin/busybox"),
        "kselftest": artefacts.selftests(),
        "usr/local/bin/perf": artefacts.perf(),
    } | {f"usr/local/bin/{file.name}": file.resolve() for file in added}
    root = work / "root"
    for name in "bin", "job", "usr/local/bin":
        (root / name).mkdir(parents=True)
    for name, target in links.items():
        (root / name).symlink_to(target)
    for name, content in job_files.items():
        (root / "job" / name).write_bytes(content)
    for directory, _, _ in os.walk(root):
        os.chmod(directory, 0o755)

    archive = work / "initramfs"
    names = output("find", "-L", ".", "-print0", cwd=root)
    options = "--create", "--format=newc", "--null", "--dereference", "--owner=0:0"
    output("cpio", *options, "--io-size=65536", "-O", archive, cwd=root, stdin=names)
    return archive
