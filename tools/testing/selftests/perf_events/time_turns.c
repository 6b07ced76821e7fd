// SPDX-License-Identifier: GPL-2.0
/* How soon, and how evenly, groups that compete for counters get them. */
#define _GNU_SOURCE

#include "time_fixture.h"

TIME_FIXTURE(turns);
FIXTURE_VARIANT_ADD(turns, task) { TASK };
FIXTURE_VARIANT_ADD(turns, cpu) { CPU };
FIXTURE_VARIANT_ADD(turns, cgroup) { CGROUP };

/* Three times as many events as counters need two rotations. Allow for a third. */
TEST_F(turns, all_run_within_a_round)
{
	int n = 3 * free_counters(), fds[3 * MAX_MEMBERS], idle = 0;

	for (int i = 0; i < n; i++)
		fds[i] = open_event(self->target, EVENT(INSTRUCTIONS));
	spin(3 * tick_length());

	for (int i = 0; i < n; i++)
		idle += !read_event(fds[i]).running;
	EXPECT_SAME("events that have not run", idle, 0);
}

TIME_FIXTURE(beside_cpu);
FIXTURE_VARIANT_ADD(beside_cpu, hardware) { TASK };

/* The CPU's two groups alternate, and only the smaller leaves room for one of the task's. */
TEST_F(beside_cpu, task_groups_share_what_is_left)
{
	int n = free_counters(), fds[2];

	if (n < 4)
		skip("needs four counters");
	take_counters(ALL_ON(home_cpu), n, FLEXIBLE);
	take_counters(ALL_ON(home_cpu), 1, FLEXIBLE);
	for (int i = 0; i < 2; i++)
		fds[i] = take_counters(THIS_TASK, n - 1, FLEXIBLE);
	spin(80 * tick_length());

	for (int i = 0; i < 2; i++) {
		struct reading reading = read_event(fds[i]);

		EXPECT_RANGE("percentage of time running",
			     100 * reading.running / reading.enabled, 18, 32);
	}
}

/* The task takes every counter for a moment, more often than the rotation comes. */
static void expect_refill(void)
{
	int n = free_counters(), fd = take_counters(ALL_ON(home_cpu), 1, FLEXIBLE);
	struct child visitor = child_start();
	int pinned = take_counters(OTHER_TASK(visitor.pid), n, PINNED);
	struct reading gained = read_event(fd), visits = read_event(pinned);

	for (int i = 0; i < 40; i++) {
		child_do(&visitor, CHILD_SPIN, 1);
		spin(MS);
	}
	gained = read_since(fd, gained);
	visits = read_since(pinned, visits);

	EXPECT_LEAST("pinned group's time_running", visits.running, 1);
	EXPECT_LEAST("percentage of the remaining time running",
		     100 * gained.running / (gained.enabled - visits.running), 70);
}

TEST_F(beside_cpu, counter_returns_after_pinned_task)
{
	expect_refill();
}

TEST_F(beside_cpu, counter_returns_before_next_tasks_events)
{
	take_counters(THIS_TASK, free_counters(), FLEXIBLE);
	expect_refill();
}

TEST_HARNESS_MAIN
