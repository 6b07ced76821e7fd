// SPDX-License-Identifier: GPL-2.0
/*
 * Threads open, read, toggle and close a shared set of events at random, while
 * the tasks, cgroups and CPUs under those events come and go.
 *
 * No order of these calls is wrong, so the verdict rests on what holds in all of
 * them: a known errno, time_running <= time_enabled, times that never go back,
 * and a debug kernel with nothing to report.
 *
 * RACE_SECONDS in the environment ends each race early.
 */
#define _GNU_SOURCE
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "kselftest_harness.h"
#include "stress.h"

#define NR_CALLERS	3
#define NR_CALLS	3000	/* by each */
#define NR_SLOTS	24
#define NR_TARGETS	3
#define MAP_SIZE	(3 * 4096)
#define TIMEOUT		1200

static const char *const cgroups[] = { CGROUP "/a", CGROUP "/a/b", CGROUP "/c" };

/* Only opening and closing exclude the other calls on a slot, lest its fd be reused. */
static struct slot {
	pthread_rwlock_t lock;
	unsigned long generation;
	int fd;			/* 0 if empty */
	struct perf_event_attr attr;
	pid_t pid;
	int cpu;
	unsigned long flags;
	struct perf_event_mmap_page *page;
} slots[NR_SLOTS];

/* What this thread last read from each slot. */
static __thread struct {
	unsigned long generation;
	__u64 enabled, running;
} last[NR_SLOTS];

static struct {
	atomic_int targets[NR_TARGETS];
	atomic_long disturbances;
	atomic_bool stop;
} *shared;

static atomic_long nr_broken, nr_reads, nr_running;
static int cgroup_fds[ARRAY_SIZE(cgroups)];
static __thread unsigned int seed;
static int watched;
static bool has_pmu;
static time_t deadline;
static int nr_cpus;

static int pick(int n)
{
	return rand_r(&seed) % n;
}

#define broken(slot, format, ...) do {							\
	if (nr_broken++ < 10)								\
		dprintf(STDOUT_FILENO,							\
			"# type %u config %llu period %llu inherit %d pinned %d "	\
			"pid %d cpu %d flags %lu: " format "\n",			\
			(slot)->attr.type, (slot)->attr.config,				\
			(slot)->attr.sample_period, (slot)->attr.inherit,		\
			(slot)->attr.pinned, (slot)->pid, (slot)->cpu, (slot)->flags,	\
			__VA_ARGS__);							\
} while (0)

static void move_to_any_cpu(void)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(pick(nr_cpus), &set);
	/* It may be offline. */
	sched_setaffinity(0, sizeof(set), &set);
}

static void *work(void *unused)
{
	for (int i = pick(8); i >= 0; i--) {
		for (int spin = pick(20000); spin > 0; spin--)
			asm volatile("");
		/* A locked access to a watched word can crash QEMU 7.2's parallel vCPUs. */
		__atomic_store_n(&watched, i, __ATOMIC_RELAXED);
		if (!pick(4))
			move_to_any_cpu();
		else if (pick(2))
			usleep(pick(500));
		else
			sched_yield();
	}
	return NULL;
}

static void live_and_exit(void)
{
	for (int i = pick(4); i >= 0; i--) {
		pthread_t thread;

		work(NULL);
		if (!pick(3)) {
			must(!pthread_create(&thread, NULL, work, NULL), "pthread_create");
			pthread_detach(thread);
		} else if (!pick(2) && !fork()) {
			seed++;
			work(NULL);
			_exit(0);
		}
	}
	if (!pick(4))
		execl("/bin/true", "true", NULL);
	_exit(0);
}

static void replace_target(int i)
{
	pid_t pid;

	pick(2);
	pid = fork();
	must(pid >= 0, "fork");
	if (!pid)
		live_and_exit();
	shared->targets[i] = pid;
	waitpid(pid, NULL, 0);
}

/* A disturbance returns whether it took effect. */
static bool just_exit(void)
{
	int i = pick(NR_TARGETS), before = shared->targets[i];

	usleep(2000);
	return shared->targets[i] != before;
}

static bool move_between_cgroups(void)
{
	char path[64], pid[16];

	usleep(pick(1000));
	snprintf(path, sizeof(path), "%s/cgroup.procs", cgroups[pick(ARRAY_SIZE(cgroups))]);
	snprintf(pid, sizeof(pid), "%d",
		 pick(4) ? shared->targets[pick(NR_TARGETS)] : getppid());
	return write_file(path, pid);
}

static bool replug_a_cpu(void)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online", 1 + pick(nr_cpus - 1));
	usleep(pick(40000));
	must(write_file(path, "0"), path);
	usleep(pick(5000));
	must(write_file(path, "1"), path);
	return true;
}

