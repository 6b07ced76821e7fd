/* SPDX-License-Identifier: GPL-2.0 */
/* Take readings into the log: from read(), from the ring, and from the mmap page. */
#ifndef MODEL_READERS_H
#define MODEL_READERS_H

#include <sys/mman.h>

#include "model_stage.h"

#define RING_PAGES	2
#define MAX_READ_WORDS	(3 + 4 * MAX_EVENTS)

#if defined(__x86_64__)
#define CAN_READ_CYCLES		true
#define CAN_READ_COUNTER	true
#define read_cycles()		({ __builtin_ia32_lfence(); __builtin_ia32_rdtsc(); })
#define read_counter(index)	__builtin_ia32_rdpmc(index)
#elif defined(__aarch64__)
#define CAN_READ_CYCLES		true
#define CAN_READ_COUNTER	false
#define read_cycles()	\
	({ __u64 c; asm volatile("isb; mrs %0, cntvct_el0" : "=r"(c)); c; })
#define read_counter(index)	0
#else
#define CAN_READ_CYCLES		false
#define CAN_READ_COUNTER	false
#define read_cycles()		0
#define read_counter(index)	0
#endif

static struct reading *new_reading(enum source source, int event)
{
	struct log *log = &stage->log;
	struct reading *reading = &log->readings[log->nr_readings++];

	*reading = (struct reading){
		.source = source,
		.event = event,
		.first_count = log->nr_counts,
	};
	return reading;
}

static struct count *new_count(struct reading *reading, int event, __s64 value)
{
	struct count *count = &stage->log.counts[stage->log.nr_counts++];

	reading->nr_counts++;
	*count = (struct count){ .event = event, .value = value };
	return count;
}

/* Returns 0, which is no event, for an id that the kernel never gave out. */
static int event_with_id(__u64 id)
{
	int event = MAX_EVENTS - 1;

	while (event && stage->handles[event].id != id)
		event--;
	return event;
}

static void decode(struct reading *reading, const __u64 *words)
{
	int flags = stage->handles[reading->event].op.flags;
	__u64 nr = MIN(words[0], MAX_EVENTS);

	reading->enabled = words[1];
	reading->running = words[2];
	if (!(flags & READ_GROUP)) {
		new_count(reading, event_with_id(words[3]), words[0]);
		return;
	}

	for (words += 3; nr--; words += flags & MEMBER_TIMES ? 4 : 2) {
		struct count *count = new_count(reading, event_with_id(words[1]), words[0]);

		if (flags & MEMBER_TIMES) {
			count->enabled = words[2];
			count->running = words[3];
		}
	}
}

static int read_event(struct step *step)
{
	__u64 words[MAX_READ_WORDS];
	ssize_t length = read(stage->handles[step->op.event].fd, words, sizeof(words));

	if (length > 0) {
		step->reading = stage->log.nr_readings;
		decode(new_reading(FROM_READ, step->op.event), words);
	}
	return length;
}

static size_t mapped_bytes(const struct handle *handle)
{
	return (has_ring(&handle->op) ? 1 + RING_PAGES : 1) * getpagesize();
}

static void map_event(struct handle *handle)
{
	handle->page = mmap(NULL, mapped_bytes(handle), PROT_READ | PROT_WRITE, MAP_SHARED,
			    handle->fd, 0);
	must(handle->page == MAP_FAILED ? -1 : 0, "mapping an event");
}

/* Records leave room for the readings that the rest of the sequence may take. */
static bool log_has_room(void)
{
	return stage->log.nr_readings < MAX_READINGS - MAX_OPS &&
	       stage->log.nr_counts < MAX_COUNTS - (MAX_OPS + 1) * MAX_EVENTS;
}

/* Once in an event's life, so the ring never wraps. */
static void drain_ring(int event)
{
	const struct perf_event_mmap_page *page = stage->handles[event].page;
	__u64 head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	const void *next = (void *)page + page->data_offset, *end = next + head;

	while (next < end && log_has_room()) {
		const struct perf_event_header *header = next;
		const struct {
			pid_t pid, tid;
			__s64 time;
			int cpu, reserved;
		} *id = (void *)(header + 1);
		struct reading *reading;

		next += header->size;
		if (header->type == PERF_RECORD_SAMPLE) {
			reading = new_reading(FROM_SAMPLE, event);
			decode(reading, (void *)(id + 1));
		} else if (header->type == PERF_RECORD_READ) {
			reading = new_reading(FROM_EXIT_RECORD, event);
			decode(reading, (void *)&id->time);
			id = next - sizeof(*id);
		} else {
			continue;
		}
		reading->tid = id->tid;
		reading->time = id->time;
		reading->cpu_id = id->cpu;
	}
	if (next < end || head + 8 * (MAX_READ_WORDS + 8) > page->data_size)
		stage->log.lost_records[event] = true;
}

static __s64 page_age(const struct perf_event_mmap_page *page)
{
	__u64 cycles = read_cycles(), low_bits = (1ULL << page->time_shift) - 1;

	if (page->cap_user_time_short)
		cycles = page->time_cycles + ((cycles - page->time_cycles) & page->time_mask);
	return page->time_offset + (cycles >> page->time_shift) * page->time_mult +
	       (((cycles & low_bits) * page->time_mult) >> page->time_shift);
}

static void read_page(struct step *step)
{
	struct handle *handle = &stage->handles[step->op.event];
	const struct perf_event_mmap_page *page;
	struct reading *reading;
	__u32 lock, index;
	__s64 value;
	bool local;

	if (!handle->page)
		map_event(handle);
	page = handle->page;
	local = is_local(&handle->op, step->op.actor, stage->players[step->op.actor].cpu);
	step->reading = stage->log.nr_readings;
	reading = new_reading(FROM_PAGE, step->op.event);

	do {
		lock = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
		index = page->index;
		value = page->offset;
		reading->enabled = page->time_enabled;
		reading->running = page->time_running;
		reading->on_counter = index;
		reading->has_rdpmc = CAN_READ_COUNTER && page->cap_user_rdpmc;
		reading->page_age = CAN_READ_CYCLES && page->cap_user_time ? page_age(page) : -1;
		if (local && index && reading->has_rdpmc) {
			int unused = 64 - page->pmc_width;

			value += (__s64)((__u64)read_counter(index - 1) << unused) >> unused;
		}
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
	} while (__atomic_load_n(&page->lock, __ATOMIC_RELAXED) != lock);

	new_count(reading, step->op.event, value);
}

#endif /* MODEL_READERS_H */
