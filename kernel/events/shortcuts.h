/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Shortcuts in scheduling. This file is a part of core.c.
 *
 * The rule: a shortcut leaves the same groups counting and waiting as
 * ctx_resched() would, or it is not taken. It only chooses which groups to
 * offer. merge_sched_in() alone decides whether one goes on, and ctx_resched()
 * alone knows the order of priority.
 *
 * See Documentation/core-api/perf_event_scheduling.rst.
 */
#ifndef _KERNEL_EVENTS_SHORTCUTS_H
#define _KERNEL_EVENTS_SHORTCUTS_H

/* Is it known which of @epc's flexible groups is the first that does not fit? */
static inline bool perf_pmu_ctx_is_blocked(struct perf_event_pmu_context *epc)
{
	return epc->rotate_necessary && this_cpc(epc->pmu)->blocked_epc == epc;
}

/* Would ctx_resched() take nothing off the PMU for a flexible group of @epc? */
static inline bool perf_pmu_ctx_is_lowest(struct perf_event_pmu_context *epc)
{
	return list_empty(&epc->flexible_active) &&
	       (epc->ctx->task || !this_cpc(epc->pmu)->task_epc);
}

/* visit_groups_merge() for a single group. Its PMU must be disabled. */
static inline int merge_one_group(struct perf_event *leader, struct merge_sched_data *msd)
{
	if (!(leader->group_caps & PERF_EV_CAP_SOFTWARE) &&
	    perf_pmu_is_absent(leader->pmu_ctx->pmu, smp_processor_id()))
		return 0;

	__link_epc(leader->pmu_ctx);
	return merge_sched_in(leader, msd);
}

/**
 * group_resched_alone - schedule a new or changed group, and no other
 * @leader: the group's leader, with its context locked and frozen
 *
 * A group that fits beside those that count changes nothing for them, and one
 * that is queued behind a group that does not fit waits with it. If it does
 * not fit itself, the full path may still make room: it can displace others, and
 * drivers such as arm_pmu choose better counters when they start afresh.
 *
 * Return: false if the caller has to use ctx_resched().
 */
static bool group_resched_alone(struct perf_event *leader)
{
	struct merge_sched_data msd = { .can_add_hw = 1, .on_trial = true };
	struct perf_event_pmu_context *epc = leader->pmu_ctx;
	struct perf_event_context *ctx = leader->ctx;
	struct pmu *pmu = epc->pmu;
	int err;

	lockdep_assert_held(&ctx->lock);

	if ((ctx->is_active & EVENT_ALL) != EVENT_ALL || leader->attr.exclusive)
		return false;

	if (!(leader->group_caps & PERF_EV_CAP_SOFTWARE)) {
		/* A pinned group also gets the first choice of counters. */
		if (leader->attr.pinned)
			return false;

		if (perf_pmu_ctx_is_blocked(epc)) {
			if (leader->group_index > this_cpc(pmu)->blocked_index) {
				msd.can_add_hw = 0;
				msd.on_trial = false;
			}
		} else if (perf_pmu_is_contended(pmu)) {
			/* Those that wait may fit by now, and come first. */
			return false;
		} else if (perf_pmu_ctx_is_lowest(epc)) {
			msd.on_trial = false;
		}
	}

	perf_pmu_ctx_arrive(epc);

	perf_pmu_disable(pmu);
	group_sched_out(leader, ctx);
	err = merge_one_group(leader, &msd);
	perf_pmu_enable(pmu);

	return !err;
}

/**
 * task_ctx_displaces - must the CPU's flexible groups make way for a task?
 * @ctx: the context of the task that is being switched in
 *
 * Return: true if it has a pinned group for a hardware PMU that they want too.
 */
static bool task_ctx_displaces(struct perf_event_context *ctx)
{
	struct perf_event_groups *pinned = &ctx->pinned_groups;
	struct perf_event_pmu_context *epc, *cpu_epc;

	if (!(group_subtree_needs(pinned->tree.rb_node) & GROUP_ENABLED))
		return false;

	for_each_epc(epc, ctx, NULL, 0) {
		struct pmu *pmu = epc->pmu;

		cpu_epc = &this_cpc(pmu)->epc;
		if (pmu->task_ctx_nr == perf_sw_context ||
		    (list_empty(&cpu_epc->flexible_active) && !cpu_epc->rotate_necessary &&
		     !perf_pmu_has_views(pmu)))
			continue;

		if (perf_event_groups_first(pinned, -1, pmu, NULL, GROUP_ENABLED) ||
		    perf_event_groups_first(pinned, smp_processor_id(), pmu, NULL, GROUP_ENABLED))
			return true;
	}

	return false;
}

#ifdef CONFIG_CGROUP_PERF

