// SPDX-License-Identifier: GPL-2.0
/* The rows outside the sweep: events of several kinds together, ticks and samples. */
#define _GNU_SOURCE

#include <sys/mman.h>
#include <unistd.h>

#include "lib/ring.h"
#include "lib/tracepoint.h"
#include "lib/verdict.h"

#include "events.h"
#include "meter.h"
#include "partner.h"
#include "sweep.h"

#define TOUCHED_PAGES	10
#define FLEET_CGROUPS	100
#define USUAL_EVENTS	8

static const struct kind plain, mapped = { .mapped = true }, waiting = { .waiting = true };
static const struct kind shared = { .shared = true };

static void no_events(struct cell *cell)
{
}

static void watch_self(struct cell *cell)
{
	populate(cell, getpid(), cell->n);
}

static void watch_cpu(struct perf_event_attr attr, int n)
{
	for (int i = 0; i < n; i++)
		open_one(ALL_ON(0), attr, -1);
}

static void wait_for_hooks_off(struct cell *cell)
{
	await_takedown();
}

static int open_first(struct cell *cell)
{
	open_one(THIS_TASK, cell->attr, -1);
	return 1;
}

/* While a tracepoint of system calls is registered, all calls take a slower path. */
static void close_tracepoint(struct cell *cell)
{
	close(open_one(THIS_TASK, tracepoint_event("syscalls/sys_enter_read"), -1));
	await_takedown();
}

static int cheap_call(struct cell *cell)
{
	getppid();
	return 1;
}

static void bare_partner(struct cell *cell)
{
	start_partner_process();
}

/* The N events are CPU-wide, and the partner has a pinned software event. */
static void pinned_partner(struct cell *cell)
{
	open_one(OTHER_TASK(start_partner_process()), SOFTWARE(DUMMY, .pinned = 1), -1);
	watch_cpu(cell->attr, cell->n);
}

/* Much as perf stat has them: four hardware events, and then four software ones. */
static struct perf_event_attr usual_event(int i)
{
	const struct perf_event_attr usual[USUAL_EVENTS] = {
		HARDWARE(CPU_CYCLES), HARDWARE(INSTRUCTIONS),
		HARDWARE(BRANCH_INSTRUCTIONS), HARDWARE(REF_CPU_CYCLES),
		SOFTWARE(CPU_CLOCK), SOFTWARE(CONTEXT_SWITCHES),
		SOFTWARE(CPU_MIGRATIONS), SOFTWARE(PAGE_FAULTS),
	};

	return usual[i];
}

/* Several agents each count the partner's cycles and instructions. */
static void partner_with_pairs(struct cell *cell)
{
	int partner = start_partner_process();

	for (int i = 0; i < cell->n; i++)
		open_one(OTHER_TASK(partner), usual_event(i % 2), -1);
}

/* Switches between the first two of some cgroups. */

static void watch_cgroups(struct perf_event_attr attr, int cgroups, int each)
{
	for (int number = 0; number < cgroups; number++) {
		int dir = open_cgroup(number);

		for (int i = 0; i < each; i++)
			open_one(CGROUP_ON(dir, 0), attr, -1);
		close(dir);
	}
}

static void bare_cgroups(struct cell *cell)
{
	enter_cgroups(0);
}

static void many_cgroups(struct cell *cell)
{
	watch_cgroups(cell->attr, cell->n, 1);
	enter_cgroups(0);
}

static void two_cgroups(struct cell *cell)
{
	watch_cgroups(cell->attr, 2, cell->n);
	enter_cgroups(0);
}

static void cgroups_and_bystanders(struct cell *cell)
{
	watch_cpu(cell->attr, cell->n);
	watch_cgroups(cell->attr, 2, 1);
	enter_cgroups(0);
}

static void cgroups_with_faults(struct cell *cell)
{
	watch_cgroups(SOFTWARE(PAGE_FAULTS), 2, cell->n);
	enter_cgroups(0);
}

/* The first @n usual events, on each of the upper @levels of all cgroups. */
static void watch_hierarchy(int n, int levels)
{
	for (int number = 0; number < FLEET_CGROUPS; number++) {
		for (int depth = 0; depth < levels; depth++) {
			int dir = open_nested_cgroup(number, depth);

			for (int i = 0; i < n; i++)
				open_one(CGROUP_ON(dir, 0), usual_event(i), -1);
			close(dir);
		}
	}
	enter_cgroups(levels - 1);
}

static void usual_cgroups(struct cell *cell)
{
	watch_hierarchy(cell->n, 1);
}

static void nested_cgroups(struct cell *cell)
{
	watch_hierarchy(USUAL_EVENTS, cell->n);
}

/* N cgroups have eight events each, and the CPU has two of each kind too. */
static void monitored_fleet(struct cell *cell)
{
	for (int i = 0; i < USUAL_EVENTS; i++) {
		watch_cpu(usual_event(i), i % 4 < 2);
		watch_cgroups(usual_event(i), cell->n, 1);
	}
	enter_cgroups(0);
}

/* A whole tick, with a rotation if the events do not fit. */

static long tick(struct cell *cell)
{
	return stolen_in_a_tick();
}

static void watch_self_by_frequency(struct cell *cell)
{
	cell->attr.freq = 1;
	cell->attr.sample_freq = 1;
	watch_self(cell);
}

/* A page fault that samples a whole group. */

static void sample_page_faults(struct cell *cell)
{
	int leader = open_one(THIS_TASK, SOFTWARE(PAGE_FAULTS, .disabled = 1, .sample_period = 1,
						  .sample_type = PERF_SAMPLE_READ,
						  .read_format = PERF_FORMAT_GROUP), -1);

	for (int i = 1; i < cell->n; i++)
		open_one(THIS_TASK, cell->attr, leader);

	/* Room for the samples of all rounds. */
	map_ring_of(leader, 128);
	enable(leader);
}

