// SPDX-License-Identifier: GPL-2.0
/* Provoke each reason for which an event does not count, and find it in fdinfo. */
#define _GNU_SOURCE

#include "fdinfo.h"

#define EXPECT_REASON(word, fd)	EXPECT_STREQ(word, fdinfo(fd, "reason"))
#define EXPECT_STATE(word, fd)	EXPECT_STREQ(word, fdinfo(fd, "state"))

/* Too short for a rotation, as a rule, so that events behind the head are never visited. */
#define BRIEFLY			(50 * US)

static void rotate(int times)
{
	while (times--)
		await_rotation();
}

static int hold_all(enum priority priority)
{
	return take_counters(ALL_ON(home_cpu), free_counters(), priority);
}

TIME_FIXTURE(status);
IN_EACH_SCOPE(status, software_, FAULTS);
IN_EACH_SCOPE(status, hardware_, INSTRUCTIONS);

TEST_F(status, counting)
{
	static const char * const scopes[] = { "task", "task", "task", "cpu", "cgroup" };
	int fd;

	need_reasons();
	fd = open_event(self->target, EVENT(variant->kind));
	spin(BRIEFLY);

	EXPECT_STATE("active", fd);
	EXPECT_REASON("none", fd);
	EXPECT_STREQ(scopes[variant->scope], fdinfo(fd, "scope"));
	EXPECT_EQ(self->target.cpu, fdinfo_number(fd, "cpu"));
}

TEST_F(status, times_are_those_of_read)
{
	struct reading reading;
	struct child child;
	int fd;

	need_reasons();
	fd = open_event(self->target, EVENT(variant->kind));
	run_child(CHILD_SPIN, MS);
	child = child_start();
	child_do(&child, CHILD_SPIN, MS);
	disable(fd);

	reading = read_event(fd);
	EXPECT_EQ(reading.enabled, fdinfo_number(fd, "time_enabled"));
	EXPECT_EQ(reading.running, fdinfo_number(fd, "time_running"));
	child_end(&child, CHILD_EXIT, 0);
}

TEST_F(status, disabled)
{
	int fd;

	need_reasons();
	fd = open_event(self->target, EVENT(variant->kind, .disabled = 1));
	EXPECT_STATE("off", fd);
	EXPECT_REASON("disabled", fd);
	EXPECT_EQ(0, fdinfo_number(fd, "turns"));

	for (int i = 0; i < 100; i++) {
		enable(fd);
		disable(fd);
	}
	EXPECT_REASON("disabled", fd);
	/* A context switch in between adds a turn. */
	EXPECT_RANGE("turns", fdinfo_number(fd, "turns"), 100, 150);

	enable(fd);
	EXPECT_REASON("none", fd);
}

TEST_F(status, leader_off)
{
	int leader, member;

	need_reasons();
	leader = open_event(self->target, EVENT(variant->kind, .disabled = 1));
	member = open_member(self->target, EVENT(variant->kind), leader);
	EXPECT_REASON("leader-off", member);

	enable(leader);
	EXPECT_REASON("none", member);
	disable(leader);
	EXPECT_REASON("leader-off", member);
}

TIME_FIXTURE(shared);
IN_EACH_SCOPE(shared, hardware_, INSTRUCTIONS);

TEST_F(shared, while_both_count)
{
	int first, second;

	need_reasons();
	first = open_event(sharing(self->target), EVENT(INSTRUCTIONS));
	EXPECT_EQ(0, fdinfo_number(first, "shared"));

	second = open_event(sharing(self->target), EVENT(INSTRUCTIONS));
	EXPECT_EQ(shares_counters(), fdinfo_number(first, "shared"));
	EXPECT_EQ(shares_counters(), fdinfo_number(second, "shared"));

	disable(first);
	EXPECT_EQ(0, fdinfo_number(first, "shared"));
	EXPECT_EQ(0, fdinfo_number(second, "shared"));
}

