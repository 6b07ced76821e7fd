/* SPDX-License-Identifier: GPL-2.0 */
/* A uprobe event on a function of the test itself. */
#ifndef TIME_UPROBE_H
#define TIME_UPROBE_H

#include <link.h>

#include "time_event.h"

/* The kernel reads this again for each child that inherits the event. */
static char probed_path[PATH_MAX];

static __attribute__((noinline)) void probed_function(void)
{
	asm volatile("nop");
}

static inline int find_file_offset(struct dl_phdr_info *program, size_t size, void *offset)
{
	uintptr_t address = (uintptr_t)probed_function - program->dlpi_addr;

	for (int i = 0; i < program->dlpi_phnum; i++) {
		typeof(program->dlpi_phdr) segment = &program->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			*(__u64 *)offset = address - segment->p_vaddr + segment->p_offset;
	}

	return 1;
}

static inline struct perf_event_attr uprobe_event(void)
{
	struct perf_event_attr attr = {
		.read_format = BOTH_TIMES,
		.uprobe_path = (uintptr_t)probed_path,
	};
	char type[32];

	if (!read_word(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type", type))
		SKIP_TEST("the kernel has no uprobe events");

	ASSERT_NE(NULL, realpath("/proc/self/exe", probed_path));
	attr.type = atoi(type);
	dl_iterate_phdr(find_file_offset, &attr.probe_offset);
	return attr;
}

#endif /* TIME_UPROBE_H */
