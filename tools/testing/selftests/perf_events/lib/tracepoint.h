/* SPDX-License-Identifier: GPL-2.0 */
/* Tracepoint events, by name. */
#ifndef PERF_EVENTS_LIB_TRACEPOINT_H
#define PERF_EVENTS_LIB_TRACEPOINT_H

#include "event.h"

#define TRACING		"/sys/kernel/tracing/"

/* An attr with BOTH_TIMES that counts the tracepoint @name, such as "task/task_rename". */
struct perf_event_attr tracepoint_event(const char *name);

#endif /* PERF_EVENTS_LIB_TRACEPOINT_H */
