/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Cgroup counts as clocks. This file is a part of core.c.
 *
 * A cgroup's clock is an offset from the CPU's, which stops with the cgroup; see
 * cgroup_clock.h. Its counts can be made from the CPU's counters in the same way.
 * So while counters are to spare, a cgroup's groups that may share are not taken off
 * when it stops. They become views: ACTIVE on a clock that stands still, and on none
 * of the lists that scheduling walks. Their counters run on, and from then on a
 * switch only reads those and moves the cgroup's offsets:
 *
 *   counter->value --> views->count[i] --> + view_offset = a view's count
 *    (of the CPU)      (of the cgroup)
 *
 * The rule: views stand in for scheduling only while that would put all of them on,
 * and take nothing off for them. So perf_views_end() comes before any change to the
 * CPU's events and any rescheduling of them, and as soon as a group is refused.
 *
 * That costs nothing for each cgroup. It frees the counters and starts a new epoch.
 * A stopped cgroup's views of an older one still have the right counts and times, and
 * are taken off before it next runs. All of this is under the CPU context's lock.
 */
#ifndef _KERNEL_EVENTS_CGROUP_VIEWS_H
#define _KERNEL_EVENTS_CGROUP_VIEWS_H

#ifdef CONFIG_CGROUP_PERF

/* event->view is one more than its counter's index, or this for cpu-clock and task-clock. */
#define PERF_VIEW_OF_TIME	U8_MAX

/*
 * Views cost something to begin and to end, so they wait for some switches: after a
 * change, as more are likely to come, and for longer after earlier ones have ended.
 */
#define PERF_VIEWS_SHORT_PAUSE	4
#define PERF_VIEWS_LONG_PAUSE	16

/* Of one cgroup on one CPU. */
struct perf_cgroup_views {
	/* The leaders, by their active_list. */
	struct list_head		groups;
	u64				epoch;
	/* How often the cgroup has started since its groups became views. */
	u64				turns;
	/* In this epoch, the cgroup has no other group to schedule. */
	bool				complete;
	unsigned long			counters;
	struct perf_cgroup_clock	count[PERF_NR_COUNTERS];
};

struct perf_cpu_views {
	u64				epoch;
	/* This epoch has views. */
	bool				exist;
	int				pause;
	/* For each counter, the one view that is its owner or a follower, and so keeps it. */
	struct perf_event		*keeper[PERF_NR_COUNTERS];
};

static DEFINE_PER_CPU(struct perf_cpu_views, perf_cpu_views) = { .epoch = 1 };

/* For views that have no counter, or no longer. Its value is always 0. */
static struct perf_counter perf_no_counter;

/* For a new event. If there is no memory, its cgroup is scheduled as ever. */
static void perf_event_init_views(struct perf_event *event)
{
	struct perf_cgroup_views *views;
	struct perf_cgroup_info *info;

	if (!is_cgroup_event(event) || !(event->event_caps & PERF_EV_CAP_SHARE))
		return;

	info = perf_event_cgroup_info(event);
	if (READ_ONCE(info->views))
		return;

	views = kzalloc_node(sizeof(*views), GFP_KERNEL, cpu_to_node(event->cpu));
	if (!views)
		return;

	INIT_LIST_HEAD(&views->groups);
	if (cmpxchg(&info->views, NULL, views))
		kfree(views);
}

static void perf_cgroup_free_views(struct perf_cgroup *cgrp)
{
	int cpu;

	for_each_possible_cpu(cpu)
		kfree(per_cpu_ptr(cgrp->info, cpu)->views);
}

/*
 * Reading
 */

/* Nothing of such a view changes, so it is read like an INACTIVE event. */
static __always_inline bool perf_event_is_stopped_view(struct perf_event *event)
{
	return unlikely(READ_ONCE(event->view)) &&
	       !READ_ONCE(perf_event_cgroup_info(event)->active);
}

