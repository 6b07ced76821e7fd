/* SPDX-License-Identifier: GPL-2.0 */
/* An event's ring buffer, read once from its start. */
#ifndef TIME_RING_H
#define TIME_RING_H

#include "time_event.h"

#define RING_PAGES	16

struct ring {
	struct perf_event_mmap_page *page;
	__u64 position;
};

/* The tail never moves, so a full buffer drops new records rather than wrap. */
static inline struct ring map_ring(int fd)
{
	void *page = mmap(NULL, (RING_PAGES + 1) * getpagesize(), PROT_READ | PROT_WRITE,
			  MAP_SHARED, fd, 0);

	ASSERT_NE(MAP_FAILED, page);
	return (struct ring){ .page = page };
}

/* Returns the body of the next record of @type, or NULL. */
static inline void *next_record(struct ring *ring, __u32 type)
{
	while (ring->position < __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE)) {
		struct perf_event_header *header;

		header = (void *)ring->page + ring->page->data_offset + ring->position;
		ring->position += header->size;
		if (header->type == type)
			return header + 1;
	}

	return NULL;
}

/* Of those that have not been seen yet. */
static inline int count_records(struct ring *ring, __u32 type)
{
	int n = 0;

	while (next_record(ring, type))
		n++;
	return n;
}

/* Work until there is a new sample, and return the latest. */
static inline void *await_sample(struct ring *ring)
{
	void *sample, *latest = NULL;

	for (int tries = 0; !latest && tries < 5000; tries++) {
		spin(200 * US);
		while ((sample = next_record(ring, PERF_RECORD_SAMPLE)))
			latest = sample;
	}

	ASSERT_NE(NULL, latest);
	return latest;
}

#endif /* TIME_RING_H */
