/* SPDX-License-Identifier: GPL-2.0 */
/* What the PMUs of the machine offer, and taking their counters. */
#ifndef PERF_EVENTS_LIB_PMU_H
#define PERF_EVENTS_LIB_PMU_H

#include "event.h"

#define PMU_DEVICES	"/sys/bus/event_source/devices/"

/* The attr.type of the PMU that sysfs calls @pmu, or -1 if there is none. */
int try_pmu_type(const char *pmu);

/* An attr with BOTH_TIMES for an event that sysfs lists, as in ("power", "energy-pkg"). */
bool try_named_event(const char *pmu, const char *name, struct perf_event_attr *attr);
struct perf_event_attr named_event(const char *pmu, const char *name);

/* With several types of core, make a hardware event name the PMU that serves @cpu. */
struct perf_event_attr for_core_type_of(int cpu, struct perf_event_attr attr);

/* How many events can count instructions at once, beside whatever is pinned. */
int free_counters(void);

/* Do equal events use one counter? */
bool shares_counters(void);

enum priority { FLEXIBLE, PINNED };

/* Open and enable a group that counts instructions on @n counters. Returns its leader. */
int take_counters(struct target target, int n, enum priority priority);

/* Before Linux 6.16, throttling stops one event, and the rest of its group counts on. */
bool throttles_members_apart(void);

#endif /* PERF_EVENTS_LIB_PMU_H */
