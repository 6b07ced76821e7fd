/* SPDX-License-Identifier: GPL-2.0 */
/* Work of a known size, and children that do it on request. */
#ifndef TIME_TASK_H
#define TIME_TASK_H

#include <signal.h>
#include <sys/prctl.h>
#include <time.h>

#include "time_system.h"

#define US	1000ULL
#define MS	1000000ULL

static inline __u64 read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static inline __u64 wall_time(void)
{
	return read_clock(CLOCK_MONOTONIC_RAW);
}

static inline __u64 cpu_time(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

/* Use at least @ns of CPU time, at an even pace and mostly in user mode. */
static inline void spin(__u64 ns)
{
	__u64 now = cpu_time(), end = now + ns;

	while (now < end) {
		__u64 before = now;

		for (int i = 0; i < 4000; i++)
			asm volatile("");

		/* Make up for time that a hypervisor took: no timer fired in it. */
		now = cpu_time();
		if (now - before > MS)
			end += now - before - MS;
	}
}

static long watched_word;

/* Cause @n page faults, and hit a breakpoint on watched_word as often. */
static inline void touch(int n)
{
	size_t size = getpagesize();

	while (n--) {
		char *page = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		ASSERT_NE(MAP_FAILED, page);
		__atomic_store_n(page, 1, __ATOMIC_RELAXED);
		__atomic_store_n(&watched_word, n, __ATOMIC_RELAXED);
		munmap(page, size);
	}
}

/* What a child does after CHILD_EXEC. */
static void __attribute__((constructor)) spin_after_exec(void)
{
	const char *ns = getenv("PERF_TIME_SPIN");

	if (ns) {
		spin(strtoull(ns, NULL, 10));
		_exit(0);
	}
}

enum child_action {
	CHILD_SPIN,	/* for that many nanoseconds */
	CHILD_RUN_ON,	/* that CPU */
	CHILD_FORK,	/* and leave the next orders to the new task, until it exits */
	CHILD_EXEC,	/* then spin for that long, and exit */
	CHILD_EXIT,
};

struct child_order {
	enum child_action action;
	__u64 arg;
};

struct child {
	pid_t pid;
	int orders;
	int replies;
};

static inline void child_serve(int orders, int replies)
{
	struct child_order order;
	char setting[48];

	do {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		ASSERT_EQ(1, write(replies, "", 1));
		if (read(orders, &order, sizeof(order)) != sizeof(order))
			break;

		switch (order.action) {
		case CHILD_SPIN:
			spin(order.arg);
			break;
		case CHILD_RUN_ON:
			run_on(order.arg);
			break;
		case CHILD_FORK:
			if (fork())
				ASSERT_LT(0, wait(NULL));
			break;
		case CHILD_EXEC:
			sprintf(setting, "PERF_TIME_SPIN=%llu", order.arg);
			execle("/proc/self/exe", "spin", NULL, (char *[]){ setting, NULL });
			_exit(1);
		case CHILD_EXIT:
			break;
		}
	} while (order.action != CHILD_EXIT);

	_exit(0);
}

static inline void child_post(struct child *child, enum child_action action, __u64 arg)
{
	struct child_order order = { action, arg };

	ASSERT_EQ(sizeof(order), write(child->orders, &order, sizeof(order)));
}

static inline void child_await(struct child *child)
{
	char reply;

	ASSERT_EQ(1, read(child->replies, &reply, 1));
}

static inline void child_do(struct child *child, enum child_action action, __u64 arg)
{
	child_post(child, action, arg);
	child_await(child);
}

/* The child shares the caller's CPU, and waits for orders. */
static inline struct child child_start(void)
{
	int orders[2], replies[2];
	struct child child;

	ASSERT_EQ(0, pipe(orders));
	ASSERT_EQ(0, pipe(replies));
	child = (struct child){ .pid = fork(), .orders = orders[1], .replies = replies[0] };
	ASSERT_LE(0, child.pid);
	if (!child.pid)
		child_serve(orders[0], replies[1]);

	close(orders[0]);
	close(replies[1]);
	child_await(&child);
	return child;
}

/* @action is CHILD_EXIT or CHILD_EXEC. */
static inline void child_end(struct child *child, enum child_action action, __u64 arg)
{
	int status;

	child_post(child, action, arg);
	ASSERT_EQ(child->pid, waitpid(child->pid, &status, 0));
	ASSERT_EQ(0, status);
	close(child->orders);
	close(child->replies);
}

/* One child's whole life: it spins for @ns, after an exec if @action says so. */
static inline void run_child(enum child_action action, __u64 ns)
{
	struct child child = child_start();

	if (action == CHILD_EXEC) {
		child_end(&child, CHILD_EXEC, ns);
	} else {
		child_do(&child, CHILD_SPIN, ns);
		child_end(&child, CHILD_EXIT, 0);
	}
}

#endif /* TIME_TASK_H */
