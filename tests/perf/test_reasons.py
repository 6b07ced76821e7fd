# SPDX-License-Identifier: GPL-2.0
"""perf says why an event did not count, who holds the counters, and what was sampled."""

import json
import re

from .perf_guest import NOT_COUNTED, STINT, OneBoot, counts, runs

PINNED = "pinned events hold the counters"
DETACHED = "counting stopped at the exec of a set-ID"
# $core is the PMU of CPU 0, and $full a group that takes each counter that its events can use.
# The emulated PMUs ignore config2, but events that differ in it share no counter.
FULL_GROUP = """caps=$(echo /sys/bus/event_source/devices/cpu*/caps | sed 's/.* //')
    core=$(basename $(dirname $caps)); full=$core/cycles/u
    for i in $(seq $(($(cat $caps/fixed_counters) ? 1 : 2)) $(cat $caps/general_counters)); do
        full=$full,$core/branches,config2=$i/u; done"""
WATCHDOG = """echo 1 >/proc/sys/kernel/nmi_watchdog
    trap 'echo 0 >/proc/sys/kernel/nmi_watchdog' EXIT"""
USER = """echo 2 >/proc/sys/kernel/perf_event_paranoid; mkdir -p -m 777 user; cd user
    cp /usr/local/bin/job set-id; chmod 4755 set-id"""
SAMPLE = "-c 100000 -e instructions:u"
THROTTLED = """rate=/proc/sys/kernel/perf_event_max_sample_rate
    trap "echo $(cat $rate) >$rate" EXIT; echo 1000 >$rate"""
SIXTEEN = ",".join(["branches:u"] * 16)


class Reasons(OneBoot):
    def assert_line(self, count, event, reason):
        self.assertRegex(self.printed, rf"(?m)^ *{count} +\S*{event}.*# .*{reason}")


class AnyKernel(Reasons):
    """Rows that need nothing new of the kernel."""

    @runs("perf stat -e cs:u,migrations:u,faults:u,cs sleep 0.01")
    def test_a_scheduler_event_in_user_mode_is_marked(self):
        self.assert_line(0, "cs:u", "only in the kernel; drop :u")
        self.assert_line(0, "migrations:u", "only in the kernel; drop :u")
        self.assertEqual(self.printed.count("only in the kernel"), 2, self.printed)

    @runs(f"{USER}; job as 1000 perf stat sleep 0.01")
    def test_an_ordinary_user_is_told_what_context_switches_need(self):
        self.assert_line(0, "context-switches", "perf_event_paranoid")

    @runs("perf record -o data -e msr/tsc/ true; perf record -o data -a -e msr/tsc/ true")
    def test_a_pmu_that_cannot_sample_is_named(self):
        self.assertEqual(self.printed.count("The msr PMU cannot sample"), 2, self.printed)
        self.assertNotIn("'-a'", self.printed)

    @runs("""for event in instructions:u,branches:u '{instructions:u,branches:u}:W'; do
            perf stat -e $event job on 0; done
        perf record -o data -c 1000000 -e instructions:u job on 0 1
        perf report -i data --stdio; perf report -i data --stats""")
    def test_nothing_is_added_if_all_events_counted(self):
        self.assertNotRegex(self.printed, r"/?u +# [a-z]|sampled")
        self.assertIn("Event count", self.printed)


