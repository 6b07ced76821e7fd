// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>

#include "attr.h"
#include "state.h"

#define ALL_CPUS	((1 << MAX_CPUS) - 1)

struct model model;

void start_model(const struct log *log)
{
	memset(model.events, 0, model.nr_events * sizeof(*model.events));
	memset(&model, 0, offsetof(struct model, events));
	model.log = log;
	model.tasks[0].alive = true;
}

static int cpus_of_same_type(int cpu)
{
	int cpus = 0;

	for (int other = 0; other < machine.nr_cpus; other++)
		cpus |= (machine.cpus[other].core_type == machine.cpus[cpu].core_type) << other;
	return cpus;
}

static struct standing standing_of(const struct event *event, int task)
{
	const struct copy *copy = &event->copies[task];
	const struct event *leader = &model.events[copy->leader];
	int cpus = event->op.scope == ON_TASK_AND_CPU ? 1 << event->op.cpu : ALL_CPUS;
	struct standing s = {
		.on = both(copy->enabled, leader->copies[task].enabled),
		.evicted = leader->copies[task].evicted,
		.needs_pmu = NO,
	};

	if (!copy->exists || s.on == NO)
		return (struct standing){ .on = NO };

	for_each_event(member) {
		const struct copy *other = &member->copies[task];

		if (pmu_of(member->op.kind) != PMU_CORE || !other->exists ||
		    other->leader != copy->leader)
			continue;
		s.needs_pmu = YES;
		if (member->op.kind == KIND_INSTRUCTIONS)
			add_if(&s.takes[COUNTERS], other->enabled,
			       (struct range){ shares(member) == NO, 1 });
		if (member->op.kind == KIND_SLOTS)
			add_if(&s.takes[SLOTS_COUNTER], other->enabled, exactly(1));
		cpus &= cpus_of_same_type(member->op.cpu);
	}
	s.sure_cpus = cpus;
	s.possible_cpus = cpus;
	s.best_rank = (leader->op.flags & FLAG_PINNED ? CPU_PINNED : CPU_FLEXIBLE) +
		      follows_task(&event->op);
	s.worst_rank = s.best_rank;
	s.was_pinned = event->op.leader && copy->leader != event->op.leader &&
		       (model.events[event->op.leader].op.flags & FLAG_PINNED);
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
	sum->evicted |= s->evicted;
	sum->was_pinned |= s->was_pinned;
	sum->needs_pmu |= s->needs_pmu;
	sum->sure_cpus &= s->sure_cpus;
	sum->possible_cpus |= s->possible_cpus;
	sum->best_rank = MIN(sum->best_rank, s->best_rank);
	sum->worst_rank = MAX(sum->worst_rank, s->worst_rank);
	for (enum resource r = 0; r < NR_RESOURCES; r++) {
		sum->takes[r].min = MIN(sum->takes[r].min, s->takes[r].min);
		sum->takes[r].max = MAX(sum->takes[r].max, s->takes[r].max);
	}
}

void note_state(void)
{
	if (!model.changed)
		return;
	model.changed = false;

	for_each_event_ever(event) {
		for_each_bit(task, event->tasks) {
			struct copy *copy = &event->copies[task];

			copy->now = standing_of(event, task);
			widen(&copy->during, &copy->now);
		}
	}
}

static void enable_copy(const struct event *event, struct copy *copy)
{
	if (copy->stranded)
		return;
	copy->enabled = event->erratic ? MAYBE : YES;
	copy->revived = true;
}

/* A call that enables a whole group may reach the siblings while the leader is still in error. */
static void end_errors(void)
{
	note_state();
	for_each_event(event) {
		for_each_bit(task, event->tasks) {
			struct copy *copy = &event->copies[task];

			if (copy->revived && copy->evicted != NO) {
				copy->evicted = NO;
				model.changed = true;
			}
		}
	}
	note_state();
}

static void set_enabled(struct event *event, bool enable)
{
	for_each_bit(task, event->tasks) {
		if (enable)
			enable_copy(event, &event->copies[task]);
		else
			event->copies[task].enabled = NO;
	}
}

