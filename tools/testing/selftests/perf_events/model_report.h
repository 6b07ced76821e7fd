/* SPDX-License-Identifier: GPL-2.0 */
/* Tell a failure in words. */
#ifndef MODEL_REPORT_H
#define MODEL_REPORT_H

#include "model_shrink.h"

static const char * const kind_names[NR_KINDS] = {
	"task-clock", "cpu-clock", "page-faults", "breakpoint", "instructions",
};

static const char * const flag_names[] = {
	"disabled", "pinned", "inherit", "inherit_thread", "inherit_stat", "enable_on_exec",
	"remove_on_exec", "sampling", "FORMAT_GROUP", "FORMAT_MEMBER_TIMES", "eligible_time",
	"IOC_FLAG_GROUP", "then stays on its CPU", "for a full rotation", "FLAG_OPEN_ERROR",
};

static const char * const mistake_names[NR_SIZES] = {
	"too long a period", "an unknown clock", "another clock than its leader", "pinned set",
};

static void print_open(const struct op *op)
{
	printf(" = %s", kind_names[op->kind]);
	if (op->kind == INSTRUCTIONS && machine.cpus[op->cpu].pmu)
		printf(" (PMU of CPU %d)", machine.cpus[op->cpu].id);
	if (follows_task(op))
		printf(" of task %d", op->task);
	if (op->scope == ON_CGROUP)
		printf(" of cgroup %s", cgroup_names[op->cgroup]);
	if (op->scope != ON_TASK)
		printf(" on CPU %d", machine.cpus[op->cpu].id);
	if (op->leader)
		printf(", led by e%d", op->leader);
	if (op->flags & SAMPLE)
		printf(", period %lld", period_of(op->kind, op->size));
}

static void print_reading(const struct failure *failure, const struct reading *reading)
{
	const struct count *counts = &failure->counts[reading->first_count];

	printf(": enabled %lld, running %lld", reading->enabled, reading->running);
	if (reading->source == FROM_PAGE)
		printf(", %lld ns ago", reading->page_age);
	for (int i = 0; i < reading->nr_counts; i++)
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
	if (op->code == OP_REFRESH || op->code == OP_PERIOD || op->code == OP_WORK)
		printf(" x%d", op->size + 1);

	for_each_bit(flag, op->flags)
		printf(", %s", flag_names[flag]);
	if (step->error)
		printf(": %s", strerror(step->error));
	else if (step->reading >= 0)
		print_reading(failure, &failure->readings[step->reading]);
	else if (op->code == OP_READ)
		printf(": end of file");
	printf("\n");
}

static void print_verdict(const struct verdict *v)
{
	printf("e%d's %s is %lld by %s", v->event, v->what, v->seen, v->source);
	if (!strcmp(v->what, "errno"))
		printf(", which the model does not allow\n");
	else if (v->allowed.min == v->allowed.max)
		printf(", not %lld\n", v->allowed.min);
	else
		printf(", not %lld to %lld\n", v->allowed.min, v->allowed.max);
}

static void print_failure(const struct failure *failure)
{
	for (int i = 0; i < failure->seq.nr; i++)
		print_step(failure, &failure->steps[i]);
	printf("# Then ");
	print_verdict(&failure->verdict);
	printf("# Replay: time_model%s --replay ",
	       find_op(&failure->seq, OP_HOTPLUG) ? " --hotplug" : "");
	print_sequence(&failure->seq);
	printf("\n");
}

static void print_machine(void)
{
	printf("# Counters on each CPU:");
	for (int cpu = 0; cpu < machine.nr_cpus; cpu++)
		printf(" %d", machine.cpus[cpu].counters);
	printf("; also:%s%s%s%s%s%s\n", machine.has_breakpoints ? " breakpoints" : "",
	       machine.has_cgroups ? " cgroups" : "", machine.may_hotplug ? " hotplug" : "",
	       machine.has_eligible_time ? " eligible_time" : "",
	       machine.has_member_times ? " MEMBER_TIMES" : "",
	       machine.has_open_error ? " OPEN_ERROR" : "");
}

#endif /* MODEL_REPORT_H */
