// SPDX-License-Identifier: GPL-2.0
/* Members that join, leave, start and stop. */
#define _GNU_SOURCE

#include "time_fixture.h"

TIME_FIXTURE(group);
IN_EACH_SCOPE(group, in_, TASK_CLOCK);

/* Members of one software group can belong to different PMUs. */
TEST_F(group, late_sibling)
{
	int leader = open_event(self->target, EVENT(TASK_CLOCK));

	for (int disabled = 0; disabled < 2; disabled++) {
		struct watch watch = watch_start();
		int sibling = open_member(self->target, EVENT(CPU_CLOCK, .disabled = disabled),
					  leader);
		struct reading reading;

		if (disabled)
			enable(sibling);
		watch_spin(&watch, 3 * MS);
		reading = watch_read(&watch, sibling);

		EXPECT_RAN(reading, watch);
	}
}

TEST_F(group, leader_switches_siblings)
{
	int leader = open_event(self->target, EVENT(TASK_CLOCK, .disabled = 1));
	int sibling = open_member(self->target, EVENT(FAULTS), leader);
	struct watch watch;

	spin(2 * MS);
	watch = watch_start();
	enable(leader);
	watch_spin(&watch, 2 * MS);
	disable(leader);
	watch_stop(&watch);
	spin(2 * MS);

	EXPECT_RAN(read_event(sibling), watch);
	EXPECT_SAME("sibling's time_enabled", read_event(sibling).enabled,
		    read_event(leader).enabled);
}

TEST_F(group, hardware_joins_enabled)
{
	int leader = open_event(self->target, EVENT(TASK_CLOCK, .disabled = 1));
	int sibling = open_member(self->target, EVENT(FAULTS), leader);
	struct watch watch = watch_start();

	enable(leader);
	watch_spin(&watch, 2 * MS);
	open_member(self->target, EVENT(INSTRUCTIONS), leader);
	watch_spin(&watch, 3 * MS);
	disable(leader);
	watch_stop(&watch);

	EXPECT_RAN(read_event(leader), watch);
	EXPECT_SAME("sibling's time_running", read_event(sibling).running,
		    read_event(leader).running);
}

TEST_F(group, hardware_joins_disabled)
{
	int leader = open_event(self->target, EVENT(TASK_CLOCK));
	int sibling = open_member(self->target, EVENT(TASK_CLOCK), leader);
	struct reading before;

	disable(sibling);
	before = read_event(sibling);
	open_member(self->target, EVENT(INSTRUCTIONS), leader);
	spin(3 * MS);

	EXPECT_SAME("disabled member's gain", read_since(sibling, before).value, 0);
}

/* An orphan is a sibling whose leader has been closed. */
TEST_F(group, orphan_of_running_leader)
{
	int leader = open_event(self->target, EVENT(TASK_CLOCK));
	struct watch watch = watch_start();
	int orphan = open_member(self->target, EVENT(TASK_CLOCK), leader);
	struct reading reading;

	watch_spin(&watch, 2 * MS);
	close(leader);
	watch_spin(&watch, 2 * MS);
	reading = watch_read(&watch, orphan);

	EXPECT_RAN(reading, watch);
}

TEST_F(group, hardware_orphan_of_running_leader)
{
	int leader = open_event(self->target, EVENT(INSTRUCTIONS));
	int orphan = open_member(self->target, EVENT(INSTRUCTIONS), leader);
	struct reading before = read_event(orphan), gained;

	close(leader);
	run_instructions(100000);
	gained = read_since(orphan, before);

	EXPECT_SAME("time spent waiting", gained.enabled - gained.running, 0);
	EXPECT_LEAST("value", gained.value, 100000);
}

TEST_F(group, orphan_of_disabled_leader)
{
	int leader = open_event(self->target, EVENT(TASK_CLOCK, .disabled = 1));
	int orphan = open_member(self->target, EVENT(CPU_CLOCK), leader);
	struct reading reading;
	struct watch watch;

	spin(6 * MS);
	watch = watch_start();
	close(leader);
	watch_spin(&watch, 3 * MS);
	reading = watch_read(&watch, orphan);

	EXPECT_TIME("time_enabled", reading.enabled, watch);
}

static void expect_orphan_to_start(struct target target, enum event_kind kind)
{
	int leader = open_event(target, EVENT(kind, .disabled = 1));
	int orphan = open_member(target, EVENT(kind), leader);

	close(leader);
	await_rotation();

	EXPECT_COUNTING(orphan, 500 * US);
}

