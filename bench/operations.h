/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What is measured. Each operation gets an event and a number, and runs in a
 * process of its own, whose exit cleans up.
 */
#ifndef OPERATIONS_H
#define OPERATIONS_H

#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "meter.h"

#define MAX_EVENTS	512
#define PAGE		4096
#define SCENE_LOOPS	"2000"

#define EVENT(_type, _config, ...)							\
	((struct perf_event_attr){							\
		.type = _type, .config = _config, __VA_ARGS__				\
	})
#define SOFTWARE(name, ...)	EVENT(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name, __VA_ARGS__)
#define HARDWARE(name)		EVENT(PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name)

static bool eligible_time;
static int events[MAX_EVENTS];

static int open_event(struct perf_event_attr attr, int pid, int cpu, int leader, long flags)
{
	attr.size = sizeof(attr);
	attr.eligible_time = eligible_time;
	attr.read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

	return must(syscall(SYS_perf_event_open, &attr, pid, cpu, leader, flags),
		    "perf_event_open");
}

static void open_singles(struct perf_event_attr attr, int n, int pid, int cpu)
{
	for (int i = 0; i < n; i++)
		events[i] = open_event(attr, pid, cpu, -1, 0);
}

static void open_group(struct perf_event_attr leader, struct perf_event_attr sibling, int n)
{
	leader.disabled = 1;
	leader.read_format = PERF_FORMAT_GROUP;
	events[0] = open_event(leader, 0, -1, -1, 0);
	for (int i = 1; i < n; i++)
		events[i] = open_event(sibling, 0, -1, events[0], 0);
	must(ioctl(events[0], PERF_EVENT_IOC_ENABLE, 0), "enable");
}

static void nothing(void)
{
}

/* Switches: what the events add to a round trip between two tasks. */

static int out[2], back[2];

static void round_trip(void)
{
	char token = 0;

	must(write(out[1], &token, 1), "write");
	must(read(back[0], &token, 1), "read");
}

/* So that the scheduler takes the same path each time. */
static void run_first_in_first_out(void)
{
	struct sched_param priority = { 1 };

	must(sched_setscheduler(0, SCHED_FIFO, &priority), "SCHED_FIFO");
}

static int start_partner(void)
{
	char token;
	int pid;

	run_first_in_first_out();
	must(pipe(out), "pipe");
	must(pipe(back), "pipe");
	pid = must(fork(), "fork");
	if (!pid) {
		close(out[1]);
		while (read(out[0], &token, 1) > 0)
			must(write(back[1], &token, 1), "write");
		_exit(0);
	}

	round_trip();
	return pid;
}

static long switch_bare(struct perf_event_attr attr, int n)
{
	start_partner();
	return cost_of(round_trip) - cost_of(nothing);
}

static long switch_bound(struct perf_event_attr attr, int n, int cpu)
{
	int partner = start_partner();
	long bare = cost_of(round_trip);

	open_singles(attr, n, partner, cpu);
	return cost_of(round_trip) - bare;
}

static long switch_anywhere(struct perf_event_attr attr, int n)
{
	return switch_bound(attr, n, -1);
}

static long switch_this_cpu(struct perf_event_attr attr, int n)
{
	return switch_bound(attr, n, 0);
}

static long switch_other_cpu(struct perf_event_attr attr, int n)
{
	return switch_bound(attr, n, 1);
}

static long switch_disabled(struct perf_event_attr attr, int n)
{
	attr.disabled = 1;
	return switch_anywhere(attr, n);
}

/* The @n events are CPU-wide, and the partner has a pinned software event. */
static long switch_pinned(struct perf_event_attr attr, int n)
{
	int partner = start_partner();
	long bare = cost_of(round_trip);

	open_singles(attr, n, -1, 0);
	open_event(SOFTWARE(DUMMY, .pinned = 1), partner, -1, -1, 0);
	return cost_of(round_trip) - bare;
}

static long switch_clones(struct perf_event_attr attr, int n)
{
	long bare = switch_bare(attr, 0);

	attr.inherit = 1;
	open_singles(attr, n, 0, -1);
	return switch_bare(attr, 0) - bare;
}

