/*
 * Intel architectural performance monitoring for TCG: version 2, with
 * full-width counter writes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "tcg/helper-tcg.h"
#include "pmu-intel.h"

#define CPUID_LEAF_PERFMON      0xa
#define PERFMON_VERSION         2
#define NR_ARCH_EVENTS          7
/* Last-level cache references and misses, and mispredicted branches */
#define MISSING_ARCH_EVENTS     (BIT(3) | BIT(4) | BIT(6))

#define MSR_IA32_A_PMC0         0x4c1
#define PERF_CAP_FW_WRITE       BIT_ULL(13)

/* Bit 21, AnyThread, arrives with version 3. */
#define EVTSEL_RESERVED         (MAKE_64BIT_MASK(32, 32) | BIT_ULL(21))

/* A fixed counter's four bits in IA32_FIXED_CTR_CTRL */
#define FIXED_CTRL_BITS         4
#define FIXED_CTRL_OS           BIT(0)
#define FIXED_CTRL_USR          BIT(1)
#define FIXED_CTRL_PMI          BIT(3)

/* OvfBuffer and CondChgd are never set here, but may be cleared. */
#define OVF_CTRL_OTHER          (BIT_ULL(62) | BIT_ULL(63))

static const X86PMUEvent fixed_events[X86_PMU_MAX_FIXED] = {
    X86_PMU_INSTRUCTIONS,
    X86_PMU_CYCLES,
    X86_PMU_REF_CYCLES,
    X86_PMU_CYCLES,         /* issue slots, of which a cycle has one */
};

static X86PMUEvent decode_event(uint64_t select)
{
    switch (extract64(select, 0, 16)) {     /* unit mask and event */
    case 0x003c:
        return X86_PMU_CYCLES;
    case 0x013c:
        return X86_PMU_REF_CYCLES;
    case 0x00c0:
        return X86_PMU_INSTRUCTIONS;
    case 0x00c4:
        return X86_PMU_BRANCHES;
    default:
        return X86_PMU_NOTHING;
    }
}

static uint64_t all_counters(X86PMU *pmu)
{
    return MAKE_64BIT_MASK(0, pmu->nr_gp) |
           MAKE_64BIT_MASK(X86_PMU_FIRST_FIXED, pmu->nr_fixed);
}

/*
 * If @msr is in a bank with one register for each counter, return the bank's
 * first MSR and set @idx to the counter.  Otherwise return @msr.
 */
static uint32_t decode_msr(uint32_t msr, int *idx)
{
    static const struct {
        uint32_t base, size, first_counter;
    } banks[] = {
        { MSR_P6_EVNTSEL0, X86_PMU_MAX_GP, 0 },
        { MSR_P6_PERFCTR0, X86_PMU_MAX_GP, 0 },
        { MSR_IA32_A_PMC0, X86_PMU_MAX_GP, 0 },
        { MSR_CORE_PERF_FIXED_CTR0, X86_PMU_MAX_FIXED, X86_PMU_FIRST_FIXED },
    };

    for (int i = 0; i < ARRAY_SIZE(banks); i++) {
        if (msr - banks[i].base < banks[i].size) {
            *idx = banks[i].first_counter + msr - banks[i].base;
            return banks[i].base;
        }
    }
    *idx = -1;
    return msr;
}

static uint64_t read_fixed_ctrl(X86PMU *pmu)
{
    uint64_t val = 0;

    for (int i = 0; i < pmu->nr_fixed; i++) {
        uint64_t select = pmu->state.counter[X86_PMU_FIRST_FIXED + i].select;

        val = deposit64(val, i * FIXED_CTRL_BITS, FIXED_CTRL_BITS,
                        (select & EVTSEL_OS ? FIXED_CTRL_OS : 0) |
                        (select & EVTSEL_USR ? FIXED_CTRL_USR : 0) |
                        (select & EVTSEL_INT ? FIXED_CTRL_PMI : 0));
    }
    return val;
}

static X86PMUAccess write_fixed_ctrl(X86PMU *pmu, uint64_t val)
{
    uint64_t valid = 0;

    for (int i = 0; i < pmu->nr_fixed; i++) {
        valid = valid << FIXED_CTRL_BITS |
                FIXED_CTRL_OS | FIXED_CTRL_USR | FIXED_CTRL_PMI;
    }
    if (val & ~valid) {
        return X86_PMU_MSR_FAULT;
    }

    for (int i = 0; i < pmu->nr_fixed; i++, val >>= FIXED_CTRL_BITS) {
        x86_pmu_select(pmu, X86_PMU_FIRST_FIXED + i,
                       EVTSEL_EN |
                       (val & FIXED_CTRL_OS ? EVTSEL_OS : 0) |
                       (val & FIXED_CTRL_USR ? EVTSEL_USR : 0) |
                       (val & FIXED_CTRL_PMI ? EVTSEL_INT : 0),
                       fixed_events[i]);
    }
    return X86_PMU_MSR_DONE;
}

