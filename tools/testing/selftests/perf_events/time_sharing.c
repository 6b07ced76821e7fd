// SPDX-License-Identifier: GPL-2.0
/* Equal events use one counter, and each still counts as if it had its own. */
#define _GNU_SOURCE

#include "time_fixture.h"
#include "lib/bpf.h"
#include "lib/page.h"

/* QEMU's arm64 PMU gives one interrupt for several overflows. */
#ifdef __aarch64__
#define FEWEST_READINGS	10
#else
#define FEWEST_READINGS	100
#endif

#define WORK		2000000
#define SOME_AGENTS	3

TIME_FIXTURE(sharing);
IN_EACH_SCOPE(sharing, hardware_, INSTRUCTIONS);

static int open_shared(struct target target, struct perf_event_attr attr)
{
	if (!shares_counters())
		skip("this PMU does not share counters");

	return open_event(sharing(target), attr);
}

/* Each of @fds counts all of a piece of work. */
static void expect_work(const int *fds, int n, unsigned long work)
{
	struct reading before[4 * MAX_MEMBERS];

	for (int i = 0; i < n; i++)
		before[i] = read_event(fds[i]);
	run_instructions(work);

	for (int i = 0; i < n; i++) {
		struct reading gained = read_since(fds[i], before[i]);

		EXPECT_NEAR("instructions", gained.value, work, 1);
		EXPECT_SAME("time_running", gained.running, gained.enabled);
	}
}

/* Since it was opened, @fd has counted @work and has never waited. */
static void expect_total(int fd, unsigned long work)
{
	struct reading reading = read_event(fd);

	EXPECT_NEAR("instructions", reading.value, work, 1);
	EXPECT_SAME("time_running", reading.running, reading.enabled);
}

TEST_F(sharing, more_events_than_counters)
{
	int n = 3 * free_counters(), fds[3 * MAX_MEMBERS];

	for (int i = 0; i < n; i++)
		fds[i] = open_shared(self->target, EVENT(INSTRUCTIONS, .pinned = i % 2));
	expect_work(fds, n, 10 * WORK);
}

TEST_F(sharing, more_groups_than_fit)
{
	int n = free_counters(), fds[2 * MAX_MEMBERS];

	for (int i = 0; i < n; i++) {
		fds[i] = open_shared(self->target, EVENT(INSTRUCTIONS));
		open_member(sharing(self->target), EVENT(BRANCHES), fds[i]);
		open_member(sharing(self->target), EVENT(FAULTS), fds[i]);
		fds[n + i] = open_member(sharing(self->target), EVENT(INSTRUCTIONS), fds[i]);
	}
	expect_work(fds, 2 * n, 10 * WORK);
}

/* The CPU's pinned events leave no counter. */
TEST_F(sharing, with_pinned_cpu_event)
{
	int n = free_counters(), fd;

	open_shared(ALL_ON(home_cpu), EVENT(INSTRUCTIONS, .pinned = 1));
	take_counters(ALL_ON(home_cpu), n - 1, PINNED);
	fd = open_shared(self->target, EVENT(INSTRUCTIONS));
	expect_work(&fd, 1, WORK);
}

/* The same, with the head of the queue waiting for ever. */
TEST_F(sharing, behind_group_that_waits)
{
	int n = free_counters(), waits, fd;
	struct child child = child_start();

	open_shared(ALL_ON(home_cpu), EVENT(INSTRUCTIONS, .pinned = 1));
	take_counters(ALL_ON(home_cpu), n - 1, PINNED);
	waits = take_counters(self->target, 1, FLEXIBLE);
	fd = open_shared(self->target, EVENT(INSTRUCTIONS));

	for (int i = 0; i < 10; i++) {
		child_do(&child, CHILD_SPIN, 0);
		run_instructions(WORK);
	}
	expect_total(fd, 10 * WORK);
	EXPECT_SAME("time_running of the head", read_event(waits).running, 0);
}

TEST_F(sharing, only_while_enabled)
{
	int owner = open_shared(self->target, EVENT(INSTRUCTIONS)), follower;

	run_instructions(4 * WORK);
	follower = open_shared(self->target, EVENT(INSTRUCTIONS));
	run_instructions(WORK);
	disable(follower);
	run_instructions(4 * WORK);
	enable(follower);
	run_instructions(WORK);

	expect_total(follower, 2 * WORK);
	expect_total(owner, 10 * WORK);
}

TEST_F(sharing, owner_is_disabled)
{
	int fds[SOME_AGENTS];

	for (int i = 0; i < SOME_AGENTS; i++)
		fds[i] = open_shared(self->target, EVENT(INSTRUCTIONS));

	/* Each is off for one piece of work in a round, and so each gets to be the owner. */
	for (int i = 0; i < 2 * SOME_AGENTS; i++) {
		disable(fds[i % SOME_AGENTS]);
		run_instructions(WORK);
		enable(fds[i % SOME_AGENTS]);
	}

	for (int i = 0; i < SOME_AGENTS; i++)
		expect_total(fds[i], 2 * (SOME_AGENTS - 1) * WORK);
}

