/*
 * Intel architectural performance monitoring for TCG
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef I386_TCG_SYSEMU_PMU_INTEL_H
#define I386_TCG_SYSEMU_PMU_INTEL_H

#include "pmu.h"

#define INTEL_PMU_MIN_GP    2
#define INTEL_PMU_NR_FIXED  3

void intel_pmu_cpuid(X86PMU *pmu, uint32_t leaf, uint32_t subleaf,
                     X86PMUCpuid *regs);
X86PMUAccess intel_pmu_rdmsr(X86PMU *pmu, uint32_t msr, uint64_t *val);
X86PMUAccess intel_pmu_wrmsr(X86PMU *pmu, uint32_t msr, uint64_t val);

#endif /* I386_TCG_SYSEMU_PMU_INTEL_H */
