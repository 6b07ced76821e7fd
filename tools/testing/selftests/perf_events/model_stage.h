/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the tasks of a sequence share, and how an operation is fitted to it.
 * Any list of operations can be run, so the shrinker may drop or change any.
 */
#ifndef MODEL_STAGE_H
#define MODEL_STAGE_H

#include "model_log.h"

struct player {
	bool alive;
	bool must_exit;
	bool has_fds;		/* shares task 0's, which an exec ends */
	int process;		/* the task that leads its thread group */
	int cpu;
	int turn;		/* a futex */
};

struct handle {
	bool used, open;
	struct op op;
	int leader;
	int fd;
	__u64 id;
	struct perf_event_mmap_page *page;	/* in task 0's process */
};

static struct stage {
	struct machine machine;
	int fd;
	bool unwatched, moved;
	int next_op;
	struct player players[MAX_TASKS];
	struct handle handles[MAX_EVENTS];
	struct sequence seq;
	struct log log;
} *stage;

static bool is_alone(int task)
{
	for (int other = 0; other < MAX_TASKS; other++) {
		if (other != task && stage->players[other].alive &&
		    stage->players[other].process == task)
			return false;
	}
	return true;
}

static bool cpu_in_use(int cpu)
{
	for (int task = 0; task < MAX_TASKS; task++) {
		if (stage->players[task].alive && stage->players[task].cpu == cpu)
			return true;
	}
	return false;
}

/* One at a time: some machines have no more, and QEMU mixes up their hits. */
static bool breakpoint_is_free(void)
{
	for (int event = 1; event < MAX_EVENTS; event++) {
		if (stage->handles[event].open && stage->handles[event].op.kind == BREAKPOINT)
			return false;
	}
	return machine.has_breakpoints;
}

static bool fit_sibling(struct op *op)
{
	const int shared = INHERIT | INHERIT_THREAD | ELIGIBLE_TIME;
	const struct op *leader;
	int counters = 0;

	op->leader = stage->handles[op->leader].leader;
	leader = &stage->handles[op->leader].op;
	op->scope = leader->scope;
	op->task = leader->task;
	op->cgroup = leader->cgroup;
	op->flags = (op->flags & ~(shared | PINNED)) | (leader->flags & shared);
	if (op->scope != ON_TASK)
		op->cpu = leader->cpu;
	if (op->kind != INSTRUCTIONS)
		return true;

	for (struct handle *h = stage->handles; h < stage->handles + MAX_EVENTS; h++) {
		if (h->open && h->leader == op->leader && h->op.kind == INSTRUCTIONS) {
			op->cpu = h->op.cpu;
			counters++;
		}
	}
	return counters < machine.cpus[op->cpu].counters;
}

static void fit_flags(struct op *op)
{
	if (!follows_task(op))
		op->flags &= ~(INHERIT | ENABLE_ON_EXEC | REMOVE_ON_EXEC);
	if (!(op->flags & INHERIT))
		op->flags &= ~(INHERIT_THREAD | INHERIT_STAT);
	if (op->flags & ENABLE_ON_EXEC)
		op->flags &= ~REMOVE_ON_EXEC;
	/* An inherited event's ring needs a CPU, and exit records come from any CPU. */
	if ((op->flags & INHERIT) && (op->scope == ON_TASK || (op->flags & INHERIT_STAT)))
		op->flags &= ~SAMPLE;
	if (!(op->flags & READ_GROUP) || !machine.has_member_times)
		op->flags &= ~MEMBER_TIMES;
	if (!machine.has_eligible_time)
		op->flags &= ~ELIGIBLE_TIME;
	if (!machine.has_open_error)
		op->flags &= ~OPEN_ERROR;
}

static bool fit_open(struct op *op)
{
	if (op->code == OP_OPEN && (!op->event || stage->handles[op->event].used))
		return false;
	if (op->kind == INSTRUCTIONS && !machine.has_pmu)
		return false;
	if (op->kind == BREAKPOINT && !breakpoint_is_free())
		op->kind = PAGE_FAULTS;

	if (!stage->handles[op->leader].open)
		op->leader = 0;
	if (op->leader && !fit_sibling(op))
		return false;
	if (!follows_task(op))
		op->task = 0;
	fit_flags(op);

	if (has_ring(op) && stage->players[op->actor].process)
		op->actor = 0;
	return stage->players[op->task].alive && (op->scope != ON_CGROUP || machine.has_cgroups);
}

/* Make @op possible, or return false. */
static bool fit(struct op *op)
{
	const struct handle *handle = &stage->handles[op->event];
	const struct player *target = &stage->players[op->task];

	op->cpu %= machine.nr_cpus;
	if (!stage->players[op->actor].alive ||
	    (op->code <= OP_PAGE && !stage->players[op->actor].has_fds))
		op->actor = 0;

	switch (op->code) {
	case OP_OPEN:
		return fit_open(op);
	case OP_MISOPEN:
		op->event = 0;
		return fit_open(op) && (op->leader || op->size < OTHER_CLOCK);
	case OP_CLOSE:
	case OP_PAGE:
		if ((op->code == OP_PAGE || handle->page) && stage->players[op->actor].process)
			op->actor = 0;
		return handle->open && (op->code == OP_CLOSE || !(handle->op.flags & INHERIT));
	case OP_ENABLE ... OP_READ:
		return handle->open;
	case OP_FORK:
	case OP_THREAD:
		return !stage->log.tids[op->task];
	case OP_EXEC:
		return op->actor && stage->players[op->actor].process == op->actor &&
		       is_alone(op->actor);
	case OP_EXIT:
		op->actor = 0;
		return op->task && target->alive && is_alone(op->task);
	case OP_MIGRATE:
		return target->alive;
	case OP_MOVE:
		return target->alive && machine.has_cgroups;
	case OP_HOTPLUG:
		op->actor = 0;
		return machine.may_hotplug && machine.cpus[op->cpu].pluggable &&
		       !cpu_in_use(op->cpu);
	default:
		return true;
	}
}

#endif /* MODEL_STAGE_H */
