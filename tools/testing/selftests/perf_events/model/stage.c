// SPDX-License-Identifier: GPL-2.0
#include "stage.h"

#define for_each_handle(h)								\
	for (struct handle *(h) = stage->handles; (h) < stage->handles + MAX_EVENTS; (h)++)

struct stage *stage;

bool is_alone(int task)
{
	for (int other = 0; other < MAX_TASKS; other++) {
		if (other != task && stage->players[other].alive &&
		    stage->players[other].process == task)
			return false;
	}
	return true;
}

/* There is one breakpoint at a time: some machines have no more, and QEMU mixes up their hits. */
static bool breakpoint_is_free(void)
{
	for_each_handle(h) {
		if (h->open && h->op.kind == KIND_BREAKPOINT)
			return false;
	}
	return machine.has[HAS_BREAKPOINTS];
}

static bool machine_has_kind(enum kind kind)
{
	switch (kind) {
	case KIND_BREAKPOINT:
		return breakpoint_is_free();
	case KIND_INSTRUCTIONS:
		return machine.has[HAS_PMU];
	case KIND_TRACEPOINT:
		return machine.has[HAS_TRACEPOINTS];
	case KIND_SLOTS:
	case KIND_METRIC:
		return machine.has[HAS_TOPDOWN];
	case KIND_ENERGY:
		return machine.has[HAS_ENERGY];
	case KIND_RESIDENCY:
		return machine.has[HAS_RESIDENCY];
	default:
		return true;
	}
}

/* Give a hardware sibling the group's type of core. Returns whether there is room for it. */
static bool fit_core_sibling(struct op *op)
{
	int counters = 0;

	if (op->kind == KIND_METRIC && stage->handles[op->leader].op.kind != KIND_SLOTS)
		return false;

	for_each_handle(h) {
		if (!h->open || h->leader != op->leader || pmu_of(h->op.kind) != PMU_CORE)
			continue;
		/* A metric whose slots event was closed is good for nothing more. */
		if (h->op.kind == KIND_METRIC && h == &stage->handles[op->leader])
			return false;
		if (h->op.kind == KIND_METRIC && op->kind == KIND_METRIC && h->op.size == op->size)
			return false;
		op->cpu = h->op.cpu;
		counters += h->op.kind == KIND_INSTRUCTIONS;
	}
	return op->kind == KIND_METRIC || counters < machine.cpus[op->cpu].counters;
}

static bool fit_sibling(struct op *op)
{
	const int only_leaders = FLAG_PINNED | FLAG_EXCLUSIVE;
	int shared = FLAG_INHERIT | FLAG_INHERIT_THREAD;
	enum pmu pmu = pmu_of(op->kind);
	const struct handle *leader;

	shared |= FLAG_ELIGIBLE_TIME;
	op->leader = stage->handles[op->leader].leader;
	leader = &stage->handles[op->leader];
	op->scope = leader->op.scope;
	op->task = leader->op.task;
	op->cgroup = leader->op.cgroup;
	op->flags = (op->flags & ~(shared | only_leaders)) | (leader->op.flags & shared);
	if (op->scope != ON_TASK)
		op->cpu = leader->op.cpu;

	if (pmu == PMU_SOFTWARE)
		return true;
	if (leader->pmu != PMU_SOFTWARE && leader->pmu != pmu)
		return false;
	if (pmu == PMU_CORE)
		return fit_core_sibling(op);
	return op->scope == ON_CPU && (stage->serving_cpus[pmu] & 1 << op->cpu);
}

/* As tools do, open a meter on a CPU that serves it: the first, or else the last. */
static void fit_meter(struct op *op)
{
	int first_only = !op->cpu;

	op->scope = ON_CPU;
	for_each_bit(cpu, stage->serving_cpus[pmu_of(op->kind)]) {
		op->cpu = cpu;
		if (first_only)
			break;
	}
}

static void fit_sampling(struct op *op)
{
	if (pmu_of(op->kind) != PMU_SOFTWARE && op->kind != KIND_INSTRUCTIONS)
		op->flags &= ~FLAG_SAMPLE;
	/* An inherited event's ring needs a CPU, and exit records come from any CPU. */
	if ((op->flags & FLAG_INHERIT) && (op->scope == ON_TASK || (op->flags & FLAG_INHERIT_STAT)))
		op->flags &= ~FLAG_SAMPLE;

	if (!(op->flags & FLAG_SAMPLE))
		op->flags &= ~(FLAG_FREQ | FLAG_PEBS);
	if (op->kind != KIND_INSTRUCTIONS || !machine.has[HAS_PEBS])
		op->flags &= ~FLAG_PEBS;
	if (op->kind != KIND_INSTRUCTIONS && !is_clock(op))
		op->flags &= ~FLAG_FREQ;
	if (!(op->flags & FLAG_PEBS) || (op->flags & FLAG_FREQ))
		op->flags &= ~FLAG_LARGE_PEBS;
}

