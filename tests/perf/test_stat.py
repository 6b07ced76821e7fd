# SPDX-License-Identifier: GPL-2.0
"""perf stat against the true values, where tasks move between CPUs or reads fail."""

import json
import re

from .perf_guest import NOT_COUNTED, STINT, STINT_MS, OneBoot, counts, rows, runs

HYBRID = {"pmu": "hybrid"}
# A cycle takes two nanoseconds on either core type.
GHZ = 0.5
# A task also runs the kernel's code, and the C library's.
CLOCK = 0.05
# Waits for perf's answer to a control command.
CONTROL = """mkfifo ctl ack; exec 3<>ctl 4<>ack; rm ctl ack
    echo 'for c; do echo $c >&3; read -r _ <&4; done' >control"""


class Groups(OneBoot):
    OPTIONS = HYBRID

    @runs("stat -e '{cycles,instructions:u,task-clock}' job on 0 1")
    def test_a_clock_sees_both_core_types(self):
        self.assert_counts("task-clock", 2 * STINT_MS, tolerance=CLOCK)
        self.assert_counts("instructions", STINT, STINT)

    @runs("stat -e '{task-clock,cpu_atom/cycles/,faults,cpu_atom/instructions/u}' job on 0")
    def test_software_members_count_where_the_group_never_runs(self):
        self.assert_counts("task-clock", STINT_MS, tolerance=CLOCK)
        self.assertGreater(counts(self.printed, "faults")[0], 0)
        self.assert_counts("cpu_atom", 0, 0)

    @runs("stat -vv -e '{task-clock,cpu_core/cycles/,faults,cpu_core/instructions/}:D' true")
    def test_hardware_members_stay_in_one_pinned_group(self):
        opens = re.findall(r"(?s)perf_event_attr:(.*?)group_fd (-?\d+)", self.printed)
        hardware = [(attr, leader) for attr, leader in opens if "SOFTWARE" not in attr][-2:]
        self.assertEqual(
            [("pinned" in attr, leader == "-1") for attr, leader in hardware],
            [(True, True), (False, False)],
            self.printed,
        )

    @runs("stat --no-scale -e '{cpu_core/cycles/,task-clock}' job on 0 1")
    def test_unscaled_parts_are_marked(self):
        self.assert_counts("task-clock", STINT_MS, tolerance=CLOCK)
        self.assert_near([row.percent for row in rows(self.printed)], [50, 50], CLOCK)

    @runs("stat -I 20 --summary -e '{cycles,task-clock}' job on 0 1")
    def test_intervals_have_the_whole_clock(self):
        *intervals, summary = counts(self.printed, "task-clock")
        self.assert_near([sum(intervals), summary], [2 * STINT_MS] * 2, CLOCK)


class Metrics(OneBoot):
    OPTIONS = HYBRID

    @runs("stat -M cycles_frequency job on 0 1")
    def test_rates_are_per_time_on_each_core_type(self):
        self.assert_metric("GHz", GHZ, GHZ)

    @runs("stat -r 4 job alternate /tmp/first")
    def test_rates_of_repeated_runs(self):
        self.assert_metric("GHz", GHZ, GHZ)

    @runs("stat --hybrid-merge -M cycles_frequency job on 0 0 1")
    def test_merged_rates(self):
        self.assert_metric("GHz", GHZ)

    @runs("stat -M cycles_frequency job on 0")
    def test_a_core_type_that_did_nothing_has_no_rate(self):
        self.assert_metric("GHz", "", GHZ)

    @runs("stat -I 30 -M cycles_frequency job on 0 1")
    def test_rates_in_intervals(self):
        rates = re.findall(r"([\d.]+);GHz", self.printed)
        self.assertEqual(set(rates), {str(GHZ)}, self.printed)
        self.assertGreater(len(rates), 3, self.printed)

    @runs("perf test 'Parse and process metrics'")
    def test_rates_per_elapsed_time(self):
        self.assertRegex(self.printed, r"metrics +: Ok")


