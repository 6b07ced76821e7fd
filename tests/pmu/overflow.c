// SPDX-License-Identifier: GPL-2.0
/* A counter that wraps raises an NMI after exactly the skid, which may be none. */
#define _GNU_SOURCE
#include <sys/mman.h>

#include "kselftest_harness.h"
#include "workload.h"

#define PERIOD		10007
#define NR_SAMPLES	20
#define DATA_PAGES	4

/* In the order of the record; with no time or id, its size is fixed. */
struct sample {
	struct perf_event_header header;
	uint64_t ip, count;
};

static const int ruler_next_ip[] = { 1, 2, 3, 4, 5, 8, 0 };

/* Sample @work, and return the number of samples, which stay mapped. */
static int record(uint64_t event, int levels, workload_t *work, long n,
		  struct sample **samples, uint64_t *total)
{
	struct perf_event_attr attr = hw_attr(event, levels);
	struct perf_event_mmap_page *page;
	char buf[8];
	int fd;

	attr.sample_period = PERIOD;
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_READ;
	fd = open_attr(attr, -1);
	page = mmap(NULL, (1 + DATA_PAGES) * getpagesize(), PROT_READ | PROT_WRITE,
		    MAP_SHARED, fd, 0);
	must(page != MAP_FAILED, "mmap");

	measure(fd, work, n, buf);
	*total = read_count(fd);
	*samples = (void *)page + page->data_offset;
	return page->data_head / sizeof(struct sample);
}

FIXTURE(sampling) {};

FIXTURE_VARIANT(sampling) {
	uint64_t event;
	workload_t *work;
	/* In each iteration */
	int events, cycles;
};

FIXTURE_VARIANT_ADD(sampling, instructions) { PERF_COUNT_HW_INSTRUCTIONS, ruler, 7, 7 };
FIXTURE_VARIANT_ADD(sampling, cycles) { PERF_COUNT_HW_CPU_CYCLES, ruler, 7, 7 };
FIXTURE_VARIANT_ADD(sampling, branches) { PERF_COUNT_HW_BRANCH_INSTRUCTIONS, ruler, 1, 7 };
FIXTURE_VARIANT_ADD(sampling, rep) { PERF_COUNT_HW_INSTRUCTIONS, copies, 5, 10 };

FIXTURE_SETUP(sampling) {}
FIXTURE_TEARDOWN(sampling) {}

TEST_F(sampling, one_nmi_for_each_period)
{
	long n = (NR_SAMPLES * PERIOD + PERIOD / 2) / variant->events;
	int late = skid() * variant->events / variant->cycles;

	on_each_cpu(cpu) {
		long nmis = nmis_on(cpu);
		struct sample *samples;
		uint64_t total;

		ASSERT_EQ(NR_SAMPLES,
			  record(variant->event, USER, variant->work, n, &samples, &total));
		EXPECT_EQ(NR_SAMPLES, nmis_on(cpu) - nmis);
		for (int i = 0; i < NR_SAMPLES; i++) {
			EXPECT_EQ(PERF_RECORD_SAMPLE, samples[i].header.type);
			EXPECT_EQ((i + 1) * PERIOD + late, samples[i].count);
		}
	}
}

TEST(instruction_samples_are_after_the_skid)
{
	on_each_cpu(cpu) {
		struct sample *samples;
		uint64_t total;

		ASSERT_EQ(7, record(PERF_COUNT_HW_INSTRUCTIONS, USER, ruler, PERIOD + skid(),
				    &samples, &total));
		EXPECT_EQ(7 * (PERIOD + skid()) + MEASURE_INSNS, total);
		for (int i = 0; i < 7; i++) {
			int last = ((i + 1) * PERIOD + skid() - MEASURE_BEFORE - 1) % 7;

			EXPECT_EQ(ruler_next_ip[last], samples[i].ip - (uintptr_t)ruler);
		}
	}
}

TEST(branch_samples_skid_from_the_target)
{
	on_each_cpu(cpu) {
		struct sample *samples;
		uint64_t total;

		ASSERT_EQ(3, record(PERF_COUNT_HW_BRANCH_INSTRUCTIONS, USER, ruler,
				    3 * PERIOD + skid(), &samples, &total));
		for (int i = 0; i < 3; i++)
			EXPECT_EQ(ruler_next_ip[(6 + skid()) % 7],
				  samples[i].ip - (uintptr_t)ruler);
	}
}

/*
 * After measure()'s call, every second branch is a SYSCALL. It counts in user
 * mode, but its NMI finds the CPU in the kernel. Linux may hide that sample,
 * so count the NMIs.
 */
TEST(syscall_can_wrap_a_user_counter)
{
	on_each_cpu(cpu) {
		long nmis = nmis_on(cpu);
		struct sample *samples;
		uint64_t total;

		record(PERF_COUNT_HW_BRANCH_INSTRUCTIONS, USER, syscalls, PERIOD + 10,
		       &samples, &total);
		EXPECT_EQ(2 * (PERIOD + 10) + MEASURE_BRANCHES, total);
		EXPECT_EQ(2, nmis_on(cpu) - nmis);
	}
}

TEST(kernel_samples_are_in_the_kernel)
{
	on_each_cpu(cpu) {
		struct sample *samples;
		uint64_t total;
		int nr = record(PERF_COUNT_HW_INSTRUCTIONS, KERNEL, syscalls, 2000,
				&samples, &total);
		int in_user = 0;

		ASSERT_LT(5, nr);
		/* The last period may end while the event is being disabled. */
		EXPECT_BETWEEN(total / PERIOD - 1, nr, total / PERIOD);
		for (int i = 0; i < nr; i++) {
			if ((int64_t)samples[i].ip < 0)
				continue;
			in_user++;
			/*
			 * If SYSRET wraps the counter, the NMI comes after SYSCALL's
			 * 7 bytes. A skid takes it to any instruction from there on.
			 */
			if (!skid())
				EXPECT_EQ((uintptr_t)syscalls + 7, samples[i].ip);
		}
		EXPECT_LT(in_user, nr);
	}
}

TEST_HARNESS_MAIN
