# SPDX-License-Identifier: GPL-2.0
"""--for-each-cgroup looks for an event's aliases and namesakes only within its cgroup."""

import re

from .perf_guest import STINT, OneBoot, runs

# Cgroup a runs a stint on each CPU, b two, and c none.
CGROUPS = """(cd /sys/fs/cgroup; mkdir -p a b c)
    echo 'cd /sys/fs/cgroup; (echo 0 >a/cgroup.procs; job on 0 1)
        echo 0 >b/cgroup.procs; exec job on 0 0 1 1' >work"""
# Namesakes and aliases on several PMUs, with and without metrics, in each way of printing.
OPTIONS = (
    "-e instructions,cs,msr/tsc/",
    "-e instructions,cpu-clock --hybrid-merge",
    "-e instructions,cs --per-socket",
    "-e instructions,cs --per-core --no-merge",
    "-e instructions,cs -A",
    "-M CPUs_utilized,insn_per_cycle",
)


def on_both_perfs():
    return "".join(
        f"\n{perf} stat -x';' -a {options} --for-each-cgroup a,b,c sh work; echo ---"
        for options in OPTIONS
        for perf in ("stock-perf", "perf")
    )


def layout(printed):
    """Each line's fields up to its cgroup, less the count, which differs from run to run."""
    lines = re.findall(r"(?m)^(.*?)(?:[\d.]+|<[a-z ]+>);([a-z]*;[^;]+;[abc]);", printed)
    return ["".join(line) for line in lines]


class OnHybrid(OneBoot):
    OPTIONS = {"pmu": "hybrid"}  # noqa: RUF012

    @runs(CGROUPS + on_both_perfs())
    def test_the_lines_are_those_of_the_stock_perf(self):
        outputs = self.printed.split("---\n")[:-1]
        for options, stock, ours in zip(OPTIONS, outputs[::2], outputs[1::2], strict=True):
            with self.subTest(options):
                self.assertGreaterEqual(len(layout(stock)), 2 * len("abc"), stock)
                self.assertEqual(layout(ours), layout(stock))

    @runs(f"""{CGROUPS}; for mode in '' --per-socket; do
        stat -a $mode --hybrid-merge -e instructions:u --for-each-cgroup a,c,b sh work; done""")
    def test_each_cgroup_has_the_sum_of_its_own_aliases(self):
        printed = re.findall(r"(\d+);;instructions:u;[abc];", self.printed)
        self.assert_near(list(map(int, printed)), [2 * STINT, 0, 4 * STINT] * 2)

    @runs(f"{CGROUPS}; stat -a --hybrid-merge -e instructions:u -G a,b sh work")
    def test_aliases_in_two_cgroups_are_still_merged_without_it(self):
        printed = re.findall(r"(\d+);;instructions:u;[abc];", self.printed)
        self.assertEqual(len(printed), 1, self.printed)
        self.assert_near([int(printed[0])], [3 * STINT])

    @runs("perf test 'Event expansion for cgroups'")
    def test_the_peers_of_an_event(self):
        self.assertRegex(self.printed, r"for cgroups +: Ok")