TEST_F(group, orphan_starts_within_a_rotation)
{
	expect_orphan_to_start(self->target, FAULTS);
}

TEST_F(group, hardware_orphan_starts_within_a_rotation)
{
	expect_orphan_to_start(self->target, INSTRUCTIONS);
}

TEST_F(group, disabled_orphan_stays_off)
{
	int leader = open_event(self->target, EVENT(TASK_CLOCK));
	int orphan = open_member(self->target, EVENT(TASK_CLOCK), leader);
	struct reading before, gained;

	control(leader, PERF_EVENT_IOC_DISABLE, PERF_IOC_FLAG_GROUP);
	before = read_event(orphan);
	close(leader);
	await_rotation();
	usleep(1000);
	gained = read_since(orphan, before);

	EXPECT_SAME("value gained", gained.value, 0);
	EXPECT_SAME("time_enabled gained", gained.enabled, 0);
}

/*
 * A program stops a group through its leader, then reads and closes each member in
 * turn. Only a rotation between two of those calls may add to a sibling's count.
 */
static void expect_final_counts(struct target target, enum event_kind kind)
{
	int spoilt = 0;

	for (int trial = 0; trial < 12; trial++) {
		int leader = open_event(target, EVENT(kind, .disabled = 1));
		int sibling = open_member(target, EVENT(kind), leader);
		struct reading stopped;

		enable(leader);
		touch(5);
		disable(leader);
		stopped = read_event(sibling);
		close(leader);
		touch(1);
		spoilt += !!read_since(sibling, stopped).value;
		close(sibling);
	}

	EXPECT_RANGE("of 12 trials, those in which the sibling counted on", spoilt, 0, 4);
}

TEST_F(group, read_and_closed_in_order)
{
	expect_final_counts(self->target, FAULTS);
}

TEST_F(group, hardware_read_and_closed_in_order)
{
	expect_final_counts(self->target, INSTRUCTIONS);
}

/* A misfit is a group that can never go on: it needs all counters, and one is pinned. */
static int open_misfit(struct target target)
{
	int n = free_counters();

	take_counters(ALL_ON(home_cpu), 1, PINNED);
	return take_counters(target, n, FLEXIBLE);
}

TEST_F(group, orphan_of_waiting_leader)
{
	int leader = open_misfit(self->target);
	int orphan = open_member(self->target, EVENT(TASK_CLOCK), leader);

	close(leader);
	await_rotation();

	EXPECT_COUNTING(orphan, 500 * US);
}

TEST_F(group, clock_of_misfit)
{
	int clock = open_member(self->target, EVENT(CPU_CLOCK), open_misfit(self->target));
	struct reading reading;

	for (int i = 0; i < 20; i++) {
		spin(500 * US);
		usleep(10);
	}
	reading = read_event(clock);

	EXPECT_SAME("value", reading.value, 0);
	EXPECT_SAME("time_running", reading.running, 0);
}

static void expect_no_multiplexing(struct target target, int fd)
{
	int n = free_counters();

	take_counters(target, n, FLEXIBLE);
	take_counters(target, n, FLEXIBLE);
	EXPECT_COUNTING(fd, 25 * MS);
}

TEST_F(group, software_orphan)
{
	int leader = open_event(self->target, EVENT(INSTRUCTIONS));
	int orphan = open_member(self->target, EVENT(TASK_CLOCK), leader);

	close(leader);
	expect_no_multiplexing(self->target, orphan);
}

TEST_F(group, software_again)
{
	int leader = open_event(self->target, EVENT(TASK_CLOCK));

	close(open_member(self->target, EVENT(INSTRUCTIONS), leader));
	expect_no_multiplexing(self->target, leader);
}

TEST_F(group, software_again_while_waiting)
{
	int n = free_counters(), leader, sibling;

	take_counters(self->target, 1, FLEXIBLE);
	leader = open_event(self->target, EVENT(TASK_CLOCK));
	sibling = open_member(self->target, EVENT(INSTRUCTIONS, .disabled = 1), leader);
	/* The first event no longer fits, and the group queues behind it. */
	take_counters(self->target, n, PINNED);

	close(sibling);
	await_rotation();

	EXPECT_COUNTING(leader, 500 * US);
}

