// SPDX-License-Identifier: GPL-2.0
/*
 * Fail each allocation of perf_event_open() and of fork() in turn. The call must
 * give ENOMEM or do without, and leave nothing behind.
 *
 * This needs the debug kernel, booted with kmemleak=on. The kernel cannot inject
 * failures into per-CPU allocations.
 */
#define _GNU_SOURCE
#include <sched.h>
#include <sys/stat.h>

#include "kselftest_harness.h"
#include "stress.h"

#define DEBUGFS		"/sys/kernel/debug/"
#define EVENT_CACHE	"/sys/kernel/slab/perf_event/"
#define TRACEPOINT_ID	"/sys/kernel/tracing/events/sched/sched_switch/id"
#define TIMEOUT		300

static int watched;

/* Frees wait for RCU and for delayed work, and then in KASAN's quarantine. */
static int live_events(void)
{
	sleep(3);
	must(write_file(EVENT_CACHE "shrink", "1"), "shrink");
	return atoi(read_file(EVENT_CACHE "objects"));
}

static void allow_failures(void)
{
	static const char *const settings[] = {
		DEBUGFS "failslab/ignore-gfp-wait",
		DEBUGFS "failslab/verbose",
		DEBUGFS "fail_page_alloc/ignore-gfp-wait",
		DEBUGFS "fail_page_alloc/ignore-gfp-highmem",
		DEBUGFS "fail_page_alloc/min-order",
		DEBUGFS "fail_page_alloc/verbose",
	};

	for (int i = 0; i < ARRAY_SIZE(settings); i++)
		must(write_file(settings[i], "0"), settings[i]);
}

static int countdown_fd;

static void fail_allocation(int nth)
{
	char text[16];

	must(write(countdown_fd, text, sprintf(text, "%d", nth)) > 0, "fail-nth");
}

/* Returns whether the failure was injected, and preserves errno. */
static bool stop_failing(void)
{
	int error = errno;
	char left[16];

	must(pread(countdown_fd, left, sizeof(left), 0) > 0, "fail-nth");
	must(write(countdown_fd, "0", 1) == 1, "fail-nth");
	errno = error;
	return left[0] == '0';
}

enum scope { TASK, CPU, IN_CGROUP };

FIXTURE(failing) {
	struct perf_event_attr attr;
	pid_t pid;
	int cpu;
	unsigned long flags;
};

FIXTURE_VARIANT(failing) {
	enum scope scope;
	__u32 type;
	__u64 sample_type;
	bool joins;		/* a group that a software event leads */
};

FIXTURE_VARIANT_ADD(failing, task_software) { TASK, PERF_TYPE_SOFTWARE };
FIXTURE_VARIANT_ADD(failing, task_hardware) { TASK, PERF_TYPE_HARDWARE };
FIXTURE_VARIANT_ADD(failing, task_breakpoint) { TASK, PERF_TYPE_BREAKPOINT };
FIXTURE_VARIANT_ADD(failing, task_tracepoint) { TASK, PERF_TYPE_TRACEPOINT };
FIXTURE_VARIANT_ADD(failing, task_callchains) { TASK, PERF_TYPE_HARDWARE, PERF_SAMPLE_CALLCHAIN };
FIXTURE_VARIANT_ADD(failing, task_sibling) { TASK, PERF_TYPE_SOFTWARE, .joins = true };
FIXTURE_VARIANT_ADD(failing, task_mixed_group) { TASK, PERF_TYPE_HARDWARE, .joins = true };
FIXTURE_VARIANT_ADD(failing, cpu_hardware) { CPU, PERF_TYPE_HARDWARE };
FIXTURE_VARIANT_ADD(failing, cpu_mixed_group) { CPU, PERF_TYPE_HARDWARE, .joins = true };
FIXTURE_VARIANT_ADD(failing, cgroup_software) { IN_CGROUP, PERF_TYPE_SOFTWARE };
FIXTURE_VARIANT_ADD(failing, cgroup_mixed_group) { IN_CGROUP, PERF_TYPE_HARDWARE, .joins = true };

FIXTURE_SETUP(failing)
{
	cpu_set_t first_cpu = {};

	CPU_SET(0, &first_cpu);
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(first_cpu), &first_cpu));
	allow_failures();
	countdown_fd = open("/proc/thread-self/fail-nth", O_RDWR);
	ASSERT_GE(countdown_fd, 0);

	self->attr = (struct perf_event_attr) {
		.type		= variant->type,
		.sample_type	= variant->sample_type,
		.sample_period	= variant->sample_type ? 100000000 : 0,
		.read_format	= BOTH_TIMES,
		.inherit	= variant->scope == TASK,
	};
	if (variant->type == PERF_TYPE_BREAKPOINT)
		make_breakpoint(&self->attr, &watched);
	if (variant->type == PERF_TYPE_TRACEPOINT)
		self->attr.config = atoi(read_file(TRACEPOINT_ID));

	self->pid = variant->scope == TASK ? 0 : -1;
	self->cpu = variant->scope == TASK ? -1 : 0;
	if (variant->scope == IN_CGROUP) {
		ASSERT_EQ(0, mkdir(CGROUP "/failing", 0755));
		ASSERT_TRUE(write_file(CGROUP "/failing/cgroup.procs", "0"));
		self->pid = open(CGROUP "/failing", O_RDONLY);
		self->flags = PERF_FLAG_PID_CGROUP;
	}
}