TIME_FIXTURE(other_cgroup);
FIXTURE_VARIANT_ADD(other_cgroup, software) { TASK, FAULTS };
FIXTURE_VARIANT_ADD(other_cgroup, hardware) { TASK, INSTRUCTIONS };

/* The event may stay on its counter in between, which must not show. */
TEST_F(other_cgroup, has_a_turn_whenever_it_runs)
{
	struct child child = child_start();
	int cgroup = make_cgroup(), fd;

	need_reasons();
	move_to_cgroup(cgroup, child.pid);
	fd = open_event(CGROUP_ON(cgroup, home_cpu), EVENT(variant->kind));
	for (int i = 0; i < 50; i++)
		child_do(&child, CHILD_SPIN, 0);
	usleep(1000);

	EXPECT_STATE("inactive", fd);
	EXPECT_REASON("none", fd);
	EXPECT_RANGE("turns", fdinfo_number(fd, "turns"), 50, 110);
	disable(fd);
	EXPECT_RANGE("turns", fdinfo_number(fd, "turns"), 50, 110);
}

TIME_FIXTURE(refused);
IN_EACH_SCOPE(refused, hardware_, INSTRUCTIONS);

TEST_F(refused, by_pinned)
{
	int fds[3], holder;

	need_reasons();
	holder = hold_all(PINNED);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = open_event(self->target, EVENT(INSTRUCTIONS));
	spin(BRIEFLY);

	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		EXPECT_STATE("inactive", fds[i]);
		EXPECT_REASON("pinned", fds[i]);
		EXPECT_EQ(0, fdinfo_number(fds[i], "turns"));
		disable(fds[i]);
	}

	disable(holder);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		EXPECT_REASON("pinned", fds[i]);
}

TEST_F(refused, by_pinned_that_come_later)
{
	int n, first, second;

	need_reasons();
	n = free_counters();
	first = open_event(self->target, EVENT(INSTRUCTIONS));
	second = open_event(self->target, EVENT(INSTRUCTIONS));
	take_counters(ALL_ON(home_cpu), n, PINNED);
	spin(BRIEFLY);

	EXPECT_REASON("pinned", first);
	EXPECT_REASON("pinned", second);
}

TEST_F(refused, pinned_itself)
{
	int leader, member;

	need_reasons();
	hold_all(PINNED);
	leader = open_event(self->target, EVENT(INSTRUCTIONS, .pinned = 1));
	member = open_member(self->target, EVENT(INSTRUCTIONS), leader);
	spin(BRIEFLY);

	EXPECT_STATE("error", leader);
	EXPECT_REASON("pinned", leader);
	EXPECT_REASON("pinned", member);
}

TEST_F(refused, multiplexed)
{
	int fds[MAX_MEMBERS], n;

	need_reasons();
	n = free_counters() + 2;
	for (int i = 0; i < n; i++)
		fds[i] = open_event(self->target, EVENT(INSTRUCTIONS));
	rotate(n);

	for (int i = 0; i < n; i++) {
		EXPECT_REASON("multiplexed", fds[i]);
		EXPECT_LT(0, fdinfo_number(fds[i], "turns"));
	}
}

/* This is how a full group fares beside the NMI watchdog. */
TEST_F(refused, waiting_does_not_hide_pinned)
{
	int n, group, single;

	need_reasons();
	n = free_counters();
	take_counters(ALL_ON(home_cpu), 1, PINNED);
	group = take_counters(self->target, n, FLEXIBLE);
	single = open_event(self->target, EVENT(INSTRUCTIONS));

	for (int i = 0; i < 6; i++) {
		await_rotation();
		EXPECT_REASON("pinned", group);
	}
	EXPECT_EQ(0, fdinfo_number(group, "turns"));
	EXPECT_REASON("multiplexed", single);
}

TEST_F(refused, by_exclusive)
{
	need_reasons();
	open_event(ALL_ON(home_cpu), EVENT(INSTRUCTIONS, .exclusive = 1));
	EXPECT_REASON("exclusive", open_event(self->target, EVENT(INSTRUCTIONS)));
}

