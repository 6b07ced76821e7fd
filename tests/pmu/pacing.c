// SPDX-License-Identifier: GPL-2.0
/*
 * With x-pmu-steady and icount shift 0, a cycle takes N nanoseconds on a
 * machine of N CPUs, whatever the others do. So scaled counts are right.
 */
#define _GNU_SOURCE
#include "kselftest_harness.h"
#include "workload.h"

#define QUANTUM		10000	/* x-pmu-quantum */
#define LOOPS		2000000

/* A clock reading can be one round of turns early or late. */
static int64_t clock_error_ns(void)
{
	return nr_cpus() > 1 ? QUANTUM * nr_cpus() : 0;
}

/* Between two readings, with the system calls that start and stop an event */
static int64_t tolerance_ns(void)
{
	return 2 * clock_error_ns() + 5000 * nr_cpus();
}

WORKLOAD(pauses,
	 "1:	pause\n"
	 "	dec %rdi\n"
	 "	jnz 1b\n");

static void naps(long n, void *buf)
{
	spin(1000, NULL);
	usleep(20);
}

/* Often enough to cut most turns short, but not so that Linux throttles it. */
static void start_sampling(void)
{
	struct perf_event_attr attr = hw_attr(PERF_COUNT_HW_INSTRUCTIONS, USER);

	attr.sample_period = QUANTUM * 3 / 2;
	must(event_open(&attr, 0, -1, -1) >= 0, "perf_event_open");
}

FIXTURE(speed) {};

FIXTURE_VARIANT(speed) {
	workload_t *others;	/* what the other CPUs do */
	void (*setup)(void);
};

FIXTURE_VARIANT_ADD(speed, others_idle) {};
FIXTURE_VARIANT_ADD(speed, others_busy) { spin };
FIXTURE_VARIANT_ADD(speed, others_pause) { pauses };
FIXTURE_VARIANT_ADD(speed, others_nap) { naps };
FIXTURE_VARIANT_ADD(speed, others_take_pmis) { spin, start_sampling };

FIXTURE_SETUP(speed)
{
	move_to(0);
	for (int cpu = 1; variant->others && cpu < nr_cpus(); cpu++)
		start_neighbour(cpu, variant->setup, variant->others);
}

FIXTURE_TEARDOWN(speed) {}

TEST_F(speed, is_steady)
{
	struct perf_event_attr attr = hw_attr(PERF_COUNT_HW_CPU_CYCLES, USER | KERNEL);
	struct { uint64_t cycles, ns; } result;
	int64_t expected;
	int fd;

	/* Count the CPU, so that no context switch stops the counter. */
	attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.disabled = 1;
	fd = event_open(&attr, -1, 0, -1);
	ASSERT_LE(0, fd);
	measure(fd, spin, LOOPS, NULL);
	ASSERT_EQ(sizeof(result), read(fd, &result, sizeof(result)));

	expected = result.cycles * nr_cpus();
	TH_LOG("%lu cycles took %lu ns, off by %ld", result.cycles, result.ns,
	       result.ns - expected);
	EXPECT_BETWEEN(expected - tolerance_ns(), result.ns, expected + tolerance_ns());
}

/* The best of a few, as ticks and kernel threads only add to the time. */
static int64_t time_loop(void)
{
	int64_t best = INT64_MAX;

	for (int i = 0; i < 4; i++) {
		int64_t start = now_ns(), ns;

		spin(LOOPS / 4, NULL);
		ns = now_ns() - start;
		if (ns < best)
			best = ns;
	}
	return best;
}

/* Intel's driver stops the counters in its handler, so cycles would not tell. */
TEST(pmis_do_not_cost_the_turn)
{
	int64_t alone, margin;

	move_to(0);
	start_sampling();
	alone = time_loop();
	for (int cpu = 1; cpu < nr_cpus(); cpu++)
		start_neighbour(cpu, NULL, spin);
	margin = alone / 100 + tolerance_ns();
	EXPECT_BETWEEN(alone - margin, time_loop(), alone + margin);
}

TEST(multiplexed_counts_scale_to_the_truth)
{
	const int64_t loops = 30000000 / nr_cpus();
	/* The kernel's share of the time grows as the CPUs get slower. */
	const int64_t margin = loops * (nr_cpus() + 1) / 200;
	int nr, fd[16];

	move_to(nr_cpus() - 1);
	nr = 2 * nr_gp_counters();
	for (int i = 0; i < nr; i++) {
		struct perf_event_attr attr = hw_attr(PERF_COUNT_HW_BRANCH_INSTRUCTIONS, USER);

		attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED |
				   PERF_FORMAT_TOTAL_TIME_RUNNING;
		fd[i] = open_attr(attr, -1);
	}
	ASSERT_EQ(0, prctl(PR_TASK_PERF_EVENTS_ENABLE));
	spin(loops, NULL);
	ASSERT_EQ(0, prctl(PR_TASK_PERF_EVENTS_DISABLE));

	for (int i = 0; i < nr; i++) {
		struct { uint64_t value, enabled, running; } r;
		int64_t scaled;

		ASSERT_EQ(sizeof(r), read(fd[i], &r, sizeof(r)));
		ASSERT_LT(0, r.running);
		EXPECT_LT(r.running, r.enabled);
		scaled = r.value * r.enabled / r.running;
		TH_LOG("event %d is off by %+.3f%%", i, 100.0 * (scaled - loops) / loops);
		EXPECT_BETWEEN(loops - margin, scaled, loops + margin);
	}
}

/* Intel's reference cycles are nanoseconds. AMD has only the ordinary kind. */
TEST(cycles_follow_the_clock_and_stop_in_halt)
{
	uint64_t event = is_intel() ? PERF_COUNT_HW_REF_CPU_CYCLES : PERF_COUNT_HW_CPU_CYCLES;
	int ns_per_count = is_intel() ? 1 : nr_cpus();

	on_each_cpu(cpu) {
		struct perf_event_attr attr = hw_attr(event, USER | KERNEL);
		int fd = event_open(&attr, -1, cpu, -1);
		int64_t start, count, elapsed;

		ASSERT_LE(0, fd);
		start = now_ns();
		count = read_count(fd);
		spin(LOOPS, NULL);
		count = read_count(fd) - count;
		elapsed = now_ns() - start;
		EXPECT_BETWEEN(elapsed - tolerance_ns(), count * ns_per_count,
			       elapsed + tolerance_ns());

		count = read_count(fd);
		usleep(100000);
		EXPECT_GT(100000 * 1000 / 20, (read_count(fd) - count) * ns_per_count);
		close(fd);
	}
}

TEST_HARNESS_MAIN