static void choose_event(struct perf_event_attr *attr, bool sampling)
{
	static const int software[] = {
		PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_TASK_CLOCK,
		PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_CONTEXT_SWITCHES,
	};
	__u64 period = 3;

	if (has_pmu && pick(3)) {
		attr->type = PERF_TYPE_HARDWARE;
		attr->config = pick(2) ? PERF_COUNT_HW_INSTRUCTIONS
				       : PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
		period = 300000 + pick(1000000);
	} else if (!pick(8)) {
		make_breakpoint(attr, &watched);
	} else {
		attr->type = PERF_TYPE_SOFTWARE;
		attr->config = software[pick(ARRAY_SIZE(software))];
		if (attr->config <= PERF_COUNT_SW_TASK_CLOCK)
			period = 2000000 + pick(2000000);
	}
	if (!sampling || pick(2))
		return;
	attr->freq = !pick(4);
	attr->sample_period = attr->freq ? 300 : period;
	attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ;
}

static void choose_scope(struct slot *slot)
{
	int scope = pick(5);

	slot->cpu = scope < 3 ? pick(nr_cpus) : -1;
	slot->flags = scope == 0 ? PERF_FLAG_PID_CGROUP : 0;
	if (scope == 0)
		slot->pid = cgroup_fds[pick(ARRAY_SIZE(cgroups))];
	else if (scope == 1)
		slot->pid = -1;
	else
		slot->pid = shared->targets[pick(NR_TARGETS)];
	slot->attr.inherit = scope > 1 && pick(3);
	slot->attr.pinned = !pick(8);
}

static void open_slot(struct slot *slot, bool sampling)
{
	struct slot *leader = &slots[pick(NR_SLOTS)];
	bool locked = pick(2) && !pthread_rwlock_tryrdlock(&leader->lock);
	int group = locked && leader->fd ? leader->fd : -1;
	int fd;

	slot->attr = (struct perf_event_attr) {
		.disabled	= !pick(4),
		.enable_on_exec	= !pick(8),
		.read_format	= BOTH_TIMES | (pick(3) ? 0 : PERF_FORMAT_GROUP),
	};
	choose_event(&slot->attr, sampling);
	if (group < 0) {
		choose_scope(slot);
	} else {
		slot->pid = leader->pid;
		slot->cpu = leader->cpu;
		slot->flags = leader->flags;
		slot->attr.inherit = leader->attr.inherit;
	}
	fd = event_open(&slot->attr, slot->pid, slot->cpu, group, slot->flags);
	/*
	 * A dead task, an offline CPU, a leader that will not do, or no debug
	 * register. On a hybrid, no PMU claims a CPU that is offline.
	 */
	if (fd < 0 && errno != ESRCH && errno != ENODEV && errno != EINVAL && errno != ENOSPC &&
	    !(errno == ENOENT && slot->attr.type == PERF_TYPE_HARDWARE && slot->cpu > 0))
		broken(slot, "open: %s", strerror(errno));
	if (locked)
		pthread_rwlock_unlock(&leader->lock);
	if (fd < 0)
		return;

	slot->fd = fd;
	slot->generation++;
	/* A read-only buffer is overwritten, so it never fills. */
	slot->page = mmap(NULL, MAP_SIZE, PROT_READ, MAP_SHARED, fd, 0);
}

static void close_slot(struct slot *slot)
{
	close(slot->fd);
	if (slot->page != MAP_FAILED)
		munmap(slot->page, MAP_SIZE);
	slot->fd = 0;
}

static void read_slot(struct slot *slot)
{
	typeof(last[0]) *before = &last[slot - slots];
	__u64 data[3 + 2 * NR_SLOTS], enabled, running;
	ssize_t length = read(slot->fd, data, sizeof(data));

	/* A group differs from a child's copy of it, or a pinned event lost its counter. */
	if (length < 0 && errno != ECHILD)
		broken(slot, "read: %s", strerror(errno));
	if (length <= 0)
		return;

	enabled = data[1];
	running = data[2];
	nr_reads++;
	nr_running += running > 0;
	if (running > enabled || enabled > INT64_MAX)
		broken(slot, "running %llu, enabled %llu", running, enabled);

	/* A group's times are its leader's, which changes when the leader is closed. */
	if (slot->attr.read_format & PERF_FORMAT_GROUP)
		return;
	if (before->generation == slot->generation &&
	    (enabled < before->enabled || running < before->running))
		broken(slot, "enabled %llu, then %llu; running %llu, then %llu",
		       before->enabled, enabled, before->running, running);
	*before = (typeof(*before)) { slot->generation, enabled, running };
}

