// SPDX-License-Identifier: GPL-2.0
/*
 * The sweep: each operation over each kind of event that it applies to. A row is
 * called OPERATION_KIND_sw or OPERATION_KIND_hw; the plain kind has no name.
 */
#define _GNU_SOURCE

#include <stdio.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/verdict.h"

#include "events.h"
#include "partner.h"
#include "sweep.h"

/* A round takes this many of the N events, evenly spread, or all if they are fewer. */
#define BATCH		50
/* How often a round repeats an operation that leaves the events as they were. */
#define REPEATS		10
#define CHILDREN	2
/* No event gets as far as a sample. */
#define LONG_PERIOD	1000000000

static int batch_size(const struct cell *cell)
{
	return MIN(cell->n, BATCH);
}

static int batch_member(const struct cell *cell, int i)
{
	return i * cell->n / batch_size(cell);
}

static void start_children(const struct cell *cell)
{
	for (int i = 0; cell->kind->children && i < CHILDREN; i++)
		start_partner_process();
}

static void watch_self(struct cell *cell)
{
	populate(cell, getpid(), cell->n);
}

static void watch_family(struct cell *cell)
{
	watch_self(cell);
	start_children(cell);
}

/* Open and close, with the mapping if the kind has one. */

static void open_all_but_batch(struct cell *cell)
{
	populate(cell, getpid(), cell->n - batch_size(cell));
}

static int open_batch(struct cell *cell)
{
	for (int i = cell->n - batch_size(cell); i < cell->n; i++)
		open_nth(cell, i);
	return batch_size(cell);
}

static int close_batch(struct cell *cell)
{
	for (int i = 0; i < batch_size(cell); i++) {
		int member = batch_member(cell, i);

		/* A group is taken from its end, so that its leader is the last to go. */
		close_nth(cell, cell->kind->grouped ? cell->n - 1 - member : member);
	}

	return batch_size(cell);
}

/* The ioctls, and read. */

static int control_batch(const struct cell *cell, unsigned long request, unsigned long argument)
{
	switch (cell->kind->reach) {
	case LEADER:
		control(events[0], request, argument);
		return 1;
	case WHOLE_GROUP:
		control(events[0], request, PERF_IOC_FLAG_GROUP);
		return 1;
	case ALL_OWNED:
		if (request == PERF_EVENT_IOC_ENABLE)
			must(prctl(PR_TASK_PERF_EVENTS_ENABLE), "prctl");
		else
			must(prctl(PR_TASK_PERF_EVENTS_DISABLE), "prctl");
		return 1;
	default:
		for (int i = 0; i < batch_size(cell); i++)
			control(events[batch_member(cell, i)], request, argument);
		return batch_size(cell);
	}
}

static int enable_batch(struct cell *cell)
{
	return control_batch(cell, PERF_EVENT_IOC_ENABLE, 0);
}

static int disable_batch(struct cell *cell)
{
	return control_batch(cell, PERF_EVENT_IOC_DISABLE, 0);
}

static void before_enable(struct cell *cell)
{
	disable_batch(cell);
}

static void before_disable(struct cell *cell)
{
	if (!cell->attr.disabled)
		enable_batch(cell);
}

static int reset_batch(struct cell *cell)
{
	return control_batch(cell, PERF_EVENT_IOC_RESET, 0);
}

static void watch_sampled_family(struct cell *cell)
{
	cell->attr.sample_period = LONG_PERIOD;
	watch_family(cell);
}

static int change_periods(struct cell *cell)
{
	static __u64 period = LONG_PERIOD;

	period++;
	return control_batch(cell, PERF_EVENT_IOC_PERIOD, (unsigned long)&period);
}

static int read_batch(struct cell *cell)
{
	bool each = cell->kind->reach == EACH_EVENT;
	int count = each ? batch_size(cell) : REPEATS;
	static __u64 values[3 + MAX_EVENTS];

	for (int i = 0; i < count; i++) {
		int event = events[each ? batch_member(cell, i) : 0];

		must(read(event, values, sizeof(values)), "read");
	}

	return count;
}

/* Operations on a group, which the kind's N events now form. */

static void watch_self_as_group(struct cell *cell)
{
	static struct kind grouped;

	grouped = *cell->kind;
	grouped.grouped = true;
	cell->kind = &grouped;
	watch_self(cell);
}

static void watch_family_as_group(struct cell *cell)
{
	watch_self_as_group(cell);
	start_children(cell);
}

static int close_leader(struct cell *cell)
{
	close_nth(cell, 0);
	return 1;
}

