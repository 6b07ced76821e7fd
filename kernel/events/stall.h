/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Why an event did not count. This file is a part of core.c.
 *
 * The rule: a switch in which everything fits does nothing for this. A reason is
 * stored in event->stall only on a slow path, such as a refusal or throttling.
 * perf_event_stall() works out the others when somebody asks, and
 * perf_stall_settle() stores its answer before the evidence goes, at a disable or
 * an exit. All of this is under ctx->lock, except in NMI and on an offline CPU.
 *
 * A reason names a kind of obstacle, and must not depend on whose it is.
 *
 * See Documentation/userspace-api/perf_event_not_counted.rst.
 */
#ifndef _KERNEL_EVENTS_STALL_H
#define _KERNEL_EVENTS_STALL_H

/* Weakest first. Of an event's reason and its children's, the strongest is shown. */
enum perf_stall {
	PERF_STALL_NONE,
	PERF_STALL_DISABLED,
	PERF_STALL_LEADER_OFF,
	PERF_STALL_IDLE,
	PERF_STALL_WRONG_CPU,
	PERF_STALL_WRONG_CORE_TYPE,
	PERF_STALL_REMOVED_ON_EXEC,
	PERF_STALL_CPU_OFFLINE,
	PERF_STALL_THROTTLED,
	PERF_STALL_MULTIPLEXED,
	PERF_STALL_CPU_WIDE,
	PERF_STALL_EXCLUSIVE,
	PERF_STALL_PINNED,
	PERF_STALL_BUSY,
	PERF_STALL_TOO_BIG,	/* never stored; see perf_group_is_too_big() */
	PERF_STALL_PRIVILEGED_EXEC,
};

/* Did the event want a counter, and get none? */
static inline bool perf_stall_is_refusal(enum perf_stall stall)
{
	return stall >= PERF_STALL_MULTIPLEXED && stall <= PERF_STALL_BUSY;
}

static bool has_hardware_group(struct list_head *active)
{
	struct perf_event *leader;

	list_for_each_entry(leader, active, active_list) {
		if (!(leader->group_caps & PERF_EV_CAP_SOFTWARE))
			return true;
	}

	return false;
}

static bool perf_event_holds_counter(struct perf_event *event)
{
	return !is_software_event(event) && event->oncpu >= 0 &&
	       (!event->counter || event->counter->owner == event);
}

static int nr_pinned_counters(struct perf_event_pmu_context *epc)
{
	struct perf_event *leader, *sibling;
	int n = 0;

	list_for_each_entry(leader, &epc->pinned_active, active_list) {
		n += perf_event_holds_counter(leader);
		for_each_sibling_event(sibling, leader)
			n += perf_event_holds_counter(sibling);
	}

	return n;
}

/* What is in the way of a group that this CPU has just refused? */
static enum perf_stall perf_stall_obstacle(struct perf_event *leader)
{
	struct perf_event_pmu_context *epc = leader->pmu_ctx;
	struct perf_cpu_pmu_context *cpc = this_cpc(epc->pmu);
	int pinned;

	if (cpc->exclusive)
		return PERF_STALL_EXCLUSIVE;

	if (leader->attr.exclusive &&
	    !list_empty(leader->attr.pinned ? &epc->pinned_active : &epc->flexible_active))
		return PERF_STALL_EXCLUSIVE;

	if (!cpc->active_oncpu)
		return PERF_STALL_BUSY;

	if (leader->attr.pinned)
		return PERF_STALL_PINNED;

	if (has_hardware_group(&epc->flexible_active))
		return PERF_STALL_MULTIPLEXED;

	pinned = nr_pinned_counters(&cpc->epc);
	if (cpc->task_epc)
		pinned += nr_pinned_counters(cpc->task_epc);

	return 2 * pinned > cpc->active_oncpu ? PERF_STALL_PINNED : PERF_STALL_CPU_WIDE;
}

static void perf_stall_refuse_member(struct perf_event *event, enum perf_stall stall)
{
	event->in_refused_group = perf_event_is_enabled(event);
	if (!event->in_refused_group)
		return;

	/* Waiting in line does not hide what kept it off when it was at the head. */
	if (stall == PERF_STALL_MULTIPLEXED && perf_stall_is_refusal(event->stall) &&
	    event->refused_at_turn == (u32)event->turns)
		return;

	event->stall = stall;
	event->refused_at_turn = event->turns;
}

