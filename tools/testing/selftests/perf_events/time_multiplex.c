// SPDX-License-Identifier: GPL-2.0
/* More events than counters. */
#define _GNU_SOURCE

#include <sys/param.h>

#include "time_fixture.h"

#include "lib/uprobe.h"

/* Long enough that one turn more or less changes a share by under 5 points. */
#define ROTATIONS	(20 * tick_length())

/* For one of two groups that exclude each other. */
#define EXPECT_A_TURN(reading) \
	EXPECT_RANGE("percentage of time running", share(reading), 42, 58)

static int share(struct reading reading)
{
	return reading.enabled ? 100 * reading.running / reading.enabled : 0;
}

TIME_FIXTURE(multiplex);
FIXTURE_VARIANT_ADD(multiplex, task) { TASK };
FIXTURE_VARIANT_ADD(multiplex, cpu) { CPU };
FIXTURE_VARIANT_ADD(multiplex, cgroup) { CGROUP };

TEST_F(multiplex, scaling_gives_the_count)
{
	int n = free_counters(), fds[2];
	int whole = take_counters(self->target, 1, PINNED);
	struct reading before[2], truth;

	for (int i = 0; i < 2; i++)
		fds[i] = take_counters(self->target, n - 1, FLEXIBLE);
	for (int i = 0; i < 2; i++)
		before[i] = read_event(fds[i]);
	truth = read_event(whole);
	spin(ROTATIONS);
	truth = read_since(whole, truth);

	for (int i = 0; i < 2; i++) {
		struct reading part = read_since(fds[i], before[i]);

		EXPECT_A_TURN(part);
		EXPECT_RANGE("scaled count", (double)part.value * part.enabled / part.running,
			     truth.value * 0.75, truth.value * 1.25);
	}
}

TEST_F(multiplex, pinned_wins)
{
	int n = free_counters(), loser = take_counters(self->target, n, FLEXIBLE), winner;
	struct watch watch = watch_start();
	struct reading before, reading;

	winner = take_counters(self->target, 1, PINNED);
	before = read_event(loser);
	watch_spin(&watch, 10 * MS);
	reading = watch_read(&watch, winner);

	EXPECT_RAN(reading, watch);
	EXPECT_SAME("loser's time_running", read_since(loser, before).running, 0);
}

/*
 * A misfit is a group that can never go on. This one heads the queue, but is not
 * the first node of the kernel's tree of groups, which is sorted by CPU and cgroup.
 */
TEST_F(multiplex, behind_a_misfit)
{
	struct target anywhere = variant->scope == TASK ? THIS_TASK : ALL_ON(home_cpu);
	struct target narrow = variant->scope == TASK ? TASK_ON(home_cpu) : self->target;
	int n = free_counters(), small;

	take_counters(ALL_ON(home_cpu), 1, PINNED);
	take_counters(narrow, n, FLEXIBLE);
	small = take_counters(anywhere, 1, FLEXIBLE);
	spin(ROTATIONS);

	/* The misfit has at most every other interval. */
	EXPECT_RANGE("percentage of time running", share(read_event(small)), 42, 85);
}

TEST_F(multiplex, pinned_behind_a_misfit)
{
	int n = free_counters(), misfit, small;

	take_counters(self->target, 1, PINNED);
	/* The misfit is older than the small event, so it is tried first. */
	misfit = open_event(self->target, EVENT(INSTRUCTIONS, .pinned = 1, .disabled = 1));
	while (--n)
		open_member(self->target, EVENT(INSTRUCTIONS), misfit);
	small = take_counters(self->target, 1, PINNED);
	enable(misfit);

	EXPECT_TRUE(in_error(misfit));
	EXPECT_SAME("small events in error", in_error(small), 0);
}

TEST_F(multiplex, takes_freed_counter)
{
	int n = free_counters(), waiting;

	take_counters(self->target, n - 1, PINNED);
	waiting = take_counters(self->target, 1, FLEXIBLE);

	for (int closing = 0; closing < 2; closing++) {
		int rival = take_counters(self->target, 1, PINNED);

		if (closing)
			close(rival);
		else
			disable(rival);
		await_rotation();

		EXPECT_COUNTING(waiting, 500 * US);
	}
}

TEST_F(multiplex, enable_hands_out_freed_counters)
{
	int newcomer = open_event(self->target, EVENT(INSTRUCTIONS, .disabled = 1));
	int rival = take_counters(self->target, free_counters(), PINNED);
	int waiting = take_counters(self->target, 1, FLEXIBLE);

	disable(rival);
	enable(newcomer);

	EXPECT_COUNTING(waiting, 100 * US);
	EXPECT_COUNTING(newcomer, 100 * US);
}

static void open_singles(struct target target, int *fds, int n)
{
	for (int i = 0; i < n; i++)
		fds[i] = open_event(target, EVENT(INSTRUCTIONS, .disabled = 1));
}

static void close_all(const int *fds, int n)
{
	for (int i = 0; i < n; i++)
		close(fds[i]);
}

/*
 * An event that has waited throughout is "not counted". If it got a counter while
 * the events before it were stopped, it would be scaled up from those system calls.
 * A rotation can have that effect too, but only as often as one falls within them.
 */
