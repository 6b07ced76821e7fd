# SPDX-License-Identifier: GPL-2.0
"""Fetch upstream sources through a private apt state, which needs no root."""

from pathlib import Path

from . import packages
from .cli import Failure, say
from .process import CommandFailed, output
from .upstream import Upstream

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def _mirror() -> str:
    query = ("apt-get", "indextargets", "--format", "$(REPO_URI)", "Component: main")
    # Labels are known only once the machine has run apt-get update.
    found = output(*query, "Label: Debian") or output(
        *query, "--no-release-info", "Release: bookworm"
    )
    if not found:
        raise CommandFailed("apt-get", "this machine's apt sources name no Debian mirror")
    return found.split()[0]


def _download(upstream: Upstream, work: Path) -> None:
    for name in "parts", "lists/partial", "cache":
        (work / name).mkdir(parents=True)
    (work / "sources.list").write_text(
        f"{upstream.debian_kind} [signed-by={KEYRING}] {_mirror()} {upstream.debian_suite} main\n"
    )
    apt = (
        "apt-get",
        f"-oDir::Etc::sourcelist={work}/sources.list",
        f"-oDir::Etc::sourceparts={work}/parts",
        f"-oDir::State::lists={work}/lists",
        f"-oDir::Cache={work}/cache",
        "-oAcquire::Languages=none",
    )
    output(*apt, "--error-on=any", "update")
    verb = ["download"] if upstream.debian_kind == "deb" else ["source", "--download-only"]
    output(*apt, *verb, upstream.debian_package, cwd=work)


def fetch(upstream: Upstream, work: Path) -> tuple[Path, str]:
    """Return the source, as a tarball or a tree under work, and the package's name and version."""
    packages.require(packages.BUILD)
    say(f"Fetching {upstream.debian_package} from Debian {upstream.debian_suite}")
    try:
        _download(upstream, work)
    except CommandFailed as error:
        raise Failure(
            f"cannot fetch {upstream.debian_package} from Debian {upstream.debian_suite}; try "
            f"again, or set {upstream.source_variable} to a tarball or tree of your own:\n"
            f"{error.complaint}"
        ) from error
    unpacked = work / "unpacked"
    if upstream.debian_kind == "deb":
        (package,) = work.glob("*.deb")
        output("dpkg-deb", "--extract", package, unpacked)
        (source,) = unpacked.glob("usr/src/linux-source-*.tar.*")
    else:
        (package,) = work.glob("*.dsc")
        output("dpkg-source", "--extract", package, unpacked)
        source = unpacked
    return source, "Debian's " + " ".join(package.stem.replace("%3a", ":").split("_")[:2])
