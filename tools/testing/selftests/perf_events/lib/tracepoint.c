// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "settings.h"
#include "tracepoint.h"
#include "verdict.h"

struct perf_event_attr tracepoint_event(const char *name)
{
	char id[PATH_MAX];

	snprintf(id, sizeof(id), TRACING "events/%s/id", name);
	if (access(id, R_OK))
		skip("needs the tracepoint %s in " TRACING, name);

	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_TRACEPOINT,
		.config = read_number(id),
		.read_format = BOTH_TIMES,
	};
}
