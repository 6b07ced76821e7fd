/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The clocks of cgroup events.
 *
 * A cgroup has a clock on each CPU. It is that CPU context's clock, less the
 * stretches in which cpuctx->cgrp was not the cgroup or one of its descendants:
 *
 *   cpuctx->cgrp   | /a/b | /a | /c | NULL | /a/b |
 *   /              |======|====|====|      |======|
 *   /a             |======|====|    |      |======|
 *   /a/b           |======|    |    |      |======|
 *
 * So it needs no updates of its own, and stands still or freezes whenever the
 * context's clock does. Only perf_cgroup_set_current() starts and stops it.
 */
#ifndef _KERNEL_EVENTS_CGROUP_CLOCK_H
#define _KERNEL_EVENTS_CGROUP_CLOCK_H

#include <linux/cgroup.h>
#include <linux/perf_event.h>

#ifdef CONFIG_CGROUP_PERF

static inline int is_cgroup_event(struct perf_event *event)
{
	return event->cgrp != NULL;
}

static inline struct perf_cgroup_info *perf_cgroup_info(struct cgroup_subsys_state *css)
{
	return this_cpu_ptr(container_of(css, struct perf_cgroup, css)->info);
}

static inline struct perf_cgroup_info *perf_event_cgroup_info(struct perf_event *event)
{
	return per_cpu_ptr(event->cgrp->info, event->cpu);
}

/**
 * perf_cgroup_set_current - change cpuctx->cgrp, starting and stopping the clocks
 * @cpuctx: this CPU's context, locked; the change is as of its last time update
 * @cgrp: the new cgroup, or NULL
 *
 * An NMI finds each clock either running or stopped, with the field for that valid.
 *
 * Return: the nearest ancestor that the old and the new cgroup share, or NULL.
 */
static inline struct cgroup_subsys_state *
perf_cgroup_set_current(struct perf_cpu_context *cpuctx, struct perf_cgroup *cgrp)
{
	struct cgroup_subsys_state *old = cpuctx->cgrp ? &cpuctx->cgrp->css : NULL;
	struct cgroup_subsys_state *new = cgrp ? &cgrp->css : NULL;
	u64 total = cpuctx->ctx.time.time;
	u64 host = total - cpuctx->ctx.timeguest.time;
	struct perf_cgroup_info *info;

	lockdep_assert_held(&cpuctx->ctx.lock);

	for (; new; new = new->parent) {
		info = perf_cgroup_info(new);
		if (info->active)
			break;

		WRITE_ONCE(info->total.offset, info->total.stopped_at - total);
		WRITE_ONCE(info->host.offset, info->host.stopped_at - host);
		barrier();
		WRITE_ONCE(info->active, 1);
	}

	/* @new is now the nearest common ancestor, whose clock runs on. */
	for (; old != new; old = old->parent) {
		info = perf_cgroup_info(old);

		WRITE_ONCE(info->total.stopped_at, total + info->total.offset);
		WRITE_ONCE(info->host.stopped_at, host + info->host.offset);
		barrier();
		WRITE_ONCE(info->active, 0);
	}

	WRITE_ONCE(cpuctx->cgrp, cgrp);

	return new;
}

/**
 * perf_cgroup_time - convert a time to the clock of an event's cgroup
 * @event: a cgroup event; needs ctx->lock, or the event's CPU
 * @ctx_time: a time on the context's clock, not before the last cgroup switch
 *
 * Return: that time on the cgroup's clock.
 */
static inline u64 perf_cgroup_time(struct perf_event *event, u64 ctx_time)
{
	struct perf_cgroup_info *info = perf_event_cgroup_info(event);
	struct perf_cgroup_clock *clock = event->skips_guest ? &info->host : &info->total;

	if (!READ_ONCE(info->active))
		return READ_ONCE(clock->stopped_at);

	return ctx_time + READ_ONCE(clock->offset);
}

#else /* !CONFIG_CGROUP_PERF */

static inline int is_cgroup_event(struct perf_event *event)
{
	return 0;
}

static inline u64 perf_cgroup_time(struct perf_event *event, u64 ctx_time)
{
	return ctx_time;
}

#endif /* CONFIG_CGROUP_PERF */

#endif /* _KERNEL_EVENTS_CGROUP_CLOCK_H */
