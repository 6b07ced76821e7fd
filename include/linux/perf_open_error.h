/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Saying why perf_event_open() fails.
 * See Documentation/userspace-api/perf_event_open_error.rst.
 */
#ifndef _LINUX_PERF_OPEN_ERROR_H
#define _LINUX_PERF_OPEN_ERROR_H

#include <linux/build_bug.h>
#include <linux/stddef.h>
#include <uapi/linux/perf_event.h>

/* Where in the attr the fault is. Its bit fields, such as pinned, share one word. */
#define PERF_AT(field)	offsetof(struct perf_event_attr, field)
#define PERF_AT_FLAGS	offsetofend(struct perf_event_attr, read_format)
#define PERF_AT_NONE	(-1)

void __perf_refuse(struct perf_open_error *why, int attr_offset, const char *msg);

/**
 * perf_refuse - give the reason for an error of perf_event_open()
 * @why:	where the reason goes; NULL if the event is not from the system call
 * @err:	the negative errno
 * @at:		PERF_AT(field), PERF_AT_FLAGS or PERF_AT_NONE
 * @text:	a string literal, without a full stop or a newline
 *
 * If the system call fails, the last reason goes to its caller and to the
 * perf_open_error tracepoint.
 *
 * Many refusals come before the permission checks. So @text may speak of the
 * caller's arguments and of public properties of the PMU, but must not tell
 * more about other tasks or users than @err does.
 *
 * Return: @err
 */
#define perf_refuse(why, err, at, text)						\
({										\
	BUILD_BUG_ON(sizeof(text) > sizeof_field(struct perf_open_error, msg));	\
	__perf_refuse(why, at, "" text);					\
	(err);									\
})

#endif /* _LINUX_PERF_OPEN_ERROR_H */