class Totals(OneBoot):
    OPTIONS = HYBRID

    @runs("stat -r 4 -e instructions:u job alternate /tmp/first")
    def test_repeated_runs_give_each_type_its_mean(self):
        # One type may get every start of the program, which gcc 14 makes 1% of a stint.
        self.assert_counts("instructions", STINT / 2, STINT / 2, tolerance=CLOCK)

    @runs("stat -r 4 --hybrid-merge -e instructions:u job alternate /tmp/second")
    def test_repeated_runs_are_merged(self):
        self.assert_counts("instructions", STINT)
        self.assertIn(";0.00%;", self.printed)

    @runs("job hold 1 perf stat -x';' --hybrid-merge -e instructions:u job on 0 1")
    def test_a_merged_count_allows_for_a_type_without_counters(self):
        self.assert_counts("instructions", 2 * STINT, tolerance=CLOCK)
        self.assert_near([rows(self.printed)[0].percent], [50], CLOCK)

    @runs("job hold 0 perf stat -x';' --hybrid-merge -e instructions:uD job on 0 1")
    def test_a_merged_count_allows_for_a_pinned_event_in_error(self):
        self.assert_counts("instructions", 2 * STINT, tolerance=CLOCK)

    @runs("stat -e msr/tsc,cpu=cpu_core/,msr/tsc,cpu=cpu_atom/,msr/tsc/ job on 0 1")
    def test_the_tsc_of_the_core_types_adds_up(self):
        core, atom, whole = counts(self.printed)
        self.assert_near([core + atom, 2 * atom], [whole, whole], CLOCK)

    @runs("perf stat record -o data -e instructions:u job on 0 1; stock-perf stat report -i data")
    def test_a_stock_perf_reports_the_recorded_counts(self):
        printed = re.findall(r"(?m)^ *(\d+) +cpu_\w+/instructions", self.printed)
        self.assert_near(list(map(int, printed)), [STINT] * 4)

    @runs("stat record -o data job on 0 1; perf evlist -v -i data")
    def test_recording_keeps_the_rates_and_stores_no_new_bit(self):
        self.assert_metric("GHz", GHZ, GHZ)
        self.assertIn("enable_on_exec", self.printed)
        self.assertNotIn("eligible_time", self.printed)


class Zero(OneBoot):
    OPTIONS = HYBRID

    @runs("stat -e cpu_atom/instructions/u job on 0")
    def test_is_shown_for_a_lone_event_whose_cpu_the_task_never_met(self):
        self.assert_counts("", 0)

    @runs("perf stat -j -e instructions:u job on 0")
    def test_is_shown_in_json(self):
        values = [float(json.loads(line)["counter-value"]) for line in self.printed.splitlines()]
        self.assert_near(values, [0, STINT])

    @runs("stat -D -1 -e instructions:u,instructions/cpu=1/u job on 0 1")
    def test_is_not_shown_for_events_that_were_never_enabled(self):
        self.assertEqual(set(counts(self.printed)), {NOT_COUNTED}, self.printed)

    @runs("stat -D 200 -e instructions:u job on 0 1")
    def test_is_not_shown_if_the_task_ended_before_the_delay(self):
        self.assert_counts("", NOT_COUNTED, NOT_COUNTED)

    @runs(f"{CONTROL}; stat -D -1 --control fd:3,4 -e instructions:u sh control enable")
    def test_is_shown_after_a_command_enabled_all_events(self):
        self.assert_counts("cpu_atom", 0)

    @runs(f"""{CONTROL}
        stat -D -1 --control fd:3,4 -e cpu_core/cycles/,cs sh control 'enable cs'""")
    def test_is_not_shown_if_a_command_enabled_only_another_event(self):
        self.assert_counts("cycles", NOT_COUNTED)

    @runs("sleep 1 & sleep 0.1; stat -e instructions:u --per-thread -p $! sleep 0.1")
    def test_is_shown_for_a_thread_that_slept(self):
        self.assert_counts("", 0, 0)

    @runs("job hold 0 perf stat -x';' -e cpu_core/instructions/uD,cs job on 0")
    def test_is_not_shown_for_a_pinned_event_without_a_counter(self):
        self.assert_counts("instructions", NOT_COUNTED)

    @runs("stat -e cpu_atom/stalled-cycles-backend/ true; echo status $?")
    def test_perf_s_own_event_does_not_pass_for_a_supported_one(self):
        self.assertRegex(self.printed, r"(?s)No supported events.*status 1")