/**
 * perf_stall_refused - note why a group did not go on
 * @leader: leads a pinned group, or the first flexible one that does not fit
 *
 * The groups behind a flexible one are not visited, so their pmu_ctx stands in.
 */
static noinline void perf_stall_refused(struct perf_event *leader)
{
	enum perf_stall stall = perf_stall_obstacle(leader);
	struct perf_event_pmu_context *epc = leader->pmu_ctx;
	struct perf_event *sibling;

	perf_stall_refuse_member(leader, stall);
	for_each_sibling_event(sibling, leader)
		perf_stall_refuse_member(sibling, stall);

	if (leader->attr.pinned)
		return;

	/* What keeps a group off an empty PMU is that group's own trouble. */
	epc->stall = stall == PERF_STALL_BUSY ? PERF_STALL_MULTIPLEXED : stall;
	epc->stall_of_single = !leader->nr_siblings;
	epc->stall_cpu = smp_processor_id();
}

/* The reason of an event that has lost time without being refused itself, if it was queued. */
static enum perf_stall perf_stall_in_queue(struct perf_event *event)
{
	struct perf_event *leader = event->group_leader;
	struct perf_event_pmu_context *epc = leader->pmu_ctx;

	/* Its task last ran where it cannot, which is later than any wait in the queue. */
	if ((event->attach_state & PERF_ATTACH_TASK) &&
	    (!epc->on_last_cpu || (event->cpu != -1 && event->cpu != epc->last_cpu)))
		return PERF_STALL_NONE;

	/* It was enabled after its group was refused. */
	if (leader != event && perf_stall_is_refusal(leader->stall))
		return leader->stall;

	if (!epc->stall || leader->attr.pinned || (leader->group_caps & PERF_EV_CAP_SOFTWARE) ||
	    (event->cpu != -1 && event->cpu != epc->stall_cpu))
		return PERF_STALL_NONE;

	/* A group may be refused where this event, which has run before, would still fit. */
	return event->turns && !epc->stall_of_single ? PERF_STALL_MULTIPLEXED : epc->stall;
}

/* The reason of a task's event that has lost time, or never run, without being queued. */
static enum perf_stall perf_stall_elsewhere(struct perf_event *event, bool lost_time)
{
	struct perf_event *leader = event->group_leader;
	struct perf_event_pmu_context *epc = leader->pmu_ctx;

	if (!(event->attach_state & PERF_ATTACH_TASK) || epc->last_cpu == -1)
		return PERF_STALL_NONE;

	/* Only with eligible_time does the time elsewhere leave no trace in the times. */
	if (!lost_time && !perf_event_is_away(event))
		return PERF_STALL_NONE;

	if (event->cpu != -1)
		return PERF_STALL_WRONG_CPU;

	if (epc->was_absent && !(leader->group_caps & PERF_EV_CAP_SOFTWARE))
		return PERF_STALL_WRONG_CORE_TYPE;

	return PERF_STALL_NONE;
}

/* Why an event is not meant to count now, if it is not. */
static enum perf_stall perf_stall_off(struct perf_event *event)
{
	if (__perf_effective_state(event) > PERF_EVENT_STATE_OFF)
		return PERF_STALL_NONE;

	/* A sibling that cannot do without its leader is left in error. */
	if (perf_event_is_enabled(event) ||
	    (event->state == PERF_EVENT_STATE_ERROR && !event->attr.pinned))
		return PERF_STALL_LEADER_OFF;

	return PERF_STALL_DISABLED;
}

/**
 * perf_event_stall - why an event, apart from its children, last did not count
 * @event: the event, with its context locked and that clock up to date
 *
 * Return: the reason. One up to PERF_STALL_IDLE means only that it has lost no time.
 */
static enum perf_stall perf_event_stall(struct perf_event *event)
{
	enum perf_stall stored = READ_ONCE(event->stall), stall = PERF_STALL_NONE, off;
	u64 enabled, running;

