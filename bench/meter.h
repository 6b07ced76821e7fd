/* SPDX-License-Identifier: GPL-2.0 */
/* Measuring an operation. With one CPU under icount, a nanosecond is an instruction. */
#ifndef BENCH_METER_H
#define BENCH_METER_H

#include "row.h"

struct figures {
	/* Instructions, or MSR writes, from the call to its return. */
	long cost;
	/* Instructions of a round of operations, with what they leave for later. */
	long settled;
};

void meter_init(bool count_msrs);
struct figures measure(const struct operation *operation, struct cell *cell);

/* Sorts the figures. */
long median(long *figures, int n);
/* Wait for a child and its partners. Fails if the child has. */
void await_process(int pid);
/* The scheduler's hooks and tracepoints go off within a second of their last event. */
void await_takedown(void);

long instructions(void);
/* The CPU time of all tasks, kernel threads among them, less the meter's spinning. */
long busy_time(void);
long stolen_in_a_tick(void);

#endif /* BENCH_METER_H */
