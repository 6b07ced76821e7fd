// SPDX-License-Identifier: GPL-2.0
/* PEBS records the event after a wrap, with its registers, and keeps the count exact. */
#define _GNU_SOURCE
#include <linux/types.h>
#include <asm/perf_regs.h>
#include <sys/mman.h>
#include <x86intrin.h>

#include "kselftest_harness.h"
#include "msr.h"
#include "workload.h"

#define PERIOD		10007
#define NR_SAMPLES	20
#define DATA_PAGES	32

/* Where each of ruler's instructions begins */
static const int ruler_ip[] = { 0, 1, 2, 3, 4, 5, 8 };

/* Which of ruler's instructions, from 0, is the event after @periods of @period */
static long trigger(int periods, long period)
{
	return periods * period - MEASURE_BEFORE;
}

static struct perf_event_attr precise(uint64_t event, int precise_ip, uint64_t sample_type)
{
	struct perf_event_attr attr = hw_attr(event, USER);

	attr.precise_ip = precise_ip;
	attr.sample_period = PERIOD;
	attr.sample_type = sample_type;
	return attr;
}

struct recording {
	uint64_t count;
	long nmis;
	void *samples;
	size_t size;
};

static struct recording record(struct perf_event_attr attr, workload_t *work, long n)
{
	int fd = open_attr(attr, -1), cpu = sched_getcpu();
	struct sched_param realtime = { .sched_priority = 1 };
	struct perf_event_mmap_page *page;
	long nmis = nmis_on(cpu);

	/* Draining a large buffer is a long NMI, for which Linux would lower the sample rate. */
	write_number("/proc/sys/kernel/perf_cpu_time_max_percent", 0);
	/* A task switch drains the buffer early, and drops the sample of an armed counter. */
	must(!sched_setscheduler(0, SCHED_FIFO, &realtime), "sched_setscheduler");
	page = mmap(NULL, (1 + DATA_PAGES) * getpagesize(), PROT_READ | PROT_WRITE,
		    MAP_SHARED, fd, 0);
	must(page != MAP_FAILED, "mmap");
	measure(fd, work, n, NULL);
	return (struct recording) {
		.count = read_count(fd),
		.nmis = nmis_on(cpu) - nmis,
		.samples = (void *)page + page->data_offset,
		.size = page->data_head,
	};
}

struct ip_sample {
	struct perf_event_header header;
	uint64_t ip;
};

FIXTURE(sampling) {};

FIXTURE_VARIANT(sampling) {
	uint64_t event;
	/* A wake-up after each sample rules out large PEBS. */
	int wakeup_events;
};

FIXTURE_VARIANT_ADD(sampling, instructions) { PERF_COUNT_HW_INSTRUCTIONS, 1 };
FIXTURE_VARIANT_ADD(sampling, instructions_large) { PERF_COUNT_HW_INSTRUCTIONS };
FIXTURE_VARIANT_ADD(sampling, cycles) { PERF_COUNT_HW_CPU_CYCLES, 1 };
FIXTURE_VARIANT_ADD(sampling, cycles_large) { PERF_COUNT_HW_CPU_CYCLES };
FIXTURE_VARIANT_ADD(sampling, branches) { PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 1 };
FIXTURE_VARIANT_ADD(sampling, branches_large) { PERF_COUNT_HW_BRANCH_INSTRUCTIONS };

FIXTURE_SETUP(sampling) {}
FIXTURE_TEARDOWN(sampling) {}

TEST_F(sampling, samples_and_count_are_exact)
{
	bool branches = variant->event == PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
	long n = (NR_SAMPLES * PERIOD + PERIOD / 2) / (branches ? 1 : 7);

	on_each_cpu(cpu) {
		struct perf_event_attr attr = precise(variant->event, 2, PERF_SAMPLE_IP);
		struct ip_sample *samples;
		struct recording r;

		attr.wakeup_events = variant->wakeup_events;
		r = record(attr, ruler, n);
		samples = r.samples;

		EXPECT_EQ(branches ? n + MEASURE_BRANCHES : 7 * n + MEASURE_INSNS, r.count);
		EXPECT_EQ(variant->wakeup_events * NR_SAMPLES, r.nmis);
		ASSERT_EQ(NR_SAMPLES * sizeof(*samples), r.size);
		for (int i = 0; i < NR_SAMPLES; i++) {
			EXPECT_TRUE(samples[i].header.misc & PERF_RECORD_MISC_EXACT_IP);
			EXPECT_EQ(ruler_ip[branches ? 6 : trigger(i + 1, PERIOD) % 7],
				  samples[i].ip - (uintptr_t)ruler);
		}
	}
}

