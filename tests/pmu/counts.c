// SPDX-License-Identifier: GPL-2.0
/* User-mode counts of known code are exact, on every CPU. */
#define _GNU_SOURCE
#include <sys/mman.h>

#include "kselftest_harness.h"
#include "workload.h"

#define PAGE		4096
#define BUF_SIZE	(64 * PAGE)

WORKLOAD(near_branches,
	 "	lea 4f(%rip), %rax\n"
	 "	lea 3f(%rip), %rdx\n"
	 "	jmp 1f\n"
	 "4:	ret\n"
	 "5:	ret $0\n"
	 "1:	call 5b\n"
	 "	call *%rax\n"
	 "	jmp 2f\n"
	 "2:	{disp32} jmp 2f\n"
	 "2:	jmp *%rdx\n"
	 "3:	mov $1, %ecx\n"
	 "	jrcxz 2f\n"		/* not taken */
	 "	loop 2f\n"		/* not taken */
	 "2:	dec %rdi\n"
	 "	{disp32} jnz 1b\n");

WORKLOAD(far_jumps,
	 "	lea 2f(%rip), %rax\n"
	 "	mov %rax, (%rsi)\n"
	 "	mov %cs, 8(%rsi)\n"
	 "1:	rex64 ljmp *(%rsi)\n"
	 "2:	dec %rdi\n"
	 "	jnz 1b\n");

WORKLOAD(far_returns,
	 "	mov %cs, %edx\n"
	 "	mov %ss, %r8d\n"
	 "1:	lea 2f(%rip), %rax\n"
	 "	push %rdx\n"
	 "	push %rax\n"
	 "	lretq\n"
	 "2:	lea 2f(%rip), %rax\n"
	 "	mov %rsp, %rcx\n"
	 "	push %r8\n"
	 "	push %rcx\n"
	 "	pushf\n"
	 "	push %rdx\n"
	 "	push %rax\n"
	 "	iretq\n"
	 "2:	dec %rdi\n"
	 "	jnz 1b\n");

/* The pages of buf are not yet mapped, so this also faults and resumes. */
WORKLOAD(rep_stos,
	 "	mov %rdi, %rcx\n"
	 "	mov %rsi, %rdi\n"
	 "	rep stosb\n");

/* Find a byte that is n - 1 bytes in, with twice as many allowed. */
WORKLOAD(repne_scas,
	 "	mov $1, %al\n"
	 "	mov %al, -1(%rsi, %rdi)\n"
	 "	lea (%rdi, %rdi), %rcx\n"
	 "	mov %rsi, %rdi\n"
	 "	repne scasb\n");

/* Each call faults on a fresh stack page, and has to count only once. */
WORKLOAD(faulting_calls,
	 "	mov %rsp, %rdx\n"
	 "1:	add $4096, %rsi\n"
	 "	mov %rsi, %rsp\n"
	 "	call 2f\n"
	 "2:	dec %rdi\n"
	 "	jnz 1b\n"
	 "	mov %rdx, %rsp\n");

/* on_signal() and sigreturn add five instructions and two branches to these. */
WORKLOAD(invalid_opcodes,
	 "1:	ud2\n"
	 "	dec %rdi\n"
	 "	jnz 1b\n");

WORKLOAD(breakpoints,
	 "1:	int3\n"
	 "	ud2\n"			/* skipped by the handler */
	 "	dec %rdi\n"
	 "	jnz 1b\n");

/* Skip two bytes: offset 168 of the ucontext is the saved RIP. */
WORKLOAD(on_signal,
	 "	addq $2, 168(%rdx)\n");

WORKLOAD(signal_return,
	 "	xor %eax, %eax\n"
	 "	mov $15, %al\n"		/* rt_sigreturn */
	 "	syscall\n");

/* Bypass libc, whose way back from a handler is of unknown length. */
static void catch_signal(int sig)
{
	struct {
		workload_t *handler;
		unsigned long flags;
		workload_t *restorer;
		uint64_t mask;
	} action = { on_signal, SA_SIGINFO | 0x04000000 /* SA_RESTORER */, signal_return };

	must(!syscall(SYS_rt_sigaction, sig, &action, NULL, sizeof(action.mask)),
	     "rt_sigaction");
}

struct job {
	workload_t *work;
	long n;
	long insns, branches;	/* without measure()'s */
	long other_cycles;	/* in which nothing retires */
};

FIXTURE(exact) {};

