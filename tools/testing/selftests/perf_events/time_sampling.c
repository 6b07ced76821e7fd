// SPDX-License-Identifier: GPL-2.0
/* Changes of period, and throttling. */
#define _GNU_SOURCE

#include <sys/param.h>

#include "time_fixture.h"

/* Events that count touch(), so that the place of each sample is known. */
TIME_FIXTURE(counts_hits);
FIXTURE_VARIANT_ADD(counts_hits, software) { .kind = FAULTS };
FIXTURE_VARIANT_ADD(counts_hits, breakpoint) { .kind = BREAKPOINT };

TEST_F(counts_hits, new_period_starts_afresh)
{
	int fd = open_event(THIS_TASK, EVENT(variant->kind, .sample_period = 1000));
	struct ring ring = map_ring(fd);

	touch(80);
	set_period(fd, 100);
	touch(50);
	EXPECT_SAME("samples after half a period", count_records(&ring, PERF_RECORD_SAMPLE), 0);
	touch(100);
	EXPECT_SAME("samples after one and a half", count_records(&ring, PERF_RECORD_SAMPLE), 1);
}

/* The child has a copy of the event, which has seen 80 hits of its first period. */
static struct child child_within_period(enum event_kind kind, __u64 period, int *fd,
					struct ring *ring)
{
	struct child child;

	*fd = open_event(FAMILY_ON(home_cpu), EVENT(kind, .disabled = 1, .sample_period = period));
	*ring = map_ring(*fd);
	forbid_swaps();
	child = child_start();
	/* Get the page faults of a new process out of the way. */
	child_do(&child, CHILD_TOUCH, 1);
	enable(*fd);
	child_do(&child, CHILD_TOUCH, 80);
	return child;
}

static int samples_of_touch(struct child *child, int hits, struct ring *ring)
{
	child_do(child, CHILD_TOUCH, hits);
	return count_records(ring, PERF_RECORD_SAMPLE);
}

TEST_F(counts_hits, child_finishes_shorter_period)
{
	struct ring ring;
	int fd;
	struct child child = child_within_period(variant->kind, 100, &fd, &ring);

	set_period(fd, 300);

	EXPECT_SAME("samples by hit 90", samples_of_touch(&child, 10, &ring), 0);
	EXPECT_SAME("samples by hit 110", samples_of_touch(&child, 20, &ring), 1);
	EXPECT_SAME("more by hit 390", samples_of_touch(&child, 280, &ring), 0);
	EXPECT_SAME("more by hit 410", samples_of_touch(&child, 20, &ring), 1);
}

TEST_F(counts_hits, child_cuts_longer_period_short)
{
	struct ring ring;
	int fd;
	struct child child = child_within_period(variant->kind, 1000, &fd, &ring);

	set_period(fd, 100);

	EXPECT_SAME("samples by hit 170", samples_of_touch(&child, 90, &ring), 0);
	EXPECT_SAME("samples by hit 190", samples_of_touch(&child, 20, &ring), 1);
	EXPECT_SAME("more by hit 290", samples_of_touch(&child, 100, &ring), 1);
}

/* Events that advance with any work. */
TIME_FIXTURE(counts_time);
FIXTURE_VARIANT_ADD(counts_time, task_clock) { .kind = TASK_CLOCK };
FIXTURE_VARIANT_ADD(counts_time, cpu_clock) { .kind = CPU_CLOCK };
FIXTURE_VARIANT_ADD(counts_time, hardware) { .kind = CYCLES };

static struct perf_event_attr slow_sampler(enum event_kind kind)
{
	return EVENT(kind, .sample_period = 100000 * MS, .sample_type = PERF_SAMPLE_PERIOD);
}

TEST_F(counts_time, periods_add_up)
{
	int fd = open_event(THIS_TASK, slow_sampler(variant->kind));
	struct ring ring = map_ring(fd);

	set_period(fd, MS);

	for (int i = 0; i < 3; i++)
		EXPECT_SAME("period in a sample", *(__u64 *)await_sample(&ring), MS);
}

TIME_FIXTURE(clock_timer);
FIXTURE_VARIANT_ADD(clock_timer, task_clock) { .kind = TASK_CLOCK };
FIXTURE_VARIANT_ADD(clock_timer, cpu_clock) { .kind = CPU_CLOCK };