/* The turns that a view has had without being scheduled. */
static inline u64 perf_view_turns(struct perf_event *event)
{
	return event->view ? perf_event_cgroup_info(event)->views->turns : 0;
}

/* NMI-safe, like perf_cgroup_time(). */
static u64 perf_view_count(struct perf_event *event)
{
	struct perf_cgroup_info *info = perf_event_cgroup_info(event);
	u64 count = READ_ONCE(event->view_offset), enabled, running;
	struct perf_cgroup_clock *clock;

	if (event->view == PERF_VIEW_OF_TIME) {
		__perf_update_times(event, perf_event_time_now(event, ctx_clock(event->ctx)),
				    &enabled, &running);
		return count + running;
	}

	clock = &info->views->count[event->view - 1];
	if (!READ_ONCE(info->active))
		return count + READ_ONCE(clock->stopped_at);

	return count + local64_read(&event->counter->value) + READ_ONCE(clock->offset);
}

/*
 * From views to ordinary groups
 */

/* If its cgroup is stopped, @event is about to go off, and the PMUs are disabled. */
static void perf_view_to_event(struct perf_event *event, struct perf_cgroup_info *info)
{
	struct perf_cpu_views *cpu_views = this_cpu_ptr(&perf_cpu_views);
	struct perf_counter *counter = event->counter;
	u64 offset = event->view_offset;
	int i = event->view - 1;

	event->turns += info->views->turns;

	/* The register and the period have other cgroups' counts, which rdpmc would show. */
	if (counter->owner == event && !is_software_event(event)) {
		event->pmu->stop(event, PERF_EF_UPDATE);
		local64_set(&event->hw.period_left, 0);
		event->pmu->start(event, PERF_EF_RELOAD);
	}

	if (event->view == PERF_VIEW_OF_TIME) {
		local64_set(&event->count, offset + local64_read(&event->hw.prev_count));
		barrier();
		WRITE_ONCE(event->counter, NULL);
	} else if (info->active) {
		event->share_offset = offset + info->views->count[i].offset;
		if (list_empty(&event->share_entry))
			list_add_tail(&event->share_entry, &counter->followers);
	} else {
		if (list_empty(&event->share_entry))
			WRITE_ONCE(event->counter, &perf_no_counter);
		event->share_offset = offset + info->views->count[i].stopped_at -
				      perf_counter_update(event->counter);
	}

	if (i < PERF_NR_COUNTERS && cpu_views->keeper[i] == event)
		cpu_views->keeper[i] = NULL;

	barrier();
	WRITE_ONCE(event->view, 0);
}

/* A cgroup's views become what scheduling would have made them: on if it runs, or else off. */
static void perf_cgroup_drop_views(struct perf_event_context *ctx, struct perf_cgroup_info *info)
{
	struct perf_cgroup_views *views = info->views;
	struct perf_event *leader, *next, *sibling;

	if (!views || list_empty(&views->groups))
		return;

	perf_ctx_disable(ctx, EVENT_CGROUP);
	list_for_each_entry_safe_reverse(leader, next, &views->groups, active_list) {
		perf_view_to_event(leader, info);
		for_each_sibling_event(sibling, leader) {
			if (sibling->view)
				perf_view_to_event(sibling, info);
		}

		if (info->active)
			list_move(&leader->active_list, get_event_list(leader));
		else
			group_sched_out(leader, ctx);
	}
	perf_ctx_enable(ctx, EVENT_CGROUP);

	views->counters = 0;
}

