// SPDX-License-Identifier: GPL-2.0
/* Cgroup events: their clocks, and their effect on other events. */
#define _GNU_SOURCE

#include <linux/mount.h>

#include "time_fixture.h"
#include "lib/uprobe.h"

TIME_FIXTURE(cgroup);
FIXTURE_VARIANT_ADD(cgroup, software) { CGROUP, CPU_CLOCK };
FIXTURE_VARIANT_ADD(cgroup, hardware) { CGROUP, CYCLES };

/* The CPU's context is already active, so nothing else starts the cgroup's clock. */
TEST_F(cgroup, first_event)
{
	struct reading reading;
	struct watch watch;
	int fd;

	open_event(ALL_ON(home_cpu), EVENT(FAULTS, .pinned = 1));
	spin(2 * MS);
	watch = watch_start();
	fd = open_event(self->target, EVENT(variant->kind));
	watch_spin(&watch, 5 * MS);
	reading = watch_read(&watch, fd);

	EXPECT_RAN(reading, watch);
}

TEST_F(cgroup, enabled_again)
{
	struct watch watch = watch_start();
	int fd = open_event(self->target, EVENT(variant->kind));
	struct reading reading;

	watch_spin(&watch, 3 * MS);
	disable(fd);
	watch_stop(&watch);
	spin(10 * MS);
	watch_resume(&watch);
	enable(fd);
	watch_spin(&watch, 3 * MS);
	reading = watch_read(&watch, fd);

	EXPECT_RAN(reading, watch);
}

TEST_F(cgroup, times_in_samples)
{
	int fd = open_event(self->target, EVENT(variant->kind, .disabled = 1, .sample_period = MS,
						.sample_type = PERF_SAMPLE_READ));
	struct ring ring = map_ring(fd);
	struct watch watch = watch_start();
	struct reading *sample;

	enable(fd);
	watch_spin(&watch, 5 * MS);
	count_records(&ring, PERF_RECORD_SAMPLE);
	sample = await_sample(&ring);
	watch_stop(&watch);

	EXPECT_RAN(*sample, watch);
}

TEST_F(cgroup, beside_task_event)
{
	struct watch watch = watch_start();
	int fd = open_event(self->target, EVENT(variant->kind));
	struct child child = child_start();
	struct reading reading;

	open_event(THIS_TASK, EVENT(FAULTS));
	for (int i = 0; i < 5; i++) {
		watch_spin(&watch, MS);
		child_do(&child, CHILD_SPIN, 0);
	}
	reading = watch_read(&watch, fd);

	EXPECT_RAN(reading, watch);
}

/*
 *   the task is in   | outer | inner | neither |
 *   outer's event    |=======|=======|         |
 *   inner's event    |       |=======|         |
 */
TEST_F(cgroup, nested)
{
	int inner_dir = make_cgroup_in(self->target.pid), neither = make_cgroup();
	struct watch outer = watch_start(), inner;
	int outer_fd = open_event(self->target, EVENT(variant->kind));
	int inner_fd = open_event(CGROUP_ON(inner_dir, home_cpu), EVENT(variant->kind));

	watch_spin(&outer, 20 * MS);
	inner = watch_start();
	move_to_cgroup(inner_dir, 0);
	watch_spin(&inner, 3 * MS);
	move_to_cgroup(neither, 0);
	outer.min += inner.min;
	watch_stop(&inner);
	watch_stop(&outer);
	spin(20 * MS);

	EXPECT_RAN(read_event(outer_fd), outer);
	EXPECT_RAN(read_event(inner_fd), inner);
}

/* An event that waits for a counter is read without a cross call, yet must be up to date. */
TEST_F(cgroup, remote_read)
{
	struct target away = CGROUP_ON(self->target.pid, away_cpu());
	int n = free_counters(), waiting, counting;
	struct child child = child_start();

	take_counters(away, n, PINNED);
	waiting = open_member(away, EVENT(variant->kind), take_counters(away, 1, FLEXIBLE));
	counting = open_event(away, EVENT(FAULTS));
	child_do(&child, CHILD_RUN_ON, away.cpu);
	child_post(&child, CHILD_SPIN, 15 * MS);

	for (int i = 0; i < 3; i++) {
		__u64 started, lag;

		usleep(3000);
		started = wall_time();
		lag = -read_event(waiting).enabled;
		lag += read_event(counting).enabled;
		EXPECT_RANGE("lag of time_enabled", lag, 0, wall_time() - started + US);
	}
}

