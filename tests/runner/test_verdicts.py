# SPDX-License-Identifier: GPL-2.0
"""The runner must not take bad output for success."""

import tempfile
import unittest
from pathlib import Path
from unittest import mock

from perftimes.guest import harness, kernel_log
from perftimes.guest.results import Outcome, Result, parse_ktap
from perftimes.queue import faults
from perftimes.verify import own_tree
from perftimes.verify.expectations import comparison_problems, judge_skip

PASS, FAIL, SKIP = Outcome.PASS, Outcome.FAIL, Outcome.SKIP


def outcomes(text, expected_skips=(), trouble=""):
    results = parse_ktap("p", text, trouble)
    return {result.name: judge_skip(result, expected_skips).outcome for result in results}


class Listings(unittest.TestCase):
    def test_variants_and_tests_multiply(self):
        long = "a_fixture_with_a_very_long_name"
        rows = [("# FIXTURE", "VARIANT", "TEST"), ("f", "v", "a"), ("", "w", "")]
        rows += [("-" * 80,), (long, "", "b"), ("", "", "c")]
        form = "{:20} {:25} {}\n"
        text = "".join(form.format(*row) if row[1:] else f"{row[0]}\n" for row in rows)
        self.assertEqual(
            harness.parse_case_list(text), ["f.v.a", "f.w.a", f"{long}.b", f"{long}.c"]
        )


class SeveralPrograms(unittest.TestCase):
    def outcomes(self, *endings, trouble=""):
        printed = "".join(
            f"# selftests: perf_events: {name}\n# 1..1\n# ok 1 case\n{ending} 1 selftests: {name}\n"
            for name, ending in zip("pq", endings, strict=False)
        )
        results = harness.split_kselftests(["p", "q"], printed, trouble)
        return {result.name: result.outcome for result in results}

    def test_each_has_its_own_plan(self):
        self.assertEqual(self.outcomes("ok", "ok"), {"p.case": PASS, "q.case": PASS})

    def test_a_program_that_never_started_fails(self):
        self.assertEqual(self.outcomes("ok"), {"p.case": PASS, "q": FAIL})

    def test_a_bad_exit_fails(self):
        self.assertEqual(self.outcomes("not ok", "ok"), {"p.case": PASS, "p": FAIL, "q.case": PASS})

    def test_a_kernel_report_fails(self):
        self.assertEqual(self.outcomes("ok", "ok", trouble="WARNING")["guest"], FAIL)


class Verdicts(unittest.TestCase):
    def test_each_case_counts(self):
        text = "1..2\nok 1 f.v.a\n#  RUN  f.v.b ...\n# why\nnot ok 2 f.v.b\n"
        expected = [Result("p.f.v.a", PASS), Result("p.f.v.b", FAIL, "# why")]
        self.assertEqual(parse_ktap("p", text), expected)

    def test_only_expected_skips_with_a_reason_are_skips(self):
        text = "1..3\nok 1 f.hw # SKIP no PMU\nok 2 f.sw # SKIP no PMU\nok 3 g.hw # SKIP unknown\n"
        self.assertEqual(outcomes(text, ["*.hw"]), {"p.f.hw": SKIP, "p.f.sw": FAIL, "p.g.hw": FAIL})

    def test_xpass_and_xfail_are_not_passes(self):
        text = "1..2\nok 1 f.a # XPASS unknown\nok 2 f.b # XFAIL known\n"
        self.assertEqual(outcomes(text), {"p.f.a": FAIL, "p.f.b": FAIL})

    def test_unsound_runs_fail(self):
        for text in (
            "",
            "ok 1 f.a\n",
            "1..2\nok 1 f.a\n",
            "1..0 # SKIP x\n",
            "1..2\nok 1 a\nok 1 a\n",
        ):
            self.assertEqual(outcomes(text).get("p"), FAIL, text)
        self.assertEqual(outcomes("1..1\nok 1 f.a\n", trouble="WARN"), {"p.f.a": PASS, "p": FAIL})

    def test_comparison(self):
        def problems(on_stock, on_patched, pattern="p.*"):
            stock = {"p.a": Result("p.a", on_stock)} if on_stock else {}
            return "".join(
                comparison_problems(stock, {"p.a": Result("p.a", on_patched)}, [pattern])
            )

        self.assertEqual(problems(FAIL, PASS), "")
        self.assertIn("was a pass", problems(PASS, PASS))
        self.assertIn("was a skip", problems(SKIP, PASS))
        self.assertIn("did not run", problems(None, PASS))
        self.assertIn("fails on patched", problems(FAIL, FAIL))
        self.assertIn("skips on patched", problems(PASS, SKIP, "q.*"))
        self.assertIn(
            "did not run on patched", *comparison_problems({"a": Result("a", PASS)}, {}, [])
        )
        self.assertIn("matches no case", problems(FAIL, PASS, "q.*"))

    def test_kernel_reports(self):
        log = Path(self.enterContext(tempfile.NamedTemporaryFile()).name)
        for line, is_report in (
            ("WARNING: CPU: 0 PID: 1 at kernel/events/core.c:1 f+0x1/0x2", True),
            ("BUG: kernel NULL pointer dereference, address: 0", True),
            ("kernel BUG at mm/slub.c:1!", True),
            ("Oops: general protection fault", True),
            ("watchdog: BUG: soft lockup - CPU#0 stuck", True),
            ("unchecked MSR access error: WRMSR to 0x38f", True),
            ("Initramfs unpacking failed: write error", True),
            ("Spectre V2 : WARNING: Unprivileged eBPF is enabled", False),
            ("Kernel command line: panic=-1", False),
        ):
            log.write_text(f"[    0.1] before\n[    1.234567][    T1] {line}\n")
            self.assertEqual(line in kernel_log.first_report(log), is_report, line)


class OwnTrees(unittest.TestCase):
    @staticmethod
    def results(outcomes):
        return {name: Result(name, outcome) for name, outcome in outcomes.items()}

    def test_only_what_the_base_does_better_is_a_regression(self):
        base = {"a.old": FAIL, "a.broken": PASS, "a.skips": PASS, "a.gone": PASS, "b": FAIL}
        tree = {"a.old": FAIL, "a.broken": FAIL, "a.skips": SKIP, "a": FAIL, "b": FAIL}
        problems = own_tree.regressions(self.results(base), self.results(tree))
        names = [problem.split()[0] for problem in problems]
        self.assertEqual(names, ["a.broken", "a.skips", "a.gone", "a"])

    def test_a_fault_is_unseen_only_if_each_of_its_tests_passed(self):
        patterns = ("a.bad*",), ("a.good",), ("a.good", "a.skips"), ("b.*",)
        known = [faults.Fault("", (), "", cases) for cases in patterns]
        results = self.results({"a.bad1": PASS, "a.bad2": FAIL, "a.good": PASS, "a.skips": SKIP})
        with mock.patch.object(faults, "load", lambda: known):
            self.assertEqual(own_tree.sort_faults(results), ([(known[0], "a.bad2")], 1, 2))
