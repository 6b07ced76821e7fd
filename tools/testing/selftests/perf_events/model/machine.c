// SPDX-License-Identifier: GPL-2.0
#define _GNU_SOURCE
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../lib/cgroup.h"
#include "../lib/cpu.h"
#include "../lib/pmu.h"
#include "../lib/settings.h"
#include "../lib/verdict.h"
#include "../lib/work.h"
#include "attr.h"
#include "machine.h"

/* OP_WORK makes this system call, and other programs hardly ever do. */
#define TRACEPOINT_ID	"/sys/kernel/tracing/events/syscalls/sys_enter_sched_rr_get_interval/id"

struct machine machine;

const char * const cgroup_names[NR_CGROUPS] = { "top", "top/a", "top/a/b", "top/c" };

static const char * const feature_names[NR_FEATURES] = {
	[HAS_PMU]		= "pmu",
	[HAS_SHARING]		= "sharing",
	[HAS_BREAKPOINTS]	= "breakpoints",
	[HAS_TRACEPOINTS]	= "tracepoints",
	[HAS_CGROUPS]		= "cgroups",
	[HAS_HOTPLUG]		= "hotplug",
	[HAS_WATCHDOG]		= "watchdog",
	[HAS_PEBS]		= "pebs",
	[HAS_TOPDOWN]		= "topdown",
	[HAS_ENERGY]		= "energy",
	[HAS_STEADY_POWER]	= "steady_power",
	[HAS_RESIDENCY]		= "residency",
	[HAS_MIGRATION]		= "migration",
	[HAS_ELIGIBLE_TIME]	= "eligible_time",
	[HAS_MEMBER_TIMES]	= "member_times",
	[HAS_OPEN_ERROR]	= "open_error",
};

static const char * const meter_names[NR_PMUS] = {
	[PMU_POWER]	= "power",
	[PMU_CSTATE]	= "cstate_core",
};

bool machine_is_usable(void)
{
	return !geteuid() && !errno_of_open(ALL_ON(sched_getcpu()), EVENT(CPU_CLOCK), -1);
}

/* How many events of @kind, with @flags, can count at once on @cpu? */
static int count_places(enum kind kind, int flags, int cpu)
{
	struct op open = { .kind = kind, .cpu = cpu, .flags = flags | FLAG_PINNED };
	int fds[MAX_MEMBERS], nr = 0;

	for (; nr < MAX_MEMBERS; nr++) {
		fds[nr] = try_open(sharing(ALL_ON(machine.cpus[cpu].id)), attr_of(&open), -1);
		if (fds[nr] < 0)
			break;
		if (in_error(fds[nr])) {
			close(fds[nr]);
			break;
		}
	}
	for (int i = 0; i < nr; i++)
		close(fds[i]);
	return nr;
}

/* Use the first CPUs and the last ones, which on a hybrid machine differ in type. */
static void find_cpus(void)
{
	cpu_set_t allowed;
	int rank = 0;

	must(sched_getaffinity(0, sizeof(allowed), &allowed), "sched_getaffinity");
	for (int id = 0; id < CPU_SETSIZE; id++) {
		int cpu = machine.nr_cpus;

		if (!CPU_ISSET(id, &allowed))
			continue;
		if (++rank > MAX_CPUS / 2 && rank <= CPU_COUNT(&allowed) - MAX_CPUS / 2)
			continue;
		machine.nr_cpus++;
		machine.cpus[cpu].id = id;
		machine.cpus[cpu].core_type =
			for_core_type_of(id, EVENT(INSTRUCTIONS)).config >> PERF_PMU_TYPE_SHIFT;
		machine.cpus[cpu].pluggable = machine.may_disturb && cpu &&
					      try_change_setting(online_file(id), 1);
		machine.has[HAS_HOTPLUG] |= machine.cpus[cpu].pluggable;
	}
	machine.has_other_cpus = sysconf(_SC_NPROCESSORS_ONLN) > machine.nr_cpus;
}

static void find_counters(void)
{
	machine.has[HAS_PMU] = true;
	machine.has[HAS_PEBS] = !access(PMU_DEVICES "cpu/caps/pmu_name", F_OK);
	for (int cpu = 0; cpu < machine.nr_cpus; cpu++) {
		int counters = count_places(KIND_INSTRUCTIONS, 0, cpu);

		machine.cpus[cpu].counters = counters;
		machine.has[HAS_PMU] &= counters > 0;
		/* The model knows no event that is confined to some of the counters. */
		machine.has[HAS_PEBS] &= counters &&
			counters == count_places(KIND_INSTRUCTIONS, FLAG_SAMPLE | FLAG_PEBS, cpu);
	}
}