TEST_F(cgroup, idle_cgroup_does_not_block)
{
	struct reading reading;
	struct watch watch;
	int fd;

	open_event(CGROUP_ON(make_cgroup(), home_cpu), EVENT(FAULTS));
	fd = open_event(ALL_ON(home_cpu), EVENT(variant->kind, .disabled = 1));
	watch = watch_start();
	enable(fd);
	watch_spin(&watch, 5 * MS);
	reading = watch_read(&watch, fd);

	EXPECT_RAN(reading, watch);
}

TEST_F(cgroup, bystander_keeps_time)
{
	struct watch watch;
	int fd = open_event(ALL_ON(home_cpu), EVENT(variant->kind));
	struct child child = child_start();
	struct reading before, gained;

	move_to_cgroup(make_cgroup(), child.pid);
	for (int i = 0; i < 32; i++)
		open_event(self->target, EVENT(FAULTS));

	watch = watch_start();
	before = read_event(fd);
	watch.min = -wall_time();
	for (int i = 0; i < 200; i++)
		child_do(&child, CHILD_SPIN, 0);
	watch.min += wall_time();
	gained = read_since(fd, before);
	watch_stop(&watch);

	EXPECT_RAN(gained, watch);
}

/* Enabling a pinned CPU event reschedules the task's events too. */
TEST_F(cgroup, task_keeps_time)
{
	int fd = open_event(THIS_TASK, EVENT(variant->kind)), pinned;
	struct reading before, gained;
	struct watch watch;

	for (int i = 0; i < 32; i++)
		open_event(self->target, EVENT(FAULTS));
	/* Only a hardware event competes for counters, which takes another path. */
	pinned = open_event(self->target, EVENT(variant->kind == CYCLES ? INSTRUCTIONS : FAULTS,
						.pinned = 1));

	watch = watch_start();
	before = read_event(fd);
	watch.min = -cpu_time();
	for (int i = 0; i < 200; i++) {
		disable(pinned);
		enable(pinned);
	}
	watch.min += cpu_time();
	gained = read_since(fd, before);
	watch_stop(&watch);

	EXPECT_RAN(gained, watch);
}

TIME_FIXTURE(contended);
FIXTURE_VARIANT_ADD(contended, hardware) { .scope = TASK };

TEST_F(contended, pinned_beats_task_events)
{
	int n = free_counters(), dir = make_cgroup();
	int pinned = take_counters(CGROUP_ON(dir, home_cpu), 1, PINNED);

	/* A second cgroup event keeps this test clear of error_leaves_pmu_on's fault. */
	take_counters(CGROUP_ON(dir, home_cpu), 1, FLEXIBLE);
	/* These stay on the PMU while their task changes cgroup, or switches to a child. */
	take_counters(THIS_FAMILY, n, FLEXIBLE);
	move_to_cgroup(dir, child_start().pid);
	move_to_cgroup(dir, 0);
	spin(MS);

	EXPECT_SAME("pinned events in error", in_error(pinned), 0);
}

/* The CPU's last cgroup event fails during the switch into its cgroup. */
TEST_F(contended, error_leaves_pmu_on)
{
	int n = free_counters(), dir, winner, loser;
	struct reading before;

	need_consent("can stop a CPU's PMU until reboot");
	dir = make_cgroup();
	winner = take_counters(ALL_ON(home_cpu), n, PINNED);
	loser = take_counters(CGROUP_ON(dir, home_cpu), 1, PINNED);
	move_to_cgroup(dir, 0);
	before = read_event(winner);
	spin(5 * MS);

	EXPECT_TRUE(in_error(loser));
	EXPECT_LEAST("instructions of another event", read_since(winner, before).value, 10000);
}

/*
 * At the switch into the inner cgroup there is room for its own event, until the
 * outer cgroup's pinned group takes every counter. The event counts the kernel
 * too, so it shows any moment for which it was on the PMU.
 */
