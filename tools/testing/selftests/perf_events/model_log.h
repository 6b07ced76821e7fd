/* SPDX-License-Identifier: GPL-2.0 */
/* What happened in one run of a sequence. The executor writes it, and the checker reads it. */
#ifndef MODEL_LOG_H
#define MODEL_LOG_H

#include "model_machine.h"

#define MAX_READINGS	1024
#define MAX_COUNTS	8192

struct count {
	int event;
	__s64 value;
	__s64 enabled, running;	/* only with MEMBER_TIMES */
};

enum source { FROM_READ, FROM_PAGE, FROM_SAMPLE, FROM_EXIT_RECORD };

struct reading {
	enum source source;
	int event;
	int first_count, nr_counts;
	__s64 enabled, running;

	/* Of a record in the ring. */
	__s64 time;
	pid_t tid;
	int cpu_id;

	/* Of the mmap page. */
	__s64 page_age;		/* or -1 if user space has no clock */
	bool has_rdpmc, on_counter;
};

struct step {
	struct op op;			/* as carried out */
	__s64 start, end;
	int error;
	struct {
		int error, attr_offset, length;
	} reason;			/* with OPEN_ERROR */
	int reading;			/* or -1; a read() without one hit end of file */
	__s64 cpu_time;		/* of unwatched work */
};

struct log {
	__s64 start;
	int nr_steps, nr_readings, nr_counts;
	pid_t tids[MAX_TASKS];
	bool lost_records[MAX_EVENTS];
	long sample_rate;
	struct step steps[MAX_OPS];
	struct reading readings[MAX_READINGS];
	struct count counts[MAX_COUNTS];
};

/* What OP_WORK does: so many writes to WATCHED_ADDRESS, and at least so much else. */
static int work_amount(const struct op *work, enum kind kind)
{
	if (kind == INSTRUCTIONS)
		return 500 * (work->size + 1);
	return kind == BREAKPOINT ? work->size + 1 : 1;
}

static __s64 period_of(enum kind kind, int size)
{
	if (kind == TASK_CLOCK || kind == CPU_CLOCK)
		return 2 * machine.unit_ns * (size + 1);
	return (kind == INSTRUCTIONS ? 3000 : 1) * (size + 1);
}

/* Within this time, each of @nr_groups has been at the head of the queue. */
static __s64 full_rotation_ns(int nr_groups)
{
	return (nr_groups + 2) * (__s64)ROTATION_NS;
}

#endif /* MODEL_LOG_H */