static void control_slot(struct slot *slot)
{
	static const int requests[] = {
		PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE,
		PERF_EVENT_IOC_RESET,
	};
	int request = requests[pick(ARRAY_SIZE(requests))];
	unsigned long argument = pick(2) ? PERF_IOC_FLAG_GROUP : 0;

	if (slot->attr.sample_period && !pick(3)) {
		request = PERF_EVENT_IOC_PERIOD;
		argument = (unsigned long)&slot->attr.sample_period;
	} else if (slot->attr.sample_period && !slot->attr.inherit && !pick(4)) {
		request = PERF_EVENT_IOC_REFRESH;
		argument = 2;
	}
	if (ioctl(slot->fd, request, argument))
		broken(slot, "ioctl %#x: %s", request, strerror(errno));
}

static void *call_at_random(void *sampling)
{
	seed = gettid();
	for (int i = 0; i < NR_CALLS && time(NULL) < deadline; i++) {
		struct slot *slot = &slots[pick(NR_SLOTS)];
		int call = pick(200);

		if (call == 0) {
			prctl(PR_TASK_PERF_EVENTS_DISABLE);
			prctl(PR_TASK_PERF_EVENTS_ENABLE);
		} else if (call < 5) {
			move_to_any_cpu();
		} else if (call < 15) {
			usleep(pick(1000));
		} else if (call < 45) {
			pthread_rwlock_wrlock(&slot->lock);
			if (slot->fd)
				close_slot(slot);
			open_slot(slot, sampling);
			pthread_rwlock_unlock(&slot->lock);
		} else {
			pthread_rwlock_rdlock(&slot->lock);
			if (slot->fd)
				(call < 100 ? control_slot : read_slot)(slot);
			pthread_rwlock_unlock(&slot->lock);
		}
	}
	return NULL;
}

FIXTURE(calls) {};

FIXTURE_VARIANT(calls) {
	bool (*disturb)(void);
	bool sampling;
};

FIXTURE_VARIANT_ADD(calls, exit) { just_exit };
FIXTURE_VARIANT_ADD(calls, cgroup_moves) { move_between_cgroups };
FIXTURE_VARIANT_ADD(calls, hotplug) { replug_a_cpu };
FIXTURE_VARIANT_ADD(calls, exit_while_sampling) { just_exit, true };
FIXTURE_VARIANT_ADD(calls, cgroup_moves_while_sampling) { move_between_cgroups, true };
FIXTURE_VARIANT_ADD(calls, hotplug_while_sampling) { replug_a_cpu, true };

FIXTURE_SETUP(calls)
{
	struct perf_event_attr cycles = { .type = PERF_TYPE_HARDWARE };

	has_pmu = !close(event_open(&cycles, 0, -1, -1, 0));
	nr_cpus = sysconf(_SC_NPROCESSORS_CONF);
	ASSERT_GT(nr_cpus, 1);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, shared);
	for (int i = 0; i < ARRAY_SIZE(cgroups); i++) {
		must(!mkdir(cgroups[i], 0755) || errno == EEXIST, cgroups[i]);
		cgroup_fds[i] = open(cgroups[i], O_RDONLY | O_CLOEXEC);
		must(cgroup_fds[i] >= 0, cgroups[i]);
	}
	for (int i = 0; i < NR_SLOTS; i++)
		pthread_rwlock_init(&slots[i].lock, NULL);
}

FIXTURE_TEARDOWN(calls) {}

TEST_F_TIMEOUT(calls, race, TIMEOUT)
{
	const char *seconds = getenv("RACE_SECONDS");
	pthread_t callers[NR_CALLERS];
	int status;

	deadline = seconds ? time(NULL) + atoi(seconds) : LONG_MAX;

	/* These fork before any event is open, so that they keep none alive. */
	for (int i = 0; i <= NR_TARGETS; i++) {
		if (fork())
			continue;
		seed = getpid();
		while (!shared->stop && time(NULL) < deadline) {
			if (i < NR_TARGETS)
				replace_target(i);
			else
				shared->disturbances += variant->disturb();
		}
		_exit(0);
	}
	for (int i = 0; i < NR_CALLERS; i++) {
		ASSERT_EQ(0, pthread_create(&callers[i], NULL, call_at_random,
					    variant->sampling ? &seed : NULL));
	}
	for (int i = 0; i < NR_CALLERS; i++)
		pthread_join(callers[i], NULL);
	shared->stop = true;
	while (wait(&status) > 0)
		EXPECT_EQ(0, status);

	TH_LOG("%ld reads, %ld of events that had run; %ld disturbances",
	       nr_reads, nr_running, shared->disturbances);
	EXPECT_EQ(0, (long)nr_broken);
	/* The race took place. */
	EXPECT_GT((long)nr_running, seconds ? 20 : NR_CALLS / 10);
	EXPECT_GT((long)shared->disturbances, 1);
}

TEST_HARNESS_MAIN