TEST_F(refused, exclusive_itself)
{
	need_reasons();
	open_event(self->target, EVENT(INSTRUCTIONS));
	EXPECT_REASON("exclusive", open_event(self->target, EVENT(INSTRUCTIONS, .exclusive = 1)));
}

struct group {
	int fds[MAX_MEMBERS];
	int n;
};

/* More than the PMU has, even with the watchdog's counter. It opens because it is disabled. */
static struct group open_oversized(struct target target, bool on_exec)
{
	struct perf_event_attr attr = EVENT(INSTRUCTIONS, .disabled = 1, .enable_on_exec = on_exec);
	struct group group = { .n = free_counters() + 2 };

	for (int i = 0; i < group.n; i++) {
		group.fds[i] = try_open(target, attr, i ? group.fds[0] : -1);
		if (group.fds[i] < 0)
			skip("the driver counts disabled members too");
	}
	return group;
}

static void expect_too_big(const struct group *group)
{
	for (int i = 0; i < group->n; i++) {
		EXPECT_REASON("too-big", group->fds[i]);
		EXPECT_EQ(0, fdinfo_number(group->fds[i], "turns"));
	}
}

TEST_F(refused, too_big)
{
	struct group group;
	int single;

	need_reasons();
	group = open_oversized(self->target, false);
	switch_events(group.fds, 1, BY_GROUP, true);
	expect_too_big(&group);

	single = open_event(self->target, EVENT(INSTRUCTIONS));
	rotate(4);
	expect_too_big(&group);
	EXPECT_REASON("multiplexed", single);

	switch_events(group.fds, 1, BY_GROUP, false);
	expect_too_big(&group);
}

static void need_driver_that_tells_what_fits(void)
{
#if !defined(__x86_64__) && !defined(__i386__)
	skip("the driver cannot be asked what fits");
#endif
}

TEST_F(refused, too_big_beside_pinned)
{
	struct group group;

	need_reasons();
	need_driver_that_tells_what_fits();
	group = open_oversized(self->target, false);
	take_counters(ALL_ON(home_cpu), 1, PINNED);
	switch_events(group.fds, 1, BY_GROUP, true);
	expect_too_big(&group);
}

TEST_F(refused, disabled_members_take_no_room)
{
	struct group group;

	need_reasons();
	group = open_oversized(self->target, false);
	hold_all(PINNED);
	switch_events(group.fds, 2, ONE_BY_ONE, true);
	spin(BRIEFLY);

	EXPECT_REASON("pinned", group.fds[0]);
	EXPECT_REASON("pinned", group.fds[1]);
	EXPECT_REASON("disabled", group.fds[2]);
}

/* No test can take what a PMU shares with other CPUs, so remove the cause of a refusal instead. */
TEST_F(refused, by_an_empty_pmu)
{
	struct group group;

	need_reasons();
	try_change_setting(NMI_WATCHDOG, 0);
	group = open_oversized(self->target, false);
	switch_events(group.fds, 1, BY_GROUP, true);
	switch_events(group.fds, 1, BY_GROUP, false);
	while (--group.n)
		close(group.fds[group.n]);

	EXPECT_REASON("busy", group.fds[0]);
}

TIME_FIXTURE(task);
FIXTURE_VARIANT_ADD(task, hardware) { TASK };

TEST_F(task, cpu_wide)
{
	need_reasons();
	hold_all(FLEXIBLE);
	EXPECT_REASON("cpu-wide", open_event(THIS_TASK, EVENT(INSTRUCTIONS)));
}

TEST_F(task, cpu_wide_beside_one_pinned)
{
	int n;

	need_reasons();
	try_change_setting(NMI_WATCHDOG, 0);
	open_event(ALL_ON(home_cpu), EVENT(CYCLES, .pinned = 1));
	n = free_counters();
	take_counters(ALL_ON(home_cpu), 1, FLEXIBLE);
	EXPECT_REASON("cpu-wide", take_counters(THIS_TASK, n, FLEXIBLE));
}

