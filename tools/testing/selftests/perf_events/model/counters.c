// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <string.h>

#include "attr.h"
#include "counters.h"
#include "interval.h"

/* In a set of groups, the watchdog has the number that no event has. */
#define WATCHDOG_GROUP	0

/* What one rank asks of a CPU. The sets hold the leaders of the groups that may be asking. */
struct demand {
	struct range wants[NR_RESOURCES];
	int groups, exclusive_groups;
	bool surely_exclusive;
	bool wants_shared_counter;
};

static struct {
	/* Some group may not fit, on some CPU. If not, nothing below matters. */
	bool crowded;
	enum truth watchdog;
	/* The watchdog may have started when pinned events had left it no room. */
	bool watchdog_may_have_lost;
	/* The time until which a rank's groups may wait although there is room for them. */
	__s64 refill_by[MAX_CPUS][NR_RANKS];
	int known_demands[MAX_CPUS];
	struct demand demands[MAX_CPUS][NR_OCCUPANTS][NR_RANKS];
} contest;

void start_competition(void)
{
	contest.watchdog_may_have_lost = false;
	memset(contest.refill_by, 0, sizeof(contest.refill_by));
}

static int capacity(int cpu, enum resource resource)
{
	return resource == COUNTERS ? machine.cpus[cpu].counters : 1;
}

static void add_demand(struct demand ranks[NR_RANKS], const struct event *event, int task,
		       enum truth asks)
{
	const struct copy *copy = &event->copies[task];
	struct demand *best = &ranks[copy->during.best_rank];
	struct demand *worst = &ranks[copy->during.worst_rank];
	enum resource resource = event->op.kind == KIND_SLOTS ? SLOTS_COUNTER : COUNTERS;

	best->groups |= 1 << copy->leader;
	worst->groups |= 1 << copy->leader;
	if (event->op.flags & FLAG_EXCLUSIVE) {
		best->exclusive_groups |= 1 << copy->leader;
		best->surely_exclusive |= asks == YES;
	}
	if (shares(event) == YES) {
		best->wants_shared_counter = true;
	} else if (event->op.kind == KIND_INSTRUCTIONS || event->op.kind == KIND_SLOTS) {
		best->wants[resource].max++;
		worst->wants[resource].min += asks == YES && shares(event) == NO;
	}
}

/* The events that share need one counter, which the best rank among them asks for. */
static void add_shared_counter(struct demand ranks[NR_RANKS])
{
	for (enum rank rank = 0; rank < NR_RANKS; rank++) {
		if (ranks[rank].wants_shared_counter) {
			ranks[rank].wants[COUNTERS].max++;
			return;
		}
	}
}

/* Returns the demand of each rank while @who is on @cpu. */
static const struct demand *demand_on(int cpu, int who)
{
	struct demand *ranks = contest.demands[cpu][who];

	if (contest.known_demands[cpu] & 1 << who)
		return ranks;
	contest.known_demands[cpu] |= 1 << who;
	memset(ranks, 0, NR_RANKS * sizeof(*ranks));

	add_if(&ranks[CPU_PINNED].wants[COUNTERS], contest.watchdog,
	       exactly(machine.cpus[cpu].watchdog_counters));
	ranks[CPU_PINNED].groups = !!(contest.watchdog & YES) << WATCHDOG_GROUP;

	for_each_event_ever(event) {
		int task = follows_task(&event->op) ? who : 0;
		const struct standing *s;
		enum truth asks;

		if (event->pmu != PMU_CORE || !(event->tasks & 1 << task))
			continue;
		s = &event->copies[task].during;
		if (!(s->on & YES))
			continue;
		asks = both(contends(s), can_run_on(s, cpu));
		asks = both(asks, clock_runs(event, task, cpu, who));
		if (asks & YES)
			add_demand(ranks, event, task, asks);
	}
	add_shared_counter(ranks);
	return ranks;
}

