/*
 * x86 performance monitoring unit for TCG
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef I386_TCG_SYSEMU_PMU_H
#define I386_TCG_SYSEMU_PMU_H

#include "cpu.h"

/* Counters are numbered as their bits are in IA32_PERF_GLOBAL_CTRL. */
#define X86_PMU_MAX_GP          8
#define X86_PMU_FIRST_FIXED     32
#define X86_PMU_MAX_FIXED       4
#define X86_PMU_COUNTER_BITS    48
#define X86_PMU_COUNTER_MASK    MAKE_64BIT_MASK(0, X86_PMU_COUNTER_BITS)

/* The part of an event select register that Intel and AMD have in common */
#define EVTSEL_USR              BIT_ULL(16)
#define EVTSEL_OS               BIT_ULL(17)
#define EVTSEL_EDGE             BIT_ULL(18)
#define EVTSEL_INT              BIT_ULL(20)
#define EVTSEL_EN               BIT_ULL(22)
#define EVTSEL_INV              BIT_ULL(23)
#define EVTSEL_CMASK(select)    extract64(select, 24, 8)

typedef enum X86PMUEvent {
    X86_PMU_NOTHING,
    X86_PMU_CYCLES,         /* what icount charges to this vCPU */
    X86_PMU_INSTRUCTIONS,   /* cycles in which an instruction retired */
    X86_PMU_BRANCHES,       /* retired branch instructions */
    X86_PMU_REF_CYCLES,     /* virtual nanoseconds outside HLT */
    X86_PMU_NR_EVENTS
} X86PMUEvent;

typedef enum X86PMUAccess {
    X86_PMU_MSR_UNKNOWN,    /* not one of the PMU's registers */
    X86_PMU_MSR_DONE,
    X86_PMU_MSR_FAULT,      /* raise #GP */
} X86PMUAccess;

typedef struct X86PMUCounter {
    uint64_t value;
    uint64_t select;        /* the control bits, in the EVTSEL_* layout */
    X86PMUEvent event;
} X86PMUCounter;

typedef struct X86PMUCpuid {
    uint32_t eax, ebx, ecx, edx;
} X86PMUCpuid;

/* A vendor's registers.  The counters are up to date in the MSR methods. */
typedef struct X86PMUModel {
    void (*cpuid)(X86PMU *pmu, uint32_t leaf, uint32_t subleaf,
                  X86PMUCpuid *regs);
    X86PMUAccess (*rdmsr)(X86PMU *pmu, uint32_t msr, uint64_t *val);
    X86PMUAccess (*wrmsr)(X86PMU *pmu, uint32_t msr, uint64_t val);
    bool pmi_masks_lvt;
} X86PMUModel;

struct X86PMU {
    X86CPU *cpu;
    const X86PMUModel *model;
    unsigned nr_gp, nr_fixed;

    /* Cleared by a machine reset; INIT leaves the PMU alone. */
    struct {
        X86PMUCounter counter[X86_PMU_FIRST_FIXED + X86_PMU_MAX_FIXED];
        uint64_t enabled;       /* counters that their select may start */
        uint64_t overflowed;    /* counters that have wrapped */
        uint64_t counting[2];   /* counters selected at CPL 0 and above it */
        bool pmi_pending;
        int64_t pmi_delay;      /* cycles to go until the pending PMI */
    } state;

    /* Private to pmu.c */
    bool running;               /* inside cpu_exec() */
    bool halted;                /* when it last left cpu_exec() */
    bool user;                  /* CPL > 0 */
    int64_t exit_icount;        /* icount when it last left cpu_exec() */
    int64_t clock_offset;       /* virtual time that icount does not explain */
    int64_t seen[X86_PMU_NR_EVENTS];    /* totals at the last update */
};

/* For the models */
bool x86_pmu_create(X86CPU *cpu, const X86PMUModel *model,
                    unsigned nr_gp, unsigned nr_fixed, Error **errp);
void x86_pmu_select(X86PMU *pmu, unsigned idx, uint64_t select,
                    X86PMUEvent event);

/* For the rest of the CPU; x86_pmu_set_cpl() is in cpu.h */
void x86_pmu_destroy(X86PMU *pmu);
void x86_pmu_exec_enter(X86PMU *pmu);
void x86_pmu_exec_exit(X86PMU *pmu);
void x86_pmu_far_branch(X86PMU *pmu, int from_cpl);
X86PMUAccess x86_pmu_rdmsr(X86PMU *pmu, uint32_t msr, uint64_t *val);
X86PMUAccess x86_pmu_wrmsr(X86PMU *pmu, uint32_t msr, uint64_t val);
bool x86_pmu_rdpmc(X86PMU *pmu, uint32_t ecx, uint64_t *val);

#endif /* I386_TCG_SYSEMU_PMU_H */
