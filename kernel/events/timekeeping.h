/* SPDX-License-Identifier: GPL-2.0 */
/*
 * State based event timekeeping. This file is a part of core.c.
 *
 * A context has a clock, which runs while the context is active. An event has
 * two totals, and its state says which of them grow with that clock:
 *
 *   state         OFF | INACTIVE | ACTIVE : throttled | INACTIVE | OFF
 *   time enabled      |==========|========:===========|==========|
 *   time running      |          |========:           |          |
 *                                ^        ^
 *                           tstamp        tstamp_throttled
 *
 * If a group's leader is OFF the entire group is OFF, irrespective of its
 * members' states. That is the effective state.
 *
 * The rule: the totals hold everything up to event->tstamp, and the effective
 * state has been the same since. So whatever changes the effective state or the
 * clock of an event, such as giving it another leader, must first bring the
 * context's clock up to date and call perf_event_update_time(), under ctx->lock.
 * Readers only add the time since event->tstamp, and store nothing.
 *
 * Documentation/userspace-api/perf_event_time.rst has what that promises to user
 * space, and Documentation/core-api/perf_event_scheduling.rst how it is used.
 */
#ifndef _KERNEL_EVENTS_TIMEKEEPING_H
#define _KERNEL_EVENTS_TIMEKEEPING_H

#include "cgroup_clock.h"

static void perf_group_changed(struct perf_event *event);

/*
 * A context's clocks
 */

static inline u64 perf_clock(void)
{
	return local_clock();
}

#ifdef CONFIG_PERF_GUEST_MEDIATED_PMU
/* Is @ctx's guest clock running? Valid on any CPU. */
static __always_inline bool ctx_in_guest(struct perf_event_context *ctx)
{
	return READ_ONCE(ctx->in_guest);
}

static __always_inline void ctx_set_in_guest(struct perf_event_context *ctx, bool in_guest)
{
	/* An NMI must find the clocks updated; see perf_event_time_now(). */
	barrier();
	WRITE_ONCE(ctx->in_guest, in_guest);
}
#else
static __always_inline bool ctx_in_guest(struct perf_event_context *ctx)
{
	return false;
}

static __always_inline void ctx_set_in_guest(struct perf_event_context *ctx, bool in_guest)
{
}
#endif

/*
 * UP load-acquire
 */

#define __load_acquire(ptr)						\
({									\
	__unqual_scalar_typeof(*(ptr)) ___p = READ_ONCE(*(ptr));	\
	barrier();							\
	___p;								\
})

static inline void update_perf_time_ctx(struct perf_time_ctx *time, u64 now, bool adv)
{
	if (adv)
		time->time += now - time->stamp;
	time->stamp = now;

	/*
	 * The above: time' = time + (now - timestamp), can be re-arranged
	 * into: time` = now + (time - timestamp), which gives a single value
	 * offset to compute future time without locks on.
	 *
	 * See perf_event_time_now(), which can be used from NMI context where
	 * it's (obviously) not possible to acquire ctx->lock in order to read
	 * both the above values in a consistent manner.
	 */
	WRITE_ONCE(time->offset, time->time - time->stamp);
}

static_assert(offsetof(struct perf_event_context, timeguest) -
	      offsetof(struct perf_event_context, time) ==
	      sizeof(struct perf_time_ctx));

#define T_TOTAL		0
#define T_GUEST		1

static inline u64 __perf_event_time_ctx(struct perf_event *event,
					struct perf_time_ctx *times)
{
	u64 time = times[T_TOTAL].time;

	if (event->skips_guest)
		time -= times[T_GUEST].time;

	return time;
}

static inline u64 __perf_event_time_ctx_now(struct perf_event *event,
					    struct perf_time_ctx *times,
					    u64 now)
{
	if (ctx_in_guest(event->ctx) && event->skips_guest) {
		/*
		 * (now + times[total].offset) - (now + times[guest].offset) :=
		 * times[total].offset - times[guest].offset
		 */
		return READ_ONCE(times[T_TOTAL].offset) - READ_ONCE(times[T_GUEST].offset);
	}

	if (event->skips_guest)
		now -= READ_ONCE(times[T_GUEST].time);

	return now + READ_ONCE(times[T_TOTAL].offset);
}

