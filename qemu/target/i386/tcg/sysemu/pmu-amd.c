/*
 * AMD core performance counters for TCG: the four legacy ones, or the six of
 * PerfCtrExtCore
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "tcg/helper-tcg.h"
#include "pmu.h"

#define NR_LEGACY_COUNTERS      4
#define NR_EXT_COUNTERS         6

#define MSR_LEGACY_EVTSEL0      0xc0010000  /* four selects, four counters */
#define MSR_EXT_EVTSEL0         0xc0010200  /* select and counter alternate */

#define EVTSEL_GUEST_ONLY       BIT_ULL(40)
#define EVTSEL_HOST_ONLY        BIT_ULL(41)
#define EVTSEL_RESERVED         (MAKE_64BIT_MASK(42, 22) | \
                                 MAKE_64BIT_MASK(36, 4) | \
                                 BIT_ULL(21) | BIT_ULL(19))

static X86PMUEvent decode_event(uint64_t select)
{
    /* SVM guests are not told apart: everything counts as the host. */
    if ((select & EVTSEL_GUEST_ONLY) && !(select & EVTSEL_HOST_ONLY)) {
        return X86_PMU_NOTHING;
    }

    /* None of these events has a unit mask. */
    switch (extract64(select, 32, 4) << 8 | extract64(select, 0, 8)) {
    case 0x076:
        return X86_PMU_CYCLES;
    case 0x0c0:
        return X86_PMU_INSTRUCTIONS;
    case 0x0c2:
        return X86_PMU_BRANCHES;
    default:
        return X86_PMU_NOTHING;
    }
}

/* The legacy registers are aliases of the first four extended ones. */
static X86PMUAccess decode_msr(X86PMU *pmu, uint32_t msr,
                               unsigned *idx, bool *is_select)
{
    uint32_t legacy = msr - MSR_LEGACY_EVTSEL0;
    uint32_t ext = msr - MSR_EXT_EVTSEL0;

    if (legacy < 2 * NR_LEGACY_COUNTERS) {
        *idx = legacy % NR_LEGACY_COUNTERS;
        *is_select = legacy < NR_LEGACY_COUNTERS;
        return X86_PMU_MSR_DONE;
    }
    if (ext < 2 * NR_EXT_COUNTERS) {
        *idx = ext / 2;
        *is_select = ext % 2 == 0;
        return pmu->nr_gp == NR_EXT_COUNTERS ? X86_PMU_MSR_DONE
                                             : X86_PMU_MSR_FAULT;
    }
    return X86_PMU_MSR_UNKNOWN;
}

static X86PMUAccess amd_pmu_rdmsr(X86PMU *pmu, uint32_t msr, uint64_t *val)
{
    unsigned idx;
    bool is_select;
    X86PMUAccess result = decode_msr(pmu, msr, &idx, &is_select);

    if (result == X86_PMU_MSR_DONE) {
        X86PMUCounter *counter = &pmu->state.counter[idx];

        *val = is_select ? counter->select : counter->value;
    }
    return result;
}

/* Unlike Intel's, these registers ignore reserved bits and do not fault. */
static X86PMUAccess amd_pmu_wrmsr(X86PMU *pmu, uint32_t msr, uint64_t val)
{
    unsigned idx;
    bool is_select;
    X86PMUAccess result = decode_msr(pmu, msr, &idx, &is_select);

    if (result != X86_PMU_MSR_DONE) {
        return result;
    }
    if (is_select) {
        x86_pmu_select(pmu, idx, val & ~EVTSEL_RESERVED, decode_event(val));
    } else {
        pmu->state.counter[idx].value = val & X86_PMU_COUNTER_MASK;
    }
    return X86_PMU_MSR_DONE;
}

static void amd_pmu_cpuid(X86PMU *pmu, uint32_t leaf, uint32_t subleaf,
                          X86PMUCpuid *regs)
{
    if (leaf == 0x80000001 && pmu->nr_gp == NR_EXT_COUNTERS) {
        regs->ecx |= CPUID_EXT3_PERFCORE;
    }
}

static const X86PMUModel amd_pmu_model = {
    .cpuid = amd_pmu_cpuid,
    .rdmsr = amd_pmu_rdmsr,
    .wrmsr = amd_pmu_wrmsr,
};

bool amd_pmu_create(X86CPU *cpu, Error **errp)
{
    unsigned nr_gp = cpu->pmu_counters;

    if (nr_gp != NR_LEGACY_COUNTERS && nr_gp != NR_EXT_COUNTERS) {
        error_setg(errp, "x-pmu-counters must be %d or %d on an AMD CPU, "
                   "not %u", NR_LEGACY_COUNTERS, NR_EXT_COUNTERS, nr_gp);
        return false;
    }
    return x86_pmu_create(cpu, &amd_pmu_model, nr_gp, 0, errp);
}