static int open_hardware_sibling(struct cell *cell)
{
	open_on_target(HARDWARE(INSTRUCTIONS, .inherit = cell->attr.inherit), events[0]);
	return 1;
}

/* Closing the leaders of disabled hardware pairs, to which the N events are bystanders. */

static int pairs[REPEATS][2];

static void open_pairs(struct cell *cell)
{
	struct perf_event_attr attr = HARDWARE(INSTRUCTIONS, .disabled = 1);

	for (int i = 0; i < REPEATS; i++) {
		/* The last round has left the siblings. */
		if (pairs[i][1])
			close(pairs[i][1]);
		pairs[i][0] = open_on_target(attr, -1);
		pairs[i][1] = open_on_target(attr, pairs[i][0]);
	}
}

static int close_leaders_of_pairs(struct cell *cell)
{
	for (int i = 0; i < REPEATS; i++)
		must(close(pairs[i][0]), "close");
	return REPEATS;
}

/* Switch, fork and exec. The partner has the events, or clones if the kind has children. */

static void watch_partner(struct cell *cell)
{
	if (cell->kind->thread) {
		watch_self(cell);
		start_partner_thread();
	} else if (cell->kind->children) {
		watch_self(cell);
		if (cell->kind->unswapped)
			forbid_swaps();
		start_partner_process();
	} else {
		populate(cell, start_partner_process(), cell->n);
	}
}

int round_trips(struct cell *cell)
{
	for (int i = 0; i < REPEATS; i++)
		round_trip();
	return REPEATS;
}

int fork_exit_wait(struct cell *cell)
{
	int pid = must(fork(), "fork");

	if (!pid)
		_exit(0);
	must(waitpid(pid, NULL, 0), "waitpid");
	return 1;
}

/* The first child may exit with the original events, which are not freed. Later ones cannot. */
static void watch_self_and_fork(struct cell *cell)
{
	watch_self(cell);
	fork_exit_wait(cell);
}

static long exec_in_partner(struct cell *cell)
{
	return partner_exec();
}

enum {
	OPEN		= 1 << 0,
	ENABLE		= 1 << 1,
	DISABLE		= 1 << 2,
	RESET		= 1 << 3,
	READ		= 1 << 4,
	PERIOD		= 1 << 5,
	CLOSE		= 1 << 6,
	CLOSE_LEADER	= 1 << 7,
	CLOSE_PAIR	= 1 << 8,
	MOVE		= 1 << 9,
	SWITCH		= 1 << 10,
	FORK		= 1 << 11,
	EXEC		= 1 << 12,

	TOGGLE		= ENABLE | DISABLE,
	CALLS		= OPEN | TOGGLE | RESET | READ | PERIOD | CLOSE,
	/* PERIOD needs sampling events, which never share. */
	SHARED		= CALLS & ~PERIOD,
	TASKS		= SWITCH | FORK | EXEC,
	ALL		= CALLS | CLOSE_LEADER | CLOSE_PAIR | MOVE | TASKS,
	/* MOVE gives a software group its first hardware event. */
	ALL_HW		= ALL & ~MOVE,
};

static const struct {
	const char *name;
	int bit;
	struct operation operation;
} operations[] = {
	{ "open",	  OPEN,		{ open_all_but_batch, .run = open_batch,
					  .consumes = true } },
	{ "enable",	  ENABLE,	{ watch_family, before_enable, enable_batch } },
	{ "disable",	  DISABLE,	{ watch_family, before_disable, disable_batch } },
	{ "reset",	  RESET,	{ watch_family, .run = reset_batch } },
	{ "read",	  READ,		{ watch_family, .run = read_batch } },
	{ "period",	  PERIOD,	{ watch_sampled_family, .run = change_periods } },
	{ "close",	  CLOSE,	{ watch_family, .run = close_batch, .consumes = true } },
	{ "close_leader", CLOSE_LEADER,	{ watch_family_as_group, .run = close_leader,
					  .consumes = true } },
	{ "close_pair",	  CLOSE_PAIR,	{ watch_self, open_pairs, close_leaders_of_pairs } },
	{ "move",	  MOVE,		{ watch_self_as_group, .run = open_hardware_sibling,
					  .consumes = true } },
	{ "switch",	  SWITCH,	{ watch_partner, .run = round_trips } },
	{ "fork",	  FORK,		{ watch_self_and_fork, .run = fork_exit_wait } },
	{ "exec",	  EXEC,		{ watch_partner, .run_timed = exec_in_partner,
					  .consumes = true } },
};

/* The kinds. */

static void disabled(struct perf_event_attr *attr)
{
	attr->disabled = 1;
}