/* The timer fires at most every 10 us. Only the first period can be shorter. */
TEST_F(clock_timer, reports_its_real_period)
{
	struct perf_event_attr attr = slow_sampler(variant->kind);
	struct ring ring;
	__u64 *period;
	int fd;

	/* A slow machine must not spend all its time in the timer. */
	change_setting(SAMPLE_RATE, 2500);
	attr.sample_period = 2 * US;
	attr.disabled = 1;
	fd = open_event(THIS_TASK, attr);
	ring = map_ring(fd);
	enable(fd);
	spin(MS);
	disable(fd);

	next_record(&ring, PERF_RECORD_SAMPLE);
	period = next_record(&ring, PERF_RECORD_SAMPLE);
	EXPECT_SAME("period in the second sample", period ? *period : 0, 10 * US);
}

TEST_F(counts_time, period_reaches_children)
{
	struct target target = FAMILY_ON(home_cpu);
	int fd = open_event(target, slow_sampler(variant->kind));
	struct ring ring = map_ring(fd);
	struct child live;

	forbid_swaps();
	live = child_start();
	set_period(fd, MS);

	child_do(&live, CHILD_SPIN, 50 * MS);
	EXPECT_LEAST("samples of a live child", count_records(&ring, PERF_RECORD_SAMPLE), 3);
	run_child(CHILD_SPIN, 50 * MS);
	EXPECT_LEAST("samples of a new child", count_records(&ring, PERF_RECORD_SAMPLE), 3);
}

/* A profiler sets the period again and again, while a child does a fifth of a period's work. */
static void expect_child_sampled(enum event_kind kind, struct child (*start)(void))
{
	int fd = open_event(FAMILY_ON(home_cpu), slow_sampler(kind));
	struct ring ring = map_ring(fd);
	struct reading before;
	struct child child;
	__u64 period, periods;

	before = read_event(fd);
	spin(2500 * US);
	period = read_since(fd, before).value;
	set_period(fd, period);
	forbid_swaps();
	child = start();

	before = read_event(fd);
	for (int i = 0; i < 100; i++) {
		set_period(fd, period + i % 7);
		child_do(&child, CHILD_SPIN, 500 * US);
	}

	/* About 20 of the periods are the child's. The profiler's own begin afresh each time. */
	periods = read_since(fd, before).value / period;
	EXPECT_RANGE("samples", count_records(&ring, PERF_RECORD_SAMPLE),
		     MIN(periods, 20) / 2, periods * 130 / 100);
}

TEST_F(counts_time, new_periods_do_not_starve_a_process)
{
	expect_child_sampled(variant->kind, child_start);
}

TEST_F(counts_time, new_periods_do_not_starve_a_thread)
{
	expect_child_sampled(variant->kind, thread_start);
}

/* The leader uses up its samples in a small part of each tick. */
TEST_F(counts_time, throttled_group)
{
	int leader = open_event(THIS_TASK, EVENT(variant->kind, .disabled = 1,
						 .sample_period = 20000));
	int clock = open_member(THIS_TASK, EVENT(CPU_CLOCK), leader);
	struct reading reading, throttled;
	struct watch watch;

	change_setting(SAMPLE_RATE, 500);
	watch = watch_start();
	enable(leader);
	watch_spin(&watch, 40 * MS);
	disable(leader);
	reading = watch_read(&watch, clock);
	throttled = read_event(leader);

	EXPECT_RANGE("leader's time_running", throttled.running, 1, throttled.enabled * 3 / 4);
	EXPECT_TIME("time_enabled", reading.enabled, watch);
	EXPECT_SAME("time_running", reading.running,
		    throttles_members_apart() ? reading.enabled : throttled.running);
	EXPECT_SAME("value", reading.value, reading.running);
}

/* Whether or not a sibling stops with its leader, the times of a group read must fit it. */
TEST_F(counts_time, throttled_group_read)
{
	struct perf_event_attr attr = EVENT(variant->kind, .disabled = 1, .sample_period = 20000);
	struct group_reading reading;
	int leader;

	attr.read_format |= PERF_FORMAT_GROUP;
	leader = open_event(THIS_TASK, attr);
	open_member(THIS_TASK, EVENT(CPU_CLOCK), leader);
	change_setting(SAMPLE_RATE, 500);
	enable(leader);
	spin(20 * MS);
	disable(leader);
	reading = read_group(leader);

	EXPECT_SAME("sibling's value", reading.values[1], reading.running);
}

