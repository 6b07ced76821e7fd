/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The reference model, first half: what each operation does to events and
 * tasks. It follows Documentation/userspace-api/perf_event_time.rst.
 */
#ifndef MODEL_STATE_H
#define MODEL_STATE_H

#include "model_witness.h"

#define NOBODY		-1
#define ALL_CPUS	((1 << MAX_CPUS) - 1)

enum quantity {
	VALUE,
	ENABLED,
	RUNNING,
	WAITING,	/* enabled less running; often exact when those are not */
	NR_QUANTITIES
};

struct tally {
	struct range total[NR_QUANTITIES];
	struct range latest[NR_QUANTITIES];	/* what the current interval added */
};

/* In the order in which they get counters. */
enum rank { CPU_PINNED, TASK_PINNED, CPU_FLEXIBLE, TASK_FLEXIBLE, NR_RANKS };

/* All that decides whether a copy counts, at an instant or throughout an interval. */
struct standing {
	enum truth on;			/* it and its leader are enabled */
	enum truth needs_pmu;		/* its group has a hardware event */
	int sure_cpus, possible_cpus;	/* where its group can run */
	enum rank best_rank, worst_rank;
	int counters_min, counters_max;	/* that its group takes */
};

/* An inherited event has a copy in each task. Any other has one, at op.task. */
struct copy {
	bool exists;
	bool enable_on_exec;
	int leader;
	enum truth enabled;
	enum truth was_enabled;		/* at the start of the interval */
	enum truth evicted;		/* pinned, and left without a counter */
	int progress;			/* towards the next sample, or -1 if unknown */
	struct standing now, during;
	enum truth counting;		/* whatever the actor's work causes */
	struct tally tally;
};

struct event {
	bool open;
	struct op op;
	int leader, owner;
	int tasks;			/* that have, or had, a copy */
	int home_cpus;			/* of a PMU whose group it has been in */
	bool removed;			/* by an exec or with its CPU */
	bool reshaped;			/* the copies of its group may differ */
	bool in_step;			/* has had the very times of its leader */
	bool reset_alone;		/* so its value is not that of its group */
	bool may_throttle;
	bool erratic;			/* may reach its limit of samples at any time */
	enum truth at_eof;
	int period, limit;
	struct tally tally;
	struct range zeroed_at;		/* time_running at the last reset */
	__s64 last_value, last_running, last_waiting;
	__s64 offered;			/* since then, had it always had a counter */
	struct copy copies[MAX_TASKS];
};

struct task {
	bool alive;
	int process;
	int cpu, cgroup;
	int cpus_during, cgroups_during;
};

static struct model {
	const struct log *log;
	bool changed;			/* since note_state() */
	bool in_unison;			/* the operation switches a group at one instant */
	bool limit_reached;		/* by some event, perhaps, in this interval */
	int nr_events;			/* one more than the highest so far */
	struct task tasks[MAX_TASKS];
	struct event events[MAX_EVENTS];
} model;

static int index_of(const struct event *event)
{
	return event - model.events;
}

static struct event *next_event(struct event *event, bool only_open)
{
	while (++event < model.events + model.nr_events) {
		if (only_open ? event->open : event->tasks)
			return event;
	}
	return NULL;
}

#define for_each_event(e) \
	for (struct event *(e) = model.events; ((e) = next_event(e, true));)
/* Closed ones too: they compete for counters until close() returns. */
#define for_each_event_ever(e) \
	for (struct event *(e) = model.events; ((e) = next_event(e, false));)
#define for_each_bit(bit, mask) \
	for (int rest = (mask), bit; (bit = ffs(rest) - 1) >= 0; rest &= rest - 1)

static int cpus_of_pmu(int cpu)
{
	int cpus = 0;

	for (int other = 0; other < machine.nr_cpus; other++)
		cpus |= (machine.cpus[other].pmu == machine.cpus[cpu].pmu) << other;
	return cpus;
}

static enum truth is_on(const struct copy *copy, int task)
{
	const struct copy *leader = &model.events[copy->leader].copies[task];

	return both(copy->enabled, both(leader->enabled, opposite(leader->evicted)));
}

static struct standing standing_of(const struct event *event, int task)
{
	const struct copy *copy = &event->copies[task];
	bool pinned = model.events[copy->leader].op.flags & PINNED;
	int cpus = event->op.scope == ON_TASK ? ALL_CPUS : 1 << event->op.cpu;
	struct standing s = { .on = is_on(copy, task), .needs_pmu = NO };

	for_each_event(member) {
		const struct copy *other = &member->copies[task];

		if (member->op.kind != INSTRUCTIONS || !other->exists ||
		    other->leader != copy->leader)
			continue;
		s.needs_pmu = YES;
		s.counters_min += other->enabled == YES;
		s.counters_max += other->enabled != NO;
		cpus &= cpus_of_pmu(member->op.cpu);
	}
	s.sure_cpus = cpus & event->home_cpus;
	s.possible_cpus = cpus;
	s.best_rank = (pinned ? CPU_PINNED : CPU_FLEXIBLE) + follows_task(&event->op);
	s.worst_rank = s.best_rank;
	return s;
}