TEST_F(task, refusal_of_another_is_no_reason)
{
	int stopped, later, holder;

	need_reasons();
	stopped = open_event(TASK_ON(home_cpu), EVENT(INSTRUCTIONS));
	run_on(away_cpu());
	run_on(home_cpu);
	disable(stopped);

	holder = hold_all(PINNED);
	close(open_event(THIS_TASK, EVENT(INSTRUCTIONS)));
	disable(holder);
	EXPECT_REASON("wrong-cpu", stopped);

	later = open_event(TASK_ON(home_cpu), EVENT(INSTRUCTIONS));
	run_on(away_cpu());
	EXPECT_REASON("wrong-cpu", later);
}

TEST_F(task, orphan_keeps_its_reason)
{
	int leader, sibling;

	need_reasons();
	hold_all(PINNED);
	open_event(THIS_TASK, EVENT(INSTRUCTIONS));
	leader = open_event(THIS_TASK, EVENT(INSTRUCTIONS));
	sibling = open_member(THIS_TASK, EVENT(TASK_CLOCK), leader);
	spin(BRIEFLY);
	close(leader);

	EXPECT_REASON("pinned", sibling);
}

TEST_F(task, outlasts_the_task)
{
	struct child child;
	int fds[3];

	need_reasons();
	child = child_start();
	hold_all(PINNED);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = open_event(OTHER_TASK(child.pid), EVENT(INSTRUCTIONS));
	child_end(&child, CHILD_EXIT, 0);

	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		EXPECT_STATE("exited", fds[i]);
		EXPECT_REASON("pinned", fds[i]);
	}
}

TEST_F(task, only_a_child_is_refused)
{
	int n, leader, member;
	struct child child;

	need_reasons();
	n = free_counters();
	leader = open_event(THIS_FAMILY, EVENT(INSTRUCTIONS));
	member = open_member(THIS_FAMILY, EVENT(INSTRUCTIONS), leader);
	child = child_start();
	EXPECT_REASON("none", leader);

	take_counters(OTHER_TASK(child.pid), n, PINNED);
	child_do(&child, CHILD_SPIN, BRIEFLY);
	EXPECT_REASON("pinned", leader);

	child_end(&child, CHILD_EXIT, 0);
	EXPECT_STATE("active", leader);
	EXPECT_REASON("pinned", leader);
	EXPECT_REASON("pinned", member);
}

TEST_F(task, too_big_after_exit)
{
	struct group group;
	struct child child;

	need_reasons();
	child = child_start();
	group = open_oversized(OTHER_TASK(child.pid), false);
	switch_events(group.fds, 1, BY_GROUP, true);
	child_end(&child, CHILD_EXIT, 0);
	expect_too_big(&group);
}

TEST_F(task, too_big_in_a_child)
{
	struct group group;

	need_reasons();
	need_driver_that_tells_what_fits();
	group = open_oversized(THIS_FAMILY, true);
	run_child(CHILD_EXEC, BRIEFLY);
	expect_too_big(&group);
}

TEST_F(task, wrong_core_type)
{
	struct perf_event_attr attr = for_core_type_of(away_cpu(), EVENT(INSTRUCTIONS));
	int plain, eligible;

	need_reasons();
	if (attr.config == for_core_type_of(home_cpu, EVENT(INSTRUCTIONS)).config)
		skip("needs two types of core");

	plain = open_event(THIS_TASK, attr);
	attr.eligible_time = 1;
	eligible = open_event(THIS_TASK, attr);
	spin(BRIEFLY);
	EXPECT_REASON("wrong-core-type", plain);
	EXPECT_REASON("wrong-core-type", eligible);

	run_on(away_cpu());
	EXPECT_REASON("wrong-core-type", plain);
	EXPECT_REASON("none", eligible);
}

