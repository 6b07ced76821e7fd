// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <string.h>

#include "attr.h"
#include "report.h"

static const char * const kind_names[NR_KINDS] = {
	"task-clock", "cpu-clock", "page-faults", "breakpoint", "instructions", "tracepoint",
	"slots", "metric", "energy-pkg", "c6-residency",
};

/* By the number of the flag's bit. */
static const char * const flag_names[] = {
	"disabled", "pinned", "inherit", "inherit_thread", "inherit_stat", "enable_on_exec",
	"remove_on_exec", "sampling", "FORMAT_GROUP", "exclusive", "freq", "IOC_FLAG_GROUP",
	"then stays on its CPU", "for a full rotation", "PEBS", "large PEBS",
	"may share",
	"eligible_time",
	"FORMAT_MEMBER_TIMES",
	"FLAG_OPEN_ERROR",
};

static const char * const mistake_names[NR_SIZES] = {
	"too long a period", "an unknown clock", "another clock than its leader", "pinned set",
};

static void print_open(const struct op *op)
{
	printf(" = %s", kind_names[op->kind]);
	if (op->kind == KIND_INSTRUCTIONS && machine.cpus[op->cpu].core_type)
		printf(" (PMU of CPU %d)", machine.cpus[op->cpu].id);
	if (op->kind == KIND_METRIC)
		printf(" %d", op->size);
	if (follows_task(op))
		printf(" of task %d", op->task);
	if (op->scope == ON_CGROUP)
		printf(" of cgroup %s", cgroup_names[op->cgroup]);
	if (op->scope != ON_TASK)
		printf(" on CPU %d", machine.cpus[op->cpu].id);
	if (op->leader)
		printf(", led by e%d", op->leader);
	if (op->flags & FLAG_SAMPLE)
		printf(", %s %llu", op->flags & FLAG_FREQ ? "frequency" : "period",
		       period_argument(op, op->size));
}

static void print_observation(const struct failure *failure, const struct observation *seen)
{
	const struct count *counts = &failure->counts[seen->first_count];

	printf(": enabled %lld, running %lld", seen->enabled, seen->running);
	if (seen->source == FROM_PAGE)
		printf(", %lld ns ago", seen->page_age);
	for (int i = 0; i < seen->nr_counts; i++)
		printf(", e%d %lld", counts[i].event, counts[i].value);
}

static void print_step(const struct failure *failure, const struct step *step)
{
	const struct op *op = &step->op;

	printf("# %9lld ns  task %d: %s", step->start - failure->steps->start,
	       op->actor, code_names[op->code]);
	if (op->code <= OP_PAGE)
		printf(" e%d", op->event);
	if (op->code <= OP_MISOPEN)
		print_open(op);
	if (op->code == OP_MISOPEN)
		printf(", with %s", mistake_names[op->size]);
	if (op->code >= OP_FORK && op->code <= OP_MOVE && op->code != OP_EXEC)
		printf(" task %d", op->task);
	if (op->code == OP_MIGRATE || op->code == OP_HOTPLUG)
		printf("%s CPU %d", op->code == OP_MIGRATE ? " to" : "", machine.cpus[op->cpu].id);
	if (op->code == OP_MOVE)
		printf(" to cgroup %s", cgroup_names[op->cgroup]);
	if (op->code == OP_REFRESH || op->code == OP_PERIOD || op->code == OP_WORK ||
	    op->code == OP_THROTTLE)
		printf(" x%d", op->size + 1);

	for_each_bit(flag, op->flags)
		printf(", %s", flag_names[flag]);
	if (step->error)
		printf(": %s", strerror(step->error));
	else if (step->observation >= 0)
		print_observation(failure, &failure->observations[step->observation]);
	else if (op->code == OP_READ)
		printf(": end of file");
	printf("\n");
}

void print_breach(const struct breach *b)
{
	printf("e%d's %s is %lld by %s", b->event, b->what, b->seen, b->source);
	if (!strcmp(b->what, "errno"))
		printf(", which the model does not allow\n");
	else if (b->allowed.min == b->allowed.max)
		printf(", not %lld\n", b->allowed.min);
	else
		printf(", not %lld to %lld\n", b->allowed.min, b->allowed.max);
}

void print_failure(const struct failure *failure)
{
	for (int i = 0; i < failure->seq.nr; i++)
		print_step(failure, &failure->steps[i]);
	printf("# Then ");
	print_breach(&failure->breach);
	printf("# Replay: time_model%s --replay ", machine.may_disturb ? " --hotplug" : "");
	print_sequence(&failure->seq);
	printf("\n");
}
