# SPDX-License-Identifier: GPL-2.0
"""Run an upstream's own checkpatch.pl."""

import re

from . import builder, expectations, export, series
from .cli import CHECKOUT
from .process import encode
from .upstream import Upstream

# The reminder about MAINTAINERS comes with every new file, whether it is covered or not.
# And the base has no history in which to look up a Fixes: tag.
KERNEL_OPTIONS = "--show-types --showfile --ignore=FILE_PATH_CHANGES,UNKNOWN_COMMIT_ID"
IDIOMS = CHECKOUT / "configs/checkpatch-idioms"


def _matters(line: str) -> bool:
    if not (finding := re.match(r"(?P<file>\S*):\d+: \w+:(?P<type>\w+):", line)):
        return not line.startswith("total: ")
    return not any(
        expectations.matches(finding["type"], [kind])
        and expectations.matches(finding["file"], [files])
        for kind, files in expectations.read_rows(IDIOMS, "TYPE FILES")
    )


def on_files(upstream: Upstream, options: str, files: dict[str, bytes]) -> list[str]:
    if not files:
        return []
    # Whoever posts a patch signs it off.
    script = f"""
top=$PWD
cd "$IN"
printf '%s\\0' * | xargs -0 -n1 -P"$JOBS" sh -c '
    report=$("$@" 2>&1) || echo "$report" >>"$OUT/report"
' sh "$top/scripts/checkpatch.pl" --root="$top" --terse --no-signoff {options}
touch "$OUT/report"
"""
    recipe = builder.Recipe("checkpatch", script, inputs=files)
    report = builder.build(recipe, builder.patched(upstream), "checkpatch's report") / "report"
    return list(filter(_matters, report.read_text("utf-8", "replace").splitlines()))


def on_series(upstream: Upstream, options: str = "") -> list[str]:
    mails = export.mails(series.load(upstream))
    return on_files(upstream, options, {name: encode(mail) for name, mail in mails.items()})
