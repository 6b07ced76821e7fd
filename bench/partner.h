/* SPDX-License-Identifier: GPL-2.0 */
/* A second task, which sleeps but for answering the first. */
#ifndef BENCH_PARTNER_H
#define BENCH_PARTNER_H

#include <pthread.h>

#define PARTNER_MODE	"partner"

pthread_t start_thread(void *(*function)(void *), void *argument);

/* Round trips and execs go to the partner that was started last. */
int start_partner_process(void);
void start_partner_thread(void);

void round_trip(void);
/* After a change, the kernel takes some switches to settle on how it counts cgroups. */
void warm_up(void);
/* Returns the instructions from the partner's exec to its new main(). */
long partner_exec(void);
/* That main(), in PARTNER_MODE. */
int partner_after_exec(const char *start);

#endif /* BENCH_PARTNER_H */
