/* SPDX-License-Identifier: GPL-2.0 */
/* Reading an event with bpf_perf_event_read_value(). */
#ifndef PERF_EVENTS_LIB_BPF_H
#define PERF_EVENTS_LIB_BPF_H

#include "event.h"

/* Returns a map in which each page fault of this task leaves a reading of @fd. */
int attach_bpf_reader(int fd);

/* Cause a page fault, and return the reading that it left in the map @results. */
struct reading read_with_bpf(int results);

struct bpf_watch {
	struct reading latest;
	__u64 previous;
	__u64 readings;
	/* The readings that were below the previous one, or too far above it. */
	__u64 jumps;
};

/* Read @fd in the interrupts of a sampling event on @target. Returns a map with the outcome. */
int attach_bpf_watcher(int fd, struct target target, int longest_step);
struct bpf_watch read_bpf_watcher(int outcome);

#endif /* PERF_EVENTS_LIB_BPF_H */
