/* SPDX-License-Identifier: GPL-2.0 */
/* Reading an event through its user page, as <linux/perf_event.h> describes. */
#ifndef TIME_PAGE_H
#define TIME_PAGE_H

#include "time_event.h"

#if defined(__x86_64__) || defined(__i386__)
static inline __u64 read_cycle_clock(void)
{
	return __builtin_ia32_rdtsc();
}

static inline __u64 read_counter(int index)
{
	return __builtin_ia32_rdpmc(index);
}
#else
static inline __u64 read_cycle_clock(void)
{
	__u64 cycles = 0;

#ifdef __aarch64__
	asm volatile("isb; mrs %0, cntvct_el0" : "=r" (cycles));
#else
	SKIP_TEST("cannot read this architecture's clock");
#endif
	return cycles;
}

static inline __u64 read_counter(int index)
{
	SKIP_TEST("cannot read this architecture's counters");
}
#endif

static inline __u64 page_age(struct perf_event_mmap_page *page)
{
	__u64 cycles = read_cycle_clock(), low;

	if (!page->cap_user_time)
		SKIP_TEST("the user page has no clock");
	if (page->cap_user_time_short)
		cycles = page->time_cycles + ((cycles - page->time_cycles) & page->time_mask);

	low = cycles & ((1ULL << page->time_shift) - 1);
	return page->time_offset + (cycles >> page->time_shift) * page->time_mult +
	       (low * page->time_mult >> page->time_shift);
}

/* For an enabled event. Without a counter index, only time_enabled is current. */
static inline struct reading read_page(struct perf_event_mmap_page *page)
{
	struct reading reading;
	__u32 lock, index;
	__u64 age;

	do {
		lock = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
		age = page_age(page);
		index = page->index;
		reading.value = page->offset;
		reading.enabled = page->time_enabled + age;
		reading.running = page->time_running;
		if (index) {
			int unused = 64 - page->pmc_width;

			reading.value += (__s64)(read_counter(index - 1) << unused) >> unused;
			reading.running += age;
		}
		asm volatile("" ::: "memory");
	} while (page->lock != lock);

	return reading;
}

#endif /* TIME_PAGE_H */