static void expect_no_last_turn(struct target target, enum switching how, bool closing)
{
	int n = free_counters(), fds[MAX_MEMBERS + 1], trials = 0, turns = 0;
	__u64 start, in_calls = 0;

	for (int tries = 0; trials < 12 && tries < 100; tries++) {
		open_singles(target, fds, n + 1);
		switch_events(fds, n + 1, how, true);
		spin(100 * US);
		start = wall_time();
		if (read_event(fds[n]).running) {
			close_all(fds, n + 1);
			continue;
		}

		if (closing)
			close(fds[0]);
		else
			switch_events(fds, 1, how, false);
		switch_events(fds + n, 1, how, false);
		in_calls += wall_time() - start;
		trials++;
		turns += !!read_event(fds[n]).running;
		close_all(fds + closing, n + 1 - closing);
	}

	EXPECT_SAME("trials", trials, 12);
	EXPECT_RANGE("trials in which the waiting event got a turn", turns, 0,
		     MIN(4 + in_calls / tick_length(), 11));
}

TEST_F(multiplex, no_turn_during_disable)
{
	expect_no_last_turn(self->target, ONE_BY_ONE, false);
}

TEST_F(multiplex, no_turn_during_group_disable)
{
	expect_no_last_turn(self->target, BY_GROUP, false);
}

TEST_F(multiplex, no_turn_during_prctl)
{
	expect_no_last_turn(self->target, BY_PRCTL, false);
}

TEST_F(multiplex, no_turn_during_close)
{
	expect_no_last_turn(self->target, ONE_BY_ONE, true);
}

/*
 * Twice as many events as counters are enabled only briefly, between two rotations.
 * The queue goes round several times, since a rotation that falls while the events
 * are being switched can cost one of them a turn.
 */
static void expect_regions_shared(struct target target, enum switching how)
{
	int n = 2 * free_counters(), fds[2 * MAX_MEMBERS];
	int regions = 4 * n, fewest = regions, most = 0;
	const unsigned long region = 100000;

	open_singles(target, fds, n);
	for (int i = 0; i < regions; i++) {
		switch_events(fds, n, how, true);
		run_instructions(region);
		switch_events(fds, n, how, false);
		await_rotation();
	}

	for (int i = 0; i < n; i++) {
		int counted = (read_event(fds[i]).value + region / 2) / region;

		fewest = MIN(fewest, counted);
		most = MAX(most, counted);
	}

	EXPECT_RANGE("fewest regions that an event counted", fewest, regions / 4, regions / 2);
	EXPECT_RANGE("most regions that an event counted", most, regions / 2, regions * 3 / 4);
}

TEST_F(multiplex, short_regions)
{
	expect_regions_shared(self->target, ONE_BY_ONE);
}

TEST_F(multiplex, short_regions_by_group)
{
	expect_regions_shared(self->target, BY_GROUP);
}

TEST_F(multiplex, short_regions_by_prctl)
{
	expect_regions_shared(self->target, BY_PRCTL);
}

TEST_F(multiplex, exclusive_is_alone_in_its_class)
{
	int plain = take_counters(self->target, 1, FLEXIBLE);
	int exclusive = open_event(self->target, EVENT(INSTRUCTIONS, .exclusive = 1));
	struct reading a, b;

	spin(ROTATIONS);
	disable(exclusive);
	b = read_event(exclusive);
	a = read_event(plain);

	EXPECT_A_TURN(a);
	EXPECT_A_TURN(b);
	EXPECT_RANGE("time both ran for", a.running + b.running, 0, a.enabled);
}

TIME_FIXTURE(one_task);
FIXTURE_VARIANT_ADD(one_task, hardware) { TASK };

/* As documented, attr.exclusive only waits for the groups of its own class. */
TEST_F(one_task, exclusive_shares_with_cpu_events)
{
	int wide = take_counters(ALL_ON(home_cpu), 1, FLEXIBLE);
	int exclusive = open_event(THIS_TASK, EVENT(INSTRUCTIONS, .exclusive = 1));

	spin(10 * MS);

	EXPECT_SAME("CPU event's percentage", share(read_event(wide)), 100);
	EXPECT_SAME("exclusive event's percentage", share(read_event(exclusive)), 100);
}

/* The task sleeps at each multiple of the interval, where an unshifted timer would rotate. */
TEST_F(one_task, periodic_task)
{
	int n = free_counters(), fds[2];
	__u64 interval = tick_length();
	__u64 wake = (read_clock(CLOCK_MONOTONIC) / interval + 2) * interval + interval / 8;

	for (int i = 0; i < 2; i++)
		fds[i] = take_counters(THIS_TASK, n, FLEXIBLE);

	for (int i = 0; i < 200; i++, wake += interval) {
		struct timespec when = { wake / (1000 * MS), wake % (1000 * MS) };

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &when, NULL);
		spin(interval / 2);
	}

	/* A turn lasts one to four periods, and for a long time one group can get the longer. */
	for (int i = 0; i < 2; i++)
		EXPECT_RANGE("percentage of time running", share(read_event(fds[i])), 30, 70);
}

TEST_F(one_task, after_failed_fork)
{
	int n = free_counters(), fds[2];
	pid_t pid;

	for (int i = 0; i < 2; i++)
		fds[i] = take_counters(THIS_TASK, n, FLEXIBLE);

	/* A child cannot inherit a uprobe whose file is gone. */
	open_event(THIS_FAMILY, uprobe_event());
	strcpy(probed_path, "/proc/self/gone");
	pid = fork();
	if (!pid)
		_exit(0);
	if (pid > 0)
		skip("cannot make fork() fail");
	spin(ROTATIONS);

	for (int i = 0; i < 2; i++)
		EXPECT_A_TURN(read_event(fds[i]));
}

TEST_HARNESS_MAIN
