# SPDX-License-Identifier: GPL-2.0
"""Check the kernel's series as a maintainer would. Any finding is a failure."""

import re
from collections.abc import Callable, Iterable, Iterator

from perftimes import cache, cli, packages
from perftimes.build import builder
from perftimes.lint import checkpatch, checks, commit_builds, kernel_lint
from perftimes.process import Git, output
from perftimes.queue import debian, export, series, store
from perftimes.queue.upstream import LINUX

SPHINX_PACKAGES = "python3-sphinx python3-yaml"


def style() -> list[str]:
    return checkpatch.on_series(LINUX, f"--strict {checkpatch.KERNEL_OPTIONS}")


def each_commit() -> Iterator[str]:
    source = builder.patched(LINUX)
    log = ("log", "--reverse", "--format=%P %H %s", f"{source.base}..{source.head}")
    commits = store.repository(LINUX)(*log).splitlines()
    for number, row in enumerate(commits, 1):
        parent, commit, subject = row.split(" ", 2)
        cli.say(f"{number}/{len(commits)} {subject}")
        try:
            found = commit_builds.findings(parent, commit)
        except cli.Reported:
            raise
        except cli.Failure as error:
            found = [str(error)]
        yield from (f"{subject}: {finding}" for finding in found)


def whole() -> list[str]:
    source = builder.patched(LINUX)
    return commit_builds.findings(source.base, source.head)


def sphinx() -> list[str]:
    source = builder.patched(LINUX)
    new = [file.path for one in series.load(LINUX) for file in one.change.new_files]
    pages = [path for path in new if re.fullmatch(r"Documentation/.*\.rst", path)]
    if not pages:
        return []
    packages.require(SPHINX_PACKAGES)
    recipe = builder.Recipe(
        "sphinx", "sphinx.sh", "Documentation/", workshop=kernel_lint.WORKSHOP, arguments=pages
    )
    report = builder.build(recipe, source, "our pages with Sphinx") / "report"
    lines = report.read_text("utf-8", "replace").replace("Documentation/ours/", "").splitlines()
    # The configuration asks for programs that convert figures, whether there are any or not.
    # And a link into Documentation/ABI has all of that parsed, with other drivers' mistakes.
    others = r"WARNING: .*\(1\) .*found|WARNING: (?!.*event_source).* is defined \d+ times"
    return [line for line in lines if not re.match(others, line)]


def without_debian() -> list[str]:
    """Apply the series to the files that it touches, as they are before Debian patches them."""
    source = builder.patched(LINUX)
    changes = ("diff-tree", "-r", "--name-only", "--diff-filter=a", source.base, source.head)
    touched = store.repository(LINUX)(*changes).splitlines()
    tarball = debian.original_tarball(LINUX)
    with cache.scratch() as work:
        members = ("--strip-components=1", "--wildcards", "--no-wildcards-match-slash")
        output("tar", "-xf", tarball, *members, *(f"*/{path}" for path in touched), cwd=work)
        git = Git(work)
        git("init")
        git("add", "--all")
        base = git.commit(git("write-tree").strip(), tarball.name, ("upstream", ""))
        try:
            export.commit_series(git, base, series.load(LINUX), LINUX)
        except cli.Failure as error:
            return [str(error)]
        ours = store.repository(LINUX)
        altered = [
            path
            for path in touched
            if git.resolve(f"{base}:{path}") != ours.resolve(f"{source.base}:{path}")
        ]
    cli.say(f"The series applies to {tarball.name}.")
    cli.say(f"Of its files, the base has its own changes in: {', '.join(altered) or 'none'}")
    return []


CHECKS: dict[str, Callable[[], Iterable[str]]] = {
    "checkpatch": style,
    "pristine": without_debian,
    "sphinx": sphinx,
    "whole": whole,
    "commits": each_commit,
}


def main(_options: cli.Options) -> int:
    return checks.run(CHECKS)


COMMAND = cli.Command(__doc__, main)