TEST_F(sharing, owner_is_closed)
{
	int owner = open_shared(self->target, EVENT(INSTRUCTIONS)), follower;

	run_instructions(WORK);
	follower = open_shared(self->target, EVENT(INSTRUCTIONS));
	run_instructions(WORK);
	close(owner);
	run_instructions(WORK);

	expect_total(follower, 2 * WORK);
}

TEST_F(sharing, reset)
{
	int fds[SOME_AGENTS];

	for (int i = 0; i < SOME_AGENTS; i++)
		fds[i] = open_shared(self->target, EVENT(INSTRUCTIONS));

	for (int i = 0; i < SOME_AGENTS; i++) {
		control(fds[i], PERF_EVENT_IOC_RESET, 0);
		run_instructions(WORK);
	}

	for (int i = 0; i < SOME_AGENTS; i++)
		expect_total(fds[i], (SOME_AGENTS - i) * WORK);
}

/* The group's last member finds no counter, after the others have gone on. */
TEST_F(sharing, group_that_does_not_fit)
{
	int n = free_counters(), owner, leader, follower;
	struct target target = sharing(self->target);

	if (n < 4)
		skip("needs four counters");
	owner = open_shared(ALL_ON(home_cpu), EVENT(INSTRUCTIONS, .pinned = 1));
	take_counters(ALL_ON(home_cpu), n - 2, PINNED);

	leader = open_event(target, EVENT(FAULTS, .disabled = 1));
	open_member(target, EVENT(BRANCHES), leader);
	open_member(target, EVENT(BRANCHES), leader);
	follower = open_member(target, EVENT(INSTRUCTIONS), leader);
	open_member(self->target, EVENT(BRANCHES), leader);
	enable(leader);

	expect_work(&owner, 1, 10 * WORK);
	EXPECT_SAME("follower's time_running", read_event(follower).running, 0);
	EXPECT_SAME("follower's value", read_event(follower).value, 0);
}

TEST_F(sharing, not_with_another_mode)
{
	struct perf_event_attr attr = EVENT(INSTRUCTIONS);
	int user = open_shared(self->target, attr), kernel;

	attr.exclude_kernel = 0;
	attr.exclude_user = 1;
	kernel = open_shared(self->target, attr);
	expect_work(&user, 1, 10 * WORK);

	EXPECT_RANGE("instructions in the kernel", read_event(kernel).value, 1, 5 * WORK);
}

TEST_F(sharing, not_if_exclusive)
{
	int fd;

	open_shared(self->target, EVENT(INSTRUCTIONS, .pinned = 1));
	fd = open_shared(self->target, EVENT(INSTRUCTIONS, .pinned = 1, .exclusive = 1));

	EXPECT_SAME("end-of-file", in_error(fd), true);
}

/* The owner gets a sibling that samples, and throttling then stops both. */
TEST_F(sharing, not_with_throttled_group)
{
	int owner = open_shared(self->target, EVENT(INSTRUCTIONS));
	int follower = open_shared(self->target, EVENT(INSTRUCTIONS));
	struct reading reading;

	need_consent("lowers perf_event_max_sample_rate");
	change_setting(SAMPLE_RATE, 1000);
	open_member(sharing(self->target), EVENT(BRANCHES, .sample_period = 10000), owner);
	expect_work(&follower, 1, 10 * WORK);

	reading = read_event(owner);
	EXPECT_RANGE("owner's time_running", reading.running, 1, reading.enabled / 2);
}

TIME_FIXTURE(one_task);
FIXTURE_VARIANT_ADD(one_task, hardware) { TASK };

/* Two groups of the CPU differ in one member. Apart they would take turns, and leave a counter. */
TEST_F(one_task, priority_decides_what_is_saved)
{
	int n = free_counters(), leaders[2], fd;

	if (n < 4)
		skip("needs four counters");
	take_counters(ALL_ON(home_cpu), n - 3, PINNED);
	for (int i = 0; i < 2; i++) {
		leaders[i] = open_shared(ALL_ON(home_cpu), EVENT(INSTRUCTIONS));
		open_member(ALL_ON(home_cpu), EVENT(INSTRUCTIONS), leaders[i]);
	}
	fd = open_event(THIS_TASK, EVENT(INSTRUCTIONS));

	expect_work(leaders, 2, 10 * WORK);
	EXPECT_SAME("the task's time_running", read_event(fd).running, 0);
}

TEST_F(one_task, nothing_of_other_tasks)
{
	struct child child = child_start();
	int cpu = open_shared(ALL_ON(home_cpu), EVENT(INSTRUCTIONS));
	int mine = open_shared(THIS_TASK, EVENT(INSTRUCTIONS));
	int other = open_shared(OTHER_TASK(child.pid), EVENT(INSTRUCTIONS));

	for (int i = 0; i < 4; i++) {
		run_instructions(WORK);
		child_do(&child, CHILD_RUN, 2 * WORK);
	}

	expect_total(mine, 4 * WORK);
	expect_total(other, 8 * WORK);
	EXPECT_LEAST("the CPU's instructions", read_event(cpu).value, 12 * WORK);
}

