/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How an event has fared, for /proc/PID/fdinfo. This file is a part of core.c.
 *
 * The rule: these lines are for whoever may read() the event. They speak of the
 * event, its group and its children, and never identify anybody else's.
 */
#ifndef _KERNEL_EVENTS_FDINFO_H
#define _KERNEL_EVENTS_FDINFO_H

/* Of an event and its children together. */
struct perf_status {
	struct perf_read_sum sum;
	enum perf_event_state state;
	bool shared;
	u64 turns;
	enum perf_stall stall;
};

static const char * const perf_stall_names[] = {
	[PERF_STALL_NONE]		= "none",
	[PERF_STALL_DISABLED]		= "disabled",
	[PERF_STALL_LEADER_OFF]		= "leader-off",
	[PERF_STALL_IDLE]		= "idle",
	[PERF_STALL_WRONG_CPU]		= "wrong-cpu",
	[PERF_STALL_WRONG_CORE_TYPE]	= "wrong-core-type",
	[PERF_STALL_REMOVED_ON_EXEC]	= "removed-on-exec",
	[PERF_STALL_CPU_OFFLINE]	= "cpu-offline",
	[PERF_STALL_THROTTLED]		= "throttled",
	[PERF_STALL_MULTIPLEXED]	= "multiplexed",
	[PERF_STALL_CPU_WIDE]		= "cpu-wide",
	[PERF_STALL_EXCLUSIVE]		= "exclusive",
	[PERF_STALL_PINNED]		= "pinned",
	[PERF_STALL_BUSY]		= "busy",
	[PERF_STALL_TOO_BIG]		= "too-big",
	[PERF_STALL_PRIVILEGED_EXEC]	= "privileged-exec",
};

/* Does another event use @event's hardware counter too? Its CPU may be changing that. */
static bool perf_event_is_sharing(struct perf_event *event)
{
	struct perf_counter *counter = READ_ONCE(event->counter);

	return counter && !is_software_event(event) &&
	       (READ_ONCE(counter->owner) != event || !list_empty(&counter->followers));
}

/* No count is shown, so the event's CPU is not interrupted and its PMU is not read. */
static void perf_status_add(struct perf_event *event, struct perf_status *status)
{
	guard(raw_spinlock_irq)(&event->ctx->lock);
	ctx_time_update(event->ctx);

	if (perf_event_is_stopped_view(event)) {
		status->state = PERF_EVENT_STATE_INACTIVE;
	} else {
		status->state = max(status->state, event->state);
		status->shared |= perf_event_is_sharing(event);
	}
	status->turns += event->turns + event->child_turns + perf_view_turns(event);
	status->stall = max3(status->stall, perf_event_stall(event), event->child_stall);

	__perf_read_add(event, &status->sum);
}

/* That one task of a family slept, or kept away, is no reason if the others have counted. */
static bool perf_status_is_whole(struct perf_status *status)
{
	if (!status->turns)
		return false;

	if (status->sum.running < status->sum.enabled)
		return status->stall <= PERF_STALL_IDLE;

	return status->stall <= PERF_STALL_WRONG_CORE_TYPE;
}

/* Was @event or a child in a group when that was @refused; or else, is one enabled? */
static bool perf_member_takes_part(struct perf_event *event, bool refused)
{
	struct perf_event *child;

	if (refused ? event->in_refused_group : perf_event_is_enabled(event))
		return true;

	guard(mutex)(&event->child_mutex);
	list_for_each_entry(child, &event->child_list, child_list) {
		if (refused ? child->in_refused_group : perf_event_is_enabled(child))
			return true;
	}

	return false;
}

/*
 * Would a group that got no counters, because of @stall, not fit an empty PMU either?
 * Drivers check that at each open, but leave out the members that are disabled then.
 */
