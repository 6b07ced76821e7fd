/* SPDX-License-Identifier: GPL-2.0 */
/* The N events of a cell, opened as its kind says. */
#ifndef BENCH_EVENTS_H
#define BENCH_EVENTS_H

#include "lib/event.h"

#include "row.h"

#define MAX_EVENTS	512

#define CGROUP_ROOT	"/sys/fs/cgroup"
#define CGROUP_PREFIX	"cost"

#define GENERIC(_type, _config, ...) \
	((struct perf_event_attr){ .type = _type, .config = _config, __VA_ARGS__ })
#define SOFTWARE(name, ...)	GENERIC(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name, __VA_ARGS__)
#define HARDWARE(name, ...)	GENERIC(PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name, __VA_ARGS__)

/* What a kind's events watch. */
enum scope { TASK, TASK_ON_THIS_CPU, TASK_ON_OTHER_CPU, CPU, CGROUP };

/* What enabling, disabling, resetting and reading apply to. */
enum reach { EACH_EVENT, LEADER, WHOLE_GROUP, ALL_OWNED };

struct kind {
	const char *name;
	/* Sets the kind's bits in the cell's attr; optional. */
	void (*adjust)(struct perf_event_attr *attr);
	enum scope scope;
	enum reach reach;
	/* The events form one group. Those past the fourth are software events. */
	bool grouped;
	bool mapped;
	/* Like hardware events may share a counter. Those of any other kind compete. */
	bool shared;
	/* Pinned events of the CPU hold every counter. */
	bool waiting;
	/* There are live children, which have inherited the events. */
	bool children;
	/* The children cannot swap contexts with the parent, and keep their own copies. */
	bool unswapped;
	/* The child is a thread. */
	bool thread;
	/* The first event is a uprobe, which is never hit. */
	bool uprobe;
};

extern bool with_eligible_time;
extern bool with_sharing;
extern int events[MAX_EVENTS];

/* Like open_member(), with both times, and as with_eligible_time and with_sharing say. */
int open_one(struct target target, struct perf_event_attr attr, int leader);
/* The numbered cgroups last, as removing them would disturb the next row. */
int open_cgroup(int number);
/* The descendant of that cgroup, @depth levels down. */
int open_nested_cgroup(int number, int depth);
/* Start a partner in cgroup 1, and move to cgroup 0, both at that depth. Then warm up. */
void enter_cgroups(int depth);

/* @pid is the task to watch, and is moved into the cgroup of a kind that has one. */
void populate(const struct cell *cell, int pid, int n);

/* These work on the target of the last populate(). */
int open_on_target(struct perf_event_attr attr, int leader);
void open_nth(const struct cell *cell, int i);
void close_nth(const struct cell *cell, int i);

#endif /* BENCH_EVENTS_H */