static void open_disabled_trio(struct target target, int fds[3])
{
	for (int i = 0; i < 3; i++)
		fds[i] = open_member(target, EVENT(TASK_CLOCK, .disabled = 1), i ? fds[0] : -1);
}

static void expect_equal_times(int fds[3])
{
	struct reading leader = read_event(fds[0]);

	for (int i = 1; i < 3; i++) {
		struct reading sibling = read_event(fds[i]);

		EXPECT_SAME("time_running less the leader's", sibling.running - leader.running, 0);
		EXPECT_SAME("time_enabled less the leader's", sibling.enabled - leader.enabled, 0);
	}
	EXPECT_LEAST("time_running", leader.running, 1);
}

TEST_F(group, enabled_together)
{
	int fds[3];

	open_disabled_trio(self->target, fds);
	for (int i = 0; i < 9; i++) {
		control(fds[i % 3], PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
		control(fds[i / 3], PERF_EVENT_IOC_DISABLE, PERF_IOC_FLAG_GROUP);
	}

	expect_equal_times(fds);
}

TEST_F(group, enabled_together_by_prctl)
{
	int fds[3];

	open_disabled_trio(self->target, fds);
	for (int i = 0; i < 9; i++) {
		ASSERT_EQ(0, prctl(PR_TASK_PERF_EVENTS_ENABLE));
		ASSERT_EQ(0, prctl(PR_TASK_PERF_EVENTS_DISABLE));
	}

	expect_equal_times(fds);
}

TEST_F(group, reset_together)
{
	int fds[3];

	open_disabled_trio(self->target, fds);
	control(fds[0], PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
	spin(MS);
	control(fds[0], PERF_EVENT_IOC_RESET, PERF_IOC_FLAG_GROUP);
	disable(fds[0]);

	EXPECT_SAME("value less the leader's",
		    read_event(fds[2]).value - read_event(fds[0]).value, 0);
	EXPECT_RANGE("value", read_event(fds[0]).value, 1, read_event(fds[0]).running - MS / 2);
}

TIME_FIXTURE(remote_clocks);
FIXTURE_VARIANT_ADD(remote_clocks, software) { .kind = TASK_CLOCK };

/* The group's own samples keep updating its counts while another CPU reads them. */
TEST_F(remote_clocks, remote_read_is_one_moment)
{
	struct child child = child_start();
	struct target target = OTHER_TASK(child.pid);
	int leader = open_event(target, EVENT(variant->kind, .disabled = 1,
					      .sample_period = 100 * US,
					      .sample_type = PERF_SAMPLE_READ,
					      .read_format = PERF_FORMAT_GROUP));
	int torn = 0;

	for (int i = 1; i < 8; i++)
		open_member(target, EVENT(variant->kind), leader);
	map_ring(leader);
	child_do(&child, CHILD_RUN_ON, away_cpu());
	enable(leader);
	child_post(&child, CHILD_SPIN, 1000 * MS);
	while (!read_group(leader).values[1])
		usleep(100);

	for (int i = 0; i < 200; i++) {
		struct group_reading reading = read_group(leader);

		torn += reading.values[0] != reading.running ||
			reading.values[7] != reading.running;
	}

	EXPECT_SAME("torn reads out of 200", torn, 0);
}

TIME_FIXTURE(remote_counters);
FIXTURE_VARIANT_ADD(remote_counters, hardware) { .kind = INSTRUCTIONS };

/* The two members count the same, but each overflow updates only the leader's count. */
TEST_F(remote_counters, remote_read_is_one_moment)
{
	struct child child = child_start();
	struct target target = OTHER_TASK(child.pid);
	int leader = open_event(target, EVENT(variant->kind, .disabled = 1, .sample_period = 20000,
					      .read_format = PERF_FORMAT_GROUP));
	struct group_reading reading;
	int torn = 0;

	open_member(target, EVENT(variant->kind), leader);
	child_do(&child, CHILD_RUN_ON, away_cpu());
	enable(leader);
	child_post(&child, CHILD_SPIN, 1000 * MS);
	while (!read_group(leader).values[1])
		usleep(100);

	for (int i = 0; i < 200; i++) {
		spin(50 * US);
		reading = read_group(leader);
		torn += reading.values[0] != reading.values[1];
	}

	EXPECT_LEAST("value", reading.values[1], 1);
	EXPECT_SAME("torn reads out of 200", torn, 0);
}

TEST_HARNESS_MAIN