/* Put one cgroup's groups on, or take them off. */
static __always_inline void cgroup_sched_groups(struct perf_event_groups *groups, struct pmu *pmu,
						struct cgroup *cgroup, struct merge_sched_data *on)
{
	struct perf_event *leader;

	if (!(group_subtree_needs(groups->tree.rb_node) & GROUP_ENABLED))
		return;

	for (leader = perf_event_groups_first(groups, smp_processor_id(), pmu, cgroup,
					      GROUP_ENABLED);
	     leader; leader = perf_event_groups_next(leader, pmu, GROUP_ENABLED)) {
		/* A view is on already, and stays on. */
		if (on && leader->state != PERF_EVENT_STATE_ACTIVE)
			merge_one_group(leader, on);
		else if (!on && !leader->view)
			group_sched_out(leader, leader->ctx);
	}
}

/* The same for @cgrp and its ancestors below @common. */
static void cgroup_sched_branch(struct perf_event_pmu_context *epc, struct perf_cgroup *cgrp,
				struct cgroup_subsys_state *common, struct merge_sched_data *on)
{
	struct cgroup_subsys_state *css = &cgrp->css;
	struct perf_event_context *ctx = epc->ctx;

	for (; css != common; css = css->parent) {
		if (perf_cgroup_has_only_views(perf_cgroup_info(css)))
			continue;

		cgroup_sched_groups(&ctx->pinned_groups, epc->pmu, css->cgroup, on);
		cgroup_sched_groups(&ctx->flexible_groups, epc->pmu, css->cgroup, on);
	}
}

/* Switch only the groups that differ between two cgroups. */
static void perf_cgroup_exchange(struct perf_event_pmu_context *epc, struct perf_cgroup *from,
				 struct perf_cgroup *to, struct cgroup_subsys_state *common)
{
	struct merge_sched_data msd = { .can_add_hw = 1 };

	perf_pmu_disable(epc->pmu);
	cgroup_sched_branch(epc, from, common, NULL);
	cgroup_sched_branch(epc, to, common, &msd);
	perf_pmu_enable(epc->pmu);
}

/* After ctx_resched(): would any order of scheduling have had the same outcome? */
static bool perf_pmu_ctx_all_fit(struct perf_event_pmu_context *epc)
{
	struct perf_event *leader;

	if (perf_pmu_is_contended(epc->pmu) || this_cpc(epc->pmu)->exclusive ||
	    is_guest_mediated_pmu_loaded())
		return false;

	/* A pinned group has to choose its counters before the flexible ones. */
	list_for_each_entry(leader, &epc->pinned_active, active_list) {
		if (is_cgroup_event(leader))
			return false;
	}

	return true;
}

/**
 * perf_cgroup_resched - make a cgroup this CPU's current one
 * @cpuctx: this CPU's context, locked and frozen, with its task's locked too
 * @to: the cgroup
 *
 * The order of priority does not matter where everything fits. There is no trying
 * that out: once its transaction is committed, x86 cannot take an event back before
 * it has counted. So a hardware PMU is rescheduled in full until that has shown
 * that everything fits, and again after each change to the CPU's events.
 */
static void perf_cgroup_resched(struct perf_cpu_context *cpuctx, struct perf_cgroup *to)
{
	struct perf_cgroup_info *info = perf_cgroup_info(&to->css);
	bool fitted = info->fitted_at == cpuctx->ctx.generation;
	struct perf_cgroup *from = cpuctx->cgrp;
	struct perf_event_pmu_context *epc;
	struct cgroup_subsys_state *common;
	bool fits = true;

	if (perf_views_switch(cpuctx, to, fitted, &common))
		return;

	/*
	 * Finish one PMU before the next. Scheduling can disable its last
	 * cgroup event, after which for_each_epc() would pass it over.
	 */
	for_each_epc(epc, &cpuctx->ctx, NULL, EVENT_CGROUP) {
		struct pmu *pmu = epc->pmu;
		struct perf_event_context *task_ctx = competing_task_ctx(pmu);

		if ((fitted || pmu->task_ctx_nr == perf_sw_context) &&
		    !task_ctx && !perf_pmu_is_contended(pmu)) {
			perf_cgroup_exchange(epc, from, to, common);

			/* arm_pmu never moves an event, so the order can still matter. */
			if (!perf_pmu_is_contended(pmu))
				continue;
			fits = false;
		}

		ctx_resched(cpuctx, task_ctx, pmu, EVENT_ALL | EVENT_CPU);
		fits &= perf_pmu_ctx_all_fit(epc);
	}

	info->fitted_at = fits ? cpuctx->ctx.generation : 0;
}

#endif /* CONFIG_CGROUP_PERF */

#endif /* _KERNEL_EVENTS_SHORTCUTS_H */
