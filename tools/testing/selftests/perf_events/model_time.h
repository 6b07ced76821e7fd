/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The reference model, second half: what an interval adds to values and times.
 *
 * Readings of the clock cut a run into intervals, each an operation or the gap
 * between two. An operation takes effect at an unknown instant of its interval,
 * which so adds to an upper bound, but not to a lower one:
 *
 *              | enable |     | work |     | disable |
 *   at least            |==================|
 *   at most    |=====================================|
 */
#ifndef MODEL_TIME_H
#define MODEL_TIME_H

#include "model_state.h"

/* perf's clock and CLOCK_MONOTONIC_RAW are calibrated apart, to within 0.1%. */
#define DRIFT_SHIFT	10
/* More instructions or faults than any CPU gets through in a nanosecond. */
#define MAX_RATE	64

struct demand {
	bool known;
	int min[NR_RANKS], max[NR_RANKS];
};

static struct interval {
	__s64 start, end;
	const struct step *step;	/* or NULL in a gap */
	int cursors[MAX_CPUS];
	int occupants[MAX_CPUS];
	struct range presence[MAX_CPUS][NR_OCCUPANTS];
	bool crowded;
	__s64 refill_by[MAX_CPUS];
	struct demand demands[MAX_CPUS][NR_OCCUPANTS];
} interval;

static bool interval_is(enum code code)
{
	return interval.step && interval.step->op.code == code && !interval.step->error;
}

static void begin_interval(const struct step *step, __s64 end)
{
	interval.start = interval.end;
	interval.end = end;
	interval.step = step;
	model.in_unison = false;
	model.limit_reached = false;

	for (struct task *task = model.tasks; task < model.tasks + MAX_TASKS; task++) {
		task->cpus_during = task->alive << task->cpu;
		task->cgroups_during = 1 << task->cgroup;
	}
	for_each_event_ever(event) {
		for_each_bit(task, event->tasks) {
			event->copies[task].during = event->copies[task].now;
			event->copies[task].was_enabled = event->copies[task].enabled;
		}
	}
}

/* Without a witness, a task may have run at any time, and has surely run only while it worked. */
static void guess_presence(int cpu, struct range presence[NR_OCCUPANTS])
{
	for (int who = 0; who < NR_OCCUPANTS; who++) {
		if (who >= MAX_TASKS || (model.tasks[who].cpus_during & 1 << cpu))
			presence[who].max = interval.end - interval.start;
	}
	/* Half, since the scheduler draws the line between tasks elsewhere than perf does. */
	if (interval_is(OP_WORK) && model.tasks[interval.step->op.actor].cpu == cpu)
		presence[interval.step->op.actor].min = interval.step->cpu_time / 2;
}

static void find_presence(void)
{
	for (struct task *task = model.tasks; task < model.tasks + MAX_TASKS; task++) {
		task->cpus_during |= task->alive << task->cpu;
		task->cgroups_during |= 1 << task->cgroup;
	}

	for (int cpu = 0; cpu < machine.nr_cpus; cpu++) {
		struct range *presence = interval.presence[cpu];

		for_each_bit(who, interval.occupants[cpu])
			presence[who] = exactly(0);
		if (watched)
			witness_presence(model.log, cpu, &interval.cursors[cpu], interval.start,
					 interval.end, presence);
		else
			guess_presence(cpu, presence);

		interval.occupants[cpu] = 0;
		for (int who = 0; who < NR_OCCUPANTS; who++) {
			interval.occupants[cpu] |= (presence[who].max > 0) << who;
			interval.demands[cpu][who].known = false;
		}
	}
}

static enum truth is_in_cgroup(int who, int cgroup)
{
	const char *name = cgroup_names[cgroup];
	enum truth inside;

	if (who >= MAX_TASKS)
		return who == GHOST ? MAYBE : NO;

	inside = model.tasks[who].alive ? 0 : NO;
	for_each_bit(own, model.tasks[who].cgroups_during)
		inside |= known(!strncmp(cgroup_names[own], name, strlen(name)));
	return inside;
}

/* Does the clock of @event's copy in @task run while @who is on @cpu? */
static enum truth clock_runs(const struct event *event, int task, int cpu, int who)
{
	if (follows_task(&event->op))
		return known(who == task);
	if (event->op.cpu != cpu)
		return NO;
	return event->op.scope == ON_CPU ? YES : is_in_cgroup(who, event->op.cgroup);
}

static enum truth can_run_on(const struct standing *s, int cpu)
{
	return known(s->sure_cpus & 1 << cpu) | known(s->possible_cpus & 1 << cpu);
}

/* How many counters each rank asks for while @who is on @cpu. */
static const struct demand *demand_on(int cpu, int who)
{
	struct demand *demand = &interval.demands[cpu][who];

	if (demand->known)
		return demand;
	*demand = (struct demand){ .known = true };

	for_each_event_ever(event) {
		int task = follows_task(&event->op) ? who : 0;
		const struct standing *s;
		enum truth asks;

		if (event->op.kind != INSTRUCTIONS || !(event->tasks & 1 << task))
			continue;
		s = &event->copies[task].during;
		asks = both(both(s->on, can_run_on(s, cpu)), clock_runs(event, task, cpu, who));
		demand->max[s->best_rank] += !!(asks & YES);
		demand->min[s->worst_rank] += asks == YES;
	}
	return demand;
}