static void task_clock(struct perf_event_attr *attr)
{
	attr->config = PERF_COUNT_SW_TASK_CLOCK;
}

static void inherit(struct perf_event_attr *attr)
{
	attr->inherit = 1;
}

static void inherit_stat(struct perf_event_attr *attr)
{
	attr->inherit = 1;
	attr->inherit_stat = 1;
}

static void enable_on_exec(struct perf_event_attr *attr)
{
	attr->inherit = 1;
	attr->disabled = 1;
	attr->enable_on_exec = 1;
}

static void remove_on_exec(struct perf_event_attr *attr)
{
	attr->inherit = 1;
	attr->remove_on_exec = 1;
}

static const struct {
	/* The operations that have a row, with software and with hardware events. */
	int software, hardware;
	struct kind kind;
} kinds[] = {
	{ ALL, ALL_HW,		{ "" } },
	{ ALL, ALL_HW,		{ "_mapped", .mapped = true } },
	{ ALL, ALL_HW,		{ "_disabled", disabled } },
	{ MOVE, ALL_HW,		{ "_waiting", .waiting = true } },
	{ ALL, ALL_HW,		{ "_inherit", inherit, .children = true } },
	{ ALL, ALL_HW,		{ "_cgroup", .scope = CGROUP } },
	{ CALLS | SWITCH, 0,	{ "_clock", task_clock } },
	{ OPEN | TOGGLE | READ | CLOSE_PAIR, CALLS | CLOSE_PAIR, { "_cpu", .scope = CPU } },

	{ 0, SHARED | TASKS,	{ "_shared", .shared = true } },
	{ 0, SHARED | SWITCH,	{ "_shared_cgroup", .scope = CGROUP, .shared = true } },
	{ 0, SHARED,		{ "_shared_cpu", .scope = CPU, .shared = true } },
	{ 0, READ | TASKS,	{ "_shared_inherit", inherit, .children = true, .shared = true } },

	{ CALLS, CALLS,		{ "_siblings", .grouped = true } },
	{ TOGGLE, TOGGLE,	{ "_leader", .grouped = true, .reach = LEADER } },
	{ TOGGLE | RESET | READ | TASKS, TOGGLE | RESET | READ | TASKS,
	  { "_group", .grouped = true, .reach = WHOLE_GROUP } },
	{ RESET | READ | FORK, RESET | READ | FORK,
	  { "_group_inherit", inherit, .grouped = true, .reach = WHOLE_GROUP, .children = true } },
	{ TOGGLE, TOGGLE,	{ "_prctl", .reach = ALL_OWNED } },

	{ SWITCH, 0,		{ "_this_cpu", .scope = TASK_ON_THIS_CPU } },
	{ SWITCH | FORK, 0,	{ "_other_cpu", inherit, .scope = TASK_ON_OTHER_CPU } },
	{ EXEC, EXEC,		{ "_enable_on_exec", enable_on_exec, .children = true } },
	/* After a swap, stock would remove the originals, and so free nothing. */
	{ EXEC, EXEC,		{ "_remove_on_exec", remove_on_exec, .children = true,
				  .unswapped = true } },
	{ SWITCH, SWITCH,	{ "_remove_on_exec", remove_on_exec, .children = true } },
	{ SWITCH, SWITCH,	{ "_uprobe", inherit, .children = true, .uprobe = true } },
	{ SWITCH | FORK, SWITCH | FORK, { "_inherit_stat", inherit_stat, .children = true } },

	{ SWITCH, SWITCH,	{ "_threads", inherit, .thread = true } },
	{ SWITCH, SWITCH,	{ "_threads_inherit_stat", inherit_stat, .thread = true } },
	{ SWITCH, SWITCH,	{ "_threads_remove_on_exec", remove_on_exec, .thread = true } },
	{ SWITCH, SWITCH,	{ "_threads_uprobe", inherit, .thread = true, .uprobe = true } },
};

void visit_sweep_rows(void (*visit)(const struct row *row))
{
	struct row row = { .sizes = { 1, 5, 50, 500 } };

	for (typeof(*operations) *op = operations; op < operations + ARRAY_SIZE(operations); op++) {
		for (typeof(*kinds) *one = kinds; one < kinds + ARRAY_SIZE(kinds); one++) {
			for (int hardware = 0; hardware <= 1; hardware++) {
				if (!((hardware ? one->hardware : one->software) & op->bit))
					continue;

				sprintf(row.name, "%s%s_%s", op->name, one->kind.name,
					hardware ? "hw" : "sw");
				row.operation = &op->operation;
				row.kind = &one->kind;
				row.hardware = hardware;
				visit(&row);
			}
		}
	}
}
