// SPDX-License-Identifier: GPL-2.0
/* Booted with nmi_watchdog=1, the watchdog holds a counter and takes its NMIs. */
#define _GNU_SOURCE
#include "kselftest_harness.h"
#include "workload.h"

#define SWITCH		"/proc/sys/kernel/nmi_watchdog"
#define THRESHOLD	"/proc/sys/kernel/watchdog_thresh"
#define LOOPS		1000

/* Instructions for each of n. NOPs cost the emulator next to nothing. */
#define NOPS		202
WORKLOAD(nops,
	 "1:	.rept 200; nop; .endr\n"
	 "	dec %rdi\n"
	 "	jnz 1b\n");

/* Whether a group that needs every counter that can count cycles gets them */
static bool full_group_counts(void)
{
	int nr = nr_gp_counters() + is_intel(), fd[nr];
	uint64_t count;

	fd[0] = open_hw(PERF_COUNT_HW_CPU_CYCLES, USER, -1);
	for (int i = 1; i < nr; i++)
		fd[i] = open_hw(PERF_COUNT_HW_CPU_CYCLES, USER, fd[0]);
	measure(fd[0], spin, LOOPS, NULL);
	count = read_count(fd[0]);
	for (int i = nr - 1; i >= 0; i--)
		close(fd[i]);
	return count == 2 * LOOPS + MEASURE_INSNS;
}

TEST(holds_a_counter_on_each_cpu)
{
	ASSERT_EQ(1, file_number(SWITCH));
	on_each_cpu(cpu)
		EXPECT_FALSE(full_group_counts());
	write_number(SWITCH, 0);
	on_each_cpu(cpu)
		EXPECT_TRUE(full_group_counts());
	write_number(SWITCH, 1);
}

/* Its period is the threshold times the frequency of the TSC: at the least, 10^9 cycles. */
TEST(takes_an_nmi_after_its_period)
{
	const long period = 1000000000;
	long nmis;

	move_to(0);
	write_number(THRESHOLD, 1);
	nmis = nmis_on(0);
	nops(period / NOPS * 95 / 100, NULL);
	EXPECT_EQ(nmis, nmis_on(0));
	nops(period / NOPS / 10, NULL);
	EXPECT_EQ(nmis + 1, nmis_on(0));
}

TEST_HARNESS_MAIN
