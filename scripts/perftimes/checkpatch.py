# SPDX-License-Identifier: GPL-2.0
"""Run an upstream's own checkpatch.pl."""

from . import builder, export, series
from .process import encode
from .upstream import Upstream

# The reminder about MAINTAINERS comes with every new file, whether it is covered or not.
# And the base has no history in which to look up a Fixes: tag.
KERNEL_OPTIONS = "--show-types --ignore=FILE_PATH_CHANGES,UNKNOWN_COMMIT_ID"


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
    return report.read_text("utf-8", "replace").splitlines()


def on_series(upstream: Upstream, options: str = "") -> list[str]:
    mails = export.mails(series.load(upstream))
    return on_files(upstream, options, {name: encode(mail) for name, mail in mails.items()})