static long page_faults(struct cell *cell)
{
	long page = getpagesize(), start;
	char *untouched = mmap(NULL, TOUCHED_PAGES * page, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must((long)untouched, "mmap");
	start = instructions();
	for (int i = 0; i < TOUCHED_PAGES; i++)
		__atomic_store_n(untouched + i * page, 1, __ATOMIC_RELAXED);
	return (instructions() - start) / TOUCHED_PAGES;
}

static const struct operation
	first_open	= { wait_for_hooks_off, .run = open_first, .consumes = true, .cold = true },
	call_after	= { close_tracepoint, .run = cheap_call },
	switch_bare	= { bare_partner, .run = round_trips },
	switch_pairs	= { partner_with_pairs, .run = round_trips },
	switch_pinned	= { pinned_partner, .run = round_trips },
	cgroup_bare	= { bare_cgroups, .run = round_trips },
	cgroup_usual	= { usual_cgroups, .run = round_trips },
	cgroup_nested	= { nested_cgroups, .run = round_trips },
	cgroup_faults	= { cgroups_with_faults, .run = round_trips },
	cgroup_many	= { many_cgroups, .run = round_trips },
	cgroup_events	= { two_cgroups, .run = round_trips },
	cgroup_beside	= { cgroups_and_bystanders, .run = round_trips },
	fleet		= { monitored_fleet, .run = round_trips },
	fork_bare	= { no_events, .run = fork_exit_wait },
	tick_bare	= { no_events, .run_timed = tick },
	tick_counting	= { watch_self, .run_timed = tick },
	tick_freq	= { watch_self_by_frequency, .run_timed = tick },
	sample_group	= { sample_page_faults, .run_timed = page_faults };

static const struct row rows[] = {
	{ "first_open_wall",		&first_open,	&plain, false,	{ 1 } },
	{ "call_after_tracepoint",	&call_after,	&plain, false,	{ 1 } },
	{ "switch_bare",		&switch_bare,	&plain, false,	{ 1 } },
	{ "switch_pairs",		&switch_pairs,	&shared, true,	{ 4, 8, 16 } },
	{ "switch_pinned_sw",		&switch_pinned,	&plain, false,	{ 1, 5, 50, 500 } },
	{ "switch_pinned_hw",		&switch_pinned,	&plain, true,	{ 1, 4, 50, 500 } },
	{ "switch_pinned_shared_hw",	&switch_pinned,	&shared, true,	{ 4, 50, 500 } },
	{ "cgroup_bare",		&cgroup_bare,	&plain, false,	{ 1 } },
	{ "cgroup_usual",		&cgroup_usual,	&shared, true,	{ 2, 4, 8 } },
	{ "cgroup_nested",		&cgroup_nested,	&shared, true,	{ 2, 3 } },
	{ "cgroup_sw",			&cgroup_faults,	&plain, false,	{ 1, 8, 64 } },
	{ "cgroup_many_sw",		&cgroup_many,	&plain, false,	{ 2, 5, 50, 500 } },
	{ "cgroup_many_hw",		&cgroup_many,	&plain, true,	{ 2, 5, 50, 500 } },
	{ "cgroup_many_shared_hw",	&cgroup_many,	&shared, true,	{ 2, 5, 50, 500 } },
	{ "cgroup_events_sw",		&cgroup_events,	&plain, false,	{ 1, 5, 50 } },
	{ "cgroup_events_hw",		&cgroup_events,	&plain, true,	{ 1, 4, 8, 50 } },
	{ "cgroup_events_shared_hw",	&cgroup_events,	&shared, true,	{ 1, 4, 8, 50 } },
	{ "cgroup_bystanders_sw",	&cgroup_beside,	&plain, false,	{ 1, 5, 50, 500 } },
	{ "cgroup_bystanders_hw",	&cgroup_beside,	&plain, true,	{ 1, 4, 8, 50, 500 } },
	{ "cgroup_bystanders_shared_hw", &cgroup_beside, &shared, true,	{ 1, 4, 8, 50, 500 } },
	{ "scene_hw",			&fleet,		&plain, true,	{ 100 } },
	{ "scene_shared_hw",		&fleet,		&shared, true,	{ 100 } },
	{ "fork_bare",			&fork_bare,	&plain, false,	{ 1 } },
	{ "tick_bare",			&tick_bare,	&plain, false,	{ 1 } },
	{ "tick_sw",			&tick_counting,	&plain, false,	{ 1, 500 } },
	{ "tick_freq_sw",		&tick_freq,	&plain, false,	{ 1, 5, 50, 500 } },
	{ "tick_freq_hw",		&tick_freq,	&plain, true,	{ 1, 4 } },
	{ "tick_shared_hw",		&tick_counting,	&shared, true,	{ 8, 50, 500 } },
	{ "rotate_hw",			&tick_counting,	&plain, true,	{ 8, 50, 500 } },
	{ "rotate_mapped_hw",		&tick_counting,	&mapped, true,	{ 8, 50, 500 } },
	{ "rotate_waiting_hw",		&tick_counting,	&waiting, true,	{ 1, 5, 50, 500 } },
	{ "sample_group_sw",		&sample_group,	&plain, false,	{ 1, 5, 50, 500 } },
	{ "sample_group_hw",		&sample_group,	&plain, true,	{ 2, 4 } },
};

void visit_scene_rows(void (*visit)(const struct row *row))
{
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		visit(&rows[i]);
}
