# SPDX-License-Identifier: GPL-2.0
"""Guest kernels from a tree of the user's, or with more options."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from perftimes import cache, lists, packages
from perftimes.build import artefacts, builder
from perftimes.cli import CHECKOUT, Failure
from perftimes.process import encode
from perftimes.queue import store
from perftimes.queue.upstream import LINUX

SETTING = re.compile(r"(CONFIG_\w+)=(.+)|# (CONFIG_\w+) is not set")
BTF = CHECKOUT / "configs/btf.config"


def _settings(file: Path) -> dict[str, str]:
    settings = {}
    for number, line in enumerate(map(str.strip, lists.read_lines(file)), 1):
        if found := SETTING.fullmatch(line):
            settings[found[1] or found[3]] = found[2] or "n"
        elif line and not line.startswith("#"):
            raise Failure(f"{file}:{number}: expected CONFIG_NAME=VALUE or a comment")
    return settings


def _fragment(settings: dict[str, str]) -> bytes:
    lines = (
        f"# {name} is not set\n" if value == "n" else f"{name}={value}\n"
        for name, value in settings.items()
    )
    return encode("".join(lines))


def kernel(name: str, fragments: Sequence[Path] = (), btf: bool = False) -> Path:
    """Build one of our kernels by its name, or a tree as it stands. Return the image."""
    if btf:
        packages.require(packages.BTF)
        fragments = [BTF, *fragments]
    wanted = {option: value for file in fragments for option, value in _settings(file).items()}
    inputs = artefacts.kernel_config(*(["debug"] if name == "debug" else []))
    if wanted:
        inputs["user.config"] = _fragment(wanted)
    if name in artefacts.KERNEL_NAMES:
        source = builder.stock(LINUX) if name == "stock" else builder.patched(LINUX)
        workshop, title = "custom", f"the {name} kernel with more options"
    else:
        tree = Path(name).resolve()
        commit = store.snapshot(LINUX, tree)
        source = builder.Source(LINUX, commit, commit)
        # With a workshop for each tree, going back and forth between two rebuilds neither.
        workshop, title = f"tree-{cache.key(tree)[:8]}", f"the kernel in {tree}"
    recipe = builder.Recipe("kernel", "custom-kernel.sh", artefacts.KERNEL_PATHS, inputs, workshop)
    built = builder.build(recipe, source, title)
    got = _settings(built / "config") if wanted else {}
    if lost := [f"{one}={value}" for one, value in wanted.items() if got.get(one, "n") != value]:
        raise Failure(
            f"--config: Kconfig has overruled {', '.join(lost)}; check the spelling and what "
            f"that depends on, against {built / 'config'}"
        )
    return built / "bzImage"


def image(name: str, what: str) -> str:
    """Turn a tree into the path of its image, and leave our kernels' names and images alone."""
    if name in artefacts.KERNEL_NAMES or Path(name).is_file():
        return name
    if not Path(name).is_dir():
        raise Failure(f"{what}: '{name}' is not patched, stock, debug, an image or a tree")
    return str(kernel(name))


def candidate_kernel() -> Path:
    """Return the image to hold against stock's: what KERNEL names, or the patched one."""
    name = image(os.environ.get("KERNEL") or "patched", "KERNEL")
    return artefacts.kernel(name) if name in artefacts.KERNEL_NAMES else Path(name)
