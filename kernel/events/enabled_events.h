/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A PMU's list of enabled events, in sysfs. This file is a part of core.c.
 *
 * The rule: listing takes no lock and no reference, so that it delays neither
 * scheduling nor a close(). It goes by RCU alone. An event that is seen attached
 * has yet to let go of its context, leader, parent and cgroup, and RCU frees all of
 * those, as it does any task that has been born. A line may mix two moments of an
 * event that changes.
 *
 * See Documentation/ABI/testing/sysfs-bus-event_source-devices.
 */
#ifndef _KERNEL_EVENTS_ENABLED_EVENTS_H
#define _KERNEL_EVENTS_ENABLED_EVENTS_H

#include <linux/kallsyms.h>
#include <linux/kernfs.h>
#include <linux/seq_file.h>

/* The id of @event's cgroup, or 0. Clears @runs unless that cgroup is running on @cpu. */
static u64 listed_cgroup(struct perf_event *event, int cpu, bool *runs)
{
#ifdef CONFIG_CGROUP_PERF
	struct perf_cgroup *cgrp = READ_ONCE(event->cgrp);

	if (cgrp) {
		if (!READ_ONCE(per_cpu_ptr(cgrp->info, cpu)->active))
			*runs = false;
		return cgroup_id(cgrp->css.cgroup);
	}
#endif
	return 0;
}

static const char *listed_state(struct perf_event *event, struct perf_event *leader, bool runs)
{
	if (READ_ONCE(leader->lost_counter))
		return "error";

	if (READ_ONCE(event->state) == PERF_EVENT_STATE_ACTIVE && (runs || !READ_ONCE(event->view)))
		return "active";

	return runs ? "waiting" : "idle";
}

/* Anybody can choose a task's name, so it must not end a field or reach a terminal raw. */
static void list_comm(struct seq_file *m, struct task_struct *task)
{
	char comm[TASK_COMM_LEN];

	if (task) {
		get_task_comm(comm, task);
		seq_escape_str(m, comm, ESCAPE_OCTAL | ESCAPE_NAP | ESCAPE_APPEND, " \\");
	}
}

static void list_owner(struct seq_file *m, struct perf_event *original)
{
	struct task_struct *owner = READ_ONCE(original->owner);
	char handler[KSYM_NAME_LEN];

	if (owner != TASK_TOMBSTONE) {
		seq_printf(m, " owner=%d owner_comm=", owner ? task_tgid_vnr(owner) : 0);
		list_comm(m, owner);
		return;
	}

	/* The kernel's own users have no name, but their handlers tell them apart. */
	seq_puts(m, " owner=kernel owner_comm=");
	if (!lookup_symbol_name((unsigned long)original->overflow_handler, handler))
		seq_puts(m, handler);
}

static void list_event(struct seq_file *m, struct pmu *pmu, struct perf_event *event)
{
	struct perf_event *leader = READ_ONCE(event->group_leader);
	struct perf_event_context *ctx = READ_ONCE(event->ctx);
	int cpu = READ_ONCE(event->cpu), on_cpu = cpu;
	struct task_struct *task;
	u64 cgroup;
	bool runs;

	if (!ctx || !perf_event_is_enabled(event) || !perf_event_is_enabled(leader))
		return;

	task = READ_ONCE(ctx->task);
	if (task == TASK_TOMBSTONE)
		return;

	/* Until perf_event_fork(), a child can still be freed without a grace period. */
	if (event->parent && !READ_ONCE(ctx->time.stamp))
		return;

	if (cpu == -1)
		on_cpu = task_cpu(task);

	runs = READ_ONCE(ctx->is_active) && (!task || task_cpu(task) == on_cpu) &&
	       !perf_pmu_is_absent(pmu, on_cpu);
	cgroup = listed_cgroup(event, on_cpu, &runs);

	seq_printf(m, "id=%llu group=%llu parent=%llu state=%s cpu=%d on_cpu=%d scope=%s",
		   event->id, leader->id, event->parent ? event->parent->id : 0,
		   listed_state(event, leader, runs), cpu, on_cpu, perf_scope_name(event));
	seq_printf(m, " pinned=%d exclusive=%d type=%u config=0x%llx pid=%d tid=%d comm=",
		   leader->attr.pinned, leader->attr.exclusive, event->orig_type,
		   event->attr.config, task ? task_tgid_vnr(task) : 0,
		   task ? task_pid_vnr(task) : 0);
	list_comm(m, task);
	seq_printf(m, " cgroup=%llu", cgroup);
	list_owner(m, event->parent ?: event);
	seq_putc(m, '\n');
}

/* One pass, so that no event is missed or repeated because others come and go. */
static int enabled_events_show(struct seq_file *m, void *unused)
{
	struct kernfs_open_file *of = m->private;
	struct pmu *pmu = of->kn->priv;
	struct perf_event *event;

	guard(rcu)();
	list_for_each_entry_rcu(event, &pmu->events, pmu_list) {
		if (seq_has_overflowed(m))
			break;
		if (READ_ONCE(event->attach_state) & PERF_ATTACH_CONTEXT)
			list_event(m, pmu, event);
	}

	return 0;
}

static int enabled_events_open(struct kernfs_open_file *of)
{
	return perfmon_capable() ? 0 : -EACCES;
}

/* Not an attribute, which ends at a page; nor a binary one, which has no state between reads. */
static int pmu_dev_add_enabled_events(struct pmu *pmu)
{
	static const struct kernfs_ops ops = {
		.open		= enabled_events_open,
		.seq_show	= enabled_events_show,
	};
	static struct lock_class_key key;

	if (!IS_ENABLED(CONFIG_SYSFS))
		return 0;

	return PTR_ERR_OR_ZERO(__kernfs_create_file(pmu->dev->kobj.sd, "enabled_events", 0400,
						    GLOBAL_ROOT_UID, GLOBAL_ROOT_GID, 0, &ops,
						    pmu, NULL, &key));
}

#endif /* _KERNEL_EVENTS_ENABLED_EVENTS_H */
