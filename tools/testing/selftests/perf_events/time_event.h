/* SPDX-License-Identifier: GPL-2.0 */
/* Opening and reading events, and the fixture whose variants say which. */
#ifndef TIME_EVENT_H
#define TIME_EVENT_H

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

#include "time_task.h"

#define BOTH_TIMES	(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define MAX_MEMBERS	64

enum kind { TASK_CLOCK, CPU_CLOCK, FAULTS, BREAKPOINT, INSTRUCTIONS, CYCLES };
enum scope { TASK, TASK_ON_CPU, INHERITED, CPU, CGROUP };

struct target {
	pid_t pid;
	int cpu;
	unsigned long flags;
	bool inherit;
};

struct reading {
	__u64 value;
	__u64 enabled;
	__u64 running;
};

struct group_reading {
	__u64 nr;
	__u64 enabled;
	__u64 running;
	__u64 values[MAX_MEMBERS];
};

#define THIS_TASK		((struct target){ .cpu = -1 })
#define TASK_ON(_cpu)		((struct target){ .cpu = (_cpu) })
#define ALL_ON(_cpu)		((struct target){ .pid = -1, .cpu = (_cpu) })
#define CGROUP_ON(dir, _cpu)	((struct target){ (dir), (_cpu), PERF_FLAG_PID_CGROUP })

/* Every scope covers the calling task, as long as it stays on its CPU. */
static inline struct target enter_scope(enum scope scope)
{
	int dir;

	switch (scope) {
	case TASK_ON_CPU:
		return TASK_ON(home_cpu);
	case INHERITED:
		return (struct target){ .cpu = -1, .inherit = true };
	case CPU:
		return ALL_ON(home_cpu);
	case CGROUP:
		dir = make_cgroup(false);
		move_to_cgroup(dir, 0);
		return CGROUP_ON(dir, home_cpu);
	default:
		return THIS_TASK;
	}
}

static inline struct perf_event_attr with_kind(enum kind kind, struct perf_event_attr attr)
{
	static const struct { __u32 type; __u64 config; } kinds[] = {
		[TASK_CLOCK]	= { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
		[CPU_CLOCK]	= { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
		[FAULTS]	= { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
		[BREAKPOINT]	= { PERF_TYPE_BREAKPOINT },
		[INSTRUCTIONS]	= { PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
		[CYCLES]	= { PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	};

	attr.type = kinds[kind].type;
	attr.config = kinds[kind].config;
	attr.read_format |= BOTH_TIMES;
	attr.exclude_kernel = kind > CPU_CLOCK;
	if (kind == BREAKPOINT) {
		attr.bp_type = HW_BREAKPOINT_W;
		attr.bp_addr = (uintptr_t)&watched_word;
		attr.bp_len = sizeof(watched_word);
	}

	return attr;
}

/* As in EVENT(FAULTS, .disabled = 1) */
#define EVENT(kind, ...) with_kind(kind, (struct perf_event_attr){ __VA_ARGS__ })

static inline int try_open(struct target target, struct perf_event_attr attr, int leader)
{
	attr.size = sizeof(attr);
	attr.inherit |= target.inherit;

	return syscall(SYS_perf_event_open, &attr, target.pid, target.cpu, leader, target.flags);
}

/* Skips the test if the machine lacks the event, or the user the privilege. */
static inline int open_member(struct target target, struct perf_event_attr attr, int leader)
{
	int fd = try_open(target, attr, leader), err = errno;

	if (fd >= 0)
		return fd;
	if (err == EACCES || err == EPERM)
		SKIP_TEST("not allowed to open the event");
	if (attr.type != PERF_TYPE_SOFTWARE && (err == ENOENT || err == EOPNOTSUPP))
		SKIP_TEST("no PMU has the event");

	ASSERT_LE(0, fd)
		TH_LOG("perf_event_open: %s", strerror(err));
	return fd;
}

static inline int open_event(struct target target, struct perf_event_attr attr)
{
	return open_member(target, attr, -1);
}

static inline void control(int fd, unsigned long request, unsigned long arg)
{
	ASSERT_EQ(0, ioctl(fd, request, arg));
}

static inline void enable(int fd)
{
	control(fd, PERF_EVENT_IOC_ENABLE, 0);
}

static inline void disable(int fd)
{
	control(fd, PERF_EVENT_IOC_DISABLE, 0);
}

static inline struct reading read_event(int fd)
{
	struct reading reading;

	ASSERT_EQ(sizeof(reading), read(fd, &reading, sizeof(reading)));
	return reading;
}

static inline struct reading read_since(int fd, struct reading then)
{
	struct reading now = read_event(fd);

	return (struct reading){ now.value - then.value, now.enabled - then.enabled,
				 now.running - then.running };
}

static inline struct group_reading read_group(int fd)
{
	struct group_reading reading;

	ASSERT_LT(0, read(fd, &reading, sizeof(reading)));
	return reading;
}

static inline bool in_error(int fd)
{
	struct group_reading reading;

	return read(fd, &reading, sizeof(reading)) == 0;
}

/* How many events can count instructions at once, beside whatever is pinned. */
static inline int free_counters(void)
{
	int fds[MAX_MEMBERS], n = 1, fit = 0;

	fds[0] = open_event(THIS_TASK, EVENT(INSTRUCTIONS, .pinned = 1));
	while (!in_error(fds[0]) && ++fit < MAX_MEMBERS) {
		fds[n] = try_open(THIS_TASK, EVENT(INSTRUCTIONS), fds[0]);
		if (fds[n] < 0)
			break;
		n++;
	}
	while (n--)
		close(fds[n]);

	if (fit < 2)
		SKIP_TEST("needs two free counters");
	return fit;
}

enum priority { FLEXIBLE, PINNED };

/* Open a group that needs @n counters, and return its leader. */
static inline int take_counters(struct target target, int n, enum priority priority)
{
	int leader = open_event(target, EVENT(INSTRUCTIONS, .pinned = priority, .disabled = 1));

	while (--n)
		open_member(target, EVENT(INSTRUCTIONS), leader);
	enable(leader);
	return leader;
}

/* An event that is not inherited keeps children's contexts from being clones. */
static inline void forbid_swaps(void)
{
	open_event(THIS_TASK, EVENT(FAULTS, .disabled = 1));
}

/* A fixture whose tests find the events' target in self->target. */
#define TIME_FIXTURE(name)						\
	FIXTURE(name) {							\
		struct borrowed borrowed;				\
		struct target target;					\
	};								\
	FIXTURE_VARIANT(name) {						\
		enum scope scope;					\
		enum kind kind;						\
		bool no_swaps;						\
	};								\
	FIXTURE_SETUP(name)						\
	{								\
		system_setup(_metadata, &self->borrowed);		\
		self->target = enter_scope(variant->scope);		\
		if (variant->no_swaps)					\
			forbid_swaps();					\
	}								\
	FIXTURE_TEARDOWN_PARENT(name)					\
	{								\
		system_teardown(_metadata, &self->borrowed);		\
	}

#define IN_EACH_SCOPE(name, prefix, _kind)						\
	FIXTURE_VARIANT_ADD(name, prefix##task) { TASK, _kind };			\
	FIXTURE_VARIANT_ADD(name, prefix##task_on_cpu) { TASK_ON_CPU, _kind };		\
	FIXTURE_VARIANT_ADD(name, prefix##inherited) { INHERITED, _kind };		\
	FIXTURE_VARIANT_ADD(name, prefix##cpu) { CPU, _kind };				\
	FIXTURE_VARIANT_ADD(name, prefix##cgroup) { CGROUP, _kind }

#endif /* TIME_EVENT_H */
