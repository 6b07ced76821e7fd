// SPDX-License-Identifier: GPL-2.0
/*
 * Threads open, read, toggle and close a shared set of events at random, while
 * the tasks, cgroups and CPUs under those events come and go.
 *
 * No order of these calls is wrong, so the verdict rests on what holds in all of
 * them: a known errno, time_running <= time_enabled, times that never go back,
 * no absurd value, and a debug kernel with nothing to report.
 *
 * A last race opens tracepoints while they are being taken down.
 *
 * RACE_SECONDS in the environment ends each race early. RACE_EXPECT lists those
 * of "pebs", "topdown" and "migration" that the machine must have.
 */
#define _GNU_SOURCE
#include <limits.h>
#include <pthread.h>

#include "kselftest_harness.h"
#include "lib/verdict.h"
#include "calls.h"
#include "tracepoints.h"
#include "world.h"

#define NR_CALLERS	3
#define NR_CALLS	3000	/* by each */
#define NR_TAKEDOWNS	5
#define TIMEOUT		1200

static time_t deadline;
static struct theme theme;

static void *caller(void *unused)
{
	seed_thread();
	for (int i = 0; i < NR_CALLS && time(NULL) < deadline; i++)
		call_at_random(theme);
	return NULL;
}

static bool replug_or_move(void)
{
	return pick(16) ? move_between_cgroups() : replug_a_cpu();
}

FIXTURE(calls) {};

FIXTURE_VARIANT(calls) {
	bool (*disturb)(void);
	struct theme theme;
};

FIXTURE_VARIANT_ADD(calls, exit) { just_exit };
FIXTURE_VARIANT_ADD(calls, cgroup_moves) { move_between_cgroups };
FIXTURE_VARIANT_ADD(calls, hotplug) { replug_a_cpu };
FIXTURE_VARIANT_ADD(calls, exit_while_sampling) { just_exit, { .sampling = true } };
FIXTURE_VARIANT_ADD(calls, cgroup_moves_while_sampling) { move_between_cgroups, { .sampling = true } };
FIXTURE_VARIANT_ADD(calls, hotplug_while_sampling) { replug_a_cpu, { .sampling = true } };
FIXTURE_VARIANT_ADD(calls, cgroup_moves_while_sharing) { move_between_cgroups, { true, true } };
FIXTURE_VARIANT_ADD(calls, hotplug_while_sharing) { replug_or_move, { true, true } };

FIXTURE_SETUP(calls)
{
	make_world();
	ASSERT_GT(world->nr_cpus, 1);
	find_events();
	prepare_calls();
}

FIXTURE_TEARDOWN(calls) {}

TEST_F_TIMEOUT(calls, race, TIMEOUT)
{
	const char *seconds = getenv("RACE_SECONDS");
	const char *expected = getenv("RACE_EXPECT") ?: "";
	pthread_t callers[NR_CALLERS];
	int status;

	deadline = seconds ? time(NULL) + atoi(seconds) : LONG_MAX;
	theme = variant->theme;

	/* These fork before any event is open, so that they keep none alive. */
	for (int i = 0; i <= NR_TARGETS; i++) {
		if (fork())
			continue;
		seed_thread();
		while (!world->stop && time(NULL) < deadline) {
			if (i < NR_TARGETS)
				replace_target(i);
			else
				world->disturbances += variant->disturb();
		}
		_exit(0);
	}
	for (int i = 0; i < NR_CALLERS; i++)
		ASSERT_EQ(0, pthread_create(&callers[i], NULL, caller, NULL));
	for (int i = 0; i < NR_CALLERS; i++)
		pthread_join(callers[i], NULL);
	world->stop = true;
	while (wait(&status) > 0)
		EXPECT_EQ(0, status);

	TH_LOG("%ld reads, %ld of events that had run; %ld disturbances",
	       score.reads, score.running, world->disturbances);
	EXPECT_EQ(0, (long)score.broken);
	/* The race took place. */
	EXPECT_GT((long)score.running, seconds ? 20 : NR_CALLS / 10);
	EXPECT_GT((long)world->disturbances, 1);
	for (enum facility facility = 0; facility < NR_FACILITIES; facility++) {
		if (!strstr(expected, facility_names[facility]) && !machine_has(facility))
			continue;
		if (facility == PEBS && (!theme.sampling || theme.sharing))
			continue;
		EXPECT_GT((long)score.running_as[facility], 0)
			TH_LOG("no event ran with %s", facility_names[facility]);
	}
}

FIXTURE(tracepoints) {};

FIXTURE_SETUP(tracepoints)
{
	make_world();
}

FIXTURE_TEARDOWN(tracepoints) {}

TEST_F_TIMEOUT(tracepoints, takedown, TIMEOUT)
{
	int status;

	for (int i = 0; i < NR_TRACEPOINTS; i++) {
		if (fork())
			continue;
		seed_thread();
		for (int round = 0; round < NR_TAKEDOWNS; round++) {
			if (race_takedown(i))
				fail("tracepoint %d did not count a hit exactly once", i);
		}
		_exit(0);
	}
	while (wait(&status) > 0)
		EXPECT_EQ(0, status);
}

TEST_HARNESS_MAIN