/* Cgroup switches: the same, with the tasks in the first two of the cgroups. */

static int open_cgroup(int number)
{
	char path[64];

	sprintf(path, "/sys/fs/cgroup/cost%d", number);
	mkdir(path, 0755);
	return must(open(path, O_RDONLY), path);
}

static void monitor_cgroups(struct perf_event_attr attr, int cgroups, int each)
{
	for (int number = 0; number < cgroups; number++) {
		int dir = open_cgroup(number);

		for (int i = 0; i < each; i++)
			open_event(attr, dir, 0, -1, PERF_FLAG_PID_CGROUP);
		close(dir);
	}
}

/* Returns the cost of a round trip without events. */
static long enter_cgroups(void)
{
	char partner[16];

	sprintf(partner, "%d", start_partner());
	write_text(open_cgroup(1), "cgroup.procs", partner);
	write_text(open_cgroup(0), "cgroup.procs", "0");
	return cost_of(round_trip);
}

static long cgroup_switch(struct perf_event_attr attr, int cgroups, int each, int bystanders)
{
	long bare = enter_cgroups();

	open_singles(attr, bystanders, -1, 0);
	monitor_cgroups(attr, cgroups, each);
	return cost_of(round_trip) - bare;
}

static long cgroup_many(struct perf_event_attr attr, int n)
{
	return cgroup_switch(attr, n, 1, 0);
}

static long cgroup_events(struct perf_event_attr attr, int n)
{
	return cgroup_switch(attr, 2, n, 0);
}

/* Only one of the two cgroups may have more events than there are counters. */
static long cgroup_lopsided(struct perf_event_attr attr, int n)
{
	long bare = enter_cgroups();

	monitor_cgroups(attr, 1, n);
	return cost_of(round_trip) - bare;
}

static long cgroup_bystanders(struct perf_event_attr attr, int n)
{
	return cgroup_switch(attr, 2, 1, n);
}

static long perf_bench_loop(void)
{
	long start = meter();

	if (system("perf bench sched pipe -l " SCENE_LOOPS " -G cost0,cost1 >/dev/null"))
		errx(1, "perf bench failed");
	return (meter() - start) / atoi(SCENE_LOOPS);
}

/* @n cgroups have eight events each, and the CPU has the first four too. */
static long scene(struct perf_event_attr attr, int n)
{
	const struct perf_event_attr wanted[8] = {
		HARDWARE(CPU_CYCLES), HARDWARE(INSTRUCTIONS),
		SOFTWARE(CPU_CLOCK), SOFTWARE(CONTEXT_SWITCHES),
		HARDWARE(BRANCH_INSTRUCTIONS), HARDWARE(REF_CPU_CYCLES),
		SOFTWARE(CPU_MIGRATIONS), SOFTWARE(PAGE_FAULTS),
	};
	long bare;

	monitor_cgroups(attr, n, 0);
	bare = perf_bench_loop();

	for (int i = 0; i < 8; i++) {
		open_singles(wanted[i], i < 4, -1, 0);
		monitor_cgroups(wanted[i], n, 1);
	}
	return perf_bench_loop() - bare;
}

/* System calls: the mean over @n events. */

static long open_each(struct perf_event_attr attr, int n, int pid, int cpu)
{
	long start = start_after_a_tick(own_meter);

	open_singles(attr, n, pid, cpu);
	return (own_meter() - start) / n;
}

static long open_task(struct perf_event_attr attr, int n)
{
	return open_each(attr, n, 0, -1);
}

static long open_cpu(struct perf_event_attr attr, int n)
{
	return open_each(attr, n, -1, 0);
}

static long open_disabled(struct perf_event_attr attr, int n)
{
	attr.disabled = 1;
	return open_task(attr, n);
}

static long open_siblings(struct perf_event_attr attr, int n)
{
	long start = start_after_a_tick(own_meter);

	open_group(attr, attr, n);
	return (own_meter() - start) / n;
}

/* No other event is open, so this one switches the scheduler's hooks on. */
static long first_open_wall(struct perf_event_attr attr, int n)
{
	long start = meter();

	open_singles(attr, n, 0, -1);
	return meter() - start;
}