/* Linux's buffer holds 2,048 basic records, and it asks for an interrupt 12 before the end. */
TEST(a_large_buffer_interrupts_at_its_threshold)
{
	struct perf_event_attr attr = precise(PERF_COUNT_HW_INSTRUCTIONS, 2, PERF_SAMPLE_IP);
	const long period = 211, nr = 2 * (2048 - 12) + 7;
	struct ip_sample *samples;
	struct recording r;

	move_to(0);
	attr.sample_period = period;
	r = record(attr, ruler, nr * period / 7 + 1);
	samples = r.samples;

	EXPECT_EQ(7 * (nr * period / 7 + 1) + MEASURE_INSNS, r.count);
	EXPECT_EQ(2, r.nmis);
	ASSERT_EQ(nr * sizeof(*samples), r.size);
	for (int i = 0; i < nr; i++)
		ASSERT_EQ(ruler_ip[trigger(i + 1, period) % 7], samples[i].ip - (uintptr_t)ruler);
}

/* As spin, with n in XMM1 as well. The first instruction is not repeated. */
WORKLOAD(spin_with_xmm,
	 "	movq %rdi, %xmm1\n"
	 "1:	dec %rdi\n"
	 "	jnz 1b\n");

/* The interrupt comes 300 instructions later, so only the record can have these values. */
TEST(registers_are_as_the_instruction_left_them)
{
	struct perf_event_attr attr = precise(PERF_COUNT_HW_INSTRUCTIONS, 2, PERF_SAMPLE_REGS_INTR);
	const long n = NR_SAMPLES * PERIOD / 2 + PERIOD / 4;
	struct {
		struct perf_event_header header;
		uint64_t abi, di, xmm1[2];
	} *samples;
	struct recording r;

	move_to(0);
	attr.sample_regs_intr = BIT(PERF_REG_X86_DI) | 3 * BIT(PERF_REG_X86_XMM1);
	r = record(attr, spin_with_xmm, n);
	samples = r.samples;

	ASSERT_EQ(NR_SAMPLES * sizeof(*samples), r.size);
	for (int i = 0; i < NR_SAMPLES; i++) {
		EXPECT_EQ(n - (trigger(i + 1, PERIOD) + 1) / 2, samples[i].di);
		EXPECT_EQ(n, samples[i].xmm1[0]);
	}
}

/* With precise_ip 1, Linux takes the address from the registers: that of the next instruction. */
TEST(constant_skid_is_one_instruction)
{
	struct ip_sample *samples;
	struct recording r;

	move_to(0);
	r = record(precise(PERF_COUNT_HW_INSTRUCTIONS, 1, PERF_SAMPLE_IP), ruler, PERIOD + 100);
	samples = r.samples;
	ASSERT_EQ(7 * sizeof(*samples), r.size);
	for (int i = 0; i < 7; i++)
		EXPECT_EQ(ruler_ip[(trigger(i + 1, PERIOD) + 1) % 7],
			  samples[i].ip - (uintptr_t)ruler);
}

/* A counter that SYSCALL wraps stays armed through the kernel, and SYSCALL can trigger it. */
TEST(records_across_a_change_of_privilege)
{
	const long n = NR_SAMPLES * PERIOD / 2 + PERIOD / 4;
	const int syscall_ip = 5, jnz_ip = 10;
	struct ip_sample *samples;
	struct recording r;

	move_to(0);
	r = record(precise(PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 2, PERF_SAMPLE_IP), syscalls, n);
	samples = r.samples;

	EXPECT_EQ(2 * n + MEASURE_BRANCHES, r.count);
	ASSERT_EQ(NR_SAMPLES * sizeof(*samples), r.size);
	for (int i = 0; i < NR_SAMPLES; i++)
		EXPECT_EQ(i % 2 ? jnz_ip : syscall_ip, samples[i].ip - (uintptr_t)syscalls);
}

/* The rest bypass Linux, with a debug store in this process that only user mode fills. */

