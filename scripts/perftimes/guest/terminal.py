# SPDX-License-Identifier: GPL-2.0
"""What full-screen programs, such as perf's TUI, must know of the user's terminal."""

import os
import re
import shutil
import stat
from pathlib import Path

from perftimes.guest.initramfs import Entry, Node

DATABASE = "usr/share/terminfo"
HOST_DATABASES = ("~/.terminfo", "/etc/terminfo", "/lib/terminfo", f"/{DATABASE}")
# perf starts its TUI whenever its output is a terminal, even if it can get no key.
NO_TUI = Node(stat.S_IFREG | 0o644, b"[tui]\nannotate = off\nreport = off\ntop = off\n")


def _description(name: str) -> Path | None:
    if not re.fullmatch(r"\w[\w.+-]*", name):
        return None
    databases = filter(None, [os.environ.get("TERMINFO"), *HOST_DATABASES])
    files = (Path(os.path.expanduser(database), name[0], name) for database in databases)
    return next((file for file in files if os.path.isfile(file)), None)


def settings(has_keyboard: bool) -> tuple[dict[str, Entry], dict[str, str]]:
    """Return files and variables for the guest."""
    name = os.environ.get("TERM", "")
    if not has_keyboard or name == "dumb" or not (description := _description(name)):
        return {"etc/perfconfig": NO_TUI}, {}
    # A serial line has no size of its own.
    size = shutil.get_terminal_size()
    variables = {"TERM": name, "COLUMNS": str(size.columns), "LINES": str(size.lines)}
    return {f"{DATABASE}/{name[0]}/{name}": description}, variables