/* A sibling samples too fast, and the leader does not. */
TEST_F(counts_time, members_run_with_leader)
{
	int leader = open_event(THIS_TASK, EVENT(variant->kind, .disabled = 1,
						 .sample_period = 100000 * MS));
	int clock = open_member(THIS_TASK, EVENT(CPU_CLOCK), leader);

	open_member(THIS_TASK, EVENT(CPU_CLOCK, .sample_period = 20000), leader);
	change_setting(SAMPLE_RATE, 500);
	enable(leader);
	spin(20 * MS);
	disable(leader);

	EXPECT_SAME("time_running", read_event(clock).running, read_event(leader).running);
}

/* The group is scheduled out while it is throttled, so no tick restarts it. */
TEST_F(counts_hits, counts_again_after_throttling)
{
	int leader = open_event(THIS_TASK, EVENT(variant->kind));
	int sampler = open_member(THIS_TASK, EVENT(CPU_CLOCK, .sample_period = 20000), leader);
	__u64 before;

	change_setting(SAMPLE_RATE, 500);
	spin(10 * MS);
	disable(leader);
	disable(sampler);
	before = read_event(leader).value;
	enable(leader);
	touch(100);

	EXPECT_LEAST("hits", read_event(leader).value - before, 100);
}

TIME_FIXTURE(clock);
FIXTURE_VARIANT_ADD(clock, task_clock) { .kind = TASK_CLOCK };
FIXTURE_VARIANT_ADD(clock, cpu_clock) { .kind = CPU_CLOCK };

static struct perf_event_attr once_a_second(enum event_kind kind)
{
	return EVENT(kind, .freq = 1, .sample_freq = 1, .sample_type = PERF_SAMPLE_PERIOD);
}

static __u64 period_of_next_sample(struct ring *ring)
{
	count_records(ring, PERF_RECORD_SAMPLE);
	return *(__u64 *)await_sample(ring);
}

TEST_F(clock, new_frequency)
{
	int fd = open_event(THIS_TASK, once_a_second(variant->kind));
	struct ring ring = map_ring(fd);

	set_period(fd, 250);

	EXPECT_SAME("period at 250 Hz", period_of_next_sample(&ring), 4 * MS);
}

/* The unit is the one that the event was opened with, whatever the size of the value. */
TEST_F(clock, large_frequency)
{
	struct perf_event_attr attr = once_a_second(variant->kind);
	__u64 too_high = 25001;
	struct ring ring;
	int fd;

	/* A slow kernel does little else at this rate, and its samples would fill the buffer. */
	attr.exclude_kernel = 1;
	fd = open_event(THIS_TASK, attr);
	ring = map_ring(fd);
	change_setting(SAMPLE_RATE, 25000);
	set_period(fd, 12500);
	EXPECT_SAME("period at 12500 Hz", period_of_next_sample(&ring), 80 * US);

	EXPECT_SAME("errno above the maximum rate",
		    ioctl(fd, PERF_EVENT_IOC_PERIOD, &too_high) ? errno : 0, EINVAL);
	EXPECT_SAME("period after the refusal", period_of_next_sample(&ring), 80 * US);
}

TEST_F(clock, new_frequency_reaches_children)
{
	int fd = open_event(FAMILY_ON(home_cpu), once_a_second(variant->kind));
	struct ring ring = map_ring(fd);
	struct child live, later;

	forbid_swaps();
	live = child_start();
	set_period(fd, 500);

	child_do(&live, CHILD_SPIN, 21 * MS);
	EXPECT_NEAR("samples of a live child", count_records(&ring, PERF_RECORD_SAMPLE), 10, 30);

	/* The fork has samples too, and on a debug kernel many. */
	later = child_start();
	child_do(&later, CHILD_SPIN, 0);
	count_records(&ring, PERF_RECORD_SAMPLE);
	child_do(&later, CHILD_SPIN, 21 * MS);
	EXPECT_NEAR("samples of a new child", count_records(&ring, PERF_RECORD_SAMPLE), 10, 30);
}

/* The leader's timer throttles the group, outside the interrupt handler of @attr's PMU. */
static void expect_standstill(enum event_kind clock, struct perf_event_attr attr)
{
	int leader = open_event(THIS_TASK, EVENT(clock, .disabled = 1, .sample_period = 20000));
	int counter = open_member(THIS_TASK, attr, leader);
	int throttled = 0, moved = 0;

	change_setting(SAMPLE_RATE, 500);
	enable(leader);
	for (int i = 0; i < 200; i++) {
		struct reading gained = read_event(counter);

		spin(100 * US);
		gained = read_since(counter, gained);
		throttled += !gained.running;
		moved += !gained.running && gained.value;
	}

	if (throttles_members_apart())
		EXPECT_SAME("intervals without running time", throttled, 0);
	else
		EXPECT_RANGE("intervals without running time", throttled, 1, 199);
	EXPECT_SAME("of those, with a count", moved, 0);
}