/* Of a group that needs every counter of the PMU, as an ordinary user sees it. */
static void fdinfo_of_full_group(char text[static FDINFO_SIZE])
{
	int fds[MAX_MEMBERS], n = 1;
	char *time;

	become(NOBODY);
	fds[0] = open_event(THIS_TASK, EVENT(CYCLES, .disabled = 1));
	while (n < MAX_MEMBERS && (fds[n] = try_open(THIS_TASK, EVENT(CYCLES), fds[0])) >= 0)
		n++;
	enable(fds[0]);
	rotate(2);
	read_fdinfo(fds[0], text);
	EXPECT_REASON("pinned", fds[0]);
	while (n--)
		close(fds[n]);
	become(0);

	/* This alone differs between any two runs. */
	time = strstr(text, "time_enabled:\t") + strlen("time_enabled:\t");
	memmove(time, strchr(time, '\n'), strlen(strchr(time, '\n')) + 1);
}

static void fdinfo_beside_user(uid_t uid, struct target target, char text[static FDINFO_SIZE])
{
	int holder;

	change_setting(PARANOID, 0);
	become(uid);
	holder = open_event(target, EVENT(CYCLES, .pinned = 1));
	become(0);
	change_setting(PARANOID, 2);
	fdinfo_of_full_group(text);
	close(holder);
}

TEST_F(task, same_beside_any_user)
{
	char root[FDINFO_SIZE], other[FDINFO_SIZE];

	need_reasons();
	try_change_setting(NMI_WATCHDOG, 0);
	fdinfo_beside_user(0, ALL_ON(home_cpu), root);

	fdinfo_beside_user(NOBODY - 1, ALL_ON(home_cpu), other);
	EXPECT_STREQ(root, other);
	fdinfo_beside_user(0, THIS_TASK, other);
	EXPECT_STREQ(root, other);
	fdinfo_beside_user(0, enter_scope(CGROUP), other);
	EXPECT_STREQ(root, other);
}

TEST_F(task, same_beside_the_watchdog)
{
	char root[FDINFO_SIZE], watchdog[FDINFO_SIZE];
	int alone;

	need_reasons();
	change_setting(NMI_WATCHDOG, 0);
	fdinfo_beside_user(0, ALL_ON(home_cpu), root);

	change_setting(NMI_WATCHDOG, 1);
	alone = open_event(ALL_ON(home_cpu), EVENT(CYCLES, .pinned = 1, .exclusive = 1));
	if (!in_error(alone))
		skip("the watchdog takes no counter");
	close(alone);

	fdinfo_of_full_group(watchdog);
	EXPECT_STREQ(root, watchdog);
}

TIME_FIXTURE(absent);
FIXTURE_VARIANT_ADD(absent, software) { TASK, FAULTS };
FIXTURE_VARIANT_ADD(absent, hardware) { TASK, INSTRUCTIONS };

/* Once this returns, the child has no more to do on this CPU. */
static struct child start_sleeper(void)
{
	struct child child = child_start();

	usleep(10000);
	return child;
}

TEST_F(absent, sleeping_task)
{
	struct child child;
	int leader, member;

	need_reasons();
	child = start_sleeper();
	leader = open_event(OTHER_TASK(child.pid), EVENT(variant->kind));
	member = open_member(OTHER_TASK(child.pid), EVENT(variant->kind), leader);
	EXPECT_REASON("idle", leader);

	switch_events(&leader, 1, BY_GROUP, false);
	EXPECT_REASON("idle", leader);
	EXPECT_REASON("idle", member);

	enable(leader);
	child_end(&child, CHILD_EXIT, 0);
	EXPECT_REASON("none", leader);
}

TEST_F(absent, idle_cgroup)
{
	int fd;

	need_reasons();
	fd = open_event(CGROUP_ON(make_cgroup(), home_cpu), EVENT(variant->kind));
	spin(BRIEFLY);
	EXPECT_REASON("idle", fd);
	disable(fd);
	EXPECT_REASON("idle", fd);
}

