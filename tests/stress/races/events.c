// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "lib/pmu.h"
#include "events.h"
#include "world.h"

#define NR_METRICS	4
#define MAX_METERS	4

const char *const facility_names[NR_FACILITIES] = { "pebs", "topdown", "migration" };

static bool has_pmu, has_pebs, has_topdown;
static struct perf_event_attr slots, metrics[NR_METRICS];

/* PMUs of a package or a core, which move to another CPU when theirs goes offline. */
static struct perf_event_attr meters[MAX_METERS];
static int nr_meters;

void find_events(void)
{
	static const char *const metric_names[NR_METRICS] = {
		"topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound",
	};
	int uncore = try_pmu_type("uncore_pcu");

	has_pmu = !errno_of_open(THIS_TASK, EVENT(CYCLES), -1);
	has_pebs = !errno_of_open(THIS_TASK, EVENT(CYCLES, .precise_ip = 2, .sample_period = 99991),
				  -1);
	has_topdown = try_named_event("cpu", "slots", &slots);
	for (int i = 0; i < NR_METRICS; i++)
		has_topdown &= try_named_event("cpu", metric_names[i], &metrics[i]);

	nr_meters = try_named_event("power", "energy-pkg", meters);
	nr_meters += try_named_event("cstate_core", "c6-residency", &meters[nr_meters]);
	nr_meters += try_named_event("cstate_pkg", "c6-residency", &meters[nr_meters]);
	if (uncore >= 0)
		meters[nr_meters++] = (struct perf_event_attr){ .type = uncore };
}

bool machine_has(enum facility facility)
{
	if (facility == METER)
		return nr_meters;
	return facility == PEBS ? has_pebs : has_topdown;
}

static bool is_slots(const struct perf_event_attr *attr)
{
	return has_topdown && attr->type == slots.type && attr->config == slots.config;
}

enum facility facility_of(const struct perf_event_attr *attr)
{
	for (int i = 0; i < nr_meters; i++) {
		if (attr->type == meters[i].type)
			return METER;
	}
	if (has_topdown && attr->type == slots.type && !is_slots(attr))
		return TOPDOWN;
	return attr->precise_ip ? PEBS : PLAIN;
}

/* Returns a period that suits the event, or 0 if it cannot sample. */
static __u64 choose_kind(struct perf_event_attr *attr, const struct choice *leader)
{
	static const int software[] = {
		PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_TASK_CLOCK,
		PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_CONTEXT_SWITCHES,
	};
	__u64 period = 0;

	if (leader && is_slots(&leader->attr) && pick(3)) {
		*attr = metrics[pick(NR_METRICS)];
	} else if (leader && facility_of(&leader->attr) == METER && pick(2)) {
		*attr = (struct perf_event_attr){ .type = leader->attr.type,
						  .config = leader->attr.config };
	} else if (!leader && has_topdown && !pick(6)) {
		*attr = slots;
	} else if (nr_meters && !pick(6)) {
		*attr = meters[pick(nr_meters)];
	} else if (has_pmu && pick(3)) {
		attr->type = PERF_TYPE_HARDWARE;
		attr->config = pick(2) ? PERF_COUNT_HW_INSTRUCTIONS
				       : PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
		period = 300000 + pick(1000000);
	} else if (!pick(8)) {
		*attr = EVENT(BREAKPOINT);
		period = 3;
	} else {
		attr->type = PERF_TYPE_SOFTWARE;
		attr->config = software[pick(4)];
		period = attr->config <= PERF_COUNT_SW_TASK_CLOCK ? 2000000 + pick(2000000) : 3;
	}
	return period;
}

static void choose_sampling(struct perf_event_attr *attr, __u64 period)
{
	attr->freq = !pick(4);
	attr->sample_period = attr->freq ? 300 : period;
	attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ;
	if (attr->type != PERF_TYPE_HARDWARE || !has_pebs || pick(2))
		return;

	attr->precise_ip = 2;
	/* Without a reading in each sample, the records pile up in the PEBS buffer. */
	if (pick(2))
		attr->sample_type = PERF_SAMPLE_TID;
}

static struct target choose_target(const struct perf_event_attr *attr, bool mostly_cgroups)
{
	int scope = facility_of(attr) == METER ? 0 : pick(5), cpu = pick(world->nr_cpus);

	if (scope == 0)
		return ALL_ON(cpu);
	if (scope == 1 || (mostly_cgroups && pick(2)))
		return CGROUP_ON(world->cgroups[pick(NR_CGROUPS)], cpu);
	return (struct target){
		.pid = world->targets[pick(NR_TARGETS)],
		.cpu = scope == 2 ? cpu : -1,
		.inherit = pick(3),
	};
}

struct choice choose_event(const struct choice *leader, struct theme theme)
{
	struct choice choice = {};
	__u64 period = choose_kind(&choice.attr, leader);

	choice.attr.disabled = !pick(4);
	choice.attr.enable_on_exec = !pick(8);
	choice.attr.pinned = !leader && !pick(8);
	choice.attr.read_format = BOTH_TIMES | (pick(3) ? 0 : PERF_FORMAT_GROUP);
	if (theme.sampling && period && !pick(theme.sharing ? 8 : 2))
		choose_sampling(&choice.attr, period);

	choice.target = leader ? leader->target : choose_target(&choice.attr, theme.sharing);
	choice.target.shares = theme.sharing && pick(4);
	choice.target.flags |= PERF_FLAG_FD_CLOEXEC;
	return choice;
}
