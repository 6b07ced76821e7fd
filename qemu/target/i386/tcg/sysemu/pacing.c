/*
 * A steady speed for vCPUs under icount
 *
 * The vCPUs take turns on one thread and every instruction advances the one
 * clock, so a vCPU is the faster the less the others do.  That ruins any
 * estimate that scales a count by a time.
 *
 * Hold each of N vCPUs to 1/N of the full speed instead.  Each has a time at
 * which its next instruction is due, which an instruction moves on by N times
 * as much as it moves the clock.  Only the vCPU that is due first runs, and
 * only for a short turn; the others leave cpu_exec() as soon as the round-robin
 * loop enters it.  If none is due yet, the clock skips ahead.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "cpu.h"
#include "sysemu/cpu-timers.h"
#include "sysemu/cpus.h"
#include "tcg/helper-tcg.h"

/*
 * A PAUSE takes as long as this many instructions.  Each one leaves
 * cpu_exec(), so a vCPU that spun at its full speed would be slow to emulate.
 */
#define PAUSE_LENGTH    500

static int count_cpus(void)
{
    CPUState *cs;
    int n = 0;

    CPU_FOREACH(cs) {
        n++;
    }
    return n;
}

static X86CPU *first_due(int64_t now)
{
    X86CPU *first = NULL;
    CPUState *cs;

    CPU_FOREACH(cs) {
        X86CPU *cpu = X86_CPU(cs);
        bool idle = !cpu->pacing.enabled || !cpu_can_run(cs) ||
                    (cs->halted && !cpu_has_work(cs));

        /* Time spent idle is not made up for. */
        if (idle || cpu->pacing.idle) {
            cpu->pacing.due = MAX(cpu->pacing.due, now);
        }
        cpu->pacing.idle = idle;

        if (!idle && (!first || cpu->pacing.due < first->pacing.due)) {
            first = cpu;
        }
    }
    return first;
}

/* Returns false if it is not @cpu's turn. */
bool x86_pacing_exec_enter(X86CPU *cpu)
{
    CPUState *cs = CPU(cpu);
    int64_t now = icount_get();
    int64_t budget = icount_budget_left(cs);

    cpu->pacing.start = icount_get_charged(cs);
    if (first_due(now) != cpu) {
        /*
         * Do not even take an interrupt.  Where the loop resumes after all
         * have been idle depends on the host, so a visit must have no effect.
         */
        if (cs->exception_index < 0) {
            cs->exception_index = EXCP_INTERRUPT;
        }
        icount_limit_budget(cs, 0);
        return false;
    }

    if (cpu->pacing.due > now) {
        /* The budget ends at the next timer, which the skip must not pass. */
        int64_t skip = MIN(icount_round(cpu->pacing.due - now), budget);

        icount_skip(icount_to_ns(skip));
        budget -= skip;
    }
    if (count_cpus() > 1) {
        budget = MIN(budget, cpu->pacing.quantum);
    }
    icount_limit_budget(cs, budget);
    return true;
}

void x86_pacing_exec_exit(X86CPU *cpu)
{
    CPUState *cs = CPU(cpu);
    int64_t length = icount_get_charged(cs) - cpu->pacing.start;

    if (cpu->pacing.paused) {
        length += PAUSE_LENGTH;
    }
    cpu->pacing.due += icount_to_ns(length * count_cpus());
    cpu->pacing.paused = false;
    cpu->pacing.idle = cs->halted;
}

bool x86_pacing_check(X86CPU *cpu, Error **errp)
{
    if (icount_enabled() != 1) {
        error_setg(errp, "x-pmu-steady=on needs -icount with a fixed shift");
        error_append_hint(errp, "Try -icount shift=0,sleep=off.\n");
        return false;
    }
    if (!cpu->pacing.quantum) {
        error_setg(errp, "x-pmu-quantum must be at least 1");
        return false;
    }
    return true;
}