/*
 * Update the record of the current time in a context.
 */
static void __update_context_time(struct perf_event_context *ctx, bool adv)
{
	lockdep_assert_held(&ctx->lock);

	update_perf_time_ctx(&ctx->time, perf_clock(), adv);
}

static void __update_context_guest_time(struct perf_event_context *ctx, bool adv)
{
	lockdep_assert_held(&ctx->lock);

	/* must be called after __update_context_time(); */
	update_perf_time_ctx(&ctx->timeguest, ctx->time.stamp, adv);
}

static void update_context_time(struct perf_event_context *ctx)
{
	__update_context_time(ctx, true);
	if (ctx_in_guest(ctx))
		__update_context_guest_time(ctx, true);
}

/**
 * ctx_time_update - bring a context's clock up to date
 * @ctx: the context, locked
 *
 * Does nothing if the clock stands still or is frozen.
 */
static inline void ctx_time_update(struct perf_event_context *ctx)
{
	if ((ctx->is_active & EVENT_TIME_FROZEN) == EVENT_TIME)
		update_context_time(ctx);
}

/**
 * ctx_time_freeze - make all that follows happen at one instant
 * @ctx: the context, locked by perf_ctx_lock(); on its CPU if it is active
 *
 * Brings the clock up to date, and holds it there until perf_ctx_unlock(). The
 * time in between goes to the states that the events end up in.
 */
static inline void ctx_time_freeze(struct perf_event_context *ctx)
{
	ctx_time_update(ctx);
	if (ctx->is_active & EVENT_TIME)
		ctx->is_active |= EVENT_FROZEN;
}

/*
 * An event's clock
 */

/**
 * perf_event_time - an event's clock as of its context's last update
 * @event: the event, with its context locked
 *
 * Return: the context's time, less guest time and the time outside the event's
 * cgroup, where those apply.
 */
static __always_inline u64 perf_event_time(struct perf_event *event)
{
	struct perf_event_context *ctx = event->ctx;
	u64 time;

	if (unlikely(!ctx))
		return 0;

	time = __perf_event_time_ctx(event, &ctx->time);

	return is_cgroup_event(event) ? perf_cgroup_time(event, time) : time;
}

/**
 * perf_event_time_now - an event's clock, without a lock
 * @event: the event; safe in NMI on its own CPU
 * @now: a reading of perf_clock()
 *
 * Return: what perf_event_time() would after an update at @now.
 */
static u64 perf_event_time_now(struct perf_event *event, u64 now)
{
	struct perf_event_context *ctx = event->ctx;
	u64 time;

	if (unlikely(!ctx))
		return 0;

	if (__load_acquire(&ctx->is_active) & EVENT_TIME)
		time = __perf_event_time_ctx_now(event, &ctx->time, now);
	else
		time = __perf_event_time_ctx(event, &ctx->time);

	return is_cgroup_event(event) ? perf_cgroup_time(event, time) : time;
}

/* perf_clock() for an active context on its own CPU, NMIs included, obeying a freeze. */
static inline u64 ctx_clock(struct perf_event_context *ctx)
{
	return READ_ONCE(ctx->is_active) & EVENT_FROZEN ? ctx->time.stamp : perf_clock();
}

/*
 * An event's totals
 */

/* An event that has lost its counter is still meant to count. */
static __always_inline bool perf_event_is_enabled(struct perf_event *event)
{
	return event->state > PERF_EVENT_STATE_OFF || event->lost_counter;
}

static __always_inline enum perf_event_state
__perf_effective_state(struct perf_event *event)
{
	struct perf_event *leader = event->group_leader;

	if (leader->state > PERF_EVENT_STATE_OFF)
		return event->state;

	if (!leader->lost_counter)
		return leader->state;

	return event == leader ? PERF_EVENT_STATE_INACTIVE : event->state;
}

