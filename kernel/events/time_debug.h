/* SPDX-License-Identifier: GPL-2.0 */
/* What has to hold for the times of a context's events whenever it is unlocked. */
#ifndef _KERNEL_EVENTS_TIME_DEBUG_H
#define _KERNEL_EVENTS_TIME_DEBUG_H

#include "cgroup_clock.h"

static inline void perf_event_check_times(struct perf_event *event, u64 now, bool ticking)
{
	WARN_ON_ONCE(event->total_time_running > event->total_time_enabled);
	WARN_ON_ONCE((s64)(now - event->tstamp) < 0);

	if (event->state != PERF_EVENT_STATE_ACTIVE) {
		WARN_ON_ONCE(READ_ONCE(event->tstamp_throttled));
		return;
	}

	/* Whatever counts must gain time_running. */
	WARN_ON_ONCE(!ticking);
	WARN_ON_ONCE(event->group_leader->state != PERF_EVENT_STATE_ACTIVE);
#ifdef CONFIG_CGROUP_PERF
	WARN_ON_ONCE(event->cgrp && !per_cpu_ptr(event->cgrp->info, event->cpu)->active);
#endif
}

#endif /* _KERNEL_EVENTS_TIME_DEBUG_H */