static bool perf_group_is_too_big(struct perf_event *leader, enum perf_stall stall)
{
	struct perf_event *sibling;
	struct pmu *pmu;
	bool refused;
	int n = 0;

	if (!leader->nr_siblings || leader->state <= PERF_EVENT_STATE_REVOKED)
		return false;

	pmu = leader->pmu_ctx->pmu;
	if (!pmu->events_fit)
		return stall == PERF_STALL_BUSY;

	struct perf_event **members __free(kfree) =
		kmalloc_objs(*members, leader->nr_siblings + 1);
	if (!members)
		return false;

	if (leader->pmu == pmu)
		members[n++] = leader;

	refused = perf_member_takes_part(leader, true);
	for_each_sibling_event(sibling, leader) {
		if (sibling->pmu == pmu && perf_member_takes_part(sibling, refused))
			members[n++] = sibling;
	}

	return n > 1 && !pmu->events_fit(pmu, members, n);
}

static struct perf_status perf_event_status(struct perf_event *event)
{
	struct perf_status status = { .state = PERF_EVENT_STATE_DEAD };
	struct perf_event_context *ctx = perf_event_ctx_lock(event);
	struct perf_event *child;

	scoped_guard(mutex, &event->child_mutex) {
		perf_status_add(event, &status);
		list_for_each_entry(child, &event->child_list, child_list)
			perf_status_add(child, &status);
	}

	if (perf_status_is_whole(&status)) {
		guard(raw_spinlock_irq)(&ctx->lock);

		/* An event that waits for an exec is off, but has children that count. */
		if (event->state <= PERF_EVENT_STATE_EXIT || event->attr.enable_on_exec ||
		    event->group_leader->attr.enable_on_exec)
			status.stall = PERF_STALL_NONE;
		else
			status.stall = perf_stall_off(event);
	}

	if (perf_stall_is_refusal(status.stall) &&
	    perf_group_is_too_big(event->group_leader, status.stall))
		status.stall = PERF_STALL_TOO_BIG;

	/* This is when read() gives end-of-file, whatever the children do. */
	if (READ_ONCE(event->state) == PERF_EVENT_STATE_ERROR)
		status.state = PERF_EVENT_STATE_ERROR;

	perf_event_ctx_unlock(event, ctx);

	return status;
}

static const char *perf_state_name(enum perf_event_state state)
{
	switch (state) {
	case PERF_EVENT_STATE_ACTIVE:
		return "active";
	case PERF_EVENT_STATE_INACTIVE:
		return "inactive";
	case PERF_EVENT_STATE_OFF:
		return "off";
	case PERF_EVENT_STATE_ERROR:
		return "error";
	case PERF_EVENT_STATE_EXIT:
		return "exited";
	default:
		return "revoked";
	}
}

static const char *perf_scope_name(struct perf_event *event)
{
	if (event->attach_state & PERF_ATTACH_TASK)
		return "task";

	return is_cgroup_event(event) ? "cgroup" : "cpu";
}

static void perf_show_status(struct seq_file *m, struct perf_event *event)
{
	struct perf_status status;

	/* The reader need not be the process that has the file. */
	if (security_perf_event_read(event))
		return;

	status = perf_event_status(event);

	seq_printf(m, "state:\t%s\n", perf_state_name(status.state));
	seq_printf(m, "scope:\t%s\n", perf_scope_name(event));
	seq_printf(m, "cpu:\t%d\n", READ_ONCE(event->cpu));
	seq_printf(m, "time_enabled:\t%llu\n", status.sum.enabled);
	seq_printf(m, "time_running:\t%llu\n", status.sum.running);
	seq_printf(m, "turns:\t%llu\n", status.turns);
	seq_printf(m, "shared:\t%d\n", status.shared);
	seq_printf(m, "reason:\t%s\n", perf_stall_names[status.stall]);

	guard(mutex)(&event->mmap_mutex);
	if (event->refusal)
		seq_printf(m, "refusal:\t%s\n", event->refusal);
}

#endif /* _KERNEL_EVENTS_FDINFO_H */
