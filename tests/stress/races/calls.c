// SPDX-License-Identifier: GPL-2.0
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/verdict.h"
#include "lib/work.h"
#include "calls.h"
#include "world.h"

#define NR_SLOTS	24
#define MAP_SIZE	(3 * 4096)
/* No event counts this much in a nanosecond. A count that is off by 2^48 does. */
#define MAX_RATE	1024

/* Only opening and closing exclude the other calls on a slot, lest its fd be reused. */
static struct slot {
	pthread_rwlock_t lock;
	unsigned long generation;
	int fd;			/* 0 if empty */
	struct choice event;
	void *page;
} slots[NR_SLOTS];

/* What this thread last read from each slot. */
static __thread struct {
	unsigned long generation;
	__u64 enabled, running;
} last[NR_SLOTS];

struct score score;

static void __printf(2, 3) broken(const struct slot *slot, const char *format, ...)
{
	const struct perf_event_attr *attr = &slot->event.attr;
	const struct target *target = &slot->event.target;
	char what[128];
	va_list args;

	if (score.broken++ >= 10)
		return;
	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	dprintf(STDOUT_FILENO,
		"# type %u config %#llx period %llu precise %d inherit %d pinned %d pid %d cpu %d flags %lu: %s\n",
		attr->type, attr->config, attr->sample_period, attr->precise_ip, target->inherit,
		attr->pinned, target->pid, target->cpu, target->flags, what);
}

void prepare_calls(void)
{
	for (int i = 0; i < NR_SLOTS; i++)
		pthread_rwlock_init(&slots[i].lock, NULL);
}

static bool is_fair_refusal(const struct choice *event, int error)
{
	/* On a hybrid, no PMU claims a CPU that is offline. */
	if (error == ENOENT)
		return event->attr.type == PERF_TYPE_HARDWARE && event->target.cpu > 0;
	/* A dead task, an offline CPU, a leader that will not do, or no free debug register. */
	return error == ESRCH || error == ENODEV || error == EINVAL || error == ENOSPC;
}

/* A read-only buffer is overwritten, so it never fills. */
static void map_slot(struct slot *slot)
{
	if (slot->page == MAP_FAILED)
		slot->page = mmap(NULL, MAP_SIZE, PROT_READ, MAP_SHARED, slot->fd, 0);
}

static void open_slot(struct slot *slot, struct theme theme)
{
	struct slot *leader = &slots[pick(NR_SLOTS)];
	bool locked = pick(2) && !pthread_rwlock_tryrdlock(&leader->lock);
	int group = locked && leader->fd ? leader->fd : -1;
	int fd;

	slot->event = choose_event(group < 0 ? NULL : &leader->event, theme);
	fd = try_open(slot->event.target, slot->event.attr, group);
	if (fd < 0 && !is_fair_refusal(&slot->event, errno))
		broken(slot, "open: %s", strerror(errno));
	if (locked)
		pthread_rwlock_unlock(&leader->lock);
	if (fd < 0)
		return;

	slot->fd = fd;
	slot->generation++;
	slot->page = MAP_FAILED;
	if (!theme.sharing || slot->event.attr.sample_period)
		map_slot(slot);
}

static void close_slot(struct slot *slot)
{
	close(slot->fd);
	if (slot->page != MAP_FAILED)
		munmap(slot->page, MAP_SIZE);
	slot->fd = 0;
}

static void read_slot(struct slot *slot)
{
	typeof(last[0]) *before = &last[slot - slots];
	__u64 data[3 + 2 * NR_SLOTS], enabled, running;
	ssize_t length = read(slot->fd, data, sizeof(data));

	if (length < 0)
		broken(slot, "read: %s", strerror(errno));
	/* End of file: the event is in error. */
	if (length <= 0)
		return;

	enabled = data[1];
	running = data[2];
	score.reads++;
	score.running += running > 0;
	score.running_as[facility_of(&slot->event.attr)] += running > 0;
	if (running > enabled || enabled > INT64_MAX)
		broken(slot, "running %llu, enabled %llu", running, enabled);

	/* A group's times are its leader's, which changes when the leader is closed. */
	if (slot->event.attr.read_format & PERF_FORMAT_GROUP)
		return;
	if (data[0] / MAX_RATE > running + MS)
		broken(slot, "value %llu, running %llu", data[0], running);
	if (before->generation == slot->generation &&
	    (enabled < before->enabled || running < before->running))
		broken(slot, "enabled %llu, then %llu; running %llu, then %llu",
		       before->enabled, enabled, before->running, running);
	*before = (typeof(*before)) { slot->generation, enabled, running };
}

static void control_slot(struct slot *slot)
{
	static const int requests[] = {
		PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE,
		PERF_EVENT_IOC_RESET,
	};
	int request = requests[pick(4)];
	unsigned long argument = pick(2) ? PERF_IOC_FLAG_GROUP : 0;

	if (slot->event.attr.sample_period && !pick(3)) {
		request = PERF_EVENT_IOC_PERIOD;
		argument = (unsigned long)&slot->event.attr.sample_period;
	} else if (slot->event.attr.sample_period && !slot->event.target.inherit && !pick(4)) {
		request = PERF_EVENT_IOC_REFRESH;
		argument = 2;
	}
	if (ioctl(slot->fd, request, argument))
		broken(slot, "ioctl %#x: %s", request, strerror(errno));
}

void call_at_random(struct theme theme)
{
	struct slot *slot = &slots[pick(NR_SLOTS)];
	int call = pick(200);

	if (call == 0) {
		prctl(PR_TASK_PERF_EVENTS_DISABLE);
		prctl(PR_TASK_PERF_EVENTS_ENABLE);
	} else if (call < 5) {
		move_to_any_cpu();
	} else if (call < 15) {
		usleep(pick(1000));
	} else if (call < 45) {
		pthread_rwlock_wrlock(&slot->lock);
		if (slot->fd && theme.sharing && !pick(6)) {
			map_slot(slot);
		} else {
			if (slot->fd)
				close_slot(slot);
			open_slot(slot, theme);
		}
		pthread_rwlock_unlock(&slot->lock);
	} else {
		/* Cgroup events become views only if there are switches between the changes. */
		if (theme.sharing && call < 100)
			usleep(pick(300));

		pthread_rwlock_rdlock(&slot->lock);
		if (slot->fd)
			(call < 100 ? control_slot : read_slot)(slot);
		pthread_rwlock_unlock(&slot->lock);
	}
}
