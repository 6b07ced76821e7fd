# SPDX-License-Identifier: GPL-2.0
"""The benchmark must fail on a missed target, and on one that nothing measures."""

import tempfile
import unittest
from pathlib import Path

from perftimes.cli import CHECKOUT, Failure
from perftimes.commands.bench import REPORTS, reports_for, row_prefixes
from perftimes.verify import costs, targets


def judge(text, printed, complete=True):
    with tempfile.TemporaryDirectory() as directory:
        (file := Path(directory, "targets")).write_text(text)
        return targets.judge(targets.read(file), targets.parse(printed), complete)


class Limits(unittest.TestCase):
    def test_a_figure_may_reach_its_limit(self):
        self.assertEqual(judge("a_*:* 1000", "a_x 1 1000\na_y 8 -3\nb 1 5000"), [])
        self.assertEqual(
            judge("a_*:* 1000", "a_x 1 1000\na_y 8 1001"),
            ["a_y:8 is 1,001, above its target of 1,000"],
        )

    def test_a_limit_may_be_a_multiple_of_another_figure(self):
        self.assertEqual(judge("a:8 0.5*b:8", "a 8 50\nb 8 100"), [])
        self.assertEqual(len(judge("a:8 0.5*b:8", "a 8 51\nb 8 100")), 1)

    def test_the_lowest_limit_holds(self):
        self.assertEqual(len(judge("a:* 10\na:1 0", "a 1 1\na 2 1")), 1)

    def test_a_target_without_a_figure_fails_a_complete_run(self):
        self.assertEqual(judge("a:1 5", "b 1 1"), ["a:1 has a target, and is not a figure"])
        self.assertEqual(judge("a:1 5", "b 1 1", complete=False), [])

    def test_bad_input_is_named(self):
        for text, printed, cause in (
            ("a:1 soon", "", "'soon' is not NUMBER"),
            ("a:1 2*b:1", "a 1 1", "needs b:1"),
            ("a:1 2", "a 1", "printed 'a 1'"),
        ):
            with self.assertRaisesRegex(Failure, cause):
                judge(text, printed)

    def test_the_project_s_targets_parse(self):
        self.assertTrue(targets.read(CHECKOUT / "bench/targets"))


class Choice(unittest.TestCase):
    def test_rows_give_their_figures(self):
        instructions = costs.parse("cgroup_bare 1 7000 9\ncgroup_usual 8 9500 9\nread_sw 1 5 9")
        self.assertEqual(
            targets.from_rows(instructions, costs.parse("cgroup_usual 8 16 9\nread_hw 1 2 9")),
            {"cgroup_usual_added:8": 2500, "cgroup_usual_msrs:8": 16},
        )

    def test_words_pick_reports(self):
        self.assertEqual(reports_for([]), list(REPORTS))
        self.assertEqual(reports_for(["agents_cpu", "pe", "switch"]), ["agents", "perf", "peer"])
        self.assertEqual(reports_for(["period"]), [])

    def test_a_row_brings_the_one_that_it_is_measured_against(self):
        self.assertEqual(row_prefixes(["cgroup_u", "wait"]), ["cgroup_bare", "cgroup_u"])
        self.assertEqual(row_prefixes(["switch", "agents"]), ["switch"])
        self.assertEqual(row_prefixes([]), [])
