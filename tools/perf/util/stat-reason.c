// SPDX-License-Identifier: GPL-2.0
/*
 * Why perf stat has no count for an event.
 *
 * Asking the kernel costs several system calls, so it is done once for each line
 * that has no count, and not for each CPU or thread behind that line.
 */
#include <string.h>
#include <linux/string.h>
#include <perf/threadmap.h>

#include "counts.h"
#include "evlist.h"
#include "evsel.h"
#include "stat.h"
#include "stat-eligible.h"
#include "stat-reason.h"
#include "util.h"

static void stat_reason__set(struct stat_reason *reason, const char *word)
{
	strlcpy(reason->word, word, sizeof(reason->word));
}

/* Call this when events have been enabled or disabled, and any interval is printed. */
void evlist__note_enabled(struct evlist *evlist)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		evsel->stats->enabled = !evsel__leader(evsel)->disabled;
		evsel->stats->ever_enabled |= evsel->stats->enabled;
	}
}

/*
 * Is a count without enabled time a true zero? On a kernel that gives reasons, an
 * enabled event gains time whenever it misses something. On older ones, a cgroup
 * event that never gets to run may gain none.
 */
bool evsel__may_be_idle(const struct evsel *evsel, const struct perf_stat_config *config)
{
	const struct perf_stat_evsel *ps = evsel->stats;

	return (config->interval ? ps->enabled : ps->ever_enabled) &&
	       event_status__available(evsel__status_fd(evsel, 0, 0));
}

/* Called for each count that goes into the line. */
void stat_reason__note_count(struct stat_reason *reason, const struct evsel *evsel,
			     int cpu_map_idx, int thread, const struct perf_counts_values *count)
{
	if (count->run || reason->waited)
		return;

	reason->witness_fd = evsel__status_fd(evsel, cpu_map_idx, thread);
	reason->has_witness = true;
	reason->waited = count->ena;
}

void stat_reason__merge(struct stat_reason *reason, const struct stat_reason *other)
{
	if (!reason->word[0])
		stat_reason__set(reason, other->word);
	reason->idle |= other->idle;
	reason->detached |= other->detached;
}

/* A pinned group that has lost its counter reads as end-of-file, which fails all its lines. */
static void evsel__find_failed_read(struct evsel *evsel)
{
	struct perf_stat_evsel *ps = evsel->stats;
	struct evsel *leader = evsel__leader(evsel);
	struct event_status status;

	for (int idx = 0; idx < evsel__nr_cpus(leader); idx++) {
		for (int thread = 0; thread < perf_thread_map__nr(leader->core.threads); thread++) {
			if (!event_status__read(&status, evsel__status_fd(leader, idx, thread)) ||
			    strcmp(status.state, "error"))
				continue;

			for (int i = 0; i < ps->nr_aggr; i++)
				stat_reason__set(&ps->aggr[i].reason, status.reason);
			return;
		}
	}
}

static void explain_wait(struct stat_reason *reason, const struct event_status *status)
{
	/* If the kernel knows of no obstacle, the event ran and perf dropped the count. */
	if (!strcmp(status->reason, "none") || !strcmp(status->reason, "disabled"))
		stat_reason__set(reason, "too-brief");
	else
		stat_reason__set(reason, status->reason);
}

static void explain_no_time(struct stat_reason *reason, const struct event_status *status,
			    struct evsel *evsel, struct perf_stat_config *config)
{
	bool one_task = config->aggr_mode == AGGR_THREAD ||
			perf_thread_map__nr(evsel->core.threads) == 1;

	if (!evsel__may_be_idle(evsel, config))
		stat_reason__set(reason, "disabled");
	else if (one_task && !strcmp(status->state, "exited"))
		stat_reason__set(reason, "exited");
	else
		reason->idle = !evsel->stats->missed_a_run && !evsel->percore;
}

