/* SPDX-License-Identifier: GPL-2.0 */
/* The operations that a sequence is made of, and their form on a command line. */
#ifndef MODEL_OPS_H
#define MODEL_OPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../kselftest.h"

#define MAX_OPS		160
#define MAX_EVENTS	24	/* numbered from 1 */
#define MAX_TASKS	6	/* task 0 is the test itself */
#define MAX_CPUS	4
#define NR_CGROUPS	4
#define NR_SIZES	4

enum code {
	OP_OPEN, OP_MISOPEN, OP_CLOSE, OP_ENABLE, OP_DISABLE, OP_RESET, OP_REFRESH, OP_PERIOD,
	OP_READ, OP_PAGE, OP_ENABLE_OWN, OP_DISABLE_OWN,
	OP_FORK, OP_THREAD, OP_EXEC, OP_EXIT, OP_MIGRATE, OP_MOVE, OP_WORK, OP_SLEEP,
	OP_HOTPLUG,
	/* These two hold for the whole sequence, wherever they stand. */
	OP_UNWATCHED, OP_THROTTLE,
	NR_CODES
};

static const char * const code_names[NR_CODES] = {
	"open", "misopen", "close", "enable", "disable", "reset", "refresh", "period",
	"read", "page", "prctl-enable", "prctl-disable",
	"fork", "thread", "exec", "exit", "migrate", "move", "work", "sleep",
	"hotplug", "unwatched", "throttle",
};

enum kind { TASK_CLOCK, CPU_CLOCK, PAGE_FAULTS, BREAKPOINT, INSTRUCTIONS, NR_KINDS };
enum scope { ON_TASK, ON_TASK_AND_CPU, ON_CPU, ON_CGROUP, NR_SCOPES };

enum flag {
	DISABLED	= 0x0001,
	PINNED		= 0x0002,
	INHERIT		= 0x0004,
	INHERIT_THREAD	= 0x0008,
	INHERIT_STAT	= 0x0010,
	ENABLE_ON_EXEC	= 0x0020,
	REMOVE_ON_EXEC	= 0x0040,
	SAMPLE		= 0x0080,
	READ_GROUP	= 0x0100,
	MEMBER_TIMES	= 0x0200,
	ELIGIBLE_TIME	= 0x0400,
	WHOLE_GROUP	= 0x0800,	/* PERF_IOC_FLAG_GROUP */
	LINGER		= 0x1000,	/* stay on the CPU while the next task acts */
	FULL_ROTATION	= 0x2000,	/* last until every group has had a turn */
	OPEN_ERROR	= 0x4000,	/* PERF_FLAG_OPEN_ERROR */
	ALL_FLAGS	= 0x7fff
};

/* What is wrong with an OP_MISOPEN, by its size. Each is found at a later stage of the call. */
enum mistake { LONG_PERIOD, UNKNOWN_CLOCK, OTHER_CLOCK, PINNED_SIBLING };

/* Zero is the plainest value of every field. */
struct op {
	unsigned short code;
	unsigned short actor;	/* the task that does it */
	unsigned short event;
	unsigned short leader;
	unsigned short kind;
	unsigned short scope;
	unsigned short task;	/* the task that it is done to */
	unsigned short cpu;	/* also picks the PMU, if there are several */
	unsigned short cgroup;
	unsigned short size;	/* of a period, a limit or a stretch of time */
	unsigned short flags;
};

struct sequence {
	int nr;
	struct op ops[MAX_OPS];
};

static const struct field {
	const char *name;
	size_t offset;
	unsigned int max;
} fields[] = {
	{ "actor",	offsetof(struct op, actor),	MAX_TASKS - 1 },
	{ "event",	offsetof(struct op, event),	MAX_EVENTS - 1 },
	{ "leader",	offsetof(struct op, leader),	MAX_EVENTS - 1 },
	{ "kind",	offsetof(struct op, kind),	NR_KINDS - 1 },
	{ "scope",	offsetof(struct op, scope),	NR_SCOPES - 1 },
	{ "task",	offsetof(struct op, task),	MAX_TASKS - 1 },
	{ "cpu",	offsetof(struct op, cpu),	MAX_CPUS - 1 },
	{ "cgroup",	offsetof(struct op, cgroup),	NR_CGROUPS - 1 },
	{ "size",	offsetof(struct op, size),	NR_SIZES - 1 },
	{ "flags",	offsetof(struct op, flags),	ALL_FLAGS },
};

static unsigned short *field_of(struct op *op, const struct field *field)
{
	return (void *)op + field->offset;
}

static bool follows_task(const struct op *open)
{
	return open->scope == ON_TASK || open->scope == ON_TASK_AND_CPU;
}

/* rdpmc reads a counter of the reader's CPU, whichever event has it there. */
static bool is_local(const struct op *open, int reader, int cpu)
{
	return follows_task(open) ? open->task == reader : open->cpu == cpu;
}

static bool is_clock(const struct op *open)
{
	return open->kind == TASK_CLOCK || open->kind == CPU_CLOCK;
}

static bool has_ring(const struct op *open)
{
	return (open->flags & SAMPLE) || ((open->flags & INHERIT_STAT) && open->scope != ON_TASK);
}

/* As in "open,event=1,flags=1/work/read,event=1", which needs no quoting. */
static void print_sequence(const struct sequence *seq)
{
	for (int i = 0; i < seq->nr; i++) {
		struct op op = seq->ops[i];

		printf("%s%s", i ? "/" : "", code_names[op.code]);
		for (const struct field *f = fields; f < fields + ARRAY_SIZE(fields); f++) {
			if (*field_of(&op, f))
				printf(",%s=%u", f->name, *field_of(&op, f));
		}
	}
}

static unsigned long parse_number(const char *what, const char *text, unsigned long max)
{
	char *end;
	unsigned long number = strtoul(text, &end, 0);

	if (*text < '0' || *text > '9' || *end || number > max)
		ksft_exit_fail_msg("%s must be a number from 0 to %lu, not '%s'\n",
				   what, max, text);
	return number;
}

static void parse_field(struct op *op, char *text)
{
	const char *name = strsep(&text, "=");

	for (const struct field *f = fields; f < fields + ARRAY_SIZE(fields); f++) {
		if (!strcmp(name, f->name)) {
			*field_of(op, f) = parse_number(name, text ?: "", f->max);
			return;
		}
	}
	ksft_exit_fail_msg("there is no field '%s'\n", name);
}

static void parse_sequence(struct sequence *seq, char *text)
{
	for (seq->nr = 0; text; seq->nr++) {
		char *words = strsep(&text, "/");
		const char *name = strsep(&words, ",");
		struct op op = {};

		if (seq->nr == MAX_OPS)
			ksft_exit_fail_msg("a sequence has at most %d operations\n", MAX_OPS);
		while (strcmp(name, code_names[op.code])) {
			if (++op.code == NR_CODES)
				ksft_exit_fail_msg("there is no operation '%s'\n", name);
		}
		while (words)
			parse_field(&op, strsep(&words, ","));
		seq->ops[seq->nr] = op;
	}
}

#endif /* MODEL_OPS_H */
