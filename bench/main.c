// SPDX-License-Identifier: GPL-2.0
/*
 * The guest's half of make bench. But for the report "wait", it needs one online
 * and two possible CPUs, and rcutree.use_softirq=0.
 *
 *   bench instructions|eligible|msrs [PREFIX]...
 *
 * Prints "row N cost settled" for the rows that start with a PREFIX, or for all.
 * "eligible" prints nothing on a kernel without attr.eligible_time.
 *
 *   bench agents|wait|perf|peer
 *
 * Prints "name N value" for the figures of that report.
 */
#define _GNU_SOURCE

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/settings.h"
#include "lib/verdict.h"

#include "events.h"
#include "meter.h"
#include "partner.h"
#include "report.h"

/* The runs with eligible_time and for MSR writes stop here, to save time. */
#define SIDE_RUN_MAX_N	100

static char **prefixes;
static bool counting_msrs;

static bool is_chosen(const struct row *row)
{
	if (counting_msrs && !row->hardware)
		return false;

	for (char **prefix = prefixes; *prefix; prefix++) {
		if (!strncmp(row->name, *prefix, strlen(*prefix)))
			return true;
	}

	return !*prefixes;
}

static void run_row(const struct row *row)
{
	struct perf_event_attr attr = row->hardware ? HARDWARE(INSTRUCTIONS) :
						      SOFTWARE(ALIGNMENT_FAULTS);
	int idle[2] = { -1, -1 };

	if (!is_chosen(row))
		return;

	/* While these are open, no row pays for static keys or for reserving the PMU. */
	if (!row->operation->cold) {
		idle[0] = open_one(THIS_TASK, HARDWARE(INSTRUCTIONS, .disabled = 1), -1);
		idle[1] = open_one(THIS_TASK, SOFTWARE(ALIGNMENT_FAULTS, .disabled = 1), -1);
	}

	with_sharing = row->kind->shared;
	if (row->kind->adjust)
		row->kind->adjust(&attr);

	for (const int *n = row->sizes; *n; n++) {
		struct cell cell = { attr, row->kind, *n };
		struct figures figures;

		if (*n > SIDE_RUN_MAX_N && (counting_msrs || with_eligible_time))
			break;

		/* First, so that an error follows the name of its row. */
		dprintf(STDOUT_FILENO, "%s %d ", row->name, *n);
		figures = measure(row->operation, &cell);
		dprintf(STDOUT_FILENO, "%ld %ld\n", figures.cost, figures.settled);
	}

	close(idle[0]);
	close(idle[1]);
}

static bool kernel_has_eligible_time(void)
{
	return errno_of_open(THIS_TASK, SOFTWARE(DUMMY, .eligible_time = 1), -1) != EINVAL;
}

static const struct report {
	const char *name;
	void (*run)(void);
} reports[] = {
	{ "agents",	report_agents },
	{ "wait",	report_waits },
	{ "perf",	report_perf },
	{ "peer",	report_peer },
};

static const struct report *find_report(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(reports); i++) {
		if (!strcmp(name, reports[i].name))
			return &reports[i];
	}

	return NULL;
}

int main(int argc, char **argv)
{
	struct rlimit files = { 16384, 16384 };
	const char *mode = argc > 1 ? argv[1] : "";
	const struct report *chosen = find_report(mode);

	if (!strcmp(mode, PARTNER_MODE) && argc == 3)
		return partner_after_exec(argv[2]);

	counting_msrs = !strcmp(mode, "msrs");
	with_eligible_time = !strcmp(mode, "eligible");
	if (!chosen && !counting_msrs && !with_eligible_time && strcmp(mode, "instructions"))
		fail("usage: bench instructions|eligible|msrs [PREFIX]... | agents|wait|perf|peer");
	prefixes = argv + 2;

	if (with_eligible_time && !kernel_has_eligible_time())
		return 0;

	must(setrlimit(RLIMIT_NOFILE, &files), "setrlimit");
	/* The stock kernel cannot monitor a cgroup before this. */
	if (!write_file(AT_FDCWD, CGROUP_ROOT "/cgroup.subtree_control", "+cpu"))
		fail("cannot enable the cpu controller");
	meter_init(counting_msrs);

	if (chosen) {
		with_sharing = true;
		chosen->run();
		return 0;
	}

	visit_scene_rows(run_row);
	visit_sweep_rows(run_row);
	return 0;
}