static noinline void __perf_views_end(struct perf_cpu_context *cpuctx)
{
	struct perf_cpu_views *cpu_views = this_cpu_ptr(&perf_cpu_views);
	struct perf_event_context *ctx = &cpuctx->ctx;
	struct cgroup_subsys_state *css;
	int i;

	cpu_views->exist = false;
	cpu_views->pause = PERF_VIEWS_LONG_PAUSE;

	/* The cgroups that run come first, so that their counters stay. */
	perf_ctx_disable(ctx, EVENT_CGROUP);
	for (css = &cpuctx->cgrp->css; css; css = css->parent)
		perf_cgroup_drop_views(ctx, perf_cgroup_info(css));

	for_each_set_bit(i, this_cpu_ptr(&perf_counters.used), PERF_NR_COUNTERS) {
		if (cpu_views->keeper[i])
			perf_cgroup_drop_views(ctx, perf_event_cgroup_info(cpu_views->keeper[i]));
	}
	perf_ctx_enable(ctx, EVENT_CGROUP);
}

/**
 * perf_views_end - leave this CPU's counters and lists as scheduling would have
 * @cpuctx: this CPU's context, locked
 */
static __always_inline void perf_views_end(struct perf_cpu_context *cpuctx)
{
	lockdep_assert_held(&cpuctx->ctx.lock);

	__this_cpu_inc(perf_cpu_views.epoch);
	__this_cpu_write(perf_cpu_views.pause, PERF_VIEWS_SHORT_PAUSE);
	if (__this_cpu_read(perf_cpu_views.exist))
		__perf_views_end(cpuctx);
}

/* Could views hold counters of @pmu on this CPU? */
static inline bool perf_pmu_has_views(struct pmu *pmu)
{
	return __this_cpu_read(perf_cpu_views.exist) && this_cpc(pmu)->epc.nr_cgroups;
}

/**
 * perf_views_yield - end the views, if they could be in the way of scheduling
 * @pmu: has refused a group, or the CPU's groups are about to be taken off it
 *
 * Return: true if there were any.
 */
static inline bool perf_views_yield(struct pmu *pmu)
{
	if (likely(!perf_pmu_has_views(pmu)))
		return false;

	perf_views_end(this_cpu_ptr(&perf_cpu_context));

	return true;
}

/**
 * perf_views_before_change - call before an event is added, changed or removed
 * @cpuctx: this CPU's context, locked
 * @event: an event in that context
 */
static __always_inline void perf_views_before_change(struct perf_cpu_context *cpuctx,
						     struct perf_event *event)
{
	perf_views_end(cpuctx);
	if (event->group_leader->view)
		perf_cgroup_drop_views(event->ctx, perf_event_cgroup_info(event->group_leader));
}

/* An offline CPU's events are changed from other CPUs, which could not take a view off. */
static inline void perf_views_offline(struct perf_cpu_context *cpuctx)
{
	struct perf_event *event;

	perf_views_end(cpuctx);
	list_for_each_entry(event, &cpuctx->ctx.event_list, event_entry) {
		if (event->view)
			perf_cgroup_drop_views(event->ctx, perf_event_cgroup_info(event));
	}
}

/*
 * From ordinary groups to views
 */

/* Equal software events each count for themselves, until they become views. */
static void perf_swevent_follow(struct perf_event *event)
{
	struct perf_counter *counter = perf_counter_find(event);

	if (!counter || counter->owner == event)
		return;

	perf_event_del(event, this_cpc(event->pmu));
	perf_counter_follow(counter, event);
}

static bool perf_event_can_be_view(struct perf_event *event)
{
	if (event->state != PERF_EVENT_STATE_ACTIVE)
		return true;

	/* A CPU's event may join a cgroup's group. And the tick would not unthrottle a view. */
	if (!is_cgroup_event(event) || event->hw.interrupts == MAX_INTERRUPTS)
		return false;

	if (is_clock_event(event))
		return true;

	/* It is on no list if it went on while its group could not share. */
	if (list_empty(&event->share_entry))
		return false;

	if (is_software_event(event) && !event->counter)
		perf_swevent_follow(event);

	return perf_counter_get(event);
}

static bool perf_group_can_be_view(struct perf_event *leader)
{
	struct perf_event *sibling;

	if (leader->state != PERF_EVENT_STATE_ACTIVE || !(leader->group_needs & GROUP_SHARES) ||
	    !perf_event_can_be_view(leader))
		return false;

	for_each_sibling_event(sibling, leader) {
		if (!perf_event_can_be_view(sibling))
			return false;
	}

	return true;
}

