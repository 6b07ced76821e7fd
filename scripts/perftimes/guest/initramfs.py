# SPDX-License-Identifier: GPL-2.0
"""Pack the guest's file system."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class Node(NamedTuple):
    """A file, directory or link with a mode of its own. A link's content is its target."""

    mode: int
    content: Path | bytes = b""


# A bare path becomes an executable file.
Entry = Path | Node


def _entry(name: str, mode: int, content: bytes = b"") -> bytes:
    """Encode a "newc" cpio entry. cpio(1) would record times, and no two boots would be alike."""
    path = os.fsencode(name) + b"\0"
    fields = 0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(path), 0
    header = b"070701" + b"".join(b"%08x" % field for field in fields) + path
    return b"".join(part + bytes(-len(part) % 4) for part in (header, content))


def tree(directory: Path, place: str) -> dict[str, Path]:
    """Return a directory's files, by the paths that they get under place."""
    return {f"{place}/{f.relative_to(directory)}": f for f in directory.rglob("*") if f.is_file()}


def pack(archive: Path, files: Mapping[str, Entry], job_files: Mapping[str, bytes]) -> Path:
    """job_files are init's instructions, by their names under /job."""
    entries = {**files}
    entries |= {f"job/{name}": Node(stat.S_IFREG | 0o644, data) for name, data in job_files.items()}
    parents = {str(one) for name in entries for one in Path(name).parents[:-1]}
    entries = dict.fromkeys(parents, Node(stat.S_IFDIR | 0o755)) | entries
    if "tmp" in entries:
        entries["tmp"] = Node(stat.S_IFDIR | 0o1777)
    with archive.open("wb") as sink:
        for name, entry in sorted(entries.items()):
            mode, content = entry if isinstance(entry, Node) else (stat.S_IFREG | 0o755, entry)
            data = content.read_bytes() if isinstance(content, Path) else content
            sink.write(_entry(name, mode, data))
        sink.write(_entry("TRAILER!!!", 0))
    return archive
