// SPDX-License-Identifier: GPL-2.0
/*
 * Events that are opened after the last of their kind was closed. The kernel takes
 * down a tracepoint, and the scheduler's hooks, up to a second after that close.
 */
#define _GNU_SOURCE

#include <stdatomic.h>

#include "time_fixture.h"

#include "lib/tracepoint.h"
#include "lib/uprobe.h"

#define HITS		10
#define ROUNDS		3
#define PROBE		"perf_selftest/reopen"

static void await_takedown(void)
{
	usleep(1500 * MS / US);
}

static void rename_self(void)
{
	must(prctl(PR_SET_NAME, "renamed"), "prctl");
}

static void change_directory(void)
{
	must(chdir("/"), "chdir");
}

/* Returns what the event gains by HITS calls of @hit. */
static __u64 count_hits(int fd, void (*hit)(void))
{
	struct reading before = read_event(fd);

	for (int i = 0; i < HITS; i++)
		hit();
	return read_since(fd, before).value;
}

FIXTURE(tracepoint) {
	struct perf_event_attr attr;
};

FIXTURE_VARIANT(tracepoint) {
	const char *name;
	void (*hit)(void);
};

FIXTURE_VARIANT_ADD(tracepoint, ordinary) { "task/task_rename", rename_self };
/* System calls share a callback for each direction. This one may sleep, to copy the path. */
FIXTURE_VARIANT_ADD(tracepoint, syscall_entry) { "syscalls/sys_enter_chdir", change_directory };
FIXTURE_VARIANT_ADD(tracepoint, syscall_exit) { "syscalls/sys_exit_chdir", change_directory };

FIXTURE_SETUP(tracepoint)
{
	begin_test(_metadata);
	self->attr = tracepoint_event(variant->name);
	close(open_event(THIS_TASK, self->attr));
}

FIXTURE_TEARDOWN_PARENT(tracepoint)
{
	end_test(_metadata);
}

TEST_F(tracepoint, reopened_at_once)
{
	for (int i = 0; i < ROUNDS; i++) {
		int fd;

		variant->hit();
		fd = open_event(THIS_TASK, self->attr);
		EXPECT_SAME("value at the open", read_event(fd).value, 0);
		EXPECT_SAME("hits", count_hits(fd, variant->hit), HITS);
		close(fd);
	}
}

TEST_F(tracepoint, reopened_after_takedown)
{
	await_takedown();
	variant->hit();

	EXPECT_SAME("hits", count_hits(open_event(THIS_TASK, self->attr), variant->hit), HITS);
}

TEST_F(tracepoint, reopening_cancels_takedown)
{
	int fd = open_event(THIS_TASK, self->attr);

	await_takedown();

	EXPECT_SAME("hits", count_hits(fd, variant->hit), HITS);
}

/* All tracepoints build their records in the same buffers, where a filter reads them. */
TEST_F(tracepoint, takedown_spares_others)
{
	int fd = open_event(THIS_TASK, tracepoint_event("raw_syscalls/sys_enter"));
	char filter[WORD_SIZE];

	snprintf(filter, sizeof(filter), "id == %d", SYS_chdir);
	control(fd, PERF_EVENT_IOC_SET_FILTER, (unsigned long)filter);
	await_takedown();

	EXPECT_SAME("hits", count_hits(fd, change_directory), HITS);
}

/* A probe is freed with its last event, or right after it, so its takedown cannot wait. */

static bool try_probe_command(const char *command)
{
	/* Without O_APPEND, the open would remove everybody's probes. */
	int fd = open(TRACING "uprobe_events", O_WRONLY | O_APPEND);
	bool done = fd >= 0 && dprintf(fd, "%s\n", command) > 0;

	close(fd);
	return done;
}

FIXTURE(probe) {};

FIXTURE_SETUP(probe)
{
	begin_test(_metadata);
}

FIXTURE_TEARDOWN_PARENT(probe)
{
	try_probe_command("-:" PROBE);
	end_test(_metadata);
}

TEST_F(probe, freed_with_its_event)
{
	for (int i = 0; i < ROUNDS; i++) {
		int fd = open_event(THIS_TASK, uprobe_event());

		EXPECT_SAME("hits", count_hits(fd, probed_function), HITS);
		close(fd);
		probed_function();
	}
}

TEST_F(probe, removed_right_after_close)
{
	__u64 offset = uprobe_event().probe_offset;
	char definition[PATH_MAX + WORD_SIZE];

	if (access(TRACING "uprobe_events", W_OK))
		skip("cannot write " TRACING "uprobe_events");
	snprintf(definition, sizeof(definition), "p:" PROBE " %s:%#llx", probed_path, offset);

	for (int i = 0; i < ROUNDS; i++) {
		int fd;

		ASSERT_TRUE(try_probe_command(definition));
		fd = open_event(THIS_TASK, tracepoint_event(PROBE));
		EXPECT_SAME("hits", count_hits(fd, probed_function), HITS);
		close(fd);
		ASSERT_TRUE(try_probe_command("-:" PROBE));
		probed_function();
	}
}

/* The first event turns the scheduler's hooks on, while another CPU is switching its target. */

#define WORK		(5 * MS)

/* The two tasks share a CPU, and yield it to each other until the open has returned. */
static atomic_bool opened;

static void yield_until_opened(void)
{
	while (!opened)
		sched_yield();
}

FIXTURE(first_open) {};

FIXTURE_SETUP(first_open)
{
	begin_test(_metadata);
}

FIXTURE_TEARDOWN_PARENT(first_open)
{
	end_test(_metadata);
}

TEST_F(first_open, target_switches_on_another_cpu)
{
	struct child target = thread_start(), rival = thread_start();
	struct reading before;
	struct watch watch;
	int fd;

	child_do(&target, CHILD_RUN_ON, away_cpu());
	child_do(&rival, CHILD_RUN_ON, away_cpu());
	await_takedown();

	child_post(&target, CHILD_CALL, (uintptr_t)yield_until_opened);
	child_post(&rival, CHILD_CALL, (uintptr_t)yield_until_opened);
	usleep(1000);
	watch = watch_start();
	fd = open_event(OTHER_TASK(target.pid), EVENT(TASK_CLOCK));
	opened = true;
	child_await(&target);
	child_await(&rival);

	/* A missed switch to the target would lose this work. */
	child_do(&target, CHILD_SPIN, WORK);
	watch.min += WORK;
	EXPECT_RAN(watch_read(&watch, fd), watch);

	/* A missed switch away from it would add the rival's. The target may not be asleep yet. */
	child_do(&rival, CHILD_SPIN, WORK);
	before = read_event(fd);
	child_do(&rival, CHILD_SPIN, WORK);
	EXPECT_SAME("time_enabled while asleep", read_since(fd, before).enabled, 0);
}

TEST_HARNESS_MAIN