static void evsel__find_reason(struct evsel *evsel, struct perf_stat_config *config, int aggr_idx)
{
	struct perf_stat_aggr *aggr = &evsel->stats->aggr[aggr_idx];
	struct stat_reason *reason = &aggr->reason;
	struct event_status status = {};

	if (aggr->counts.run || !reason->has_witness)
		return;

	/* The time of another event already shows that this line is a 0. */
	if (!reason->waited && evsel__never_met_cpu(evsel, config, aggr_idx))
		return;

	/* Without time, the status only tells of an exit. Do not read it for each idle cgroup. */
	if (!reason->waited && evsel->cgrp) {
		if (!event_status__available(reason->witness_fd))
			return;
	} else if (!event_status__read(&status, reason->witness_fd)) {
		return;
	}

	if (reason->waited)
		explain_wait(reason, &status);
	else
		explain_no_time(reason, &status, evsel, config);

	if (reason->word[0] && config->run_count > 1 && config->aggr_mode == AGGR_GLOBAL)
		evsel->stats->missed_a_run = true;
}

static bool evsel__follows_tasks(const struct evsel *evsel)
{
	return evsel->supported && evsel__status_fd(evsel, 0, 0) >= 0 &&
	       perf_thread_map__pid(evsel->core.threads, 0) != -1;
}

static void evlist__mark_detached(struct evlist *evlist, struct perf_stat_config *config,
				  int thread)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (!evsel__follows_tasks(evsel))
			continue;

		for (int i = 0; i < evsel->stats->nr_aggr; i++) {
			if (config->aggr_mode != AGGR_THREAD || i == thread)
				evsel->stats->aggr[i].reason.detached = true;
		}
	}
}

/*
 * Counts and times do not show that a privileged exec has ended them early. It
 * detaches all events of the task, so one of them can answer for the rest.
 */
static void evlist__find_detached(struct evlist *evlist, struct perf_stat_config *config)
{
	struct event_status status;
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (!evsel__follows_tasks(evsel))
			continue;

		for (int thread = 0; thread < perf_thread_map__nr(evsel->core.threads); thread++) {
			if (event_status__read(&status, evsel__status_fd(evsel, 0, thread)) &&
			    !strcmp(status.reason, "privileged-exec"))
				evlist__mark_detached(evlist, config, thread);
		}
		return;
	}
}

/* Call this after all counts are aggregated, and before events are merged or closed. */
void evlist__find_reasons(struct evlist *evlist, struct perf_stat_config *config)
{
	bool all_threads = config->aggr_mode == AGGR_THREAD && config->system_wide;
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		/* In these modes, a line without a count is not shown. */
		if (!evsel->supported || all_threads || config->hide_zero)
			continue;

		if (evsel->counts->scaled == -1) {
			evsel__find_failed_read(evsel);
			continue;
		}
		for (int i = 0; i < evsel->stats->nr_aggr; i++)
			evsel__find_reason(evsel, config, i);
	}

	evlist__find_detached(evlist, config);
}

/* The scheduler raises these events with the kernel's own registers. */
bool evsel__excludes_all_it_counts(const struct evsel *evsel)
{
	const struct perf_event_attr *attr = &evsel->core.attr;

	return attr->type == PERF_TYPE_SOFTWARE && attr->exclude_kernel &&
	       (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
		attr->config == PERF_COUNT_SW_CGROUP_SWITCHES);
}

const char *evsel__reason_text(struct evsel *evsel, const char *word)
{
	if (!strcmp(word, "too-brief"))
		return "the event ran too briefly to be scaled; --no-scale shows its count";
	if (!strcmp(word, "exited"))
		return "the task had exited";
	if (!strcmp(word, "kernel-only") && evsel->fallenback_eacces)
		return "counts only in the kernel; needs kernel.perf_event_paranoid <= 1";
	if (!strcmp(word, "kernel-only"))
		return "counts only in the kernel; drop :u";

	/* The kernel does not tell whose the pinned events are. */
	if (!strcmp(word, "pinned") && evsel__leader(evsel)->core.nr_members > 1 &&
	    !evsel->weak_group) {
		return evsel->core.is_pmu_core && sysctl__nmi_watchdog_enabled() ?
		       "the group does not fit beside pinned events like the NMI watchdog; add :W" :
		       "the group does not fit beside pinned events; add :W";
	}

	return event_reason__text(word);
}