class OnStock(AnyKernel):
    OPTIONS = {"kernel": "stock", "append": ["nmi_watchdog=1"]}  # noqa: RUF012

    @runs("""group='{cycles,branches,branches,branches,branches}:u'
        stat -e $group job on 0; stat -e ${group}W job on 0 0 0""")
    def test_a_weak_group_counts_beside_the_watchdog(self):
        self.assert_counts("branches", *[NOT_COUNTED] * 4, *[3 * STINT / 2] * 4, tolerance=0.05)

    @runs(f"""{USER}; sleep 9 & sleep 0.1; mkdir /sys/fs/cgroup/idle
        for perf in perf stock-perf; do (
            job hold 0 $perf stat -e branches:u,branches:uD job on 0
            $perf stat -e branches:u -p $! sleep 0.1
            $perf stat -a -e branches:u -G idle sleep 0.1
            job as 1000 $perf stat -e branches:u ./set-id on 0
        ) 2>&1 | grep -v seconds >$perf; done
        kill $!; cat perf; diff perf stock-perf && echo alike""")
    def test_perf_stat_prints_what_the_stock_perf_does(self):
        self.assertGreaterEqual(self.printed.count(NOT_COUNTED), 3, self.printed)
        self.assertIn("alike", self.printed)

    @runs(f"perf record -o data -c 100000 -e {SIXTEEN} job on 0; perf report -i data --stdio")
    def test_no_share_of_the_time_is_claimed(self):
        self.assertIn("Event count", self.printed)
        self.assertNotIn("sampled", self.printed)

    @runs("perf list --holders; echo status $?")
    def test_holders_are_not_known(self):
        self.assertRegex(self.printed, r"does not list the events.*\nstatus [1-9]")


