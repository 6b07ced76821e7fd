/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The reference model's events and tasks, and what each operation does to them.
 * It follows Documentation/userspace-api/perf_event_time.rst.
 */
#ifndef MODEL_STATE_H
#define MODEL_STATE_H

#include "log.h"

#define NOBODY		-1

enum quantity {
	VALUE,
	ENABLED,
	RUNNING,
	WAITING,	/* enabled less running; often exact when those two are not */
	NR_QUANTITIES
};

struct tally {
	struct range total[NR_QUANTITIES];
	struct range latest[NR_QUANTITIES];	/* what the current interval added */
};

/* The classes of groups, in the order in which they get counters. */
enum rank { CPU_PINNED, TASK_PINNED, CPU_FLEXIBLE, TASK_FLEXIBLE, NR_RANKS };

/* What the events of a core compete for. Topdown metrics come free with the slots. */
enum resource { COUNTERS, SLOTS_COUNTER, NR_RESOURCES };

/* All that decides whether a copy counts, at an instant or throughout an interval. */
struct standing {
	enum truth on;			/* it and its leader are enabled */
	enum truth evicted;		/* its leader is */
	enum truth needs_pmu;		/* its group has an event of the core's PMU */
	int sure_cpus, possible_cpus;	/* where its group can run */
	enum rank best_rank, worst_rank;
	bool was_pinned;		/* by a leader that has gone */
	struct range takes[NR_RESOURCES];	/* for its whole group */
};

/* An inherited event has a copy in each task. Any other has one, at op.task. */
struct copy {
	bool exists;
	bool enable_on_exec;
	bool stranded;			/* a metric without its slots, which never counts again */
	int leader;
	enum truth enabled;
	enum truth was_enabled;		/* at the start of the interval */
	enum truth evicted;		/* pinned, and in error for want of a counter */
	bool revived;			/* enabled in this interval, which ends an error */
	bool may_be_waiting;		/* for a counter, at the end of the last interval */
	bool orphaned;			/* in this interval, and perhaps while not counting */
	__s64 starts_by;		/* the time until which an orphan may be left waiting */
	int progress;			/* towards the next sample, or -1 if unknown */
	struct standing now, during;
	enum truth sees_work;		/* it counts what the OP_WORK of this interval does */
	struct tally tally;
};

struct event {
	bool open;
	struct op op;
	int leader;
	int owner;			/* the task whose prctl() switches it */
	int tasks;			/* that have, or had, a copy */
	enum pmu pmu;			/* that of the last hardware event to be in its group */
	bool removed;			/* by an exec */
	bool away;			/* its CPU is offline for a part of this interval */
	bool migrating;			/* to another CPU, in this interval */
	bool reshaped;			/* the copies of its group may differ */
	bool in_step;			/* has always had the very times of its leader */
	bool reset_alone;		/* so its value is not comparable with its group's */
	bool was_reset;
	bool may_throttle;
	bool keeps_counter;		/* its group has had a member that rules out sharing */
	int restarts;			/* how often the kernel may have stopped it */

	__s64 period;
	bool period_changed;
	bool ring_is_late;		/* it may have sampled before it was mapped */
	int limit;			/* the samples that IOC_REFRESH still allows */
	bool erratic;			/* it may reach that limit at any time */

	struct tally tally;
	struct range zeroed_at;		/* time_running at the last reset */
	__s64 last_value, last_running, last_waiting;	/* as last read */
	__s64 offered;			/* the work since then that was its to count */
	struct copy copies[MAX_TASKS];
};

struct task {
	bool alive;
	int process;
	int cpu, cgroup;
	int cpus_during, cgroups_during;	/* where it has been in this interval */
};

struct model {
	const struct log *log;
	bool changed;			/* since note_state() */
	bool in_unison;			/* the operation switches a group at one instant */
	bool watchdog_stopped;
	int nr_events;			/* one more than the highest so far */
	struct task tasks[MAX_TASKS];
	struct event events[MAX_EVENTS];
};

extern struct model model;

static inline int index_of(const struct event *event)
{
	return event - model.events;
}

static inline struct event *next_event(struct event *event, bool only_open)
{
	while (++event < model.events + model.nr_events) {
		if (only_open ? event->open : event->tasks)
			return event;
	}
	return NULL;
}

#define for_each_event(e) \
	for (struct event *(e) = model.events; ((e) = next_event(e, true));)
/* This includes closed events, which compete for counters until close() returns. */
#define for_each_event_ever(e) \
	for (struct event *(e) = model.events; ((e) = next_event(e, false));)

static inline bool was_inherited(const struct event *event)
{
	return event->tasks != 1 << event->op.task;
}

/* Does the event count on the one counter that all such events have between them? */
static inline enum truth shares(const struct event *event)
{
	if (!(event->op.flags & FLAG_SHARES))
		return NO;
	return event->keeps_counter ? MAYBE : YES;
}

/* Does the copy want to count? */
static inline enum truth contends(const struct standing *s)
{
	return both(s->on, opposite(s->evicted));
}

static inline enum truth can_run_on(const struct standing *s, int cpu)
{
	return known(s->sure_cpus & 1 << cpu) | known(s->possible_cpus & 1 << cpu);
}

void start_model(const struct log *log);

/* Apply an operation that succeeded. A reset changes no state, and is left to tally.c. */
void model_apply(const struct step *step);

/* Count the present state among those that the current interval has seen. */
void note_state(void);

/* Does the ioctl @op apply to @event? */
bool is_addressed(const struct event *event, const struct op *op);

/* May an open as in @op, but without its mistake if it has one, fail with @error? */
bool open_may_give(const struct op *op, int error);
bool is_allowed_result(const struct op *op, int error);

/* Does read() give end of file? */
enum truth gives_eof(const struct event *event);

#endif /* MODEL_STATE_H */
