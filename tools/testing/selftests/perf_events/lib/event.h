/* SPDX-License-Identifier: GPL-2.0 */
/* Opening, controlling and reading events. */
#ifndef PERF_EVENTS_LIB_EVENT_H
#define PERF_EVENTS_LIB_EVENT_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/types.h>

#define BOTH_TIMES	(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define MAX_MEMBERS	64

/* All but the two clocks count user mode only. BREAKPOINT counts writes to watched_word. */
enum event_kind { TASK_CLOCK, CPU_CLOCK, FAULTS, BREAKPOINT, INSTRUCTIONS, CYCLES, BRANCHES };

/* What an event monitors: the arguments of perf_event_open(), and attr.inherit. */
struct target {
	pid_t pid;
	int cpu;
	unsigned long flags;
	bool inherit;
	/* Leave out keep_apart(), so that equal events can use one counter. */
	bool shares;
};

#define THIS_TASK		((struct target){ .cpu = -1 })
#define THIS_FAMILY		((struct target){ .cpu = -1, .inherit = true })
#define OTHER_TASK(_pid)	((struct target){ .pid = (_pid), .cpu = -1 })
#define TASK_ON(_cpu)		((struct target){ .cpu = (_cpu) })
#define FAMILY_ON(_cpu)		((struct target){ .cpu = (_cpu), .inherit = true })
#define ALL_ON(_cpu)		((struct target){ .pid = -1, .cpu = (_cpu) })
#define CGROUP_ON(dir, _cpu)	((struct target){ (dir), (_cpu), PERF_FLAG_PID_CGROUP })

/* What read() gives with BOTH_TIMES, and with PERF_FORMAT_GROUP added. */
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

/* An attr with BOTH_TIMES, as in EVENT(FAULTS, .disabled = 1). */
#define EVENT(kind, ...) with_kind(kind, (struct perf_event_attr){ __VA_ARGS__ })
struct perf_event_attr with_kind(enum event_kind kind, struct perf_event_attr attr);

/* The bare system call. */
int sys_perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int leader,
			unsigned long flags);

/* Make a hardware event differ from all others, so that it competes for a counter. */
void keep_apart(struct perf_event_attr *attr);
struct target sharing(struct target target);

/*
 * These fill in attr.size, and call keep_apart(). @leader is -1 for an event that
 * leads a group of its own.
 */
int try_open(struct target target, struct perf_event_attr attr, int leader);
/* Returns 0 if the event can be opened, and closes it again. */
int errno_of_open(struct target target, struct perf_event_attr attr, int leader);
/* These skip the test if the machine lacks the event, or the user the privilege. */
int open_member(struct target target, struct perf_event_attr attr, int leader);
int open_event(struct target target, struct perf_event_attr attr);

void control(int fd, unsigned long request, unsigned long arg);
void enable(int fd);
void disable(int fd);
void set_period(int fd, __u64 period);

struct reading read_event(int fd);
/* What the event has gained since the reading @then. */
struct reading read_since(int fd, struct reading then);
struct group_reading read_group(int fd);
/* The count that a tool would print: value * enabled / running, or 0 if it never ran. */
__u64 scaled(struct reading reading);

/* Whether read() gives end-of-file, as it does for a pinned event that did not fit. */
bool in_error(int fd);

/*
 * The kernel may swap the contexts of a parent and a child when it switches
 * between them. Rule that out for later children, with an event that they lack.
 */
void forbid_swaps(void);

#endif /* PERF_EVENTS_LIB_EVENT_H */
