/* SPDX-License-Identifier: GPL-2.0 */
/* What the machine and its kernel offer, and preparing them for the test. */
#ifndef MODEL_MACHINE_H
#define MODEL_MACHINE_H

#include <linux/perf_event.h>

#include "bounds.h"
#include "ops.h"

#define WATCHDOG_SWITCH	"/proc/sys/kernel/nmi_watchdog"
/* The interval between two rotations, to which every PMU in sysfs is set. */
#define ROTATION_NS	1000000
/* What breakpoints watch: the same in every task, also after an exec, and rare elsewhere. */
#define WATCHED_ADDRESS	0x2d5b0000UL

enum feature {
	HAS_PMU,
	HAS_SHARING,
	HAS_BREAKPOINTS,
	HAS_TRACEPOINTS,
	HAS_CGROUPS,
	HAS_HOTPLUG,
	HAS_WATCHDOG,
	HAS_PEBS,
	HAS_TOPDOWN,
	HAS_ENERGY,
	HAS_STEADY_POWER,	/* so that the true energy follows from the time */
	HAS_RESIDENCY,
	HAS_MIGRATION,		/* a meter moves to another CPU when its own goes offline */
	HAS_ELIGIBLE_TIME,
	HAS_MEMBER_TIMES,
	HAS_OPEN_ERROR,
	NR_FEATURES
};

struct machine {
	bool has[NR_FEATURES];
	/* The user allows taking CPUs offline, and stopping the watchdog. */
	bool may_disturb;
	/* Operations name a CPU by its index here. */
	int nr_cpus;
	struct {
		int id;
		int core_type;		/* the type of its PMU, where sysfs lists CPUs for that */
		int counters;		/* that can count instructions */
		int watchdog_counters;	/* how many of those the watchdog takes */
		bool pluggable;
	} cpus[MAX_CPUS];
	bool has_other_cpus;
	/* The type and config of the kinds of event that sysfs or tracefs describe. */
	struct perf_event_attr named[NR_KINDS];
	__u64 metric_configs[NR_SIZES];
	double energy_per_ns;
	/* The unit of work: long against a system call, however slow the machine is. */
	__s64 unit_ns;
	__s64 tick_ns;
	long sample_rate;
	int cgroups[NR_CGROUPS];
};

extern struct machine machine;
/* Tasks start in the first. */
extern const char * const cgroup_names[NR_CGROUPS];

/* Whether the caller is root, and can open CPU events. */
bool machine_is_usable(void);

/* Fill in struct machine, and change settings. restore_machine() undoes the changes. */
void prepare_machine(void);
void restore_machine(void);
void print_machine(void);

/* Fail unless the machine has each feature that the comma-separated @names list. */
void require_features(char *names);

/* Events that are opened this way are out of reach of the caller's prctl(). */
void call_in_thread(void *(*function)(void *unused));

/* The set of CPUs that serve @meter at present. */
int cpus_serving(enum pmu meter);

/*
 * Take @cpu offline and bring it back. For each meter, @heirs gets the CPU that
 * took over from it, or -1.
 */
bool replug(int cpu, int heirs[NR_PMUS]);

#endif /* MODEL_MACHINE_H */
