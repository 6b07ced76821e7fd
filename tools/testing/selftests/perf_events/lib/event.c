// SPDX-License-Identifier: GPL-2.0
#define _GNU_SOURCE

#include <err.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "event.h"
#include "verdict.h"
#include "work.h"

struct perf_event_attr with_kind(enum event_kind kind, struct perf_event_attr attr)
{
	static const struct { __u32 type; __u64 config; } kinds[] = {
		[TASK_CLOCK]	= { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
		[CPU_CLOCK]	= { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
		[FAULTS]	= { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
		[BREAKPOINT]	= { PERF_TYPE_BREAKPOINT },
		[INSTRUCTIONS]	= { PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
		[CYCLES]	= { PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
		[BRANCHES]	= { PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	};

	attr.size = attr.size ?: sizeof(attr);
	attr.type = kinds[kind].type;
	attr.config = kinds[kind].config;
	attr.read_format |= BOTH_TIMES;
	attr.exclude_kernel = kind != TASK_CLOCK && kind != CPU_CLOCK;
	if (kind == BREAKPOINT) {
		attr.bp_type = HW_BREAKPOINT_W;
		attr.bp_addr = (uintptr_t)&watched_word;
		attr.bp_len = sizeof(watched_word);
	}

	return attr;
}

int sys_perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int leader,
			unsigned long flags)
{
	return syscall(SYS_perf_event_open, attr, pid, cpu, leader, flags);
}

/* In memory that forked children have in common with their parent. */
static __u32 *nr_kept_apart;

static void __attribute__((constructor)) map_nr_kept_apart(void)
{
	nr_kept_apart = mmap(NULL, sizeof(*nr_kept_apart), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (nr_kept_apart == MAP_FAILED)
		err(1, "mmap");
}

/* aux_watermark does nothing without an AUX buffer, whereas some PMUs use config1 to config3. */
void keep_apart(struct perf_event_attr *attr)
{
	if (attr->type != PERF_TYPE_SOFTWARE && !attr->aux_watermark)
		attr->aux_watermark = __atomic_add_fetch(nr_kept_apart, 1, __ATOMIC_RELAXED);
}

struct target sharing(struct target target)
{
	target.shares = true;
	return target;
}

int try_open(struct target target, struct perf_event_attr attr, int leader)
{
	attr.size = sizeof(attr);
	attr.inherit |= target.inherit;
	if (!target.shares)
		keep_apart(&attr);

	return sys_perf_event_open(&attr, target.pid, target.cpu, leader, target.flags);
}

int errno_of_open(struct target target, struct perf_event_attr attr, int leader)
{
	int fd = try_open(target, attr, leader);

	return fd < 0 ? errno : close(fd);
}

int open_member(struct target target, struct perf_event_attr attr, int leader)
{
	int fd = try_open(target, attr, leader);

	if (fd >= 0)
		return fd;
	if (errno == EACCES || errno == EPERM)
		skip("not allowed to open the event");
	if (attr.type != PERF_TYPE_SOFTWARE && (errno == ENOENT || errno == EOPNOTSUPP))
		skip("no PMU has the event");
	fail("opening an event of type %u and config %#llx: %s", attr.type, attr.config,
	     strerror(errno));
}

int open_event(struct target target, struct perf_event_attr attr)
{
	return open_member(target, attr, -1);
}

void control(int fd, unsigned long request, unsigned long arg)
{
	if (ioctl(fd, request, arg))
		fail("ioctl %lu on an event: %s", _IOC_NR(request), strerror(errno));
}

void enable(int fd)
{
	control(fd, PERF_EVENT_IOC_ENABLE, 0);
}

void disable(int fd)
{
	control(fd, PERF_EVENT_IOC_DISABLE, 0);
}

void set_period(int fd, __u64 period)
{
	control(fd, PERF_EVENT_IOC_PERIOD, (unsigned long)&period);
}

static void read_into(int fd, void *buffer, size_t size)
{
	if (!must(read(fd, buffer, size), "reading an event"))
		fail("reading an event: end-of-file");
}

struct reading read_event(int fd)
{
	struct reading reading = {};

	read_into(fd, &reading, sizeof(reading));
	return reading;
}

struct reading read_since(int fd, struct reading then)
{
	struct reading now = read_event(fd);

	return (struct reading){ now.value - then.value, now.enabled - then.enabled,
				 now.running - then.running };
}

struct group_reading read_group(int fd)
{
	struct group_reading reading;

	read_into(fd, &reading, sizeof(reading));
	return reading;
}

__u64 scaled(struct reading reading)
{
	return reading.running ? (double)reading.value * reading.enabled / reading.running : 0;
}

bool in_error(int fd)
{
	struct group_reading reading;

	return read(fd, &reading, sizeof(reading)) == 0;
}

void forbid_swaps(void)
{
	open_event(THIS_TASK, EVENT(FAULTS, .disabled = 1));
}
