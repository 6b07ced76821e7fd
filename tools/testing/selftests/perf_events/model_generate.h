/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Make a sequence from a seed. Each draws a few themes and keeps to them: a
 * fault that takes three particular operations rarely shows in an even mix.
 */
#ifndef MODEL_GENERATE_H
#define MODEL_GENERATE_H

#include "model_machine.h"

static struct generator {
	__u64 random;
	struct sequence *seq;
	struct {
		bool tasks, inherit, exec, cpus, cgroups, pinned, crowd, sampling, pages, hotplug;
	} with;
	int kinds;			/* a mask, as are the next two */
	int open_events, live_tasks;
	int nr_events, nr_tasks, actor;
	struct op opens[MAX_EVENTS];
} gen;

/* A linear congruential generator, whose high bits are good enough. */
static unsigned int below(unsigned int limit)
{
	gen.random = gen.random * 6364136223846793005ULL + 1442695040888963407ULL;
	return ((gen.random >> 32) * limit) >> 32;
}

static bool chance(unsigned int percent)
{
	return below(100) < percent;
}

static int flag_if(bool theme, unsigned int percent, enum flag flag)
{
	return theme && chance(percent) ? flag : 0;
}

static int one_of(unsigned int mask)
{
	if (!mask)
		return 0;
	for (int skip = below(__builtin_popcount(mask)); skip; skip--)
		mask &= mask - 1;
	return ffs(mask) - 1;
}

/* Most of a sequence happens on the first CPU, so that its events meet. */
static int some_cpu(void)
{
	return chance(50) ? 0 : below(machine.nr_cpus);
}

static int event_with(enum flag flag, bool set)
{
	int events = 0;

	for (int event = 1; event <= gen.nr_events; event++)
		events |= (!!(gen.opens[event].flags & flag) == set) << event;
	return one_of(events & gen.open_events ?: gen.open_events);
}

static void emit(struct op op)
{
	op.actor = gen.actor;
	op.flags |= flag_if(gen.with.tasks, 30, LINGER);
	if (gen.seq->nr < MAX_OPS)
		gen.seq->ops[gen.seq->nr++] = op;
}

static int emit_open(struct op op)
{
	if (gen.nr_events == MAX_EVENTS - 1)
		return 0;
	op.event = ++gen.nr_events;
	gen.open_events |= 1 << op.event;
	gen.opens[op.event] = op;
	emit(op);
	return op.event;
}

static struct op random_open(void)
{
	struct op op = { .code = OP_OPEN };

	op.kind = one_of(gen.kinds);
	op.task = chance(50) ? gen.actor : one_of(gen.live_tasks);
	op.cpu = some_cpu();
	op.size = below(NR_SIZES);
	if (gen.with.cgroups && chance(60)) {
		op.scope = ON_CGROUP;
		op.cgroup = below(NR_CGROUPS);
	} else if (gen.with.cpus && chance(gen.with.hotplug ? 80 : 40)) {
		op.scope = ON_CPU;
	} else if (chance(gen.with.inherit && gen.with.sampling ? 70 : 20)) {
		op.scope = ON_TASK_AND_CPU;
	}

	op.flags |= flag_if(true, 35, DISABLED);
	op.flags |= flag_if(true, 40, READ_GROUP);
	op.flags |= flag_if(true, 50, MEMBER_TIMES);
	op.flags |= flag_if(true, 25, ELIGIBLE_TIME);
	op.flags |= flag_if(gen.with.pinned, 35, PINNED);
	op.flags |= flag_if(gen.with.inherit, 90, INHERIT);
	op.flags |= flag_if(gen.with.inherit, 5, INHERIT_THREAD);
	op.flags |= flag_if(gen.with.inherit, 12, INHERIT_STAT);
	op.flags |= flag_if(gen.with.exec, 35, ENABLE_ON_EXEC);
	op.flags |= flag_if(gen.with.exec, 25, REMOVE_ON_EXEC);
	op.flags |= flag_if(gen.with.sampling, 50, SAMPLE);
	return op;
}

