/* SPDX-License-Identifier: GPL-2.0 */
/* The operations that a sequence is made of, and their form on a command line. */
#ifndef MODEL_OPS_H
#define MODEL_OPS_H

#include <stdbool.h>
#include <stddef.h>

#define MAX_OPS		160
#define MAX_EVENTS	24	/* numbered from 1 */
#define MAX_TASKS	6	/* task 0 is the test itself */
#define MAX_CPUS	4
#define NR_CGROUPS	4
#define NR_SIZES	4

enum code {
	/* Calls that need the events' file descriptors. */
	OP_OPEN, OP_MISOPEN, OP_CLOSE, OP_ENABLE, OP_DISABLE, OP_RESET, OP_REFRESH, OP_PERIOD,
	OP_READ, OP_PAGE,
	OP_ENABLE_OWN, OP_DISABLE_OWN,
	OP_FORK, OP_THREAD, OP_EXEC, OP_EXIT, OP_MIGRATE, OP_MOVE, OP_WORK, OP_SLEEP,
	OP_HOTPLUG, OP_WATCHDOG,
	/* Settings that hold for the whole sequence, wherever they stand in it. */
	OP_UNWATCHED, OP_THROTTLE,
	NR_CODES
};

enum kind {
	KIND_TASK_CLOCK,
	KIND_CPU_CLOCK,
	KIND_FAULTS,
	KIND_BREAKPOINT,
	KIND_INSTRUCTIONS,
	KIND_TRACEPOINT,
	KIND_SLOTS,		/* leads a topdown group */
	KIND_METRIC,		/* a share of the slots; op.size says which of the four */
	KIND_ENERGY,		/* of a package */
	KIND_RESIDENCY,		/* the time that a core spends in a deep sleep */
	NR_KINDS
};

/* A "meter" is a PMU for a whole package or core. One of the CPUs there serves it. */
enum pmu { PMU_SOFTWARE, PMU_CORE, PMU_POWER, PMU_CSTATE, NR_PMUS, FIRST_METER = PMU_POWER };

enum scope { ON_TASK, ON_TASK_AND_CPU, ON_CPU, ON_CGROUP, NR_SCOPES };

enum flag {
	FLAG_DISABLED		= 0x00001,
	FLAG_PINNED		= 0x00002,
	FLAG_INHERIT		= 0x00004,
	FLAG_INHERIT_THREAD	= 0x00008,
	FLAG_INHERIT_STAT	= 0x00010,
	FLAG_ENABLE_ON_EXEC	= 0x00020,
	FLAG_REMOVE_ON_EXEC	= 0x00040,
	FLAG_SAMPLE		= 0x00080,
	FLAG_READ_GROUP		= 0x00100,
	FLAG_EXCLUSIVE		= 0x00200,
	FLAG_FREQ		= 0x00400,
	FLAG_WHOLE_GROUP	= 0x00800,	/* PERF_IOC_FLAG_GROUP */
	FLAG_LINGER		= 0x01000,	/* stay on the CPU while the next task acts */
	FLAG_FULL_ROTATION	= 0x02000,	/* last until every group has had a turn */
	FLAG_PEBS		= 0x04000,
	FLAG_LARGE_PEBS		= 0x08000,	/* samples that the hardware may hold back */
	FLAG_SHARES		= 0x10000,	/* not kept apart from equal events */
	FLAG_ELIGIBLE_TIME	= 0x20000,
	FLAG_MEMBER_TIMES	= 0x40000,
	FLAG_OPEN_ERROR		= 0x80000,
	END_OF_FLAGS
};

#define ALL_FLAGS	(2 * (END_OF_FLAGS - 1) - 1)

/* What is wrong with an OP_MISOPEN, by its size. Each is found at a later stage of the call. */
enum mistake { LONG_PERIOD, UNKNOWN_CLOCK, OTHER_CLOCK, PINNED_SIBLING };

/* Zero is the plainest value of every field, and the one that shrinking tries. */
struct op {
	unsigned int code;
	unsigned int actor;	/* the task that does it */
	unsigned int event;
	unsigned int leader;
	unsigned int kind;
	unsigned int scope;
	unsigned int task;	/* the task that it is done to */
	unsigned int cpu;	/* also picks the type of core, if there are several */
	unsigned int cgroup;
	unsigned int size;	/* of a period, a limit of samples or a stretch of time */
	unsigned int flags;
};

struct sequence {
	int nr;
	struct op ops[MAX_OPS];
};

/* A member of struct op. The table has all but the code, and ends with an empty entry. */
struct field {
	const char *name;
	size_t offset;
	unsigned int max;
};

extern const struct field fields[];
extern const char * const code_names[NR_CODES];

static inline unsigned int *field_of(struct op *op, const struct field *field)
{
	return (void *)op + field->offset;
}

static inline enum pmu pmu_of(enum kind kind)
{
	if (kind == KIND_INSTRUCTIONS || kind == KIND_SLOTS || kind == KIND_METRIC)
		return PMU_CORE;
	if (kind == KIND_ENERGY)
		return PMU_POWER;
	return kind == KIND_RESIDENCY ? PMU_CSTATE : PMU_SOFTWARE;
}

static inline bool follows_task(const struct op *open)
{
	return open->scope == ON_TASK || open->scope == ON_TASK_AND_CPU;
}

/* Would the event count on the CPU of the task @reader, which runs on @cpu? */
static inline bool is_local(const struct op *open, int reader, int cpu)
{
	return follows_task(open) ? open->task == reader : open->cpu == cpu;
}

static inline bool is_clock(const struct op *open)
{
	return open->kind == KIND_TASK_CLOCK || open->kind == KIND_CPU_CLOCK;
}

/* Does the event count nothing but what OP_WORK does on purpose? */
static inline bool is_exact(const struct op *open)
{
	return open->kind == KIND_BREAKPOINT || open->kind == KIND_TRACEPOINT;
}

static inline bool has_ring(const struct op *open)
{
	return (open->flags & FLAG_SAMPLE) ||
	       ((open->flags & FLAG_INHERIT_STAT) && open->scope != ON_TASK);
}

/* Returns the first operation with @code, or NULL. */
const struct op *find_op(const struct sequence *seq, enum code code);

/* As in "open,event=1,flags=1/work/read,event=1", which needs no quoting. */
void print_sequence(const struct sequence *seq);
void parse_sequence(struct sequence *seq, char *text);

unsigned long parse_number(const char *what, const char *text, unsigned long max);

#endif /* MODEL_OPS_H */
