// SPDX-License-Identifier: GPL-2.0
/* The perf on the guest's PATH, with this program as its workload. */
#define _GNU_SOURCE

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/cgroup.h"
#include "lib/cpu.h"
#include "lib/settings.h"
#include "lib/work.h"
#include "scope.h"

#define WORK		8000000
#define PIECES		8
#define PERIOD		100000

/* The most branches that the workload's start and perf's own part add. */
#define STARTUP		40000

#define CGROUP		"/sys/fs/cgroup/workload"

static void *run_piece(void *unused)
{
	run_instructions(WORK / PIECES);
	return NULL;
}

static void piece_in_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run_piece, NULL) || pthread_join(thread, NULL))
		fail("cannot run a thread");
}

static void piece_in_process(void)
{
	if (!must(fork(), "fork"))
		_exit(!!run_piece(NULL));
	must(wait(NULL), "wait");
}

static void piece_and_nap(void)
{
	run_piece(NULL);
	usleep(700);
}

static void piece_alone(void)
{
	run_piece(NULL);
}

static const struct workload {
	const char *name;
	void (*piece)(void);
} workloads[] = {
	{ "loop",	piece_alone },
	{ "naps",	piece_and_nap },
	{ "threads",	piece_in_thread },
	{ "forks",	piece_in_process },
};

static const struct workload *workload;

int perf_workload(const char *name)
{
	/* Only the jobs that monitor the cgroup have made it. */
	write_file(AT_FDCWD, CGROUP "/cgroup.procs", "0");
	FOR_EACH(workload, workloads) {
		if (strcmp(workload->name, name))
			continue;
		for (int i = 0; i < PIECES; i++)
			workload->piece();
		return 0;
	}
	fail("there is no workload '%s'", name);
}

static const struct stat_mode {
	const char *name;
	const char *options;
	bool in_cgroup;
} stat_modes[] = {
	{ "task",	"" },
	{ "cpu",	"-C 0" },
	{ "cgroup",	"-C 0 -G workload",	true },
};

static const struct event_list {
	const char *name;
	/* Repeated once, or for each counter. A number that differs keeps events from sharing. */
	const char *events;
	bool multiplexed;
} event_lists[] = {
	{ "few",		"branches:u,branches:uD,{task-clock,branches:u}" },
	{ "many",		"branches/config2=1%d/u,branches/config2=2%d/u",	true },
	{ "many_groups",	"{branches/config2=1%d/u,branches/config2=2%d/u}",	true },
	{ "many_equal",		"branches:u,{branches:u,branches:u}",			true },
};

static const struct record_mode {
	const char *name;
	const char *options;
} record_modes[] = {
	{ "task",	"-e branches:u" },
	{ "stat",	"-s -e branches:u" },
	{ "cpu",	"-C 0 -e branches:u" },
	{ "group",	"-e '{branches:u,instructions:u}'" },
};

static const struct stat_mode *stat_mode;
static const struct event_list *event_list;
static const struct record_mode *record_mode;

static FILE *start(const char *command)
{
	FILE *output = popen(command, "r");

	if (!output)
		fail("cannot run %s", command);
	return output;
}

static void finish(FILE *output, int rows)
{
	int status = pclose(output);

	if (status || !rows)
		fail("perf gave %d results, and status %#x", rows, status);
}

/* A row of perf stat -x, has the count, unit, event, maybe cgroup, time and percentage. */
static void report_row(const char *row)
{
	struct truth truth = BETWEEN(WORK / 2, WORK / 2 + STARTUP);

	if (*row == '<')
		report_not_counted("branches", truth);
	else if (strstr(row, ",100.00,"))
		report_exact("branches", truth, atof(row));
	else
		report_scaled("branches", truth, atof(row));
}

static void perf_stat(void)
{
	int repeats = event_list->multiplexed ? general_counters() : 1, rows = 0;
	char command[1024] = "exec perf stat -x, --log-fd 1", row[256];
	char *end = command + strlen(command);
	FILE *output;

	rotate_every_millisecond();
	if (stat_mode->in_cgroup) {
		/* For its way round kernels that cannot monitor a new cgroup. */
		make_cgroup();
		must(mkdir(CGROUP, 0755), CGROUP);
	}
	while (repeats--) {
		end += sprintf(end, " -e '");
		end += sprintf(end, event_list->events, repeats, repeats);
		end += sprintf(end, "'");
	}
	sprintf(end, " %s %s --workload %s", stat_mode->options, program_invocation_name,
		workload->name);

	output = start(command);
	while (fgets(row, sizeof(row), output)) {
		if (strstr(row, ",branches")) {
			report_row(row);
			rows++;
		}
	}
	if (stat_mode->in_cgroup)
		rmdir(CGROUP);
	finish(output, rows);
}

static void perf_record(void)
{
	char command[512], row[256];
	int samples = 0;
	FILE *output;

	sprintf(command, "perf record -qBN --synth=no -o data -c %d %s %s --workload %s && %s",
		PERIOD, record_mode->options, program_invocation_name, workload->name,
		"exec perf script -i data -F event");
	output = start(command);
	while (fgets(row, sizeof(row), output))
		samples += !!strstr(row, "branches");
	finish(output, samples);
	unlink("data");
	/* Each task may leave a period unfinished. */
	report_exact("samples", BETWEEN(WORK / 2 / PERIOD - 1, WORK / 2 / PERIOD + 1), samples);
}

void perf_scenarios(void)
{
	FOR_EACH(workload, workloads) {
		FOR_EACH(stat_mode, stat_modes)
		FOR_EACH(event_list, event_lists)
			scenario(perf_stat, STEADY, "perf.stat.%s.%s.%s", stat_mode->name,
				 event_list->name, workload->name);
		FOR_EACH(record_mode, record_modes)
			scenario(perf_record, STEADY, "perf.record.%s.%s", record_mode->name,
				 workload->name);
	}
}
