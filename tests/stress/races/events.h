/* SPDX-License-Identifier: GPL-2.0 */
/* Random events, out of all that the machine offers. */
#ifndef RACES_EVENTS_H
#define RACES_EVENTS_H

#include "lib/event.h"

struct choice {
	struct perf_event_attr attr;
	struct target target;
};

/* Without @sharing, each event takes a counter of its own and is mapped at once. */
struct theme {
	bool sampling;
	bool sharing;
};

/* What an event may use that not every machine has. */
enum facility { PEBS, TOPDOWN, METER, NR_FACILITIES, PLAIN = NR_FACILITIES };

extern const char *const facility_names[NR_FACILITIES];

void find_events(void);
bool machine_has(enum facility facility);
enum facility facility_of(const struct perf_event_attr *attr);

/* @leader is NULL for an event that leads a group. The kernel may well refuse the result. */
struct choice choose_event(const struct choice *leader, struct theme theme);

#endif /* RACES_EVENTS_H */