static int most_asked_before(const struct demand *demand, enum rank rank)
{
	int counters = 0;

	while (rank--)
		counters += demand->max[rank];
	return counters;
}

static enum truth gets_counters(const struct standing *s, int cpu, int who)
{
	int counters = machine.cpus[cpu].counters, taken = 0;
	const struct demand *demand;

	if (s->needs_pmu == NO || !interval.crowded)
		return YES;

	if (s->worst_rank >= CPU_FLEXIBLE && interval.start < interval.refill_by[cpu])
		return MAYBE;

	demand = demand_on(cpu, who);
	if (most_asked_before(demand, s->worst_rank + 1) <= counters)
		return YES;

	/* A better rank surely holds its counters if all of it fits. */
	for (enum rank rank = 0; rank < s->best_rank; rank++) {
		if (most_asked_before(demand, rank + 1) <= counters)
			taken += demand->min[rank];
	}
	return taken + s->counters_min > counters ? NO : MAYBE;
}

static bool is_crowded(void)
{
	int wanted = 0, fewest = INT_MAX;

	for_each_event_ever(event)
		wanted += event->op.kind == INSTRUCTIONS;
	for (int cpu = 0; cpu < machine.nr_cpus; cpu++)
		fewest = MIN(fewest, machine.cpus[cpu].counters);
	return wanted > fewest;
}

/*
 * A counter that comes free without a system call may stay idle until the next
 * rotation. That is so when a task with pinned events leaves the CPU, and when
 * an event reaches its limit of samples.
 */
static void allow_idle_counters(int cpu)
{
	int counters = machine.cpus[cpu].counters;

	for_each_bit(who, interval.occupants[cpu]) {
		const struct range *stay = &interval.presence[cpu][who];
		const struct demand *demand = demand_on(cpu, who);

		if ((model.limit_reached && most_asked_before(demand, NR_RANKS) > counters) ||
		    (stay->min != stay->max && demand->max[TASK_PINNED] &&
		     demand->max[CPU_FLEXIBLE] &&
		     most_asked_before(demand, TASK_FLEXIBLE) > counters))
			interval.refill_by[cpu] = interval.end + full_rotation_ns(0);
	}
}

static void evict_if_crowded(struct event *leader, int task)
{
	struct copy *copy = &leader->copies[task];
	const struct standing *s = &copy->during;

	for (int cpu = 0; cpu < machine.nr_cpus; cpu++) {
		for_each_bit(who, interval.occupants[cpu]) {
			enum truth loses = both(both(s->on, can_run_on(s, cpu)),
						clock_runs(leader, task, cpu, who));

			if (loses & YES)
				loses = both(loses, opposite(gets_counters(s, cpu, who)));
			if (!(loses & YES))
				continue;
			if (loses == YES && interval.presence[cpu][who].min) {
				copy->evicted = YES;
				leader->at_eof = YES;
			}
			copy->evicted |= YES;
			leader->at_eof |= YES;
			model.changed = true;
		}
	}
}

/* Does a flexible group wait so long, with nothing better in its way, that it must get a turn? */
static bool is_due(const struct standing *s, int cpu, int who, __s64 stay)
{
	int groups = 0;

	if (stay < full_rotation_ns(1) || stay < (interval.end - interval.start) / 16 * 15)
		return false;
	for_each_event(event)
		groups += event->leader == index_of(event) || event->reshaped;
	return stay >= full_rotation_ns(groups) &&
	       most_asked_before(demand_on(cpu, who), s->worst_rank) + s->counters_max <=
	       machine.cpus[cpu].counters;
}

static void run_on_cpu(struct event *event, int task, int cpu)
{
	bool whole_cpu = event->op.scope == ON_CPU, due = whole_cpu;
	struct copy *copy = &event->copies[task];
	const struct standing *s = &copy->during;
	struct range *gain = copy->tally.latest, clock = {};
	__s64 length = interval.end - interval.start;
	enum truth fits = 0, eligible, ticks, runs, sees_work;

	for_each_bit(who, interval.occupants[cpu]) {
		enum truth inside = clock_runs(event, task, cpu, who);
		struct range stay = interval.presence[cpu][who];

		if (inside == NO)
			continue;
		add_if(&clock, inside, stay);
		/* A pinned group that does not fit is no longer on. */
		fits |= s->worst_rank < CPU_FLEXIBLE ? YES : gets_counters(s, cpu, who);
		/* During a switch, the task's own events are not yet in the way. */
		if (!follows_task(&event->op) && stay.min != stay.max)
			fits |= YES;
		if (whole_cpu)
			due &= is_due(s, cpu, who, length);
		else
			due |= inside == YES && is_due(s, cpu, who, stay.min);
	}
	if (!fits)
		return;

	clock = whole_cpu ? exactly(length) : (struct range){ clock.min, MIN(clock.max, length) };
	clock.min -= (clock.min >> DRIFT_SHIFT) + !!clock.min;
	clock.max += (clock.max >> DRIFT_SHIFT) + 1;
	if (event->may_throttle)
		fits |= NO;

	eligible = can_run_on(s, cpu);
	ticks = both(s->on, event->op.flags & ELIGIBLE_TIME ? eligible : YES);
	runs = both(s->on, both(eligible, fits));
	add_if(&gain[ENABLED], ticks, clock);
	add_if(&gain[RUNNING], runs, clock);
	if (event->op.flags & ELIGIBLE_TIME)
		add_if(&gain[WAITING], both(ticks, opposite(fits)), clock);
	else
		add_if(&gain[WAITING], both(ticks, opposite(both(eligible, fits))), clock);
	if (due && runs == MAYBE && both(s->on, eligible) == YES)
		gain[RUNNING].min++;

	if (!interval_is(OP_WORK) || model.tasks[interval.step->op.actor].cpu != cpu)
		return;
	sees_work = both(both(s->on, eligible),
			 clock_runs(event, task, cpu, interval.step->op.actor));
	copy->counting = both(sees_work, fits);
	if (sees_work == YES)
		event->offered += work_amount(&interval.step->op, event->op.kind);
}

