/* SPDX-License-Identifier: GPL-2.0 */
/*
 * CONFIG_DEBUG_PERF_TIME: what has to hold for a context whenever it is unlocked.
 * This file is a part of core.c.
 */
#ifndef _KERNEL_EVENTS_TIME_DEBUG_H
#define _KERNEL_EVENTS_TIME_DEBUG_H

static void perf_event_check_times(struct perf_event *event)
{
	WARN_ON_ONCE(event->total_time_running > event->total_time_enabled);
	WARN_ON_ONCE((s64)(perf_event_time(event) - event->tstamp) < 0);
	WARN_ON_ONCE(event->lost_counter && event->state > PERF_EVENT_STATE_OFF);

	if (event->state != PERF_EVENT_STATE_ACTIVE) {
		WARN_ON_ONCE(READ_ONCE(event->tstamp_throttled));
		return;
	}

	/* Whatever counts must gain time_running. */
	WARN_ON_ONCE(!(event->ctx->is_active & EVENT_TIME));
	WARN_ON_ONCE(event->group_leader->state != PERF_EVENT_STATE_ACTIVE);
#ifdef CONFIG_CGROUP_PERF
	WARN_ON_ONCE(event->cgrp && !event->view && !perf_event_cgroup_info(event)->active);
#endif
}

/* On the event's CPU, a counter has an owner that the driver counts for. */
static void perf_event_check_sharing(struct perf_event *event)
{
	struct perf_counter *counter = event->counter;

	if (event->state != PERF_EVENT_STATE_ACTIVE) {
		WARN_ON_ONCE(counter || event->view || !list_empty(&event->share_entry));
		return;
	}

	WARN_ON_ONCE(!event->view != !event->group_leader->view);
	WARN_ON_ONCE(event->view && READ_ONCE(event->tstamp_throttled));

	if (!counter || event->oncpu != smp_processor_id())
		return;

	/* A view of a past epoch, or of a clock, has no counter. */
	if (event->view && (perf_event_is_stopped_view(event) || !event->share_key))
		return;

	if (WARN_ON_ONCE(!counter->owner || (!event->view && list_empty(&event->share_entry))))
		return;

	WARN_ON_ONCE(counter->owner->counter != counter || counter->owner->oncpu != event->oncpu);
	WARN_ON_ONCE(!perf_attr_equal(&counter->owner->attr, &event->attr));
	WARN_ON_ONCE(READ_ONCE(event->tstamp_throttled));
}

/* Is @ctx scheduled on this CPU, with the PMUs at its disposal? */
static bool perf_ctx_runs_here(struct perf_event_context *ctx)
{
	struct perf_cpu_context *cpuctx = this_cpu_ptr(&perf_cpu_context);

	return cpuctx->online && (ctx == &cpuctx->ctx || ctx == cpuctx->task_ctx) &&
	       (ctx->is_active & EVENT_TIME) && !ctx_in_guest(ctx);
}

/* A group that could count here either does, or has a rotation coming. */
static void perf_group_check_turn(struct perf_event *leader)
{
	bool is_software = leader->group_caps & PERF_EV_CAP_SOFTWARE;
	struct perf_event_pmu_context *epc = leader->pmu_ctx;
	struct pmu *pmu = epc->pmu;

	if (leader->state != PERF_EVENT_STATE_INACTIVE || !event_filter_match(leader) ||
	    (!is_software && perf_pmu_is_absent(pmu, smp_processor_id())))
		return;

	WARN_ON_ONCE(!epc->rotate_necessary || !this_cpc(pmu)->hrtimer_active);
	WARN_ON_ONCE(perf_pmu_ctx_is_blocked(epc) && perf_pmu_has_views(pmu));
	WARN_ON_ONCE(epc->ctx->task && this_cpc(pmu)->task_epc != epc);
}

/* The hint must name a group that waits, with no hardware group added behind it. */
static void perf_group_check_blocked(struct perf_event *leader)
{
	struct perf_event_pmu_context *epc = leader->pmu_ctx;
	u64 blocked = this_cpc(epc->pmu)->blocked_index;

	if (!perf_pmu_ctx_is_blocked(epc) || leader->attr.pinned)
		return;

	/* A software leader may have gone on before it got a disabled hardware sibling. */
	if (leader->group_index == blocked)
		WARN_ON_ONCE(leader->state != PERF_EVENT_STATE_INACTIVE);
	else if (leader->group_index > blocked && !is_software_event(leader))
		WARN_ON_ONCE(leader->state == PERF_EVENT_STATE_ACTIVE && !leader->counter);
}

static void perf_group_check_needs(struct perf_event *leader)
{
	struct rb_node *node = &leader->group_node;

	WARN_ON_ONCE(leader->group_needs != group_needs(leader));
	WARN_ON_ONCE(leader->subtree_needs != (leader->group_needs |
					       group_subtree_needs(node->rb_left) |
					       group_subtree_needs(node->rb_right)));
}

/**
 * __perf_ctx_check - warn if a context breaks a rule
 * @ctx: the context, about to be unlocked
 */
static void __perf_ctx_check(struct perf_event_context *ctx)
{
	bool here = perf_ctx_runs_here(ctx);
	struct perf_event *event;
	int nr_cgroups = 0;

	list_for_each_entry(event, &ctx->event_list, event_entry) {
		perf_event_check_times(event);
		perf_event_check_sharing(event);
		nr_cgroups += is_cgroup_event(event) && perf_event_is_enabled(event);

		if (event->group_leader != event)
			continue;

		perf_group_check_needs(event);
		if (here) {
			perf_group_check_turn(event);
			perf_group_check_blocked(event);
		}
	}

#ifdef CONFIG_CGROUP_PERF
	WARN_ON_ONCE(nr_cgroups != ctx->nr_cgroups);
#endif
}

#endif /* _KERNEL_EVENTS_TIME_DEBUG_H */