/* Is there surely room for every group of the first @nr_ranks, and for @extra as well? */
static bool has_room(const struct demand *ranks, int nr_ranks, int cpu, const struct range *extra)
{
	for (enum resource r = 0; r < NR_RESOURCES; r++) {
		int wanted = extra ? extra[r].max : 0;

		for (enum rank rank = 0; rank < nr_ranks; rank++)
			wanted += ranks[rank].wants[r].max;
		if (wanted > capacity(cpu, r))
			return false;
	}
	return true;
}

/*
 * Does every group of @last and of the better ranks surely fit? An exclusive group
 * gives way within its own rank only, and keeps off whatever comes after it.
 */
static bool all_fit(const struct demand *ranks, enum rank last, int cpu)
{
	int groups = 0;

	for (int rank = last; rank >= 0; rank--) {
		groups |= ranks[rank].groups;
		if (ranks[rank].exclusive_groups && __builtin_popcount(groups) > 1)
			return false;
	}
	return has_room(ranks, last + 1, cpu, NULL);
}

enum truth gets_counters(const struct standing *s, int cpu, int who)
{
	int taken[NR_RESOURCES] = {};
	const struct demand *ranks;

	if (s->needs_pmu == NO || !contest.crowded)
		return YES;
	ranks = demand_on(cpu, who);
	if (all_fit(ranks, s->worst_rank, cpu))
		return YES;
	if (s->needs_pmu != YES)
		return MAYBE;

	/* A better rank surely holds its counters if all of it fits, and has had time to start. */
	for (enum rank rank = 0; rank < s->best_rank; rank++) {
		if (!all_fit(ranks, rank, cpu) || interval.start < contest.refill_by[cpu][rank])
			break;
		/* A group may have gone on before that, while it was pinned or all software. */
		if (ranks[rank].surely_exclusive && !s->was_pinned &&
		    s->takes[COUNTERS].min + s->takes[SLOTS_COUNTER].min)
			return NO;
		for (enum resource r = 0; r < NR_RESOURCES; r++)
			taken[r] += ranks[rank].wants[r].min;
	}
	for (enum resource r = 0; r < NR_RESOURCES; r++) {
		if (taken[r] + s->takes[r].min > capacity(cpu, r))
			return NO;
	}
	return MAYBE;
}

__s64 lateness(const struct event *event, int task, int cpu)
{
	const struct copy *copy = &event->copies[task];
	__s64 until = model.events[copy->leader].copies[task].starts_by;

	/* This includes a waiting group that has just lost its last hardware event. */
	if (event->pmu == PMU_CORE)
		until = MAX(until, contest.refill_by[cpu][copy->during.worst_rank]);
	return MAX(until - interval.start, 0);
}

bool is_due(const struct standing *s, int cpu, int who, __s64 stay)
{
	const struct demand *ranks;
	int groups = 0;

	if (stay < full_rotation_ns(1) || stay < (interval.end - interval.start) / 16 * 15)
		return false;
	for_each_event(event)
		groups += event->leader == index_of(event) || event->reshaped;

	ranks = demand_on(cpu, who);
	for (enum rank rank = 0; rank < s->worst_rank; rank++) {
		if (ranks[rank].exclusive_groups)
			return false;
	}
	return stay >= full_rotation_ns(groups) && has_room(ranks, s->worst_rank, cpu, s->takes);
}

static bool is_crowded(void)
{
	int counters = 0, slots = 0;

	for_each_event_ever(event) {
		counters += event->op.kind == KIND_INSTRUCTIONS;
		slots += event->op.kind == KIND_SLOTS;
		if (slots > 1 || (event->op.flags & FLAG_EXCLUSIVE))
			return true;
	}
	for (int cpu = 0; cpu < machine.nr_cpus; cpu++) {
		if (counters + machine.cpus[cpu].watchdog_counters > machine.cpus[cpu].counters)
			return true;
	}
	return false;
}

static void note_watchdog(void)
{
	bool switched = interval_is(OP_WATCHDOG);

	contest.watchdog_may_have_lost |= (switched || interval_is(OP_HOTPLUG)) && contest.crowded;
	if (!machine.has[HAS_WATCHDOG] || (model.watchdog_stopped && !switched))
		contest.watchdog = NO;
	else if (switched || interval_is(OP_HOTPLUG) || contest.watchdog_may_have_lost)
		contest.watchdog = MAYBE;
	else
		contest.watchdog = YES;
}

