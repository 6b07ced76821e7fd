// SPDX-License-Identifier: GPL-2.0
/* The calls that may sleep for a grace period. Those are short unless there are several CPUs. */
#define _GNU_SOURCE

#include <glob.h>
#include <unistd.h>

#include "lib/cpu.h"
#include "lib/settings.h"
#include "lib/tracepoint.h"
#include "lib/work.h"

#include "events.h"
#include "meter.h"
#include "report.h"

#define FIRST_OPENS	5
#define TRACEPOINTS	128
/* Not those of system calls, which share one, nor ftrace's own events, which have none. */
#define TRACEPOINT_IDS	TRACING "events/[!fs]*/*/id"

static void time_first_open(void)
{
	long times[FIRST_OPENS];

	for (int i = 0; i < FIRST_OPENS; i++) {
		int fd;

		await_takedown();
		/* A grace period ends at a tick, so start at several phases of one. */
		usleep(i * tick_length() / FIRST_OPENS / US);

		times[i] = -wall_time();
		fd = open_one(THIS_TASK, HARDWARE(CPU_CYCLES), -1);
		times[i] += wall_time();
		close(fd);
	}

	report(1, median(times, FIRST_OPENS) / US, "wait_first_open_us");
}

static long open_tracepoints(const struct perf_event_attr *attrs)
{
	__u64 start = wall_time();

	for (int i = 0; i < TRACEPOINTS; i++)
		events[i] = open_one(THIS_TASK, attrs[i], -1);
	return wall_time() - start;
}

static long close_tracepoints(void)
{
	__u64 start = wall_time();

	for (int i = 0; i < TRACEPOINTS; i++)
		must(close(events[i]), "close");
	return wall_time() - start;
}

static void time_tracepoints(void)
{
	static struct perf_event_attr attrs[TRACEPOINTS];
	glob_t ids;
	long busy;

	if (glob(TRACEPOINT_IDS, 0, NULL, &ids) || ids.gl_pathc < TRACEPOINTS)
		fail("the kernel has fewer than %d tracepoints", TRACEPOINTS);
	for (int i = 0; i < TRACEPOINTS; i++)
		attrs[i] = GENERIC(PERF_TYPE_TRACEPOINT, read_number(ids.gl_pathv[i]));

	/* This keeps the scheduler's hooks on. */
	open_one(THIS_TASK, SOFTWARE(DUMMY), -1);

	report(TRACEPOINTS, open_tracepoints(attrs) / US, "wait_open_tracepoints_us");
	report(TRACEPOINTS, close_tracepoints() / US, "wait_close_tracepoints_us");
	/* An open could inherit the wait that the close no longer has. */
	report(TRACEPOINTS, open_tracepoints(attrs) / US, "wait_reopen_tracepoints_us");

	busy = busy_time();
	close_tracepoints();
	await_takedown();
	report(TRACEPOINTS, (busy_time() - busy) / US, "wait_close_tracepoints_cpu_us");
}

void report_waits(void)
{
	run_on(0);
	time_first_open();
	time_tracepoints();
}