TEST_F(absent, turns_of_children)
{
	struct child child;
	long long turns;
	int fd;

	need_reasons();
	child = start_sleeper();
	fd = open_event((struct target){ child.pid, -1, .inherit = true }, EVENT(variant->kind));
	child_do(&child, CHILD_FORK, 0);
	for (int i = 0; i < 20; i++) {
		usleep(1000);
		child_do(&child, CHILD_SPIN, US);
	}
	turns = fdinfo_number(fd, "turns");
	EXPECT_LE(20, turns);

	child_do(&child, CHILD_EXIT, 0);
	child_end(&child, CHILD_EXIT, 0);
	EXPECT_LE(turns, fdinfo_number(fd, "turns"));
	EXPECT_REASON("none", fd);
}

TEST_F(absent, wrong_cpu)
{
	struct perf_event_attr attr = for_core_type_of(away_cpu(), EVENT(variant->kind));
	int plain, eligible;

	need_reasons();
	plain = open_event(TASK_ON(away_cpu()), attr);
	attr.eligible_time = 1;
	eligible = open_event(TASK_ON(away_cpu()), attr);
	spin(BRIEFLY);
	EXPECT_REASON("wrong-cpu", plain);
	EXPECT_REASON("wrong-cpu", eligible);

	run_on(away_cpu());
	EXPECT_REASON("wrong-cpu", plain);
	EXPECT_REASON("none", eligible);
}

TEST_F(absent, cpu_offline)
{
	struct perf_event_attr attr = for_core_type_of(away_cpu(), EVENT(variant->kind));
	int of_cpu, of_task;

	need_reasons();
	of_cpu = open_event(ALL_ON(away_cpu()), attr);
	of_task = open_event(TASK_ON(away_cpu()), attr);

	set_cpu_online(away_cpu(), false);
	EXPECT_REASON("cpu-offline", of_cpu);
	EXPECT_REASON("cpu-offline", of_task);

	set_cpu_online(away_cpu(), true);
	EXPECT_REASON("cpu-offline", of_cpu);
}

TEST_F(absent, throttled)
{
	int leader, member;

	need_reasons();
	change_setting(SAMPLE_RATE, 500);
	leader = open_event(THIS_TASK, EVENT(variant->kind, .disabled = 1));
	member = open_member(THIS_TASK, EVENT(CPU_CLOCK, .sample_period = 20 * US), leader);
	enable(leader);
	rotate(3);
	disable(leader);

	EXPECT_REASON("throttled", leader);
	EXPECT_REASON("throttled", member);
}

TEST_F(absent, removed_on_exec)
{
	struct child child;
	int removed, kept;

	need_reasons();
	child = child_start();
	removed = open_event(OTHER_TASK(child.pid), EVENT(variant->kind, .remove_on_exec = 1));
	kept = open_event(OTHER_TASK(child.pid), EVENT(variant->kind));
	child_end(&child, CHILD_EXEC, BRIEFLY);

	EXPECT_REASON("removed-on-exec", removed);
	EXPECT_REASON("none", kept);
}

/* The next exec leaves the two uids different, as that of a set-user-ID program does. */
static void change_real_uid(void)
{
	must(setresuid(NOBODY, 0, 0), "setresuid");
}

TEST_F(absent, privileged_exec)
{
	struct child child;
	int own, family;

	need_reasons();
	change_setting("/proc/sys/fs/suid_dumpable", 0);
	family = open_event(THIS_FAMILY, EVENT(variant->kind));
	child = child_start();
	own = open_event(OTHER_TASK(child.pid), EVENT(variant->kind));
	child_do(&child, CHILD_CALL, (uintptr_t)change_real_uid);
	child_end(&child, CHILD_EXEC, BRIEFLY);

	EXPECT_REASON("privileged-exec", own);
	EXPECT_REASON("privileged-exec", family);
	EXPECT_STATE("active", family);
}

TEST_HARNESS_MAIN
