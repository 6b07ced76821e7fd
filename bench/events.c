// SPDX-License-Identifier: GPL-2.0
#define _GNU_SOURCE

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/cgroup.h"
#include "lib/ring.h"
#include "lib/uprobe.h"
#include "lib/verdict.h"

#include "events.h"
#include "partner.h"

/* On the emulated Intel PMU: four general-purpose counters, and a fixed one. */
#define INSTRUCTION_COUNTERS	5
#define HARDWARE_MEMBERS	4

bool with_eligible_time;
bool with_sharing;
int events[MAX_EVENTS];

static struct ring rings[MAX_EVENTS];
static struct target watched;

int open_one(struct target target, struct perf_event_attr attr, int leader)
{
	attr.eligible_time = with_eligible_time;
	attr.read_format |= BOTH_TIMES;
	return open_member(with_sharing ? sharing(target) : target, attr, leader);
}

int open_nested_cgroup(int number, int depth)
{
	char path[64];

	sprintf(path, CGROUP_ROOT "/" CGROUP_PREFIX "%d", number);
	mkdir(path, 0755);
	while (depth--)
		mkdir(strcat(path, "/in"), 0755);
	return must(open(path, O_RDONLY), path);
}

int open_cgroup(int number)
{
	return open_nested_cgroup(number, 0);
}

void enter_cgroups(int depth)
{
	move_to_cgroup(open_nested_cgroup(1, depth), start_partner_process());
	move_to_cgroup(open_nested_cgroup(0, depth), 0);
	warm_up();
}

static struct target target_for(enum scope scope, int pid)
{
	switch (scope) {
	case TASK_ON_THIS_CPU:
		return (struct target){ .pid = pid, .cpu = 0 };
	case TASK_ON_OTHER_CPU:
		return (struct target){ .pid = pid, .cpu = 1 };
	case CPU:
		return ALL_ON(0);
	case CGROUP:
		return CGROUP_ON(open_cgroup(0), 0);
	default:
		return OTHER_TASK(pid);
	}
}

int open_on_target(struct perf_event_attr attr, int leader)
{
	return open_one(watched, attr, leader);
}

static struct perf_event_attr nth_attr(const struct cell *cell, int i)
{
	const struct kind *kind = cell->kind;
	struct perf_event_attr attr = cell->attr;

	if (kind->uprobe && !i) {
		attr = uprobe_event();
		attr.inherit = 1;
	}

	if (kind->reach == WHOLE_GROUP && !i)
		attr.read_format |= PERF_FORMAT_GROUP;

	/* A group is stopped by its leader alone. */
	if (kind->grouped && i)
		attr.disabled = 0;

	if (kind->grouped && i >= HARDWARE_MEMBERS && attr.type == PERF_TYPE_HARDWARE) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_ALIGNMENT_FAULTS;
	}

	return attr;
}

void open_nth(const struct cell *cell, int i)
{
	int leader = cell->kind->grouped && i ? events[0] : -1;

	events[i] = open_on_target(nth_attr(cell, i), leader);
	if (cell->kind->mapped)
		rings[i] = map_ring_of(events[i], 0);
}

void close_nth(const struct cell *cell, int i)
{
	if (cell->kind->mapped)
		unmap_ring(&rings[i]);
	must(close(events[i]), "close");
}

static void *open_all(void *argument)
{
	const struct cell *cell = argument;

	for (int i = 0; i < cell->n; i++)
		open_nth(cell, i);
	return NULL;
}

/* A kernel on which the events did not count would be cheap for nothing. */
static void check_first_event(const struct cell *cell)
{
	bool should_run = !cell->attr.disabled && cell->kind->scope != TASK_ON_OTHER_CPU &&
			  !(cell->kind->waiting && cell->attr.type == PERF_TYPE_HARDWARE);
	/* In a group's format too, time_running comes third. */
	static __u64 values[3 + MAX_EVENTS];

	must(read(events[0], values, sizeof(values)), "read");
	if (!values[2] == should_run)
		fail("the first event %s", should_run ? "does not run" : "runs, and should not");
}

void populate(const struct cell *cell, int pid, int n)
{
	const struct kind *kind = cell->kind;
	struct cell some = *cell;

	some.n = n;
	watched = target_for(kind->scope, pid);

	for (int i = 0; kind->waiting && i < INSTRUCTION_COUNTERS; i++)
		open_one(ALL_ON(0), HARDWARE(INSTRUCTIONS, .pinned = 1), -1);

	/*
	 * Stock reschedules a running task's events at each open, which is slow to
	 * emulate. So the task sleeps meanwhile, unless it has to own the events.
	 */
	if (kind->reach == ALL_OWNED)
		open_all(&some);
	else
		pthread_join(start_thread(open_all, &some), NULL);

	if (kind->scope == CGROUP)
		move_to_cgroup(watched.pid, pid);

	if (n && pid == getpid())
		check_first_event(cell);
}