/* Make @sum cover @s as well. Where a copy is off, nothing else about it matters. */
static void widen(struct standing *sum, const struct standing *s)
{
	if (!(sum->on & YES)) {
		*sum = *s;
		sum->on |= NO;
		return;
	}
	sum->on |= s->on;
	if (s->on == NO)
		return;
	sum->needs_pmu |= s->needs_pmu;
	sum->sure_cpus &= s->sure_cpus;
	sum->possible_cpus |= s->possible_cpus;
	sum->best_rank = MIN(sum->best_rank, s->best_rank);
	sum->worst_rank = MAX(sum->worst_rank, s->worst_rank);
	sum->counters_min = MIN(sum->counters_min, s->counters_min);
	sum->counters_max = MAX(sum->counters_max, s->counters_max);
}

/* The present state is one of those that the current interval has seen. */
static void note_state(void)
{
	if (!model.changed)
		return;
	model.changed = false;

	for_each_event_ever(event) {
		for_each_bit(task, event->tasks) {
			struct copy *copy = &event->copies[task];

			copy->now.on = NO;
			if (copy->exists && is_on(copy, task) != NO)
				copy->now = standing_of(event, task);
			widen(&copy->during, &copy->now);
		}
	}
}

static void set_enabled(struct event *event, bool enable)
{
	if (enable)
		event->at_eof = NO;

	for_each_bit(task, event->tasks) {
		struct copy *copy = &event->copies[task];

		copy->enabled = enable && event->erratic ? MAYBE : known(enable);
		if (enable)
			copy->evicted = NO;
	}
}

/* Its siblings in @task carry on, each as a group of its own. */
static void remove_copy(struct event *event, int task)
{
	event->copies[task].exists = false;
	for_each_event(other) {
		if (other->copies[task].leader == index_of(event))
			other->copies[task].leader = index_of(other);
	}
}

static void leave_group(struct event *event)
{
	for_each_event(other) {
		if (other == event || other->leader == index_of(event)) {
			other->leader = index_of(other);
			other->in_step = false;
		}
	}
}

static void mark_reshaped(int leader)
{
	for_each_event(member)
		member->reshaped |= member->leader == leader;
}

static bool was_inherited(const struct event *event)
{
	return event->tasks != 1 << event->op.task;
}

static void model_open(const struct op *op)
{
	struct event *event = &model.events[op->event];
	struct event *leader = &model.events[op->leader ?: op->event];
	struct copy *copy = &event->copies[op->task];

	model.nr_events = MAX(model.nr_events, op->event + 1);
	event->open = true;
	event->op = *op;
	event->leader = index_of(leader);
	event->owner = op->actor;
	event->tasks = 1 << op->task;
	event->at_eof = NO;
	event->period = period_of(op->kind, op->size);
	event->in_step = op->leader && !leader->tally.total[ENABLED].max &&
			 leader->copies[op->task].enabled == NO && !was_inherited(leader);

	copy->exists = true;
	copy->leader = event->leader;
	copy->enabled = known(!(op->flags & DISABLED));
	copy->was_enabled = copy->enabled;
	copy->evicted = NO;
	copy->enable_on_exec = op->flags & ENABLE_ON_EXEC;

	event->home_cpus = op->leader ? leader->home_cpus : ALL_CPUS;
	for_each_event(member) {
		if (op->kind == INSTRUCTIONS && member->leader == event->leader)
			member->home_cpus = cpus_of_pmu(op->cpu);
	}
	if (was_inherited(leader))
		mark_reshaped(event->leader);
}

static void model_close(struct event *event)
{
	for_each_bit(task, event->tasks)
		remove_copy(event, task);
	leave_group(event);
	event->open = false;
}

static void model_fork(const struct op *op)
{
	struct task *child = &model.tasks[op->task];

	*child = model.tasks[op->actor];
	if (op->code == OP_FORK)
		child->process = op->task;

	for_each_event(event) {
		const struct copy *from = &event->copies[op->actor];

		if (!from->exists || !(event->op.flags & INHERIT) ||
		    (op->code == OP_FORK && (event->op.flags & INHERIT_THREAD)))
			continue;
		event->tasks |= 1 << op->task;
		event->copies[op->task] = (struct copy){
			.exists = true,
			.enable_on_exec = from->enable_on_exec,
			.leader = from->leader,
			.enabled = both(from->enabled, opposite(from->evicted)),
			.was_enabled = from->enabled,
			.evicted = NO,
		};
	}
}