static __always_inline bool perf_event_wants_eligible_time(struct perf_event *event)
{
	return event->attr.eligible_time && (event->attach_state & PERF_ATTACH_TASK);
}

/*
 * Is this event's task on a CPU where the event cannot run, with that time to be
 * left out? See eligible_time.h.
 */
static __always_inline bool perf_event_is_away(struct perf_event *event)
{
	struct perf_event_pmu_context *epc;

	if (!perf_event_wants_eligible_time(event))
		return false;

	epc = event->group_leader->pmu_ctx;
	if (event->cpu != -1 && event->cpu != epc->last_cpu)
		return true;

	return !epc->on_last_cpu && !(event->group_leader->group_caps & PERF_EV_CAP_SOFTWARE);
}

/**
 * __perf_update_times - work out an event's times, for any reader
 * @event: the event
 * @now: a time on the event's clock
 * @enabled: receives time_enabled as of @now
 * @running: receives time_running as of @now
 */
static __always_inline void
__perf_update_times(struct perf_event *event, u64 now, u64 *enabled, u64 *running)
{
	enum perf_event_state state = __perf_effective_state(event);
	u64 delta = now - event->tstamp;

	*enabled = event->total_time_enabled;
	if (state >= PERF_EVENT_STATE_ACTIVE ||
	    (state == PERF_EVENT_STATE_INACTIVE && !perf_event_is_away(event)))
		*enabled += delta;

	*running = event->total_time_running;
	if (state >= PERF_EVENT_STATE_ACTIVE) {
		u64 throttled = READ_ONCE(event->tstamp_throttled);

		if (unlikely(throttled))
			delta = max(min(throttled, now), event->tstamp) - event->tstamp;

		*running += delta;
	}
}

/**
 * perf_event_update_time - add the time since event->tstamp to the totals
 * @event: the event, with its context locked and that clock up to date
 */
static void perf_event_update_time(struct perf_event *event)
{
	u64 now = perf_event_time(event);

	if (now == event->tstamp)
		return;

	__perf_update_times(event, now, &event->total_time_enabled,
					&event->total_time_running);
	event->tstamp = now;
}

static void perf_event_update_sibling_time(struct perf_event *leader)
{
	struct perf_event *sibling;

	for_each_sibling_event(sibling, leader)
		perf_event_update_time(sibling);
}

/**
 * perf_event_set_state - change an event's state, keeping the rule above
 * @event: the event, with its context locked and that clock up to date
 * @state: the new state
 */
static __always_inline void
perf_event_set_state(struct perf_event *event, enum perf_event_state state)
{
	if (event->state == state && !event->lost_counter)
		return;

	perf_event_update_time(event);

	/* Scheduling, within a group that is enabled. */
	if (likely(state >= 0 && event->state >= 0 && event->group_leader->state >= 0)) {
		WRITE_ONCE(event->state, state);
		return;
	}

	/*
	 * If a group leader gets enabled/disabled all its siblings
	 * are affected too.
	 */
	perf_event_update_sibling_time(event);
	event->lost_counter = false;

	WRITE_ONCE(event->state, state);
	perf_group_changed(event);
}

/**
 * calc_timer_values - the lockless read, for samples, the user page and BPF
 * @event: the event; safe in NMI on its own CPU
 * @now: receives the reading of perf_clock() that the times go by
 * @enabled: receives time_enabled
 * @running: receives time_running
 */
static void calc_timer_values(struct perf_event *event,
				u64 *now,
				u64 *enabled,
				u64 *running)
{
	u64 ctx_time;

	*now = perf_clock();
	ctx_time = perf_event_time_now(event, *now);
	__perf_update_times(event, ctx_time, enabled, running);
}

#endif /* _KERNEL_EVENTS_TIMEKEEPING_H */