class OnIntel(AnyKernel):
    @runs("job hold 0 perf stat -e branches:u,cs job on 0")
    def test_pinned_events_hold_the_counters(self):
        self.assert_line(NOT_COUNTED, "branches", PINNED)
        self.assertEqual(self.printed.count(" # pinned"), 1, self.printed)

    @runs("job hold 0 perf stat -e branches:uD job on 0")
    def test_they_also_keep_a_pinned_event_off(self):
        self.assert_line(NOT_COUNTED, "branches", PINNED)

    @runs(f"""{FULL_GROUP}; for event in branches:u branches:uD; do
        perf stat -o /dev/null -C 0 -e {{$full}} perf stat -e $event job on 0; done""")
    def test_cpu_wide_events_hold_them_until_the_event_is_pinned(self):
        self.assert_line(NOT_COUNTED, "branches", "CPU-wide events .* with :D")
        self.assertRegex(self.printed, r"(?m)^ *100\d{5} +\S*branches[/:]uD")

    @runs("perf stat -o /dev/null -C 0 -e branches:e perf stat -e branches:u job on 0")
    def test_an_exclusive_event_holds_the_pmu(self):
        self.assert_line(NOT_COUNTED, "branches", "an exclusive event")

    @runs(f"""{FULL_GROUP}
        four=$(for i in 1 2 3 4; do echo "--event={{$full}}" | sed "s/config2=/&$i/g"; done)
        perf stat $four true""")
    def test_a_short_run_ends_before_an_event_s_turn(self):
        self.assert_line(NOT_COUNTED, "branches", "waited its turn")

    @runs("job hold 0 perf stat -A -a -e branches:u job on 0")
    def test_only_the_full_cpu_has_a_reason(self):
        self.assert_line(f"CPU0 +{NOT_COUNTED}", "branches", PINNED)
        self.assertRegex(self.printed, r"(?m)^CPU1 +\d+ +\S*branches\S* *$")

    @runs("job hold 0 perf stat -I 15 -e branches:u job on 0")
    def test_each_interval_has_the_reason(self):
        self.assertGreater(self.printed.count(PINNED), 1, self.printed)
        self.assertEqual(self.printed.count(PINNED), self.printed.count(NOT_COUNTED), self.printed)

    @runs("""for perf in perf stock-perf; do for format in -x, -j; do
        job hold 0 $perf stat $format -e branches:u,cs:u job on 0; done; echo ==; done""")
    def test_csv_and_json_keep_their_fields(self):
        def fields(line):
            return list(json.loads(line)) if line.startswith("{") else line.count(",")

        outputs = self.printed.split("==\n")[:2]
        ours, stock = (list(map(fields, text.splitlines())) for text in outputs)
        self.assertIn(NOT_COUNTED, self.printed)
        self.assertEqual(ours, stock, self.printed)

    @runs("""for format in -x, -j; do
        job hold 0 perf stat $format --reasons -e branches:u,cs:u,faults job on 0; done""")
    def test_csv_and_json_have_the_word_on_request(self):
        lines = self.printed.splitlines()
        in_json = [json.loads(line)["reason"] for line in lines if line.startswith("{")]
        in_csv = [line.split(",")[3] for line in lines if not line.startswith("{")]
        self.assertEqual(in_json[-3:], ["pinned", "kernel-only", ""], self.printed)
        self.assertEqual(in_csv, in_json, self.printed)

    @runs(f"{FULL_GROUP}; {WATCHDOG}; perf stat -e {{$full}} job on 0")
    def test_a_full_group_names_the_watchdog(self):
        self.assert_line(NOT_COUNTED, "cycles", "NMI watchdog; add :W")
        self.assertEqual(self.printed.count("add :W"), self.printed.count(NOT_COUNTED))

    @runs(f"{FULL_GROUP}; {WATCHDOG}; stat -e {{$full}}:W job on 0 0 0 0 0")
    def test_a_weak_group_counts_beside_the_watchdog(self):
        branches = counts(self.printed, "branches")
        self.assertGreaterEqual(len(branches), 4, self.printed)
        self.assert_near(branches, [5 * STINT / 2] * len(branches), 0.05)

    @runs(f"""{FULL_GROUP}; {WATCHDOG}
        perf record -q -o data -c 100000 -e {{$full}}:W job on 0 0; perf report -i data --stats""")
    def test_a_weak_group_samples_beside_the_watchdog(self):
        self.assertRegex(self.printed, r"cycles/u stats:\n +SAMPLE events: +\d{3}")

    @runs(f"""{FULL_GROUP}; {WATCHDOG}
        stat -e {{$(echo $full | sed 's|/u|,metric-id=m/u|g')}}:W job on 0""")
    def test_so_does_the_group_of_a_metric(self):
        self.assertGreaterEqual(len(counts(self.printed)), 5, self.printed)
        self.assertNotIn(NOT_COUNTED, self.printed)

    @runs(f"{FULL_GROUP}; perf stat -vv -e {{$full}}:W job on 0")
    def test_a_weak_group_that_fits_stays_whole(self):
        self.assertRegex(self.printed, r"group_fd \d")
        self.assertNotRegex(self.printed, r"Weak group|%\)")

    @runs("mkdir /sys/fs/cgroup/idle; stat -a -e instructions:u -G idle sleep 0.1")
    def test_an_idle_cgroup_counts_zero(self):
        self.assertRegex(self.printed, r"\A(0;;\S*instructions.*\n)+\Z")

    @runs("""mkdir /sys/fs/cgroup/one; stat -a --per-socket -e instructions:u -G one \\
        sh -c 'echo 0 >/sys/fs/cgroup/one/cgroup.procs; exec job on 0'""")
    def test_a_cgroup_s_idle_cpu_does_not_discard_the_socket(self):
        found = re.findall(r"(?m)^S0;\d;([^0;][^;]*);", self.printed)
        self.assert_near([float(text) if text.isdigit() else text for text in found], [STINT])

    @runs("""mkdir /sys/fs/cgroup/starved; job hold 0 perf stat -a -e branches:u -G starved \\
        sh -c 'echo 0 >/sys/fs/cgroup/starved/cgroup.procs; exec job on 0'""")
    def test_a_cgroup_without_a_counter_is_not_idle(self):
        self.assert_line(NOT_COUNTED, "branches", PINNED)

    @runs("""sleep 9 & sleep 0.1; stat -e instructions:u,cs -p $! sleep 0.1
        stat -e instructions:u,cs --per-thread -p $! sleep 0.1; kill $!""")
    def test_a_task_that_slept_counts_zero(self):
        self.assertEqual(set(counts(self.printed)), {0}, self.printed)

    @runs("stat -I 100 -e task-clock sleep 0.35")
    def test_an_interval_of_sleep_counts_zero(self):
        self.assertEqual(counts(self.printed)[1:3], [0, 0], self.printed)

    @runs("perf stat -D -1 -e faults sleep 0.1; perf stat -D 100 -e cs true")
    def test_an_event_that_saw_no_task_is_not_zero(self):
        self.assert_line(NOT_COUNTED, "faults", "not enabled")
        self.assert_line(NOT_COUNTED, "cs", "had exited")

    @runs(f"{USER}; job as 1000 perf stat -e instructions:u ./set-id on 0")
    def test_a_set_id_program_is_not_counted(self):
        self.assert_line(NOT_COUNTED, "instructions", DETACHED)
        self.assertNotRegex(self.printed, r"\d +\S*instructions")

    @runs(f"{USER}; job as 1000 perf stat -e instructions:u sh -c './set-id on 0; job on 0; true'")
    def test_a_set_id_child_marks_the_count_as_a_part(self):
        self.assert_line(r"20\d{6}", "instructions", DETACHED)

    @runs(f"{USER}; stat --reasons -e instructions:u ./set-id on 0")
    def test_its_owner_counts_a_set_id_program(self):
        self.assertRegex(self.printed, r"(?m)^20\d{6};;\S*instructions[/:]u;;")

    @runs(f"{USER}; job as 1000 perf record -o data {SAMPLE} ./set-id on 0")
    def test_perf_record_tells_of_a_set_id_program(self):
        self.assertRegex(self.printed, f"not sampled all the time: {DETACHED}")

    def assert_shares(self, reason, truth):
        """The count of each event that has a share, scaled by it, is the true one."""
        pattern = rf"approx.\): (\d+)\n# Time sampled: ([\d.]+)% \(.*{reason}"
        found = re.findall(pattern, self.printed)
        self.assertTrue(found, self.printed)
        scaled = [int(count) * 100 / float(share) for count, share in found]
        self.assert_near(scaled, [truth] * len(found), 0.05)
        return found

    # Taking a sample is running time without user instructions: 2% of this period.
    @runs(f"""{THROTTLED}; perf record -o data -c 250000 -e instructions:u job on 0 0 1 1
        perf report -i data --stdio""")
    def test_throttled_samples_have_their_share(self):
        core_types = self.printed.count("Event count")
        found = self.assert_shares("throttled", 4 * STINT / core_types)
        self.assertEqual(len(found), core_types, self.printed)
        self.assertRegex(self.printed, r"was sampled for [\d.]+% of the time: .*throttled")

    @runs(f"""{THROTTLED}; perf record -o - -c 100000 -e '{{instructions,branches}}:Su' \\
        job on 0 0 0 0 | perf report -i - --stdio --no-group""")
    def test_a_piped_group_has_its_leader_s_share(self):
        shares = re.findall(r"Time sampled: ([\d.]+)%", self.printed)
        self.assertEqual(len(shares), 2, self.printed)
        self.assertEqual(shares[0], shares[1])

    @runs(f"""perf record -q -o data -c 100000 -e {SIXTEEN} job on 0 0 0 0 0
        perf report -i data --stdio""")
    def test_multiplexed_samples_have_their_share(self):
        self.assertEqual(len(self.assert_shares("its turn", 5 * STINT / 2)), 16, self.printed)

    @runs(f"""perf record -q -o data -C 0 -c 100000 -e {SIXTEEN} job on 0 0 0 0 0
        perf report -i data --stdio""")
    def test_so_have_those_of_a_cpu(self):
        self.assertEqual(len(self.assert_shares("its turn", 5 * STINT / 2)), 16, self.printed)

    @runs(f"""{THROTTLED}; perf record -q -o data {SAMPLE} job on 0
        for command in script 'report --stdio'; do
            perf $command -i data 2>&1 | grep -v 'Time sampled' >ours
            stock-perf $command -i data >theirs 2>&1; diff ours theirs && echo alike
        done; perf report -i data -D | grep times:""")
    def test_the_stock_perf_reads_a_file_with_a_share(self):
        self.assertRegex(self.printed, r"\Aalike\nalike\n.*sampled \d+ of \d+ ns, throttled")

    @runs("job hold 0 perf record -o data -e branches:u job on 0")
    def test_perf_record_tells_of_an_event_without_a_counter(self):
        self.assertRegex(self.printed, f"sampled for 0.0% of the time: {PINNED}")

    @runs(f"{USER}; ulimit -l 0; job as 1000 perf record -o big -m 4096 -e cs true")
    def test_a_buffer_beyond_the_limit_names_the_sysctl(self):
        self.assertRegex(self.printed, r"refused a call on the cs.*kernel.perf_event_mlock_kb")

    @runs("perf record -o data --per-thread -e cs/inherit/ true")
    def test_an_inherited_event_on_any_cpu_cannot_be_mapped(self):
        self.assertRegex(self.printed, r"refused a call on the cs.*inherit")

    @runs(f"""{USER}; echo 3 >/proc/sys/kernel/perf_event_paranoid
        job as 1000 perf stat -e cs true""")
    def test_paranoid_level_3_is_named(self):
        self.assertRegex(self.printed, r"The kernel refused .*perf_event_paranoid")

    @runs(f"""{WATCHDOG}; mkdir /sys/fs/cgroup/held
        perf stat -o /dev/null -C 1 -e branches -G held perf stat -o /dev/null -e instructions:u \\
            job hold 0 perf list --holders""")
    def test_holders_are_listed(self):
        """perf opens raw events, and lists them by the vendor's name where it knows one."""
        for row in (
            r"0 +active +pinned +\d+ +cycles +cpu +kernel \(NMI watchdog\)",
            r"1 +active +pinned +\d+ +cycles +cpu +kernel \(NMI watchdog\)",
            r"0 +active +pinned +\d+ +\w+ +cpu +job/\d+",
            r"0 +error +pinned +\d+ +instructions +cpu +job/\d+",
            r"0 +waiting +flexible +\d+ +inst\S+ +task perf/\d+ +perf/\d+",
            r"0 +idle +flexible +\d+ +inst\S+ +task job/\d+ +perf/\d+",
            r"1 +idle +flexible +\d+ +branches +cgroup /held +perf/\d+",
        ):
            self.assertRegex(self.printed, rf"(?m)^ +{row}$")
        self.assertRegex(self.printed, r"(?m)^cpu\w*: \d+ general and \d fixed counters")

    @runs("""for perf in perf stock-perf; do for events in cs cs,cs,cs,cs,cs,cs,cs,cs; do
        stat -i -e syscalls:sys_enter_openat $perf stat -o /dev/null -e $events true; done; done""")
    def test_events_that_counted_cost_no_file_each(self):
        ours_1, ours_8, stock_1, stock_8 = counts(self.printed)
        self.assertEqual(ours_8 - ours_1, stock_8 - stock_1, self.printed)

    @runs("job as 1000 perf list --holders; echo status $?")
    def test_holders_are_for_root(self):
        self.assertRegex(self.printed, r"\AOnly root.*\nstatus [1-9]")


class OnAmd(OnIntel):
    OPTIONS = {"pmu": "amd"}  # noqa: RUF012


class OnHybrid(OnIntel):
    OPTIONS = {"pmu": "hybrid"}  # noqa: RUF012


class OnIceLake(OnIntel):
    OPTIONS = {"pmu": "icelake"}  # noqa: RUF012

    @runs("perf record -o data -a -e power/energy-pkg/ true")
    def test_rapl_cannot_sample(self):
        self.assertIn("The power PMU cannot sample", self.printed)

    @runs("perf stat -o /dev/null -a -e power/energy-pkg/ perf list --holders")
    def test_other_pmus_are_listed_while_in_use(self):
        self.assertRegex(self.printed, r"power: 1 event\n.*\n +0 +active .* energy-pkg +cpu +perf/")


# Only its subclasses need a guest.
del AnyKernel