struct basic_record {
	uint64_t format, ip, counters, tsc;
};

static struct basic_record buffer[NR_SAMPLES];

static struct {
	uint64_t bts[4];
	struct basic_record *base, *index, *maximum, *threshold;
	uint64_t reset[12];
} debug_store;

FIXTURE(store) {
	uint64_t ds_area;
};

FIXTURE_SETUP(store)
{
	use_msrs_of(nr_cpus() - 1);
	memset(buffer, 0, sizeof(buffer));
	debug_store.index = buffer;
	debug_store.maximum = buffer + NR_SAMPLES;
	/* Out of reach: Linux would not know the NMI. */
	debug_store.threshold = (void *)UINTPTR_MAX;
	self->ds_area = rdmsr(INTEL_DS_AREA);
	ASSERT_TRUE(wrmsr(INTEL_DS_AREA, (uintptr_t)&debug_store));
}

FIXTURE_TEARDOWN(store)
{
	for (int i = 0; i < nr_gp_counters(); i++)
		wrmsr(INTEL_EVTSEL0 + i, 0);
	wrmsr(INTEL_PEBS_ENABLE, 0);
	wrmsr(INTEL_PEBS_DATA_CFG, 0);
	wrmsr(INTEL_GLOBAL_OVF_CTRL, rdmsr(INTEL_GLOBAL_STATUS));
	wrmsr(INTEL_DS_AREA, self->ds_area);
}

static void prepare_counter(int i, long period)
{
	debug_store.reset[i] = -period & COUNTER_MASK;
	must(wrmsr(INTEL_GLOBAL_CTRL, 0) && wrmsr(INTEL_A_PMC0 + i, debug_store.reset[i]) &&
	     wrmsr(INTEL_EVTSEL0 + i, SEL_COUNT_USER), "preparing a counter");
}

static void sample_periods(uint64_t counters, int periods)
{
	must(wrmsr(INTEL_PEBS_ENABLE, counters) && wrmsr(INTEL_GLOBAL_CTRL, counters), "starting");
	spin(periods * PERIOD / 2 + PERIOD / 4, NULL);
	must(wrmsr(INTEL_GLOBAL_CTRL, 0), "stopping");
}

TEST_F(store, counters_that_trigger_together_share_a_record)
{
	uint64_t before = __rdtsc(), after;

	prepare_counter(1, PERIOD);
	prepare_counter(6, 2 * PERIOD);
	/* Neither counter is adaptive, so this has no effect. */
	ASSERT_TRUE(wrmsr(INTEL_PEBS_DATA_CFG, 0x7));
	sample_periods(BIT(1) | BIT(6), 10);
	after = __rdtsc();

	ASSERT_EQ(10, debug_store.index - buffer);
	EXPECT_EQ(0, rdmsr(INTEL_GLOBAL_STATUS));
	for (int i = 0; i < 10; i++) {
		EXPECT_EQ(sizeof(*buffer) << 48, buffer[i].format);
		EXPECT_EQ(i % 2 ? BIT(1) | BIT(6) : BIT(1), buffer[i].counters);
		/* No instruction takes less than a tick of the TSC. */
		EXPECT_BETWEEN((i ? buffer[i - 1].tsc : before) + PERIOD, buffer[i].tsc, after);
	}
}

TEST_F(store, a_full_buffer_stops_the_reloads)
{
	debug_store.maximum = buffer + 3;
	prepare_counter(0, PERIOD);
	sample_periods(BIT(0), 6);

	EXPECT_EQ(3, debug_store.index - buffer);
	EXPECT_EQ(0, buffer[3].format);
	EXPECT_EQ(BIT(0), rdmsr(INTEL_GLOBAL_STATUS));
	/* It has run on from its fourth wrap. */
	EXPECT_BETWEEN(5 * PERIOD / 2 - 2, rdmsr(INTEL_A_PMC0), 5 * PERIOD / 2 + 200);
}

TEST_F(store, an_unmapped_buffer_gets_no_record)
{
	debug_store.index = NULL;
	prepare_counter(0, PERIOD);
	sample_periods(BIT(0), 2);

	EXPECT_EQ(NULL, debug_store.index);
	EXPECT_EQ(BIT(0), rdmsr(INTEL_GLOBAL_STATUS));
}

TEST_HARNESS_MAIN
