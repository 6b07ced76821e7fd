// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "../lib/event.h"
#include "attr.h"
#include "calls.h"
#include "readers.h"

static int open_with_reason(struct step *step, struct target target, struct perf_event_attr *attr,
			    int leader)
{
	struct perf_open_error why = { .size = sizeof(why), .error = -1, .msg = "not written" };
	int fd = syscall(SYS_perf_event_open, attr, target.pid, target.cpu, leader,
			 target.flags | PERF_FLAG_OPEN_ERROR, &why);

	step->reason.error = why.error;
	step->reason.attr_offset = why.attr_offset;
	step->reason.length = strnlen(why.msg, sizeof(why.msg));
	return fd;
}

static int call_open(struct step *step, struct perf_event_attr attr)
{
	const struct op *op = &step->op;
	int leader = op->leader ? stage->handles[op->leader].fd : -1;
	struct target target = ALL_ON(op->scope == ON_TASK ? -1 : machine.cpus[op->cpu].id);

	if (op->scope == ON_CGROUP)
		target = CGROUP_ON(machine.cgroups[op->cgroup], target.cpu);
	else if (follows_task(op))
		target.pid = stage->log.tids[op->task];
	target.flags |= PERF_FLAG_FD_CLOEXEC;
	target.shares = true;

	if (op->flags & FLAG_OPEN_ERROR)
		return open_with_reason(step, target, &attr, leader);
	return try_open(target, attr, leader);
}

static int misopen(struct step *step)
{
	struct perf_event_attr attr = attr_of(&step->op);
	int fd;

	if (step->op.size == LONG_PERIOD)
		attr.sample_period = 1ULL << 63;
	else if (step->op.size == UNKNOWN_CLOCK)
		attr.clockid = INT_MAX;
	else if (step->op.size == OTHER_CLOCK)
		attr.clockid = CLOCK_MONOTONIC;
	else
		attr.pinned = 1;

	fd = call_open(step, attr);
	return fd < 0 ? fd : close(fd);
}

static int open_handle(struct step *step)
{
	const struct op *op = &step->op;
	struct handle *handle = &stage->handles[op->event];
	enum pmu pmu = pmu_of(op->kind) ?: stage->handles[op->leader].pmu;

	handle->used = true;
	handle->fd = call_open(step, attr_of(op));
	if (handle->fd < 0)
		return -1;

	handle->open = true;
	handle->op = *op;
	handle->leader = op->leader ?: op->event;
	if (has_ring(op))
		map_event(handle);
	for (int other = 1; other < MAX_EVENTS; other++) {
		if (stage->handles[other].leader == handle->leader)
			stage->handles[other].pmu = pmu;
	}
	return ioctl(handle->fd, PERF_EVENT_IOC_ID, &handle->id);
}

int close_handle(int event)
{
	struct handle *handle = &stage->handles[event];

	if (has_ring(&handle->op))
		log_records(event);
	if (handle->ring.page)
		unmap_ring(&handle->ring);
	handle->open = false;

	for (int other = 1; other < MAX_EVENTS; other++) {
		if (stage->handles[other].leader == event)
			stage->handles[other].leader = other;
	}
	return close(handle->fd);
}

int call_on_events(struct step *step)
{
	const struct op *op = &step->op;
	const struct handle *handle = &stage->handles[op->event];
	long group = op->flags & FLAG_WHOLE_GROUP ? PERF_IOC_FLAG_GROUP : 0;
	__u64 period;

	switch (op->code) {
	case OP_OPEN:
		return open_handle(step);
	case OP_MISOPEN:
		return misopen(step);
	case OP_CLOSE:
		return close_handle(op->event);
	case OP_ENABLE:
		return ioctl(handle->fd, PERF_EVENT_IOC_ENABLE, group);
	case OP_DISABLE:
		return ioctl(handle->fd, PERF_EVENT_IOC_DISABLE, group);
	case OP_RESET:
		return ioctl(handle->fd, PERF_EVENT_IOC_RESET, group);
	case OP_REFRESH:
		return ioctl(handle->fd, PERF_EVENT_IOC_REFRESH, op->size + 1L);
	case OP_PERIOD:
		period = period_argument(&handle->op, op->size);
		return ioctl(handle->fd, PERF_EVENT_IOC_PERIOD, &period);
	case OP_READ:
		return log_read(step);
	case OP_PAGE:
		log_page(step);
		return 0;
	case OP_ENABLE_OWN:
		return prctl(PR_TASK_PERF_EVENTS_ENABLE, 0, 0, 0, 0);
	default:
		return prctl(PR_TASK_PERF_EVENTS_DISABLE, 0, 0, 0, 0);
	}
}