TEST_F(contended, no_count_without_time)
{
	int n = free_counters(), outer = make_cgroup(), inner = make_cgroup_in(outer);
	struct perf_event_attr attr = EVENT(INSTRUCTIONS);
	int elsewhere = make_cgroup(), fd;
	struct reading reading;

	attr.exclude_kernel = 0;
	move_to_cgroup(elsewhere, 0);
	take_counters(CGROUP_ON(outer, home_cpu), n, PINNED);
	fd = open_event(CGROUP_ON(inner, home_cpu), attr);
	move_to_cgroup(inner, 0);
	spin(MS);
	move_to_cgroup(elsewhere, 0);
	reading = read_event(fd);

	EXPECT_SAME("value", reading.value, 0);
	EXPECT_SAME("time_running", reading.running, 0);
	EXPECT_LEAST("time_enabled", reading.enabled, MS / 2);
}

/* The same, at context switches between two cgroups that each have events. */
TEST_F(contended, no_count_without_time_at_switches)
{
	int n = free_counters(), outer = make_cgroup(), inner = make_cgroup_in(outer);
	struct perf_event_attr attr = EVENT(INSTRUCTIONS);
	struct child child = child_start();
	int elsewhere = make_cgroup(), fd;
	struct reading reading;

	attr.exclude_kernel = 0;
	move_to_cgroup(elsewhere, 0);
	move_to_cgroup(inner, child.pid);
	take_counters(CGROUP_ON(elsewhere, home_cpu), 1, FLEXIBLE);
	take_counters(CGROUP_ON(outer, home_cpu), n, PINNED);
	fd = open_event(CGROUP_ON(inner, home_cpu), attr);
	for (int i = 0; i < 10; i++)
		child_do(&child, CHILD_SPIN, 100 * US);
	reading = read_event(fd);

	EXPECT_SAME("value", reading.value, 0);
	EXPECT_SAME("time_running", reading.running, 0);
	EXPECT_LEAST("time_enabled", reading.enabled, MS / 2);
}

/* Closing a uprobe event waits for grace periods, also during exit. */
static void slow_exit_down(void)
{
	struct perf_event_attr attr = uprobe_event();

	attr.disabled = 1;
	for (int i = 0; i < 30; i++)
		open_event(THIS_TASK, attr);
}

TIME_FIXTURE(rebound);
FIXTURE_VARIANT_ADD(rebound, software) { CGROUP, CPU_CLOCK };

/*
 * Binding the controller to cgroup v1 does not move a task that is exiting. The CPU
 * then switches between tasks whose cgroups are in different hierarchies.
 */
TEST_F(rebound, while_a_task_exits)
{
	int dying = make_cgroup(), bystander, fs;
	struct child child = child_start();
	struct reading reading;
	struct watch watch;
	bool was_exiting;

	need_consent("takes the perf_event controller from cgroup v2");
	move_to_cgroup(dying, child.pid);
	child_do(&child, CHILD_RUN_ON, away_cpu());
	child_do(&child, CHILD_CALL, (uintptr_t)slow_exit_down);
	open_event(CGROUP_ON(self->target.pid, away_cpu()), EVENT(variant->kind));
	watch = watch_start();
	bystander = open_event(ALL_ON(away_cpu()), EVENT(variant->kind));
	watch.min = -wall_time();

	child_post(&child, CHILD_EXIT, 0);
	usleep(20000);
	fs = syscall(SYS_fsopen, "cgroup", 0);
	if (syscall(SYS_fsconfig, fs, FSCONFIG_SET_FLAG, "perf_event", NULL, 0) ||
	    syscall(SYS_fsconfig, fs, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		skip("cannot create a cgroup v1 hierarchy");
	was_exiting = !waitpid(child.pid, NULL, WNOHANG);
	waitpid(child.pid, NULL, 0);
	watch.min += wall_time();
	reading = watch_read(&watch, bystander);

	/* The controller comes back some time after the hierarchy's last use. */
	close(fs);
	for (int tries = 0; try_cgroup(dying) && tries < 500; tries++)
		usleep(10000);

	EXPECT_SAME("errno of a later open", try_cgroup(dying), 0);
	EXPECT_RAN(reading, watch);
	if (!was_exiting)
		skip("the child exited too fast");
}

TEST_HARNESS_MAIN
