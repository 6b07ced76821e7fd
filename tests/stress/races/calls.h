/* SPDX-License-Identifier: GPL-2.0 */
/* Random calls on a table of events that all calling threads share. */
#ifndef RACES_CALLS_H
#define RACES_CALLS_H

#include <stdatomic.h>

#include "events.h"

struct score {
	atomic_long broken;
	atomic_long reads;
	/* Reads of events that had run: in all, and by the facility that they use. */
	atomic_long running;
	atomic_long running_as[NR_FACILITIES + 1];
};

extern struct score score;

void prepare_calls(void);
void call_at_random(struct theme theme);

#endif /* RACES_CALLS_H */