/* note_state() would miss a group that is off again by the end of the interval. */
static void note_eviction(const struct event *leader, int task)
{
	for_each_event(member) {
		if (member->copies[task].leader == index_of(leader))
			member->copies[task].during.evicted |= YES;
	}
	model.changed = true;
}

static void evict_if_crowded(struct event *leader, int task)
{
	struct copy *copy = &leader->copies[task];
	const struct standing *s = &copy->during;

	for (int cpu = 0; cpu < machine.nr_cpus && (s->on & YES); cpu++) {
		for_each_bit(who, interval.occupants[cpu]) {
			enum truth loses = both(both(s->on, can_run_on(s, cpu)),
						clock_runs(leader, task, cpu, who));

			if (loses & YES)
				loses = both(loses, opposite(gets_counters(s, cpu, who)));
			if (!(loses & YES))
				continue;
			/* A swap of contexts runs a task without trying its copy. */
			if (loses == YES && interval.presence[cpu][who].min && !copy->revived &&
			    !was_inherited(leader))
				copy->evicted = YES;
			copy->evicted |= YES;
			note_eviction(leader, task);
		}
	}
}

/* A swap of contexts hands one task's copy, and its error, to another task. */
static void share_errors(struct event *leader)
{
	enum truth any = 0;

	for_each_bit(task, leader->tasks) {
		if (leader->copies[task].exists || (leader->copies[task].during.on & YES))
			any |= leader->copies[task].evicted;
	}
	for_each_bit(task, leader->tasks) {
		if (any == MAYBE && leader->copies[task].evicted != MAYBE) {
			leader->copies[task].evicted = MAYBE;
			model.changed = true;
		}
	}
}

/* Groups that wait get a freed counter at the next rotation, and new ones queue behind them. */
static void note_waiting_groups(int cpu)
{
	for_each_bit(who, interval.occupants[cpu]) {
		for (enum rank rank = CPU_FLEXIBLE; rank < NR_RANKS; rank++) {
			if (!all_fit(demand_on(cpu, who), rank, cpu))
				contest.refill_by[cpu][rank] =
					MAX(contest.refill_by[cpu][rank],
					    interval.end + full_rotation_ns(0));
		}
	}
}

/* Siblings that were not counting when they lost their leader start at the next rotation. */
static void note_orphan(const struct event *event, struct copy *copy)
{
	enum rank own_rank = CPU_FLEXIBLE + follows_task(&event->op);

	/* The two clocks' PMUs are not in sysfs, and so still rotate once in a tick. */
	copy->starts_by = interval.end + full_rotation_ns(0) +
			  (event->pmu == PMU_SOFTWARE ? machine.tick_ns : 0);

	for (int cpu = 0; cpu < machine.nr_cpus && event->pmu == PMU_CORE; cpu++) {
		for (enum rank rank = own_rank; rank < NR_RANKS; rank++)
			contest.refill_by[cpu][rank] = copy->starts_by;
	}
}

void compete(void)
{
	memset(contest.known_demands, 0, sizeof(contest.known_demands));
	contest.crowded = is_crowded();
	note_watchdog();

	for (int cpu = 0; contest.crowded && cpu < machine.nr_cpus; cpu++)
		note_waiting_groups(cpu);
	for_each_event(event) {
		for_each_bit(task, event->tasks) {
			if (event->copies[task].orphaned)
				note_orphan(event, &event->copies[task]);
			if (contest.crowded && (event->op.flags & FLAG_PINNED))
				evict_if_crowded(event, task);
		}
		if (contest.crowded && (event->op.flags & FLAG_PINNED))
			share_errors(event);
	}

	/* A group that was evicted has stopped asking, at some instant of the interval. */
	if (model.changed)
		memset(contest.known_demands, 0, sizeof(contest.known_demands));
	note_state();
}