TEST_F(clock, throttled_counter_stands_still)
{
	expect_standstill(variant->kind, EVENT(INSTRUCTIONS));
}

/* A read leaves a throttled counter alone, so what it counts on only shows later. */
TEST_F(clock, throttled_counter_gains_nothing_later)
{
	int leader = open_event(THIS_TASK, EVENT(variant->kind, .disabled = 1,
						 .sample_period = 20000));
	int counter = open_member(THIS_TASK, EVENT(INSTRUCTIONS), leader), counted = 0;
	struct reading last = {};

	change_setting(SAMPLE_RATE, 500);
	enable(leader);
	for (int i = 0; i < 200; i++) {
		struct reading now;

		run_instructions(100000);
		now = read_event(counter);
		counted += now.running != last.running;
		last = now;
	}

	if (!throttles_members_apart())
		EXPECT_RANGE("intervals with running time", counted, 1, 199);
	EXPECT_RANGE("instructions", last.value, 0, counted * 101000);
}

/* The msr PMU has no interrupt, and cannot stop its register. */
TEST_F(clock, throttled_tsc_stands_still)
{
	expect_standstill(variant->kind, named_event("msr", "tsc"));
}

/* The group is switched out while it is throttled, which stops its members a second time. */
TEST_F(clock, throttled_tsc_scales_across_switches)
{
	struct perf_event_attr tsc = named_event("msr", "tsc");
	int leader = open_event(THIS_TASK, EVENT(variant->kind, .disabled = 1,
						 .sample_period = 40 * US));
	int throttled = open_member(THIS_TASK, tsc, leader), alone = open_event(THIS_TASK, tsc);
	struct reading part;

	change_setting(SAMPLE_RATE, 2500);
	enable(leader);
	for (int i = 0; i < 20; i++) {
		spin(3 * MS);
		usleep(100);
	}
	disable(leader);
	disable(alone);
	part = read_event(throttled);

	if (throttles_members_apart())
		EXPECT_SAME("time_running", part.running, part.enabled);
	else
		EXPECT_RANGE("time_running", part.running, 1, part.enabled * 3 / 4);
	EXPECT_NEAR("estimate", scaled(part), read_event(alone).value, 10);
}

static void expect_resumption(enum event_kind clock, struct perf_event_attr leader_attr)
{
	struct ring ring;
	int leader;

	leader_attr.disabled = 1;
	leader = open_event(THIS_TASK, leader_attr);
	ring = map_ring(open_member(THIS_TASK, EVENT(clock, .sample_period = 20000), leader));

	change_setting(SAMPLE_RATE, 500);
	enable(leader);
	spin(10 * MS);
	count_records(&ring, PERF_RECORD_SAMPLE);
	spin(60 * MS);

	EXPECT_LEAST("later samples", count_records(&ring, PERF_RECORD_SAMPLE), 6);
}

TEST_F(clock, sibling_resumes)
{
	expect_resumption(variant->kind, EVENT(FAULTS));
}

TEST_F(clock, tsc_group_resumes)
{
	expect_resumption(variant->kind, named_event("msr", "tsc"));
}

TIME_FIXTURE(counter);
FIXTURE_VARIANT_ADD(counter, hardware) { .kind = INSTRUCTIONS };

/* Enabling an event makes the driver move the throttled one to a counter that was freed. */
TEST_F(counter, moves_while_throttled)
{
	int jumps = 0;

	change_setting(SAMPLE_RATE, 500);
	for (int i = 0; i < 20; i++) {
		int first = open_event(THIS_TASK, EVENT(variant->kind, .pinned = 1));
		int moved = open_event(THIS_TASK, EVENT(variant->kind, .pinned = 1,
							.sample_period = 20000));
		int late = open_event(THIS_TASK, EVENT(variant->kind, .disabled = 1));
		struct reading before;

		close(first);
		spin(2 * MS);
		before = read_event(moved);
		enable(late);
		spin(5 * MS);
		jumps += read_since(moved, before).value > 1ULL << 40;
		close(late);
		close(moved);
	}

	EXPECT_SAME("counts that jumped", jumps, 0);
}

TEST_HARNESS_MAIN