X86PMUAccess intel_pmu_rdmsr(X86PMU *pmu, uint32_t msr, uint64_t *val)
{
    int idx;

    msr = decode_msr(msr, &idx);
    if (idx >= 0 && !(all_counters(pmu) & BIT_ULL(idx))) {
        return X86_PMU_MSR_FAULT;
    }

    switch (msr) {
    case MSR_P6_EVNTSEL0:
        *val = pmu->state.counter[idx].select;
        break;
    case MSR_P6_PERFCTR0:
    case MSR_IA32_A_PMC0:
    case MSR_CORE_PERF_FIXED_CTR0:
        *val = pmu->state.counter[idx].value;
        break;
    case MSR_CORE_PERF_FIXED_CTR_CTRL:
        *val = read_fixed_ctrl(pmu);
        break;
    case MSR_CORE_PERF_GLOBAL_CTRL:
        *val = pmu->state.enabled;
        break;
    case MSR_CORE_PERF_GLOBAL_STATUS:
        *val = pmu->state.overflowed;
        break;
    case MSR_CORE_PERF_GLOBAL_OVF_CTRL:
        *val = 0;
        break;
    case MSR_IA32_PERF_CAPABILITIES:
        *val = PERF_CAP_FW_WRITE;
        break;
    default:
        return X86_PMU_MSR_UNKNOWN;
    }
    return X86_PMU_MSR_DONE;
}

X86PMUAccess intel_pmu_wrmsr(X86PMU *pmu, uint32_t msr, uint64_t val)
{
    int idx;

    msr = decode_msr(msr, &idx);
    if (idx >= 0 && !(all_counters(pmu) & BIT_ULL(idx))) {
        return X86_PMU_MSR_FAULT;
    }

    switch (msr) {
    case MSR_P6_EVNTSEL0:
        if (val & EVTSEL_RESERVED) {
            return X86_PMU_MSR_FAULT;
        }
        x86_pmu_select(pmu, idx, val, decode_event(val));
        break;
    case MSR_P6_PERFCTR0:
        /* The original address ignores EDX and sign-extends EAX. */
        pmu->state.counter[idx].value = (int32_t)val & X86_PMU_COUNTER_MASK;
        break;
    case MSR_IA32_A_PMC0:
    case MSR_CORE_PERF_FIXED_CTR0:
        if (val & ~X86_PMU_COUNTER_MASK) {
            return X86_PMU_MSR_FAULT;
        }
        pmu->state.counter[idx].value = val;
        break;
    case MSR_CORE_PERF_FIXED_CTR_CTRL:
        return write_fixed_ctrl(pmu, val);
    case MSR_CORE_PERF_GLOBAL_CTRL:
        if (val & ~all_counters(pmu)) {
            return X86_PMU_MSR_FAULT;
        }
        pmu->state.enabled = val;
        break;
    case MSR_CORE_PERF_GLOBAL_OVF_CTRL:
        if (val & ~(all_counters(pmu) | OVF_CTRL_OTHER)) {
            return X86_PMU_MSR_FAULT;
        }
        pmu->state.overflowed &= ~val;
        break;
    case MSR_CORE_PERF_GLOBAL_STATUS:
    case MSR_IA32_PERF_CAPABILITIES:
        return X86_PMU_MSR_FAULT;
    default:
        return X86_PMU_MSR_UNKNOWN;
    }
    return X86_PMU_MSR_DONE;
}

void intel_pmu_cpuid(X86PMU *pmu, uint32_t leaf, uint32_t subleaf,
                     X86PMUCpuid *regs)
{
    switch (leaf) {
    case 1:
        regs->ecx |= CPUID_EXT_PDCM;
        break;
    case CPUID_LEAF_PERFMON:
        regs->eax = PERFMON_VERSION | pmu->cpu->pmu_counters << 8 |
                    X86_PMU_COUNTER_BITS << 16 | NR_ARCH_EVENTS << 24;
        regs->ebx = MISSING_ARCH_EVENTS;
        regs->ecx = 0;
        regs->edx = INTEL_PMU_NR_FIXED | X86_PMU_COUNTER_BITS << 5;
        break;
    }
}

static const X86PMUModel intel_pmu_model = {
    .cpuid = intel_pmu_cpuid,
    .rdmsr = intel_pmu_rdmsr,
    .wrmsr = intel_pmu_wrmsr,
    .pmi_masks_lvt = true,
};

bool intel_pmu_create(X86CPU *cpu, Error **errp)
{
    unsigned nr_gp = cpu->pmu_counters;

    if (nr_gp < INTEL_PMU_MIN_GP || nr_gp > X86_PMU_MAX_GP) {
        error_setg(errp, "x-pmu-counters must be %d to %d on an Intel CPU, "
                   "not %u", INTEL_PMU_MIN_GP, X86_PMU_MAX_GP, nr_gp);
        return false;
    }
    if (cpu->env.cpuid_level < CPUID_LEAF_PERFMON) {
        error_setg(errp, "pmu=on on an Intel CPU needs level=0x%x or more, "
                   "not 0x%x", CPUID_LEAF_PERFMON, cpu->env.cpuid_level);
        return false;
    }
    return x86_pmu_create(cpu, &intel_pmu_model, nr_gp, INTEL_PMU_NR_FIXED,
                          errp);
}