/* If the watchdog may not be stopped, its counter is simply not among the machine's. */
static void find_watchdog(void)
{
	machine.has[HAS_WATCHDOG] = !access(WATCHDOG_SWITCH, W_OK) && read_number(WATCHDOG_SWITCH);
	if (!machine.has[HAS_WATCHDOG] || !machine.may_disturb)
		return;

	change_setting(WATCHDOG_SWITCH, 0);
	for (int cpu = 0; cpu < machine.nr_cpus; cpu++) {
		int all = count_places(KIND_INSTRUCTIONS, 0, cpu);

		machine.cpus[cpu].watchdog_counters = all - machine.cpus[cpu].counters;
		machine.cpus[cpu].counters = all;
	}
	change_setting(WATCHDOG_SWITCH, 1);
}

static bool find_topdown(void)
{
	static const char * const names[NR_SIZES] = {
		"topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound",
	};

	for (int i = 0; i < NR_SIZES; i++) {
		if (!try_named_event("cpu", names[i], &machine.named[KIND_METRIC]))
			return false;
		machine.metric_configs[i] = machine.named[KIND_METRIC].config;
	}
	return try_named_event("cpu", "slots", &machine.named[KIND_SLOTS]) &&
	       count_places(KIND_SLOTS, 0, 0) == 1;
}

static bool find_tracepoint(void)
{
	if (access(TRACEPOINT_ID, R_OK))
		return false;
	machine.named[KIND_TRACEPOINT].type = PERF_TYPE_TRACEPOINT;
	machine.named[KIND_TRACEPOINT].config = read_number(TRACEPOINT_ID);
	return true;
}

int cpus_serving(enum pmu meter)
{
	int cpus = 0, first, last;
	char path[PATH_MAX];
	FILE *list;

	snprintf(path, sizeof(path), PMU_DEVICES "%s/cpumask", meter_names[meter]);
	list = fopen(path, "r");
	if (!list)
		return 0;

	/* The list is like "0,2-3". */
	while (fscanf(list, "%d", &first) == 1) {
		if (fgetc(list) != '-' || fscanf(list, "%d,", &last) != 1)
			last = first;
		for (int cpu = 0; cpu < machine.nr_cpus; cpu++) {
			if (machine.cpus[cpu].id >= first && machine.cpus[cpu].id <= last)
				cpus |= 1 << cpu;
		}
	}
	fclose(list);
	return cpus;
}

bool replug(int cpu, int heirs[NR_PMUS])
{
	const char *online = online_file(machine.cpus[cpu].id);
	int before[NR_PMUS];

	for (enum pmu meter = FIRST_METER; meter < NR_PMUS; meter++)
		before[meter] = cpus_serving(meter);
	if (!write_number(online, 0))
		return false;
	for (enum pmu meter = FIRST_METER; meter < NR_PMUS; meter++)
		heirs[meter] = ffs(cpus_serving(meter) & ~before[meter]) - 1;
	if (!write_number(online, 1))
		fail("cannot bring CPU %d back", machine.cpus[cpu].id);
	return true;
}

static bool find_meter(enum kind kind, const char *event)
{
	return try_named_event(meter_names[pmu_of(kind)], event, &machine.named[kind]) &&
	       cpus_serving(pmu_of(kind));
}

static bool meters_migrate(void)
{
	int heirs[NR_PMUS];

	for (enum pmu meter = FIRST_METER; meter < NR_PMUS; meter++) {
		for_each_bit(cpu, cpus_serving(meter)) {
			if (machine.cpus[cpu].pluggable && replug(cpu, heirs) && heirs[meter] >= 0)
				return true;
		}
	}
	return false;
}

/* A real package's power varies, and its meter moves in steps of about a millisecond. */
static bool measure_steady_power(void)
{
	int cpu = machine.cpus[ffs(cpus_serving(PMU_POWER)) - 1].id;
	int fd = open_event(ALL_ON(cpu), machine.named[KIND_ENERGY]);
	double least = LLONG_MAX, most = 0;

	for (int i = 0; i < 16; i++) {
		struct reading gain = read_event(fd);

		if (i % 2)
			spin(24 * machine.unit_ns);
		else
			usleep(24 * machine.unit_ns / US);
		gain = read_since(fd, gain);
		least = MIN(least, (double)gain.value / gain.running);
		most = MAX(most, (double)gain.value / gain.running);
	}
	close(fd);
	machine.energy_per_ns = (least + most) / 2;
	return least > most * 0.95;
}

static void find_meters(void)
{
	machine.has[HAS_ENERGY] = find_meter(KIND_ENERGY, "energy-pkg");
	machine.has[HAS_RESIDENCY] = find_meter(KIND_RESIDENCY, "c6-residency");
	machine.has[HAS_STEADY_POWER] = machine.has[HAS_ENERGY] && measure_steady_power();
	machine.has[HAS_MIGRATION] = !machine.has_other_cpus && meters_migrate();
}