static long control_each(int n, unsigned long request)
{
	long start = start_after_a_tick(meter);

	for (int i = 0; i < n; i++)
		must(ioctl(events[i], request, 0), "ioctl");
	return (meter() - start) / n;
}

static long enable(struct perf_event_attr attr, int n)
{
	open_disabled(attr, n);
	return control_each(n, PERF_EVENT_IOC_ENABLE);
}

static long disable(struct perf_event_attr attr, int n)
{
	open_task(attr, n);
	return control_each(n, PERF_EVENT_IOC_DISABLE);
}

/* The median, as RCU may free a batch of the closed events at any time. */
static long close_each(int n, long (*read_meter)(void))
{
	static long costs[MAX_EVENTS];

	for (int i = n - 1; i >= 0; i--) {
		long first = read_meter(), second = read_meter();

		close(events[i]);
		costs[i] = read_meter() - second - (second - first);
	}

	return median(costs, n);
}

static long close_cpu_time(struct perf_event_attr attr, int n)
{
	open_task(attr, n);
	return close_each(n, own_meter);
}

static long close_wall_time(struct perf_event_attr attr, int n)
{
	open_task(attr, n);
	return close_each(n, meter);
}

static long close_siblings(struct perf_event_attr attr, int n)
{
	open_group(attr, attr, n);
	return close_each(n, own_meter);
}

static void read_first(void)
{
	static __u64 buffer[3 + MAX_EVENTS];

	must(read(events[0], buffer, sizeof(buffer)), "read");
}

static long read_one(struct perf_event_attr attr, int n)
{
	open_task(attr, n);
	return cost_of(read_first) - cost_of(nothing);
}

static long read_group(struct perf_event_attr attr, int n)
{
	open_group(attr, attr, n);
	return cost_of(read_first) - cost_of(nothing);
}

/* What the events add to a fork, exit and wait. RCU frees them later. */

static void short_life(void)
{
	if (!must(fork(), "fork"))
		_exit(0);
	wait(NULL);
}

static long fork_bare(struct perf_event_attr attr, int n)
{
	run_first_in_first_out();
	return cost_of(short_life);
}

static long fork_bound(struct perf_event_attr attr, int n, int cpu)
{
	long bare = fork_bare(attr, n);

	attr.inherit = 1;
	open_singles(attr, n, 0, cpu);
	return cost_of(short_life) - bare;
}

static long fork_inherit(struct perf_event_attr attr, int n)
{
	return fork_bound(attr, n, -1);
}

static long fork_other_cpu(struct perf_event_attr attr, int n)
{
	return fork_bound(attr, n, 1);
}

/* A whole tick, with a rotation if the events do not fit. */

static long tick_bare(struct perf_event_attr attr, int n)
{
	return cost_of_a_tick();
}

static long tick(struct perf_event_attr attr, int n)
{
	open_task(attr, n);
	return cost_of_a_tick();
}

static long tick_freq(struct perf_event_attr attr, int n)
{
	attr.freq = 1;
	attr.sample_freq = 1;
	return tick(attr, n);
}

static long rotate(struct perf_event_attr attr, int n)
{
	long bare = cost_of_a_tick();

	return tick(attr, n) - bare;
}

/* What a sample of the whole group adds to a page fault. */

static char *untouched;

static void page_fault(void)
{
	__atomic_store_n(untouched, 1, __ATOMIC_RELAXED);
	untouched += PAGE;
}

static void *map_pages(int pages, int flags, int fd)
{
	return (void *)must((long)mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, flags, fd, 0),
			    "mmap");
}

static long sample_group(struct perf_event_attr attr, int n)
{
	long bare;

	untouched = map_pages(2 * REPEATS, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	bare = cost_of(page_fault);

	open_group(SOFTWARE(PAGE_FAULTS, .sample_period = 1, .sample_type = PERF_SAMPLE_READ),
		   attr, n);
	map_pages(1 + 64, MAP_SHARED, events[0]);
	return cost_of(page_fault) - bare;
}

#endif /* OPERATIONS_H */