static void model_exec(int task)
{
	for_each_event(event) {
		struct copy *copy = &event->copies[task];

		if (copy->exists && copy->enable_on_exec) {
			copy->enable_on_exec = false;
			copy->enabled = event->erratic ? MAYBE : YES;
			copy->evicted = NO;
		}
	}
	note_state();

	for_each_event(event) {
		if (!event->copies[task].exists || !(event->op.flags & REMOVE_ON_EXEC))
			continue;
		if (was_inherited(event))
			mark_reshaped(event->leader);
		remove_copy(event, task);
		if (task == event->op.task) {
			event->removed = true;
			event->owner = NOBODY;
			leave_group(event);
		}
	}
	model.changed = true;
}

static void model_exit(int task)
{
	model.tasks[task].alive = false;
	for_each_event(event) {
		if (follows_task(&event->op))
			event->copies[task].exists = false;
	}
}

static void model_unplug(int cpu)
{
	for_each_event(event) {
		if (follows_task(&event->op) || event->op.cpu != cpu)
			continue;
		event->removed = true;
		remove_copy(event, 0);
		leave_group(event);
	}
}

static void model_prctl(int task, bool enable)
{
	for_each_event(event) {
		if (event->owner == task)
			set_enabled(event, enable);
		if (event->owner != model.events[event->leader].owner)
			model.in_unison = false;
	}
}

static void model_refresh(struct event *event, int samples)
{
	/* Only a breakpoint is sure not to overflow while its limit changes. */
	if (model.log->lost_records[index_of(event)] ||
	    (event->op.kind != BREAKPOINT && event->copies[event->op.task].now.on != NO))
		event->erratic = true;
	event->limit += samples;
	set_enabled(event, true);
}

static void model_period(struct event *event, int size)
{
	event->period = period_of(event->op.kind, size);
	for_each_bit(task, event->tasks)
		event->copies[task].progress = 0;
}

static bool is_addressed(const struct event *event, const struct op *op)
{
	if (op->flags & WHOLE_GROUP)
		return event->leader == model.events[op->event].leader;
	return index_of(event) == op->event;
}

static bool open_may_give(const struct op *op, int error)
{
	const struct event *leader = &model.events[op->leader];

	if (op->leader && leader->removed)
		return error == ENODEV;
	/* The leader may have changed places with one of its copies. */
	if (op->leader && was_inherited(leader) && (error == EINVAL || error == ENODEV))
		return true;
	if (op->leader && op->kind == INSTRUCTIONS && !(leader->home_cpus & 1 << op->cpu))
		return !error || error == EINVAL;
	return !error;
}

static bool is_allowed_result(const struct op *op, int error)
{
	const struct event *event = &model.events[op->event];

	switch (op->code) {
	case OP_OPEN:
		return open_may_give(op, error);
	case OP_MISOPEN:
		return error == EINVAL || (error && open_may_give(op, error));
	case OP_REFRESH:
		return error == ((event->op.flags & (SAMPLE | INHERIT)) == SAMPLE ? 0 : EINVAL);
	case OP_PERIOD:
		return error == (event->op.flags & SAMPLE ? 0 : EINVAL);
	case OP_READ:
		return !error ||
		       (error == ECHILD && (event->op.flags & READ_GROUP) && event->reshaped);
	default:
		return !error;
	}
}

/* Apply an operation that succeeded. A reset changes no state; see model_time.h. */
static void model_apply(const struct op *op)
{
	struct event *target = &model.events[op->event];

	model.changed = true;
	model.in_unison = (op->flags & WHOLE_GROUP) || op->code == OP_EXEC ||
			  op->code == OP_ENABLE_OWN || op->code == OP_DISABLE_OWN;

	switch (op->code) {
	case OP_OPEN:
		return model_open(op);
	case OP_CLOSE:
		return model_close(target);
	case OP_ENABLE:
	case OP_DISABLE:
		for_each_event(event) {
			if (is_addressed(event, op))
				set_enabled(event, op->code == OP_ENABLE);
		}
		return;
	case OP_REFRESH:
		return model_refresh(target, op->size + 1);
	case OP_PERIOD:
		return model_period(target, op->size);
	case OP_ENABLE_OWN:
	case OP_DISABLE_OWN:
		return model_prctl(op->actor, op->code == OP_ENABLE_OWN);
	case OP_FORK:
	case OP_THREAD:
		return model_fork(op);
	case OP_EXEC:
		return model_exec(op->actor);
	case OP_EXIT:
		return model_exit(op->task);
	case OP_HOTPLUG:
		return model_unplug(op->cpu);
	case OP_MIGRATE:
		model.tasks[op->task].cpu = op->cpu;
		break;
	case OP_MOVE:
		for (struct task *task = model.tasks; task < model.tasks + MAX_TASKS; task++) {
			if (task->alive && task->process == model.tasks[op->task].process)
				task->cgroup = op->cgroup;
		}
		break;
	}
	model.changed = false;
}

#endif /* MODEL_STATE_H */
