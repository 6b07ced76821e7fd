// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "meter.h"
#include "report.h"

void report(int n, long value, const char *name, ...)
{
	va_list args;

	va_start(args, name);
	vdprintf(STDOUT_FILENO, name, args);
	va_end(args);
	dprintf(STDOUT_FILENO, " %d %ld\n", n, value);
}

long ppm_off(__u64 value, __u64 truth)
{
	return howmany((__int128)llabs((__s64)(value - truth)) * MILLION, truth);
}

void in_own_process(void (*scene)(const void *argument, int n), const void *argument, int n)
{
	int pid = must(fork(), "fork");

	if (!pid) {
		scene(argument, n);
		_exit(0);
	}

	await_process(pid);
	await_takedown();
}