/* @event's cgroup still runs. */
static void perf_event_to_view(struct perf_event *event, struct perf_cgroup_views *views)
{
	struct perf_counter *counter = event->counter;
	struct perf_event **keeper;
	int i;

	if (is_clock_event(event)) {
		u64 count;

		/* The count may be behind the running time, and an NMI may catch it up. */
		do {
			count = local64_read(&event->count);
			event->view_offset = count - local64_read(&event->hw.prev_count);
		} while (count != local64_read(&event->count));

		WRITE_ONCE(event->view, PERF_VIEW_OF_TIME);
		barrier();
		WRITE_ONCE(event->counter, &perf_no_counter);
		return;
	}

	i = counter - this_cpu_ptr(perf_counters.counter);
	__set_bit(i, &views->counters);
	views->count[i].offset = 0;
	event->view_offset = event->share_offset;
	barrier();
	WRITE_ONCE(event->view, i + 1);

	keeper = this_cpu_ptr(&perf_cpu_views.keeper[i]);
	if (*keeper && counter->owner != event) {
		list_del_init(&event->share_entry);
		return;
	}

	if (*keeper)
		list_del_init(&(*keeper)->share_entry);
	*keeper = event;
}

static void perf_groups_to_views(struct perf_event_groups *groups, struct pmu *pmu,
				 struct cgroup *cgroup, struct perf_cgroup_views *views)
{
	struct perf_event *leader, *sibling;

	for (leader = perf_event_groups_first(groups, smp_processor_id(), pmu, cgroup,
					      GROUP_ENABLED);
	     leader; leader = perf_event_groups_next(leader, pmu, GROUP_ENABLED)) {
		if (!perf_group_can_be_view(leader)) {
			views->complete = false;
			continue;
		}

		perf_event_to_view(leader, views);
		for_each_sibling_event(sibling, leader) {
			if (sibling->state == PERF_EVENT_STATE_ACTIVE)
				perf_event_to_view(sibling, views);
		}

		list_move_tail(&leader->active_list, &views->groups);
		__this_cpu_write(perf_cpu_views.exist, true);
	}
}

static bool perf_views_may_begin(struct perf_event_context *ctx)
{
	struct perf_event_pmu_context *epc;

	if (__this_cpu_read(perf_cpu_views.pause)) {
		__this_cpu_dec(perf_cpu_views.pause);
		return false;
	}

	for_each_epc(epc, ctx, NULL, EVENT_CGROUP) {
		if (perf_pmu_is_contended(epc->pmu) || competing_task_ctx(epc->pmu))
			return false;
	}

	return true;
}

/* Once in an epoch, for a cgroup that is about to stop. */
static noinline void perf_cgroup_make_views(struct perf_event_context *ctx,
					    struct cgroup_subsys_state *css)
{
	struct perf_cgroup_views *views = perf_cgroup_info(css)->views;
	struct perf_event_pmu_context *epc;

	if (!perf_views_may_begin(ctx))
		return;

	views->epoch = __this_cpu_read(perf_cpu_views.epoch);
	views->turns = 0;
	views->complete = true;

	for_each_epc(epc, ctx, NULL, EVENT_CGROUP) {
		perf_groups_to_views(&ctx->pinned_groups, epc->pmu, css->cgroup, views);
		perf_groups_to_views(&ctx->flexible_groups, epc->pmu, css->cgroup, views);
	}
}

/*
 * The switch
 */

/* Is there nothing to schedule when this cgroup starts or stops? */
static inline bool perf_cgroup_has_only_views(struct perf_cgroup_info *info)
{
	struct perf_cgroup_views *views = info->views;

	return !info->nr_enabled ||
	       (views && views->complete && views->epoch == __this_cpu_read(perf_cpu_views.epoch));
}

