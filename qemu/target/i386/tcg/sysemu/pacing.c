/*
 * A steady speed for vCPUs under icount
 *
 * The vCPUs take turns on one thread and every instruction advances the one
 * clock, so a vCPU is the faster the less the others do.  That ruins any
 * estimate that scales a count by a time.  Hold each of N vCPUs to 1/N of the
 * full speed instead:
 *
 *  - Not slower: all turns have the same short length.  A vCPU that leaves
 *    cpu_exec() early, for a timer, a kick or a PMI, keeps the turn, and the
 *    others get an empty budget until it has finished.
 *
 *  - Not faster: a vCPU's instructions are due N times as late as they would
 *    be if it ran alone.  If the others have not used up the difference, the
 *    clock skips it.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "cpu.h"
#include "sysemu/cpu-timers.h"
#include "sysemu/cpus.h"
#include "tcg/helper-tcg.h"

/* icount implies a single vCPU thread, which is the only user of this. */
static struct {
    int cpu_index;      /* whose turn it is, or -1 */
    int nr_cpus;
    int64_t start;      /* icount at its entry to cpu_exec() */
} turn = { .cpu_index = -1 };

static bool has_turn(X86CPU *cpu)
{
    return turn.cpu_index == CPU(cpu)->cpu_index;
}

static bool must_wait(X86CPU *cpu)
{
    CPUState *owner = qemu_get_cpu(turn.cpu_index);

    /* A vCPU that wakes up goes first, to keep its interrupt on time. */
    return !cpu->pacing.halted && owner && !owner->halted && cpu_can_run(owner);
}

static void take_turn(X86CPU *cpu, int64_t now)
{
    int64_t round;
    CPUState *cs;

    turn.cpu_index = CPU(cpu)->cpu_index;
    turn.nr_cpus = 0;
    CPU_FOREACH(cs) {
        turn.nr_cpus++;
    }

    /* Resume a turn that was taken away, or it might never come to an end. */
    if (!cpu->pacing.left) {
        cpu->pacing.left = cpu->pacing.quantum;
    }

    /* Make up for at most one round of waiting, and not for sleeping. */
    round = icount_to_ns((int64_t)cpu->pacing.quantum * turn.nr_cpus);
    cpu->pacing.due = MAX(cpu->pacing.due,
                          cpu->pacing.halted ? now : now - round);
}

void x86_pacing_exec_enter(X86CPU *cpu)
{
    CPUState *cs = CPU(cpu);
    int64_t now, room;

    if (!CPU_NEXT(first_cpu)) {
        return;
    }

    now = icount_get();
    if (!has_turn(cpu)) {
        if (must_wait(cpu)) {
            icount_limit_budget(cs, 0);
            return;
        }
        take_turn(cpu, now);
    }
    turn.start = icount_get_charged(cs);

    /* The budget ends at the next timer, which the skip should not pass. */
    room = MAX(now + icount_to_ns(icount_budget_left(cs)) - cpu->pacing.due, 0);
    icount_limit_budget(cs, DIV_ROUND_UP(icount_round(room), turn.nr_cpus));
    icount_limit_budget(cs, cpu->pacing.left);
}

void x86_pacing_exec_exit(X86CPU *cpu)
{
    CPUState *cs = CPU(cpu);

    if (has_turn(cpu)) {
        int64_t executed = icount_get_charged(cs) - turn.start;

        cpu->pacing.due += icount_to_ns(executed * turn.nr_cpus);
        cpu->pacing.left -= executed;
        if (cpu->pacing.left <= 0 || cs->halted || cpu->pacing.paused) {
            cpu->pacing.left = 0;
            turn.cpu_index = -1;
        }

        /* A kick may come from the host, so it must not move the clock. */
        if (!has_turn(cpu) || !icount_budget_left(cs)) {
            icount_skip(MAX(cpu->pacing.due - icount_get(), 0));
        }
    }
    cpu->pacing.halted = cs->halted;
    cpu->pacing.paused = false;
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
