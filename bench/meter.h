/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Measuring a cost. With one CPU under icount, a nanosecond is an instruction.
 * Writes to the PMU's MSRs are counted in a run of their own, with ftrace: a
 * perf event would itself be scheduled by the code under test.
 */
#ifndef METER_H
#define METER_H

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define TRACING		"/sys/kernel/tracing/"
#define REPEATS		31
/* Also the multiplexing interval. */
#define TICK_NS		4000000

/* Intel's counters, their event selectors, and the fixed and global controls. */
#define PMU_MSRS	"(msr >= 0xc1 && msr <= 0xc8) || (msr >= 0x186 && msr <= 0x18d) || " \
			"(msr >= 0x309 && msr <= 0x390) || (msr >= 0x4c1 && msr <= 0x4c8)"

static bool counting_msrs;

static long must(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void write_text(int dir, const char *path, const char *text)
{
	int fd = must(openat(dir, path, O_WRONLY), path);

	must(write(fd, text, strlen(text)), path);
	close(fd);
}

static void count_msrs(void)
{
	write_text(AT_FDCWD, TRACING "events/msr/write_msr/filter", PMU_MSRS);
	write_text(AT_FDCWD, TRACING "events/msr/write_msr/enable", "1");
	counting_msrs = true;
}

static long msr_writes(void)
{
	FILE *stats = fopen(TRACING "per_cpu/cpu0/stats", "r");
	long kept, overwritten;

	if (!stats || fscanf(stats, "entries: %ld overrun: %ld", &kept, &overwritten) != 2)
		errx(1, "cannot read ftrace's statistics");
	fclose(stats);
	return kept + overwritten;
}

static long nanoseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static long meter(void)
{
	return counting_msrs ? msr_writes() : nanoseconds(CLOCK_MONOTONIC);
}

/* For calls that may sleep. */
static long own_meter(void)
{
	return counting_msrs ? msr_writes() : nanoseconds(CLOCK_THREAD_CPUTIME_ID);
}

/* So that a short series of calls is not charged for a tick. */
static long start_after_a_tick(long (*read_meter)(void))
{
	long last_tick = nanoseconds(CLOCK_MONOTONIC_COARSE);

	while (nanoseconds(CLOCK_MONOTONIC_COARSE) == last_tick)
		;
	return read_meter();
}

static int compare_costs(const void *a, const void *b)
{
	return (*(long *)a > *(long *)b) - (*(long *)a < *(long *)b);
}

/* It leaves out the warm-up, and what interrupts add to a few of the repeats. */
static long median(long *costs, int n)
{
	qsort(costs, n, sizeof(*costs), compare_costs);
	return costs[n / 2];
}

static long cost_of(void (*operation)(void))
{
	long costs[REPEATS];

	for (int i = 0; i < REPEATS; i++) {
		costs[i] = -meter();
		operation();
		costs[i] += meter();
	}

	return median(costs, REPEATS);
}

/* What interrupts take from a loop whose laps are otherwise all alike. */
static long stolen_in_a_tick(void)
{
	long start = nanoseconds(CLOCK_MONOTONIC), now = start, clean = LONG_MAX, laps = 0;

	while (now - start < TICK_NS) {
		long before = now;

		for (int i = 0; i < 20000; i++)
			asm volatile("");
		now = nanoseconds(CLOCK_MONOTONIC);
		if (laps++ && now - before < clean)
			clean = now - before;
	}

	return now - start - laps * clean;
}

static long cost_of_a_tick(void)
{
	long costs[REPEATS];

	for (int i = 0; i < REPEATS; i++) {
		long start = meter();

		costs[i] = stolen_in_a_tick();
		if (counting_msrs)
			costs[i] = meter() - start;
	}

	return median(costs, REPEATS);
}

#endif /* METER_H */