FIXTURE_VARIANT(exact) {
	struct job job;
	bool neighbours;	/* another busy task on every CPU */
};

FIXTURE_VARIANT_ADD(exact, one_iteration) {
	{ .work = spin, .n = 1, .insns = 2, .branches = 1 },
};

/* Longer than a tick, so it is interrupted. */
FIXTURE_VARIANT_ADD(exact, loop) {
	{ .work = spin, .n = 2500000, .insns = 5000000, .branches = 2500000 },
};

FIXTURE_VARIANT_ADD(exact, loop_among_others) {
	{ .work = spin, .n = 2500000, .insns = 5000000, .branches = 2500000 },
	.neighbours = true,
};

FIXTURE_VARIANT_ADD(exact, near_branches) {
	{ .work = near_branches, .n = 1000, .insns = 3 + 12000, .branches = 1 + 10000 },
};

FIXTURE_VARIANT_ADD(exact, syscalls) {
	{ .work = syscalls, .n = 1000, .insns = 4000, .branches = 2000 },
};

FIXTURE_VARIANT_ADD(exact, rep_of_nothing) {
	{ .work = rep_stos, .n = 0, .insns = 3 },
};

FIXTURE_VARIANT_ADD(exact, rep) {
	{ .work = rep_stos, .n = BUF_SIZE, .insns = 3, .other_cycles = BUF_SIZE },
};

FIXTURE_VARIANT_ADD(exact, rep_ended_by_a_match) {
	{ .work = repne_scas, .n = 1000, .insns = 5, .other_cycles = 999 },
};

FIXTURE_VARIANT_ADD(exact, page_faults) {
	{ .work = faulting_calls, .n = 50, .insns = 2 + 250, .branches = 100 },
};

FIXTURE_VARIANT_ADD(exact, invalid_opcode_does_not_retire) {
	{ .work = invalid_opcodes, .n = 100, .insns = 700, .branches = 300, .other_cycles = 100 },
};

FIXTURE_VARIANT_ADD(exact, int3_is_a_branch) {
	{ .work = breakpoints, .n = 100, .insns = 800, .branches = 400 },
};

FIXTURE_SETUP(exact)
{
	catch_signal(SIGILL);
	catch_signal(SIGTRAP);
	for (int cpu = 0; variant->neighbours && cpu < nr_cpus(); cpu++)
		start_neighbour(cpu, NULL, spin);
}

FIXTURE_TEARDOWN(exact) {}

static void expect_counts(struct __test_metadata *_metadata, const struct job *job)
{
	on_each_cpu(cpu) {
		/* On Intel, one of each pair takes the fixed counter. */
		int insns = open_hw(PERF_COUNT_HW_INSTRUCTIONS, USER, -1);
		int insns2 = open_hw(PERF_COUNT_HW_INSTRUCTIONS, USER, insns);
		int cycles = open_hw(PERF_COUNT_HW_CPU_CYCLES, USER, insns);
		int cycles2 = is_intel() ? open_hw(PERF_COUNT_HW_CPU_CYCLES, USER, insns) : cycles;
		int branches = open_hw(PERF_COUNT_HW_BRANCH_INSTRUCTIONS, USER, insns);
		long expected = job->insns + MEASURE_INSNS;
		void *buf = mmap(NULL, BUF_SIZE, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		ASSERT_NE(MAP_FAILED, buf);
		measure(insns, job->work, job->n, buf);

		EXPECT_EQ(expected, read_count(insns));
		EXPECT_EQ(expected, read_count(insns2));
		EXPECT_EQ(expected + job->other_cycles, read_count(cycles));
		EXPECT_EQ(expected + job->other_cycles, read_count(cycles2));
		EXPECT_EQ(job->branches + MEASURE_BRANCHES, read_count(branches));
	}
}

TEST_F(exact, counts)
{
	expect_counts(_metadata, &variant->job);
}

TEST(far_branches)
{
	struct job jumps = { far_jumps, .n = 1000, .insns = 3 + 3000, .branches = 2000 };
	struct job returns = { far_returns, .n = 1000, .insns = 2 + 14000, .branches = 3000 };
	bool smap = cpuid(7).ebx & (1 << 20);

	expect_counts(_metadata, &jumps);
	/* QEMU 7.2 pops a far return's frame as the kernel, which SMAP forbids. */
	if (!smap)
		expect_counts(_metadata, &returns);
}

TEST_HARNESS_MAIN