static void run_copy(struct event *event, int task)
{
	struct copy *copy = &event->copies[task];
	struct range *gain = copy->tally.latest;

	for (int cpu = 0; cpu < machine.nr_cpus; cpu++) {
		if (follows_task(&event->op) ? interval.occupants[cpu] & 1 << task :
					       cpu == event->op.cpu)
			run_on_cpu(event, task, cpu);
	}

	if (is_clock(&event->op)) {
		gain[VALUE] = gain[RUNNING];
		return;
	}
	if (copy->counting != NO)
		add_if(&gain[VALUE], copy->counting,
		       exactly(work_amount(&interval.step->op, event->op.kind)));
	if (event->op.kind != BREAKPOINT)
		gain[VALUE].max += MAX_RATE * gain[RUNNING].max;
}

static void run_event(struct event *event)
{
	memset(event->tally.latest, 0, sizeof(event->tally.latest));

	for_each_bit(task, event->tasks) {
		struct copy *copy = &event->copies[task];

		memset(copy->tally.latest, 0, sizeof(copy->tally.latest));
		copy->counting = NO;
		if (!(copy->during.on & YES))
			continue;

		run_copy(event, task);
		for (int q = 0; q < NR_QUANTITIES; q++) {
			add_if(&copy->tally.total[q], YES, copy->tally.latest[q]);
			add_if(&event->tally.total[q], YES, copy->tally.latest[q]);
			add_if(&event->tally.latest[q], YES, copy->tally.latest[q]);
		}
	}
}

/* What @q may have been at any instant of the interval. */
static struct range span(const struct tally *tally, enum quantity q)
{
	return (struct range){ tally->total[q].min - tally->latest[q].min, tally->total[q].max };
}

static void zero_value(struct tally *tally)
{
	tally->latest[VALUE].min = 0;
	tally->total[VALUE] = tally->latest[VALUE];
}

static void reset_event(struct event *event, bool with_group)
{
	zero_value(&event->tally);
	for_each_bit(task, event->tasks)
		zero_value(&event->copies[task].tally);
	event->zeroed_at = span(&event->tally, RUNNING);
	event->last_value = 0;
	event->offered = 0;
	event->reset_alone = !with_group;
}

static bool stays_in_step(const struct event *event)
{
	const struct event *leader = &model.events[event->leader];
	int samplers = 0;

	for_each_event(member)
		samplers += member->leader == event->leader && (member->op.flags & SAMPLE);
	if (machine.throttles_samplers_apart && event->may_throttle && samplers > 1)
		return false;

	for_each_bit(task, leader->tasks) {
		const struct copy *copy = &event->copies[task], *head = &leader->copies[task];

		if (copy->exists != head->exists)
			return false;
		if (model.in_unison || !(head->during.on & YES))
			continue;
		if (both(copy->was_enabled, copy->enabled) != YES || event->limit)
			return false;
	}
	return true;
}

/* Call once the state is that of the interval's end. */
static void pass_interval(void)
{
	note_state();
	find_presence();

	/* Once its ring is full, there is no telling when. */
	for_each_event(event)
		model.limit_reached |= event->erratic && model.log->lost_records[index_of(event)];

	interval.crowded = is_crowded();
	for (int cpu = 0; interval.crowded && cpu < machine.nr_cpus; cpu++)
		allow_idle_counters(cpu);
	for_each_event(event) {
		if (!interval.crowded || !(event->op.flags & PINNED))
			continue;
		for_each_bit(task, event->tasks)
			evict_if_crowded(event, task);
	}
	note_state();

	for_each_event(event) {
		run_event(event);
		if (interval_is(OP_RESET) && is_addressed(event, &interval.step->op))
			reset_event(event, interval.step->op.flags & WHOLE_GROUP);
		event->in_step = event->in_step && stays_in_step(event);
	}
}

#endif /* MODEL_TIME_H */
