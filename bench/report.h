/* SPDX-License-Identifier: GPL-2.0 */
/* The reports: figures of whole scenes, which bench/targets holds to fixed limits. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include <linux/types.h>

#include "lib/verdict.h"

#define MILLION	1000000

/* Print "NAME N VALUE". The name starts with that of the report, and ends with the unit. */
void __printf(3, 4) report(int n, long value, const char *name, ...);

/* How far @value is from @truth, in millionths of that. Only the truth itself gives 0. */
long ppm_off(__u64 value, __u64 truth);

/* Run a scene, and wait until its events and its partner are gone. */
void in_own_process(void (*scene)(const void *argument, int n), const void *argument, int n);

void report_agents(void);
void report_waits(void);
void report_perf(void);
void report_peer(void);

#endif /* BENCH_REPORT_H */