static void fit_flags(struct op *op)
{
	if (!follows_task(op))
		op->flags &= ~(FLAG_INHERIT | FLAG_ENABLE_ON_EXEC | FLAG_REMOVE_ON_EXEC);
	if (!(op->flags & FLAG_INHERIT))
		op->flags &= ~(FLAG_INHERIT_THREAD | FLAG_INHERIT_STAT);
	if (op->flags & FLAG_ENABLE_ON_EXEC)
		op->flags &= ~FLAG_REMOVE_ON_EXEC;
	if (!machine.has[HAS_ELIGIBLE_TIME])
		op->flags &= ~FLAG_ELIGIBLE_TIME;
	if (pmu_of(op->kind) != PMU_CORE)
		op->flags &= ~FLAG_EXCLUSIVE;
	if (op->kind != KIND_INSTRUCTIONS || !machine.has[HAS_SHARING])
		op->flags &= ~FLAG_SHARES;
	if (!(op->flags & FLAG_READ_GROUP) || !machine.has[HAS_MEMBER_TIMES])
		op->flags &= ~FLAG_MEMBER_TIMES;
	fit_sampling(op);
	if (!machine.has[HAS_OPEN_ERROR])
		op->flags &= ~FLAG_OPEN_ERROR;
}

static bool fit_open(struct op *op)
{
	if (op->code == OP_OPEN && (!op->event || stage->handles[op->event].used))
		return false;
	if (!machine_has_kind(op->kind)) {
		if (pmu_of(op->kind) != PMU_SOFTWARE)
			return false;
		op->kind = KIND_FAULTS;
	}

	if (!stage->handles[op->leader].open || op->kind == KIND_SLOTS)
		op->leader = 0;
	if (op->leader ? !fit_sibling(op) : op->kind == KIND_METRIC)
		return false;
	if (!op->leader && pmu_of(op->kind) >= FIRST_METER)
		fit_meter(op);
	if (!follows_task(op))
		op->task = 0;
	fit_flags(op);

	if (has_ring(op) && stage->players[op->actor].process)
		op->actor = 0;
	return stage->players[op->task].alive &&
	       (op->scope != ON_CGROUP || machine.has[HAS_CGROUPS]);
}

/* With an event, the operation means the CPU which that event is on by now. */
static bool fit_hotplug(struct op *op)
{
	op->actor = 0;
	if (stage->handles[op->event].open)
		op->cpu = stage->handles[op->event].op.cpu;

	for (int task = 0; task < MAX_TASKS; task++) {
		if (stage->players[task].alive && stage->players[task].cpu == op->cpu)
			return false;
	}
	/* A meter must not move to a CPU that the model does not know. */
	for_each_handle(h) {
		if (machine.has_other_cpus && h->open && h->pmu >= FIRST_METER)
			return false;
	}
	return machine.cpus[op->cpu].pluggable;
}

bool fit(struct op *op)
{
	const struct handle *handle = &stage->handles[op->event];
	const struct player *target = &stage->players[op->task];

	op->cpu %= machine.nr_cpus;
	if (!stage->players[op->actor].alive ||
	    (op->code <= OP_PAGE && !stage->players[op->actor].has_fds))
		op->actor = 0;

	switch (op->code) {
	case OP_OPEN:
		return fit_open(op);
	case OP_MISOPEN:
		op->event = 0;
		return fit_open(op) && (op->leader || op->size < OTHER_CLOCK);
	case OP_CLOSE:
	case OP_PAGE:
		if ((op->code == OP_PAGE || handle->ring.page) && stage->players[op->actor].process)
			op->actor = 0;
		return handle->open && (op->code == OP_CLOSE || !(handle->op.flags & FLAG_INHERIT));
	case OP_REFRESH:
		/* Samples without a time would not tell when the limit was reached. */
		return handle->open && !(handle->op.flags & FLAG_LARGE_PEBS);
	case OP_ENABLE ... OP_RESET:
	case OP_PERIOD:
	case OP_READ:
		return handle->open;
	case OP_FORK:
	case OP_THREAD:
		return !stage->log.tids[op->task];
	case OP_EXEC:
		return op->actor && stage->players[op->actor].process == op->actor &&
		       is_alone(op->actor);
	case OP_EXIT:
		op->actor = 0;
		return op->task && target->alive && is_alone(op->task);
	case OP_MIGRATE:
		return target->alive;
	case OP_MOVE:
		return target->alive && machine.has[HAS_CGROUPS];
	case OP_HOTPLUG:
		return fit_hotplug(op);
	case OP_WATCHDOG:
		return machine.has[HAS_WATCHDOG] && machine.may_disturb;
	default:
		return true;
	}
}
