// SPDX-License-Identifier: GPL-2.0
/*
 * The guest's half of make bench. It needs one online and two possible CPUs.
 *
 *   cost instructions|eligible|msrs [PREFIX]...
 *
 * Prints "row N cost" for the rows that start with a PREFIX, or for all.
 */
#define _GNU_SOURCE

#include <sys/resource.h>

#include "operations.h"

#define SIZES		1, 8, 64, 512
#define HW_SIZES	1, 4, 8, 64, 512

/* A row whose name ends in _hw counts instructions; the others' event never occurs. */
static const struct row {
	const char *name;
	long (*operation)(struct perf_event_attr attr, int n);
	int sizes[6];
} rows[] = {
	{ "first_open_wall",		first_open_wall,	{ 1 } },
	{ "switch_bare",		switch_bare,		{ 1 } },
	{ "switch_sw",			switch_anywhere,	{ SIZES } },
	{ "switch_hw",			switch_anywhere,	{ HW_SIZES } },
	{ "switch_this_cpu_sw",		switch_this_cpu,	{ SIZES } },
	{ "switch_other_cpu_sw",	switch_other_cpu,	{ SIZES } },
	{ "switch_disabled_sw",		switch_disabled,	{ SIZES } },
	{ "switch_pinned_sw",		switch_pinned,		{ SIZES } },
	{ "switch_pinned_hw",		switch_pinned,		{ HW_SIZES } },
	{ "switch_clones_sw",		switch_clones,		{ 1, 8, 64 } },
	{ "cgroup_many_sw",		cgroup_many,		{ 2, 8, 64, 512 } },
	{ "cgroup_many_hw",		cgroup_many,		{ 2, 8, 64, 512 } },
	{ "cgroup_events_sw",		cgroup_events,		{ 1, 8, 64 } },
	{ "cgroup_events_hw",		cgroup_events,		{ 1, 4, 8, 64 } },
	{ "cgroup_lopsided_hw",		cgroup_lopsided,	{ 4, 8, 64 } },
	{ "cgroup_bystanders_sw",	cgroup_bystanders,	{ SIZES } },
	{ "cgroup_bystanders_hw",	cgroup_bystanders,	{ HW_SIZES } },
	{ "scene_hw",			scene,			{ 100 } },
	{ "open_task_sw",		open_task,		{ SIZES } },
	{ "open_task_hw",		open_task,		{ HW_SIZES } },
	{ "open_cpu_sw",		open_cpu,		{ SIZES } },
	{ "open_disabled_sw",		open_disabled,		{ SIZES } },
	{ "open_siblings_sw",		open_siblings,		{ SIZES } },
	{ "enable_sw",			enable,			{ SIZES } },
	{ "enable_hw",			enable,			{ HW_SIZES } },
	{ "disable_sw",			disable,		{ 1, 8, 64 } },
	{ "disable_hw",			disable,		{ 1, 4, 8, 64 } },
	{ "close_cpu_time_sw",		close_cpu_time,		{ SIZES } },
	{ "close_wall_time_sw",		close_wall_time,	{ SIZES } },
	{ "close_siblings_sw",		close_siblings,		{ SIZES } },
	{ "read_one_sw",		read_one,		{ 1, 64 } },
	{ "read_one_hw",		read_one,		{ 1 } },
	{ "read_group_sw",		read_group,		{ SIZES } },
	{ "read_group_hw",		read_group,		{ 1, 4 } },
	{ "fork_bare",			fork_bare,		{ 1 } },
	{ "fork_inherit_sw",		fork_inherit,		{ SIZES } },
	{ "fork_inherit_hw",		fork_inherit,		{ 1, 4, 8, 64 } },
	{ "fork_other_cpu_sw",		fork_other_cpu,		{ SIZES } },
	{ "tick_bare",			tick_bare,		{ 1 } },
	{ "tick_sw",			tick,			{ 1, 512 } },
	{ "tick_freq_sw",		tick_freq,		{ SIZES } },
	{ "tick_freq_hw",		tick_freq,		{ 1, 4 } },
	{ "rotate_hw",			rotate,			{ 8, 64, 512 } },
	{ "sample_group_sw",		sample_group,		{ SIZES } },
	{ "sample_group_hw",		sample_group,		{ 2, 4 } },
	{}
};

static bool is_chosen(const struct row *row, char **prefixes)
{
	for (char **prefix = prefixes; *prefix; prefix++) {
		if (!strncmp(row->name, *prefix, strlen(*prefix)))
			return true;
	}

	return !*prefixes;
}

static void run_row(const struct row *row)
{
	bool hardware = strstr(row->name, "_hw");
	struct perf_event_attr attr = hardware ? HARDWARE(INSTRUCTIONS) :
						 SOFTWARE(ALIGNMENT_FAULTS);
	struct perf_event_attr idle = attr;
	int status;

	if (counting_msrs && !hardware)
		return;

	/* While this is open, no row pays for static keys or for reserving the PMU. */
	idle.disabled = 1;
	if (row->operation != first_open_wall)
		open_event(idle, 0, -1, -1, 0);

	for (const int *n = row->sizes; *n; n++) {
		if (!must(fork(), "fork")) {
			printf("%s %d %ld\n", row->name, *n, row->operation(attr, *n));
			exit(0);
		}

		wait(&status);
		if (status)
			errx(1, "%s %d failed", row->name, *n);
		/* For the partner's exit, and RCU's callbacks. */
		usleep(50000);
	}
}

int main(int argc, char **argv)
{
	struct rlimit files = { 4096, 4096 };
	const char *mode = argc > 1 ? argv[1] : "";

	if (!strcmp(mode, "msrs"))
		count_msrs();
	else if (!strcmp(mode, "eligible"))
		eligible_time = true;
	else if (strcmp(mode, "instructions"))
		errx(2, "usage: cost instructions|eligible|msrs [PREFIX]...");

	must(setrlimit(RLIMIT_NOFILE, &files), "setrlimit");
	/* The stock kernel cannot monitor a cgroup before this. */
	write_text(AT_FDCWD, "/sys/fs/cgroup/cgroup.subtree_control", "+cpu");

	for (const struct row *row = rows; row->name; row++) {
		if (is_chosen(row, argv + 2))
			run_row(row);
	}

	return 0;
}