/* Start or stop a cgroup's counts. @read has the counters that this switch has read. */
static __always_inline void perf_views_toggle(struct perf_cgroup_views *views, bool start,
					      unsigned long *read)
{
	struct perf_counter *counters = this_cpu_ptr(perf_counters.counter);
	unsigned long todo;

	for (todo = views->counters & ~*read; todo; todo &= todo - 1)
		perf_counter_update(&counters[__ffs(todo)]);
	*read |= views->counters;

	for (todo = views->counters; todo; todo &= todo - 1) {
		struct perf_cgroup_clock *clock = &views->count[__ffs(todo)];
		u64 value = local64_read(&counters[__ffs(todo)].value);

		if (start)
			WRITE_ONCE(clock->offset, clock->stopped_at - value);
		else
			WRITE_ONCE(clock->stopped_at, value + clock->offset);
	}
}

/**
 * perf_views_switch - perf_cgroup_set_current(), with the views of the cgroups that differ
 * @cpuctx: this CPU's context, locked and frozen
 * @to: the new cgroup
 * @fitted: all groups are known to fit with @to
 * @common: receives the nearest ancestor of @to that was running already
 *
 * Return: true if those cgroups have no other groups, so that the switch is complete.
 */
static __always_inline bool perf_views_switch(struct perf_cpu_context *cpuctx,
					      struct perf_cgroup *to, bool fitted,
					      struct cgroup_subsys_state **common)
{
	u64 epoch = __this_cpu_read(perf_cpu_views.epoch);
	struct cgroup_subsys_state *css, *shared;
	struct perf_cgroup_info *info;
	bool to_done = true, done = true;
	unsigned long read = 0;

	/* No NMI may see more of a counter than the cgroup that stops will get. */
	__this_cpu_write(perf_counters.frozen, true);
	barrier();

	for (css = &to->css; css && !(info = perf_cgroup_info(css))->active; css = css->parent) {
		to_done &= perf_cgroup_has_only_views(info);
		if (!info->views)
			continue;

		if (info->views->epoch == epoch) {
			perf_views_toggle(info->views, true, &read);
			info->views->turns++;
		} else if (unlikely(!list_empty(&info->views->groups))) {
			perf_cgroup_drop_views(&cpuctx->ctx, info);
		}
	}
	shared = css;

	for (css = &cpuctx->cgrp->css; css != shared; css = css->parent) {
		info = perf_cgroup_info(css);
		if (info->views) {
			/* Without either, a rescheduling is coming that would end the views. */
			if (info->views->epoch != epoch && (to_done || fitted) && info->nr_enabled)
				perf_cgroup_make_views(&cpuctx->ctx, css);
			perf_views_toggle(info->views, false, &read);
		}
		done &= perf_cgroup_has_only_views(info);
	}

	*common = perf_cgroup_set_current(cpuctx, to);

	barrier();
	__this_cpu_write(perf_counters.frozen, false);

	return to_done && done;
}

#else /* !CONFIG_CGROUP_PERF */

static inline void perf_event_init_views(struct perf_event *event)
{
}

static inline bool perf_event_is_stopped_view(struct perf_event *event)
{
	return false;
}

static inline u64 perf_view_turns(struct perf_event *event)
{
	return 0;
}

static inline u64 perf_view_count(struct perf_event *event)
{
	return 0;
}

static inline bool perf_pmu_has_views(struct pmu *pmu)
{
	return false;
}

static inline bool perf_views_yield(struct pmu *pmu)
{
	return false;
}

static inline void perf_views_before_change(struct perf_cpu_context *cpuctx,
					    struct perf_event *event)
{
}

static inline void perf_views_offline(struct perf_cpu_context *cpuctx)
{
}

#endif /* CONFIG_CGROUP_PERF */

#endif /* _KERNEL_EVENTS_CGROUP_VIEWS_H */
