/* SPDX-License-Identifier: GPL-2.0 */
/* Tracepoints that are hit and opened again while the kernel takes them down. */
#ifndef RACES_TRACEPOINTS_H
#define RACES_TRACEPOINTS_H

#define NR_TRACEPOINTS	4

/* Race for one takedown, on tracepoint @i. Returns how many events counted wrongly. */
int race_takedown(int i);

#endif /* RACES_TRACEPOINTS_H */