/* The task's event has the counter first, and leaves it behind at each switch. */
TEST_F(one_task, owner_sleeps)
{
	struct child child = child_start();
	int mine = open_shared(THIS_TASK, EVENT(INSTRUCTIONS, .pinned = 1));
	int cpu = open_shared(ALL_ON(home_cpu), EVENT(INSTRUCTIONS));
	struct reading reading;

	for (int i = 0; i < 4; i++) {
		run_instructions(WORK);
		child_do(&child, CHILD_RUN, 2 * WORK);
	}

	reading = read_event(cpu);
	expect_total(mine, 4 * WORK);
	EXPECT_LEAST("the CPU's instructions", reading.value, 12 * WORK);
	EXPECT_SAME("the CPU's time_running", reading.running, reading.enabled);
}

/* A swap of contexts exchanges the counts of the first event, which owns the counter. */
TEST_F(one_task, owner_with_inherit_stat)
{
	int owner = open_shared(THIS_FAMILY, EVENT(INSTRUCTIONS, .inherit_stat = 1));
	int follower = open_shared(THIS_FAMILY, EVENT(INSTRUCTIONS));
	struct child child = child_start();

	for (int i = 0; i < 4; i++) {
		run_instructions(WORK);
		child_do(&child, CHILD_RUN, 2 * WORK);
	}

	expect_total(owner, 12 * WORK);
	expect_total(follower, 12 * WORK);
}

TEST_F(one_task, with_another_user)
{
	int n = free_counters(), fd;

	open_shared(ALL_ON(home_cpu), EVENT(INSTRUCTIONS, .pinned = 1));
	take_counters(ALL_ON(home_cpu), n - 1, PINNED);
	change_setting("/proc/sys/kernel/perf_event_paranoid", 2);
	must(setuid(65534), "setuid");

	fd = open_event(sharing(THIS_TASK), EVENT(INSTRUCTIONS));
	expect_work(&fd, 1, WORK);
}

/* rdpmc takes a register, so each gets its own with its page: the owner, and then a follower. */
TEST_F(one_task, mapped)
{
	int fds[SOME_AGENTS];

	for (int i = 0; i < SOME_AGENTS; i++)
		fds[i] = open_shared(THIS_TASK, with_user_access(EVENT(INSTRUCTIONS)));

	for (int i = 0; i < SOME_AGENTS - 1; i++) {
		struct ring ring;

		run_instructions(WORK);
		ring = map_ring_of(fds[i], 0);
		run_instructions(WORK);

		if (!snapshot_page(ring.page, true).has_rdpmc)
			skip("user space cannot read counters");
		EXPECT_NEAR("the page's value", read_page(ring.page).value, 2 * (i + 1) * WORK, 1);
	}

	for (int i = 0; i < SOME_AGENTS; i++)
		expect_total(fds[i], 2 * (SOME_AGENTS - 1) * WORK);
}

TEST_F(one_task, read_by_bpf)
{
	int follower, results;

	open_shared(THIS_TASK, EVENT(INSTRUCTIONS));
	run_instructions(WORK);
	follower = open_shared(THIS_TASK, EVENT(INSTRUCTIONS));
	results = attach_bpf_reader(follower);
	run_instructions(WORK);

	EXPECT_NEAR("instructions", read_with_bpf(results).value, WORK, 1);
}

/* Interrupts arrive all over the calls that change the owner of the watched event. */
TEST_F(one_task, read_in_nmi)
{
	int fds[SOME_AGENTS], watcher;
	struct bpf_watch watch;

	for (int i = 0; i < SOME_AGENTS; i++)
		fds[i] = open_shared(THIS_TASK, EVENT(INSTRUCTIONS));
	run_instructions(10 * WORK);
	watcher = attach_bpf_watcher(fds[1], THIS_TASK, WORK);

	for (int i = 0; i < 2000; i++) {
		int other = fds[i % 2 * 2];

		control(other, PERF_EVENT_IOC_RESET, 0);
		disable(other);
		run_instructions(2 + i % 97 * 2);
		enable(other);
	}

	watch = read_bpf_watcher(watcher);
	EXPECT_LEAST("readings", watch.readings, FEWEST_READINGS);
	EXPECT_SAME("readings that jumped", watch.jumps, 0);
}

TEST_F(one_task, cpu_comes_back)
{
	int cpu = away_cpu(), n = 2 * free_counters(), fds[2 * MAX_MEMBERS];

	for (int i = 0; i < n; i++)
		fds[i] = open_shared(ALL_ON(cpu), EVENT(INSTRUCTIONS));
	set_cpu_online(cpu, false);
	close(fds[0]);
	set_cpu_online(cpu, true);

	run_on(cpu);
	expect_work(fds + 1, n - 1, 10 * WORK);
}

TEST_HARNESS_MAIN