/* Remove @event's copy in @task. Its siblings there carry on, each as a group of its own. */
static void remove_copy(struct event *event, int task)
{
	struct copy *copy = &event->copies[task];

	/* The group may have been kept off this task's type of core. */
	if (copy->exists && pmu_of(event->op.kind) == PMU_CORE &&
	    !(cpus_of_same_type(event->op.cpu) & 1 << model.tasks[task].cpu)) {
		for_each_event(member) {
			if (member->copies[task].leader == copy->leader)
				member->copies[task].orphaned = true;
		}
	}

	copy->exists = false;
	for_each_event(other) {
		struct copy *sibling = &other->copies[task];

		if (other == event || !sibling->exists || sibling->leader != index_of(event))
			continue;
		sibling->leader = index_of(other);
		sibling->orphaned |= contends(&sibling->during) != YES || sibling->may_be_waiting ||
				     can_run_on(&sibling->during, model.tasks[task].cpu) != YES;
		if (other->op.kind == KIND_METRIC) {
			sibling->stranded = true;
			sibling->enabled = NO;
		}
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

/* A hardware event takes its group to its PMU, where the members stay even after it has gone. */
static void join_pmu(struct event *event, const struct event *leader)
{
	enum pmu pmu = pmu_of(event->op.kind);

	event->pmu = leader->pmu;
	for_each_event(member) {
		if (pmu != PMU_SOFTWARE && member->leader == event->leader)
			member->pmu = pmu;
	}
}

static void keep_counters(int leader)
{
	for_each_event(member)
		member->keeps_counter |= member->leader == leader;
}

static bool prevents_sharing(const struct op *open)
{
	return has_ring(open) || (open->flags & FLAG_EXCLUSIVE) ||
	       (pmu_of(open->kind) != PMU_SOFTWARE && open->kind != KIND_INSTRUCTIONS);
}

static void model_open(const struct op *op)
{
	struct event *event = &model.events[op->event];
	struct event *leader = &model.events[op->leader ?: op->event];
	struct copy *copy = &event->copies[op->task];
	bool leader_is_off = op->leader && leader->copies[op->task].enabled == NO;

	model.nr_events = MAX(model.nr_events, op->event + 1);
	event->open = true;
	event->op = *op;
	event->leader = index_of(leader);
	event->owner = op->actor;
	event->tasks = 1 << op->task;
	event->period = period_of(op, op->size);
	event->ring_is_late = !(op->flags & FLAG_DISABLED) && !leader_is_off;
	event->in_step = leader_is_off && !leader->tally.total[ENABLED].max &&
			 !was_inherited(leader);

	copy->exists = true;
	copy->leader = event->leader;
	copy->enabled = known(!(op->flags & FLAG_DISABLED));
	copy->was_enabled = copy->enabled;
	copy->evicted = NO;
	copy->enable_on_exec = op->flags & FLAG_ENABLE_ON_EXEC;

	join_pmu(event, leader);
	if (prevents_sharing(op) || leader->keeps_counter)
		keep_counters(event->leader);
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

		if (!from->exists || from->stranded || !(event->op.flags & FLAG_INHERIT) ||
		    (op->code == OP_FORK && (event->op.flags & FLAG_INHERIT_THREAD)))
			continue;
		event->tasks |= 1 << op->task;
		event->copies[op->task] = (struct copy){
			.exists = true,
			.enable_on_exec = from->enable_on_exec,
			.leader = from->leader,
			.enabled = from->enabled,
			.was_enabled = from->enabled,
			.evicted = NO,
			/* By a swap of contexts, the child may get the copy that waits. */
			.starts_by = from->starts_by,
		};
	}
}

static void model_exec(int task)
{
	for_each_event(event) {
		struct copy *copy = &event->copies[task];

		if (copy->exists && copy->enable_on_exec) {
			copy->enable_on_exec = false;
			enable_copy(event, copy);
		}
	}
	end_errors();

	for_each_event(event) {
		if (!event->copies[task].exists || !(event->op.flags & FLAG_REMOVE_ON_EXEC))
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

static void model_unplug(const struct step *step)
{
	for_each_event(event) {
		if (follows_task(&event->op) || event->op.cpu != step->op.cpu)
			continue;
		event->migrating = event->pmu >= FIRST_METER && step->heirs[event->pmu] >= 0;
		event->away = !event->migrating;
		if (event->migrating)
			event->op.cpu = step->heirs[event->pmu];
	}
}

static void model_move(int moved, int cgroup)
{
	for (struct task *task = model.tasks; task < model.tasks + MAX_TASKS; task++) {
		if (task->alive && task->process == model.tasks[moved].process)
			task->cgroup = cgroup;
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
	end_errors();
}

static void model_refresh(struct event *event, int samples)
{
	/* Only an event that counts nothing but work is sure not to overflow during the call. */
	if (model.log->lost_records[index_of(event)] ||
	    (!is_exact(&event->op) && event->copies[event->op.task].now.on != NO))
		event->erratic = true;
	event->limit += samples;
	set_enabled(event, true);
	end_errors();
}

/* The event starts a whole period. A child finishes its own, unless the new one is shorter. */
static void model_period(struct event *event, int size)
{
	__s64 period = period_of(&event->op, size);

	for_each_bit(task, event->tasks) {
		int *progress = &event->copies[task].progress;

		if (task == event->op.task)
			*progress = 0;
		else if (*progress >= 0)
			*progress = period - MIN(event->period - *progress, period);
	}
	event->period = period;
	event->period_changed = true;
}

bool is_addressed(const struct event *event, const struct op *op)
{
	if (op->flags & FLAG_WHOLE_GROUP)
		return event->leader == model.events[op->event].leader;
	return index_of(event) == op->event;
}

void model_apply(const struct step *step)
{
	const struct op *op = &step->op;
	struct event *target = &model.events[op->event];

	model.changed = true;
	model.in_unison = (op->flags & FLAG_WHOLE_GROUP) || op->code == OP_EXEC ||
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
		return end_errors();
	case OP_PAGE:
		return keep_counters(target->leader);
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
		return model_unplug(step);
	case OP_MIGRATE:
		model.tasks[op->task].cpu = op->cpu;
		break;
	case OP_MOVE:
		model_move(op->task, op->cgroup);
		break;
	case OP_WATCHDOG:
		model.watchdog_stopped = !model.watchdog_stopped;
		break;
	}
	model.changed = false;
}

/* Is the frequency for @size above perf_event_max_sample_rate? */
static enum truth is_too_frequent(const struct op *open, int size)
{
	__s64 frequency = open->flags & FLAG_FREQ ? period_argument(open, size) : 0;

	return known(frequency > model.log->sample_rate.min) |
	       known(frequency > model.log->sample_rate.max);
}

bool open_may_give(const struct op *op, int error)
{
	const struct event *leader = &model.events[op->leader];
	enum truth too_frequent = is_too_frequent(op, op->size);

	if (too_frequent == YES || (too_frequent == MAYBE && error == EINVAL))
		return error == EINVAL;
	if (op->leader && leader->removed)
		return error == ENODEV;
	return !error;
}

bool is_allowed_result(const struct op *op, int error)
{
	const struct event *event = &model.events[op->event];
	int flags = event->op.flags;

	switch (op->code) {
	case OP_OPEN:
		return open_may_give(op, error);
	case OP_MISOPEN:
		return error == EINVAL || (error && open_may_give(op, error));
	case OP_REFRESH:
		return error == ((flags & FLAG_SAMPLE) && !(flags & FLAG_INHERIT) ? 0 : EINVAL);
	case OP_PERIOD:
		if (!(flags & FLAG_SAMPLE))
			return error == EINVAL;
		return (!error || error == EINVAL) &&
		       (is_too_frequent(&event->op, op->size) & known(error));
	default:
		return !error;
	}
}

enum truth gives_eof(const struct event *event)
{
	enum truth eof = 0;

	/* After a swap of contexts, any task's copy may be the one that the file refers to. */
	for_each_bit(task, event->tasks) {
		const struct copy *copy = &event->copies[task];
		enum truth in_error = copy->stranded ? YES : copy->evicted;

		if (copy->exists)
			eof |= in_error;
		else if (follows_task(&event->op))
			eof |= NO;
		else
			eof |= NO | in_error;
	}
	return eof;
}