static bool make_cgroups(void)
{
	if (cgroup_obstacle())
		return false;
	machine.cgroups[0] = make_cgroup();
	machine.cgroups[1] = make_cgroup_in(machine.cgroups[0]);
	machine.cgroups[2] = make_cgroup_in(machine.cgroups[1]);
	machine.cgroups[3] = make_cgroup_in(machine.cgroups[0]);
	return !try_cgroup(machine.cgroups[0]);
}

static void measure_unit(void)
{
	int fd = open_event(THIS_TASK, EVENT(TASK_CLOCK));
	__u64 fastest = LLONG_MAX;

	for (int i = 0; i < 16; i++) {
		__u64 start = wall_time(), took;

		read_event(fd);
		took = wall_time() - start;
		fastest = MIN(fastest, took);
	}
	close(fd);
	machine.unit_ns = MAX(32 * fastest, 40 * US);
}

static bool accepts(int flags)
{
	return !errno_of_open(THIS_TASK, attr_of(&(struct op){ .flags = flags }), -1);
}

static bool gives_reasons(void)
{
	struct perf_open_error why = { .size = sizeof(why) };

	syscall(SYS_perf_event_open, NULL, 0, -1, -1, PERF_FLAG_OPEN_ERROR, &why);
	return why.error;
}

/*
 * The first event of a kind and the last one patch kernel text, which is slow.
 * These are events of the parent, which takes no part in any sequence.
 */
static void *keep_one_of_each_kind(void *unused)
{
	for (enum kind kind = 0; kind <= KIND_TRACEPOINT; kind++) {
		struct op open = { .kind = kind, .flags = FLAG_DISABLED };

		if (kind != KIND_BREAKPOINT)
			try_open(OTHER_TASK(getppid()), attr_of(&open), -1);
	}
	return NULL;
}

static void speed_up_rotation(void)
{
	glob_t files = {};

	glob(PMU_DEVICES "*/perf_event_mux_interval_ms", 0, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++)
		try_change_setting(files.gl_pathv[i], ROTATION_NS / MS);
	globfree(&files);
}

void call_in_thread(void *(*function)(void *unused))
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, function, NULL);
	must(-!!errno, "pthread_create");
	pthread_join(thread, NULL);
}

void prepare_machine(void)
{
	machine.tick_ns = tick_length();
	machine.sample_rate = read_number(SAMPLE_RATE);
	/* This changes nothing yet, but has restore_machine() put the rate back. */
	try_change_setting(SAMPLE_RATE, machine.sample_rate);
	speed_up_rotation();

	find_cpus();
	machine.has[HAS_TRACEPOINTS] = find_tracepoint();
	call_in_thread(keep_one_of_each_kind);
	measure_unit();

	find_counters();
	find_watchdog();
	find_meters();
	machine.has[HAS_SHARING] = machine.has[HAS_PMU] &&
				   count_places(KIND_INSTRUCTIONS, FLAG_SHARES, 0) == MAX_MEMBERS;
	machine.has[HAS_TOPDOWN] = machine.has[HAS_PMU] && find_topdown();
	machine.has[HAS_BREAKPOINTS] = count_places(KIND_BREAKPOINT, 0, 0);
	machine.has[HAS_CGROUPS] = make_cgroups();
	machine.has[HAS_ELIGIBLE_TIME] = accepts(FLAG_ELIGIBLE_TIME);
	machine.has[HAS_MEMBER_TIMES] = accepts(FLAG_READ_GROUP | FLAG_MEMBER_TIMES);
	machine.has[HAS_OPEN_ERROR] = gives_reasons();
}

void restore_machine(void)
{
	restore_settings();
	remove_cgroups();
}

void print_machine(void)
{
	printf("# Counters on each CPU:");
	for (int cpu = 0; cpu < machine.nr_cpus; cpu++)
		printf(" %d", machine.cpus[cpu].counters);
	printf("; features:");
	for (enum feature feature = 0; feature < NR_FEATURES; feature++) {
		if (machine.has[feature])
			printf(" %s", feature_names[feature]);
	}
	printf("\n");
}

void require_features(char *names)
{
	for (const char *name = strtok(names, ","); name; name = strtok(NULL, ",")) {
		enum feature feature = 0;

		while (strcmp(name, feature_names[feature])) {
			if (++feature == NR_FEATURES)
				fail("expected '%s', which is no feature of the model", name);
		}
		if (!machine.has[feature])
			fail("expected the feature '%s', but did not find it", name);
	}
}
