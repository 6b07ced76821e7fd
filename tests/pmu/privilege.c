// SPDX-License-Identifier: GPL-2.0
/* Every event is counted at one privilege level, and at the right one. */
#define _GNU_SOURCE
#include "kselftest_harness.h"
#include "rdpmc.h"
#include "workload.h"

struct reading {
	uint64_t user, kernel, both;
};

FIXTURE(levels) {
	struct perf_event_mmap_page *page[(USER | KERNEL) + 1];
	int fd[(USER | KERNEL) + 1];
};

FIXTURE_VARIANT(levels) {
	uint64_t event;
};

FIXTURE_VARIANT_ADD(levels, instructions) { PERF_COUNT_HW_INSTRUCTIONS };
FIXTURE_VARIANT_ADD(levels, cycles) { PERF_COUNT_HW_CPU_CYCLES };
FIXTURE_VARIANT_ADD(levels, branches) { PERF_COUNT_HW_BRANCH_INSTRUCTIONS };

/* The last CPU, which on a hybrid is of another type than the first. */
FIXTURE_SETUP(levels)
{
	move_to(nr_cpus() - 1);
	for (int levels = USER; levels <= (USER | KERNEL); levels++) {
		self->fd[levels] = open_hw(variant->event, levels, -1);
		self->page[levels] = enable_and_map(self->fd[levels]);
	}
}

FIXTURE_TEARDOWN(levels) {}

/*
 * Read the three with no interrupt in between. The readings are then always
 * the same number of instructions apart, which drops out of a difference.
 */
__attribute__((noipa))
static struct reading take_reading(struct perf_event_mmap_page **page)
{
	struct reading r;

	do {
		r.kernel = user_read(page[KERNEL]);
		r.user = user_read(page[USER]);
		r.both = user_read(page[USER | KERNEL]);
	} while (user_read(page[KERNEL]) != r.kernel);
	return r;
}

static struct reading count(struct perf_event_mmap_page **page, workload_t *work, long n)
{
	struct reading before = take_reading(page), after;

	work(n, NULL);
	after = take_reading(page);
	return (struct reading) {
		.user = after.user - before.user,
		.kernel = after.kernel - before.kernel,
		.both = after.both - before.both,
	};
}

/* Interrupts only add to a kernel count, and miss most short runs. */
static struct reading count_undisturbed(struct perf_event_mmap_page **page,
					workload_t *work, long n)
{
	struct reading best = { .kernel = UINT64_MAX };

	for (int i = 0; i < 10; i++) {
		struct reading r = count(page, work, n);

		if (r.kernel < best.kernel)
			best = r;
	}
	return best;
}

TEST_F(levels, user_and_kernel_add_up)
{
	struct reading r = count_undisturbed(self->page, syscalls, 100);

	EXPECT_LT(0, r.user);
	EXPECT_LT(r.user, r.kernel);
	EXPECT_EQ(r.both, r.user + r.kernel);
}

/* A tick may stop and start the counters, which on AMD it does one by one. */
TEST_F(levels, they_add_up_across_interrupts)
{
	struct reading r = count(self->page, spin, 2500000);
	int slack = is_intel() ? 0 : 500;

	EXPECT_LT(0, r.kernel);
	EXPECT_BETWEEN(r.both - slack, r.user + r.kernel, r.both + slack);
}

TEST_F(levels, user_code_is_not_kernel)
{
	EXPECT_EQ(0, count_undisturbed(self->page, spin, 10000).kernel);
}

TEST_F(levels, equal_syscalls_count_equally)
{
	uint64_t one = count_undisturbed(self->page, syscalls, 1).kernel;

	EXPECT_LT(0, one);
	EXPECT_EQ(100 * one, count_undisturbed(self->page, syscalls, 100).kernel);
}

TEST_HARNESS_MAIN
