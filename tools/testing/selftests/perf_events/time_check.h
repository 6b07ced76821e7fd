/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Holding perf's times against other clocks.
 *
 * A stretch in which an event's clock should run is at least as long as the CPU
 * time spent within it, and at most as long as the wall time around it:
 *
 *   wall time   |=======================================|   watch.max
 *   the event      open |==========================| read
 *   CPU time               |====== spin ======|             watch.min
 *
 * On a quiet machine the two are close. On a busy one they move apart, so a
 * fault may be missed but none is invented.
 *
 * PERF_TIME_VERBOSE=1 prints the figures of the checks that pass, too.
 */
#ifndef TIME_CHECK_H
#define TIME_CHECK_H

#include "time_event.h"

struct watch {
	__u64 min;
	__u64 max;
	__u64 started;
};

static inline struct watch watch_start(void)
{
	return (struct watch){ .started = wall_time() };
}

static inline void watch_stop(struct watch *watch)
{
	watch->max += wall_time() - watch->started;
}

static inline void watch_resume(struct watch *watch)
{
	watch->started = wall_time();
}

static inline void watch_spin(struct watch *watch, __u64 ns)
{
	spin(ns);
	watch->min += ns;
}

static inline void watch_child(struct watch *watch, enum child_action action, __u64 ns)
{
	run_child(action, ns);
	watch->min += ns;
}

/* For a clock that should stand still. Falling asleep takes some of the time. */
static inline void watch_sleep(struct watch *watch, __u64 ns)
{
	usleep(ns / US);
	watch->started += ns * 3 / 4;
}

static inline void check_range(const char *file, int line, const char *what,
			       __s64 actual, __s64 min, __s64 max)
{
	bool ok = min <= actual && actual <= max;

	if (!ok)
		_metadata->exit_code = KSFT_FAIL;
	else if (!getenv("PERF_TIME_VERBOSE"))
		return;

	fprintf(TH_LOG_STREAM, "# %s:%d: %s %s is %lld, expected %lld", file, line,
		ok ? "right:" : "wrong:", what, actual, min);
	if (max == LLONG_MAX)
		fprintf(TH_LOG_STREAM, " or more\n");
	else
		fprintf(TH_LOG_STREAM, max == min ? "\n" : " to %lld\n", max);
}

/* The scheduler charges a task for context switches, and the clocks' rates differ a little. */
static inline void check_time(const char *file, int line, const char *what,
			      __u64 actual, struct watch watch)
{
	check_range(file, line, what, actual, watch.min - watch.min / 32,
		    watch.max + watch.max / 512);
}

static inline void check_ran(const char *file, int line, struct reading reading,
			     struct watch watch)
{
	check_time(file, line, "time_enabled", reading.enabled, watch);
	check_range(file, line, "time_running", reading.running, reading.enabled, reading.enabled);
}

static inline void check_same(const char *file, int line, const char *what,
			      __s64 actual, __s64 expected)
{
	check_range(file, line, what, actual, expected, expected);
}

#define EXPECT_RANGE(...)	check_range(__FILE__, __LINE__, __VA_ARGS__)
#define EXPECT_LEAST(...)	check_range(__FILE__, __LINE__, __VA_ARGS__, LLONG_MAX)
#define EXPECT_SAME(...)	check_same(__FILE__, __LINE__, __VA_ARGS__)
#define EXPECT_TIME(...)	check_time(__FILE__, __LINE__, __VA_ARGS__)
/* The event was enabled for the watch's time, and counted throughout. */
#define EXPECT_RAN(...)		check_ran(__FILE__, __LINE__, __VA_ARGS__)

/* Read an event, which ends the watch's stretch. */
static inline struct reading watch_read(struct watch *watch, int fd)
{
	struct reading reading = read_event(fd);

	watch_stop(watch);
	return reading;
}

#endif /* TIME_CHECK_H */