static void open_group(void)
{
	struct op op = random_open();
	int leader;

	if (chance(35))
		op.leader = one_of(gen.open_events);
	leader = emit_open(op);

	while (!op.leader && chance(35)) {
		struct op sibling = random_open();

		sibling.leader = leader;
		emit_open(sibling);
	}
}

/* Take about all counters, so that the next few events have to compete. */
static void open_crowd(void)
{
	struct op op = random_open();
	int counters = machine.cpus[op.cpu].counters + 2 - below(5);
	int splits = chance(50) ? 15 : 80;

	op.kind = INSTRUCTIONS;
	op.flags &= ~(DISABLED | SAMPLE | INHERIT_STAT);
	for (int i = 0; i < MIN(counters, MAX_EVENTS * 2 / 3); i++) {
		int event;

		if (chance(splits))
			op.leader = 0;
		event = emit_open(op);
		op.leader = op.leader ?: event;
	}
}

static void start_or_end_task(void)
{
	struct op op = { .code = chance(50) ? OP_FORK : OP_THREAD, .task = gen.nr_tasks };

	if (gen.live_tasks > 1 && chance(20 * gen.nr_tasks)) {
		op.code = OP_EXIT;
		op.task = one_of(gen.live_tasks & ~1);
		gen.live_tasks &= ~(1 << op.task);
	} else if (gen.nr_tasks < MAX_TASKS) {
		if (gen.with.exec)
			op.code = OP_FORK;
		gen.live_tasks |= 1 << gen.nr_tasks++;
	} else {
		return;
	}
	emit(op);
}

static void random_op(void)
{
	const int weights[NR_CODES] = {
		[OP_OPEN]	 = 8,
		[OP_CLOSE]	 = 4,
		[OP_ENABLE]	 = 10,
		[OP_DISABLE]	 = 7,
		[OP_RESET]	 = 3,
		[OP_REFRESH]	 = 5 * gen.with.sampling,
		[OP_PERIOD]	 = 4 * gen.with.sampling,
		[OP_READ]	 = 16,
		[OP_PAGE]	 = 14 * gen.with.pages,
		[OP_ENABLE_OWN]	 = 2,
		[OP_DISABLE_OWN] = 1,
		[OP_FORK]	 = gen.with.tasks * (gen.nr_tasks == 1 ? 30 : 5),
		[OP_EXEC]	 = 10 * (gen.with.exec && gen.actor),
		[OP_MIGRATE]	 = 6 * (machine.nr_cpus > 1),
		[OP_MOVE]	 = 7 * gen.with.cgroups,
		[OP_WORK]	 = 18,
		[OP_SLEEP]	 = 3,
		[OP_HOTPLUG]	 = 4 * gen.with.hotplug,
	};
	struct op op = {};
	int ticket = 0;

	for (int code = 0; code < NR_CODES; code++)
		ticket += weights[code];
	for (ticket = below(ticket); ticket >= weights[op.code]; op.code++)
		ticket -= weights[op.code];

	switch (op.code) {
	case OP_OPEN:
		return open_group();
	case OP_FORK:
		return start_or_end_task();
	case OP_CLOSE:
		op.event = one_of(gen.open_events);
		gen.open_events &= ~(1 << op.event);
		break;
	case OP_ENABLE ... OP_RESET:
		op.event = one_of(gen.open_events);
		op.flags = flag_if(true, 35, WHOLE_GROUP);
		break;
	case OP_REFRESH:
	case OP_PERIOD:
		op.event = event_with(SAMPLE, true);
		op.size = below(NR_SIZES);
		break;
	case OP_READ:
		op.event = one_of(gen.open_events);
		break;
	case OP_PAGE:
		op.event = event_with(INHERIT, false);
		break;
	case OP_MIGRATE:
		op.task = one_of(gen.live_tasks);
		op.cpu = below(machine.nr_cpus);
		break;
	case OP_MOVE:
		op.task = one_of(gen.live_tasks);
		op.cgroup = below(NR_CGROUPS);
		break;
	case OP_WORK:
	case OP_SLEEP:
		op.size = below(NR_SIZES);
		op.flags = flag_if(gen.with.crowd, op.code == OP_WORK ? 3 : 30, FULL_ROTATION);
		break;
	case OP_HOTPLUG:
		op.cpu = 1 + below(machine.nr_cpus - 1);
		break;
	}
	emit(op);
}

