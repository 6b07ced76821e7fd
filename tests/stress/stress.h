/* SPDX-License-Identifier: GPL-2.0 */
#ifndef STRESS_H
#define STRESS_H

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CGROUP		"/sys/fs/cgroup"
#define BOTH_TIMES	(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* For set-up that cannot fail on a working guest. It fails the current test. */
static inline void must(bool ok, const char *what)
{
	if (!ok) {
		dprintf(STDOUT_FILENO, "# %s: %m\n", what);
		_exit(1);
	}
}

static inline bool write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool written;

	must(fd >= 0, path);
	written = write(fd, text, strlen(text)) >= 0;
	close(fd);
	return written;
}

/* The result is valid until the next call. */
static inline char *read_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	static char text[4096];
	ssize_t length;

	must(fd >= 0, path);
	length = read(fd, text, sizeof(text) - 1);
	must(length >= 0, path);
	text[length] = '\0';
	close(fd);
	return text;
}

static inline int event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group,
			     unsigned long flags)
{
	attr->size = sizeof(*attr);
	return syscall(SYS_perf_event_open, attr, pid, cpu, group, flags | PERF_FLAG_FD_CLOEXEC);
}

static inline void make_breakpoint(struct perf_event_attr *attr, void *address)
{
	attr->type = PERF_TYPE_BREAKPOINT;
	attr->bp_type = HW_BREAKPOINT_W;
	attr->bp_addr = (unsigned long)address;
	attr->bp_len = HW_BREAKPOINT_LEN_4;
}

#endif /* STRESS_H */
