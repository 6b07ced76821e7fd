// SPDX-License-Identifier: GPL-2.0
/*
 * How well N agents count, when each wants the user-mode cycles and instructions of
 * one job. The job has phases, so an estimate from a part of its time is off.
 */
#define _GNU_SOURCE

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/cgroup.h"
#include "lib/work.h"

#include "events.h"
#include "meter.h"
#include "report.h"

#define JOB_MS		100
#define LONGEST_PHASE	16
#define MAX_AGENTS	8
#define DEEPEST_CGROUP	3

/* A millisecond of cycles, with next to no instructions: a repeated one counts once. */
static void stall_for_a_millisecond(void)
{
	static char buffer[50000];

	for (size_t i = 0; i < MS / sizeof(buffer); i++) {
		unsigned long count = sizeof(buffer);
		char *from = buffer;

		asm volatile("rep lodsb" : "+S" (from), "+c" (count) : : "rax");
	}
}

/* Returns the number of instructions, without the 0.01% that the loops add. */
static __u64 run_job(void)
{
	unsigned int seed = 1;
	__u64 executed = 0;
	bool busy = true;
	int phase = 0;

	for (int ms = 0; ms < JOB_MS; ms++) {
		if (!phase--) {
			phase = rand_r(&seed) % LONGEST_PHASE;
			busy = !busy;
		}

		if (busy) {
			run_instructions(MS);
			executed += MS;
		} else {
			stall_for_a_millisecond();
		}
	}

	return executed;
}

static struct target target_of(char scope)
{
	if (scope == 't')
		return THIS_TASK;
	if (scope == 'c')
		return ALL_ON(0);
	return CGROUP_ON(open_nested_cgroup(0, scope - '0'), 0);
}

static const struct team {
	const char *name;
	/* What each agent in turn watches: the task, its CPU, or its cgroup at that depth. */
	const char *scopes;
} teams[] = {
	{ "cpu",	"c" },
	{ "task",	"t" },
	{ "cgroup",	"0123" },
	{ "mixed",	"c3t" },
};

static void run_team(const void *argument, int n)
{
	const struct team *team = argument;
	long waiting = 0, error = 0;
	__u64 truth[2];

	move_to_cgroup(open_nested_cgroup(0, DEEPEST_CGROUP), 0);
	for (int i = 0; i < 2 * n; i++) {
		struct target target = target_of(team->scopes[i / 2 % strlen(team->scopes)]);

		events[i] = open_one(target, EVENT(i % 2 ? INSTRUCTIONS : CYCLES, .disabled = 1),
				     -1);
	}
	for (int i = 0; i < 2 * n; i++)
		enable(events[i]);

	truth[0] = JOB_MS * MS;
	truth[1] = run_job();

	/* Disabling them first could give those that wait a moment on a counter. */
	for (int i = 0; i < 2 * n; i++) {
		struct reading reading = read_event(events[i]);

		waiting = MAX(waiting, reading.enabled ? ppm_off(reading.running, reading.enabled) :
							 MILLION);
		error = MAX(error, ppm_off(scaled(reading), truth[i % 2]));
	}

	report(n, waiting, "agents_%s_waiting_ppm", team->name);
	report(n, error, "agents_%s_error_ppm", team->name);
}

void report_agents(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(teams); i++) {
		for (int n = 1; n <= MAX_AGENTS; n *= 2)
			in_own_process(run_team, &teams[i], n);
	}
}