static void choose_themes(void)
{
	gen.with.tasks = chance(50);
	gen.with.inherit = gen.with.tasks && chance(70);
	gen.with.exec = gen.with.tasks && chance(15);
	gen.with.hotplug = machine.may_hotplug && machine.nr_cpus > 1 && chance(1);
	gen.with.cpus = gen.with.hotplug || chance(35);
	gen.with.cgroups = machine.has_cgroups && chance(25);
	gen.with.crowd = machine.has_pmu && chance(25);
	gen.with.pinned = chance(gen.with.crowd ? 60 : 15);
	gen.with.sampling = chance(25);
	gen.with.pages = chance(25);

	gen.kinds = 1 + below((1 << INSTRUCTIONS) - 1);
	if (gen.with.crowd && chance(60))
		gen.kinds &= 1 << TASK_CLOCK;
	if (gen.with.crowd || (machine.has_pmu && chance(60)))
		gen.kinds |= 1 << INSTRUCTIONS;
}

/* Stopped events can be compared to the nanosecond. */
static void emit_ending(void)
{
	gen.actor = 0;
	if (chance(50)) {
		for (int task = gen.nr_tasks - 1; task; task--)
			emit((struct op){ .code = OP_EXIT, .task = task });
	}
	if (chance(70))
		emit((struct op){ .code = OP_DISABLE_OWN });
	for (int event = 1; event <= gen.nr_events; event++) {
		if (gen.open_events & 1 << event)
			emit((struct op){ .code = OP_READ, .event = event });
	}
}

/* A refused open must leave no trace, wherever it comes. */
static void insert_misopen(void)
{
	struct sequence *seq = gen.seq;
	int at = below(seq->nr);
	struct op op = random_open();

	op.code = OP_MISOPEN;
	op.actor = seq->ops[at].actor;
	op.leader = below(gen.nr_events + 1);
	if (seq->nr == MAX_OPS)
		return;
	memmove(&seq->ops[at + 1], &seq->ops[at], (seq->nr++ - at) * sizeof(op));
	seq->ops[at] = op;
}

static void generate(struct sequence *seq, __u64 seed)
{
	gen = (struct generator){ .random = seed, .seq = seq, .live_tasks = 1, .nr_tasks = 1 };
	/* Neighbouring seeds must not give related numbers. */
	for (int round = 0; round < 3; round++) {
		below(1);
		gen.random ^= gen.random >> 29;
	}
	seq->nr = 0;
	choose_themes();

	/* In runs of seeds, since it takes long to open and close the witnesses. */
	if (seed / 16 % 5 == 4)
		emit((struct op){ .code = OP_UNWATCHED });
	if (gen.with.sampling && chance(25))
		emit((struct op){ .code = OP_THROTTLE, .size = below(NR_SIZES) });
	if (gen.with.crowd) {
		open_crowd();
		open_group();
	}
	open_group();

	for (int left = 10 + below(25); left; left--) {
		if (chance(35) || !(gen.live_tasks & 1 << gen.actor))
			gen.actor = one_of(gen.live_tasks);
		random_op();
	}
	emit_ending();

	while (chance(35))
		insert_misopen();
	for (struct op *op = seq->ops; op < seq->ops + seq->nr; op++)
		op->flags |= flag_if(op->code <= OP_MISOPEN, 70, OPEN_ERROR);
}

#endif /* MODEL_GENERATE_H */