	if (event->state <= PERF_EVENT_STATE_EXIT)
		return stored;

	off = perf_stall_off(event);
	if (!off && event->cpu != -1 && !cpu_online(event->cpu))
		return PERF_STALL_CPU_OFFLINE;

	/* It was settled when the event went off; later refusals are other events'. */
	if (off && stored)
		return stored;

	if (stored == PERF_STALL_MULTIPLEXED && !event->turns)
		return max(stored, perf_stall_in_queue(event));

	if (stored > PERF_STALL_WRONG_CORE_TYPE)
		return stored;

	__perf_update_times(event, perf_event_time(event), &enabled, &running);
	if (running < enabled)
		stall = perf_stall_in_queue(event) ?: perf_stall_elsewhere(event, true);
	else if (!off && !event->turns)
		stall = perf_stall_elsewhere(event, false) ?: PERF_STALL_IDLE;

	return stall ?: stored ?: off;
}

/* Has @event counted for all of its time, and does event->stall say whether it had any? */
static __always_inline bool perf_event_has_always_run(struct perf_event *event)
{
	if (event->total_time_running != event->total_time_enabled)
		return false;

	if (event->state == PERF_EVENT_STATE_ACTIVE)
		return !event->stall;

	if (event->tstamp != perf_event_time(event))
		return false;

	if (event->turns)
		return !event->stall;

	return event->stall == PERF_STALL_IDLE && !perf_event_is_away(event);
}

/* Is @event a single one that was refused, for a reason that its queue cannot outrank? */
static __always_inline bool perf_stall_is_final(struct perf_event *event)
{
	return perf_stall_is_refusal(event->stall) && event == event->group_leader &&
	       !event->nr_siblings && event->stall >= event->pmu_ctx->stall;
}

static void perf_stall_settle(struct perf_event *event, enum perf_stall weakest)
{
	enum perf_stall stall = event->stall;

	if (!perf_event_has_always_run(event))
		stall = perf_event_stall(event);

	/* It has only ever been behind the group that was refused. */
	if (perf_stall_is_refusal(stall) && !perf_stall_is_refusal(event->stall))
		event->in_refused_group = true;

	event->stall = max(stall, weakest);
}

/* @event is about to be disabled, and with it the siblings that it may lead. */
static inline void perf_stall_disable(struct perf_event *event)
{
	struct perf_event *sibling;

	if (perf_stall_is_final(event) || perf_event_has_always_run(event) ||
	    __perf_effective_state(event) < PERF_EVENT_STATE_INACTIVE)
		return;

	perf_stall_settle(event, PERF_STALL_NONE);
	for_each_sibling_event(sibling, event) {
		if (perf_event_is_enabled(sibling))
			perf_stall_settle(sibling, PERF_STALL_NONE);
	}
}

/* @sibling is about to lose its leader, and with it the pmu_ctx that holds the evidence. */
static inline void perf_stall_orphan(struct perf_event *sibling)
{
	if (sibling->total_time_running < sibling->total_time_enabled)
		perf_stall_settle(sibling, PERF_STALL_NONE);
}

/* The current task leaves @ctx: it exits, or has executed what it may not monitor. */
static void perf_stall_leave(struct perf_event_context *ctx)
{
	enum perf_stall stall = current->in_execve ? PERF_STALL_PRIVILEGED_EXEC : PERF_STALL_NONE;
	struct perf_event *event;

	list_for_each_entry(event, &ctx->event_list, event_entry)
		perf_stall_settle(event, stall);
}

/* @ctx's CPU goes offline. */
static inline void perf_stall_offline(struct perf_event_context *ctx)
{
	struct perf_event *event;

	list_for_each_entry(event, &ctx->event_list, event_entry) {
		if (!perf_stall_off(event))
			event->stall = PERF_STALL_CPU_OFFLINE;
	}
}

/* @child has ended. Under its parent's child_mutex. */
static void perf_stall_sync_child(struct perf_event *child)
{
	struct perf_event *parent = child->parent;

	parent->child_stall = max(parent->child_stall, child->stall);
	if (child->in_refused_group)
		parent->in_refused_group = true;
}

#endif /* _KERNEL_EVENTS_STALL_H */