FIXTURE_TEARDOWN(failing)
{
	if (variant->scope == IN_CGROUP) {
		close(self->pid);
		EXPECT_TRUE(write_file(CGROUP "/cgroup.procs", "0"));
		EXPECT_EQ(0, rmdir(CGROUP "/failing"));
	}
	EXPECT_EQ(0, live_events());
	/* A leaked reference would keep the cgroup dying for good. */
	EXPECT_NE(NULL, strstr(read_file(CGROUP "/cgroup.stat"), "nr_dying_descendants 0\n"));
}

static int open_leader(FIXTURE_DATA(failing) * self)
{
	struct perf_event_attr attr = {
		.type		= PERF_TYPE_SOFTWARE,
		.config		= PERF_COUNT_SW_CPU_CLOCK,
		.read_format	= BOTH_TIMES,
		.inherit	= self->attr.inherit,
	};
	int fd = event_open(&attr, self->pid, self->cpu, -1, self->flags);

	must(fd >= 0, "opening the leader");
	return fd;
}

static bool is_running(int fd)
{
	__u64 before[3], after[3];

	must(read(fd, before, sizeof(before)) == sizeof(before), "read");
	must(read(fd, after, sizeof(after)) == sizeof(after), "read");
	return after[2] > before[2];
}

TEST_F_TIMEOUT(failing, open, TIMEOUT)
{
	bool injected = true;
	int refusals = 0;

	for (int nth = 1; injected; nth++) {
		int leader = variant->joins ? open_leader(self) : -1;
		int fd;

		fail_allocation(nth);
		fd = event_open(&self->attr, self->pid, self->cpu, leader, self->flags);
		injected = stop_failing();
		if (fd < 0) {
			refusals++;
			EXPECT_EQ(ENOMEM, errno)
				TH_LOG("allocation %d", nth);
			ASSERT_TRUE(injected);
		} else {
			EXPECT_TRUE(is_running(fd));
		}
		if (leader >= 0)
			EXPECT_TRUE(is_running(leader));
		close(fd);
		close(leader);
	}
	TH_LOG("%d refusals", refusals);
	EXPECT_GT(refusals, 0);
}

TEST_F_TIMEOUT(failing, fork, TIMEOUT)
{
	int leader = variant->joins ? open_leader(self) : -1;
	int fd = event_open(&self->attr, self->pid, self->cpu, leader, self->flags);
	struct perf_event_attr not_inherited = { .type = PERF_TYPE_SOFTWARE };
	/* It prevents context swaps, which would leave a child's copies with us. */
	int anchor = event_open(&not_inherited, 0, -1, -1, 0);
	bool injected = true;
	int refusals = 0;

	ASSERT_GE(fd, 0);
	ASSERT_GE(anchor, 0);
	for (int nth = 1; injected; nth++) {
		pid_t pid;

		fail_allocation(nth);
		/* After fork(), a failure could hit the copying of this task's pages. */
		pid = vfork();
		if (!pid)
			_exit(0);
		injected = stop_failing();
		if (pid < 0) {
			refusals++;
			EXPECT_EQ(ENOMEM, errno)
				TH_LOG("allocation %d", nth);
			ASSERT_TRUE(injected);
		} else {
			ASSERT_EQ(pid, waitpid(pid, NULL, 0));
		}
		EXPECT_TRUE(is_running(fd));
	}
	TH_LOG("%d refusals", refusals);
	EXPECT_GT(refusals, 0);
	/* The children's copies are gone. */
	EXPECT_EQ(2 + variant->joins, live_events());
	close(anchor);
	close(fd);
	close(leader);
}

/* Last, for the contexts and whatever else has no cache of its own. */
FIXTURE(afterwards) {};
FIXTURE_SETUP(afterwards) {}
FIXTURE_TEARDOWN(afterwards) {}

TEST_F_TIMEOUT(afterwards, nothing_is_unreachable, TIMEOUT)
{
	/* kmemleak reports an object once it is 5 s old and the same in two scans. */
	for (int i = 0; i < 2; i++) {
		sleep(6);
		ASSERT_TRUE(write_file(DEBUGFS "kmemleak", "scan"));
	}
	EXPECT_STREQ("", read_file(DEBUGFS "kmemleak"));
}

TEST_HARNESS_MAIN
