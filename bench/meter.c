// SPDX-License-Identifier: GPL-2.0
/*
 * A cost is the median of some rounds. A round starts on a quiet machine, just
 * after a tick, and runs at a real-time priority. RCU's callbacks run in a
 * thread (rcutree.use_softirq=0), so they and all work items come after it.
 *
 * Writes to the PMU's MSRs are counted with ftrace: a perf event would itself be
 * scheduled by the code under test.
 */
#define _GNU_SOURCE

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lib/settings.h"
#include "lib/tracepoint.h"
#include "lib/verdict.h"
#include "lib/work.h"

#include "meter.h"

#define WRITE_MSR	TRACING "events/msr/write_msr/"
#define CPUACCT		"/tmp/cpuacct"

#define SECOND		1000000000L
/* Also the multiplexing interval. */
#define TICK		4000000L
/* Enough for a chain of several grace periods. */
#define QUIET_TICKS	25
#define SPIN_TICKS	2

#define MAX_ROUNDS	5
/* From this N on, a round is long enough for fewer of them to do. */
#define LARGE_N		50
#define LARGE_ROUNDS	3

/* Intel's counters, their event selectors, and the fixed and global controls. */
#define PMU_MSRS	"(msr >= 0xc1 && msr <= 0xc8) || (msr >= 0x186 && msr <= 0x18d) || " \
			"(msr >= 0x309 && msr <= 0x390) || (msr >= 0x4c1 && msr <= 0x4c8)"

static bool counting_msrs;
static int cpu_usage;
static long clock_cost;
static long ticks_spun;

/* The processes that run the rounds leave their figures here. */
static struct {
	long costs[MAX_ROUNDS];
	long settled[MAX_ROUNDS];
} *rounds;

long instructions(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

long busy_time(void)
{
	char text[32] = "";

	/* Makes the scheduler account for this task's current turn. */
	cpu_time();
	must(pread(cpu_usage, text, sizeof(text) - 1, 0), "cpuacct.usage");
	return atol(text) - ticks_spun * TICK;
}

static long msr_writes(void)
{
	FILE *stats = fopen(TRACING "per_cpu/cpu0/stats", "r");
	long kept, overwritten;

	if (!stats || fscanf(stats, "entries: %ld overrun: %ld", &kept, &overwritten) != 2)
		fail("cannot read ftrace's statistics");
	fclose(stats);
	return kept + overwritten;
}

/* Execute exactly a tick's worth of instructions, of a kind that is fast to emulate. */
static void spin_for_a_tick(void)
{
	long laps = TICK / 400;

	asm volatile("1: .rept 398; nop; .endr; dec %0; jnz 1b" : "+r" (laps) : : "cc");
	ticks_spun++;
}

long stolen_in_a_tick(void)
{
	long start = instructions();

	spin_for_a_tick();
	return instructions() - start - TICK;
}

/* Ticks fall on multiples of their length. Wake a little after one. */
static void sleep_until_quiet(void)
{
	long wake = (instructions() / TICK + QUIET_TICKS) * TICK + TICK / 16;
	struct timespec until = { wake / SECOND, wake % SECOND };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* Let timers fire while the events are on, and then threads run. */
static void settle(void)
{
	for (int i = 0; i < SPIN_TICKS; i++)
		spin_for_a_tick();
	sleep_until_quiet();
}

static void run_round(const struct operation *operation, struct cell *cell, int round)
{
	long busy, writes = 0, cost;
	int count = 1;

	if (operation->prepare)
		operation->prepare(cell);

	/* Take the page faults that a fork has left. */
	must(mlockall(MCL_CURRENT), "mlockall");
	sleep_until_quiet();

	busy = busy_time();
	if (counting_msrs)
		writes = msr_writes();

	if (operation->run_timed) {
		cost = operation->run_timed(cell);
	} else {
		cost = -instructions();
		count = operation->run(cell);
		cost += instructions();
	}

	cost = counting_msrs ? msr_writes() - writes : cost - clock_cost;
	rounds->costs[round] = (cost + count / 2) / count;

	settle();
	rounds->settled[round] = busy_time() - busy;
}

void await_takedown(void)
{
	sleep(2);
}

void await_process(int pid)
{
	int status;

	must(waitpid(pid, &status, 0), "waitpid");
	if (status)
		fail("a round ended with the status %#x", status);

	/* Its partners have become this process's children. */
	while (wait(NULL) > 0)
		;
}

static void run_rounds(const struct operation *operation, struct cell *cell, int first, int end)
{
	int pid = must(fork(), "fork");

	if (!pid) {
		operation->set_up(cell);
		for (int round = first; round < end; round++)
			run_round(operation, cell, round);
		_exit(0);
	}

	await_process(pid);
}

static int compare_figures(const void *a, const void *b)
{
	return (*(long *)a > *(long *)b) - (*(long *)a < *(long *)b);
}

long median(long *figures, int n)
{
	qsort(figures, n, sizeof(*figures), compare_figures);
	return figures[n / 2];
}

struct figures measure(const struct operation *operation, struct cell *cell)
{
	int n = cell->n < LARGE_N && !counting_msrs ? MAX_ROUNDS : LARGE_ROUNDS;
	int each = operation->consumes ? 1 : n;

	for (int first = 0; first < n; first += each)
		run_rounds(operation, cell, first, first + each);

	qsort(rounds->settled, n, sizeof(long), compare_figures);

	/* The kernel's housekeeping adds to many rounds, but deferred work to all. */
	return (struct figures){ .cost = median(rounds->costs, n), .settled = rounds->settled[0] };
}

void meter_init(bool count_msrs)
{
	struct sched_param priority = { 1 };

	must(sched_setscheduler(0, SCHED_FIFO, &priority), "SCHED_FIFO");
	must(prctl(PR_SET_CHILD_SUBREAPER, 1), "PR_SET_CHILD_SUBREAPER");
	rounds = mmap(NULL, sizeof(*rounds), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		      -1, 0);
	must((long)rounds, "mmap");

	must(mkdir(CPUACCT, 0755), CPUACCT);
	must(mount("cgroup", CPUACCT, "cgroup", 0, "cpuacct"), "mounting cpuacct");
	cpu_usage = must(open(CPUACCT "/cpuacct.usage", O_RDONLY), "cpuacct.usage");

	sleep_until_quiet();
	clock_cost = -instructions();
	clock_cost += instructions();

	counting_msrs = count_msrs;
	if (count_msrs && !(write_file(AT_FDCWD, WRITE_MSR "filter", PMU_MSRS) &&
			    write_number(WRITE_MSR "enable", 1)))
		fail("cannot trace the writes to MSRs");
}
