// SPDX-License-Identifier: GPL-2.0
#include <linux/hw_breakpoint.h>

#include "../lib/event.h"
#include "../lib/work.h"
#include "attr.h"

#define SECOND	(1000 * MS)

static __s64 nominal_period(const struct op *open, int size)
{
	if (is_clock(open))
		return 2 * machine.unit_ns * (size + 1);
	if (open->kind != KIND_INSTRUCTIONS)
		return size + 1;
	/* PEBS is to leave several records in one piece of work. */
	return (open->flags & FLAG_PEBS ? 601 : 3000) * (size + 1);
}

__u64 period_argument(const struct op *open, int size)
{
	if (!(open->flags & FLAG_FREQ))
		return nominal_period(open, size);
	if (is_clock(open))
		return SECOND / nominal_period(open, size);
	/* The lowest frequency is within every limit that OP_THROTTLE sets. */
	return size ? 25000 * size : 250;
}

__s64 period_of(const struct op *open, int size)
{
	__u64 argument = period_argument(open, size);

	return open->flags & FLAG_FREQ ? SECOND / argument : argument;
}

/* With PERF_SAMPLE_PERIOD, the other software events would sample every occurrence. */
bool reports_period(const struct op *open)
{
	return is_clock(open) || open->kind == KIND_INSTRUCTIONS;
}

int work_amount(const struct op *work, enum kind kind)
{
	switch (kind) {
	case KIND_FAULTS:
		return 1;
	case KIND_BREAKPOINT:
	case KIND_TRACEPOINT:
		return work->size + 1;
	case KIND_INSTRUCTIONS:
	case KIND_SLOTS:
		return 1024 * (work->size + 1);
	default:
		return 0;
	}
}

__s64 full_rotation_ns(int nr_groups)
{
	return (nr_groups + 2) * (__s64)ROTATION_NS;
}

static struct perf_event_attr attr_of_kind(const struct op *open)
{
	struct perf_event_attr attr = machine.named[open->kind];

	switch (open->kind) {
	case KIND_TASK_CLOCK:
		return EVENT(TASK_CLOCK);
	case KIND_CPU_CLOCK:
		return EVENT(CPU_CLOCK);
	case KIND_FAULTS:
		return EVENT(FAULTS);
	case KIND_BREAKPOINT:
		attr = EVENT(BREAKPOINT);
		attr.bp_addr = WATCHED_ADDRESS;
		attr.bp_len = HW_BREAKPOINT_LEN_4;
		break;
	case KIND_INSTRUCTIONS:
		attr = EVENT(INSTRUCTIONS);
		attr.config |= (__u64)machine.cpus[open->cpu].core_type << PERF_PMU_TYPE_SHIFT;
		break;
	case KIND_METRIC:
		attr.config = machine.metric_configs[open->size];
		break;
	}
	attr.exclude_kernel |= pmu_of(open->kind) == PMU_CORE;
	return attr;
}

static void ask_for_samples(struct perf_event_attr *attr, const struct op *open)
{
	attr->sample_period = period_argument(open, open->size);
	attr->freq = !!(open->flags & FLAG_FREQ);
	attr->precise_ip = open->flags & FLAG_PEBS ? 2 : 0;
	if (reports_period(open))
		attr->sample_type |= PERF_SAMPLE_PERIOD;

	/* The kernel lets PEBS records pile up only if it need add no time and no reading. */
	if (open->flags & FLAG_LARGE_PEBS)
		attr->sample_type &= ~PERF_SAMPLE_TIME;
	else
		attr->sample_type |= PERF_SAMPLE_READ;
}

struct perf_event_attr attr_of(const struct op *open)
{
	struct perf_event_attr attr = attr_of_kind(open);

	attr.size = sizeof(attr);
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC_RAW;
	attr.disabled = !!(open->flags & FLAG_DISABLED);
	attr.pinned = !!(open->flags & FLAG_PINNED);
	attr.exclusive = !!(open->flags & FLAG_EXCLUSIVE);
	attr.inherit = !!(open->flags & FLAG_INHERIT);
	attr.inherit_thread = !!(open->flags & FLAG_INHERIT_THREAD);
	attr.inherit_stat = !!(open->flags & FLAG_INHERIT_STAT);
	attr.enable_on_exec = !!(open->flags & FLAG_ENABLE_ON_EXEC);
	attr.remove_on_exec = !!(open->flags & FLAG_REMOVE_ON_EXEC);
	attr.eligible_time = !!(open->flags & FLAG_ELIGIBLE_TIME);

	attr.read_format = BOTH_TIMES | PERF_FORMAT_ID;
	if (open->flags & FLAG_READ_GROUP)
		attr.read_format |= PERF_FORMAT_GROUP;
	if (open->flags & FLAG_MEMBER_TIMES)
		attr.read_format |= PERF_FORMAT_MEMBER_TIMES;

	if (has_ring(open)) {
		attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
		attr.sample_id_all = 1;
	}
	if (open->flags & FLAG_SAMPLE)
		ask_for_samples(&attr, open);
	if (!(open->flags & FLAG_SHARES))
		keep_apart(&attr);
	return attr;
}
