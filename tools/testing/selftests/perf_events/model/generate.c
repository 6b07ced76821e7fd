// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "generate.h"
#include "machine.h"

static struct generator {
	__u64 random;
	struct sequence *seq;
	struct {
		bool tasks, inherit, exec, cpus, cgroups, pinned, crowd, sampling, pages, hotplug;
		bool exclusive, freq, pebs, topdown, meters, throttle, watchdog, sharing;
	} with;
	int kinds;			/* a set, as are the next two */
	int open_events, live_tasks;
	int nr_events, nr_tasks, actor;
	int meter;			/* the latest event of a meter */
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

/* An open event that has @flag @set, or else any open event. */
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
	op.flags |= flag_if(gen.with.tasks, 30, FLAG_LINGER);
	op.flags |= flag_if(op.code == OP_OPEN, 70, FLAG_OPEN_ERROR);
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
	if (pmu_of(op.kind) >= FIRST_METER)
		gen.meter = op.event;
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
	if (pmu_of(op.kind) >= FIRST_METER) {
		/* Only a meter that starts away from the first CPU can be made to migrate. */
		op.scope = ON_CPU;
		op.cpu = gen.with.hotplug ? machine.nr_cpus - 1 : op.cpu;
	} else if (gen.with.cgroups && chance(60)) {
		op.scope = ON_CGROUP;
		op.cgroup = below(NR_CGROUPS);
	} else if (gen.with.cpus && chance(gen.with.hotplug ? 80 : 40)) {
		op.scope = ON_CPU;
	} else if (chance(gen.with.inherit && gen.with.sampling ? 70 : 20)) {
		op.scope = ON_TASK_AND_CPU;
	}

	op.flags |= flag_if(true, 35, FLAG_DISABLED);
	op.flags |= flag_if(true, 40, FLAG_READ_GROUP);
	op.flags |= flag_if(true, 50, FLAG_MEMBER_TIMES);
	op.flags |= flag_if(gen.with.pinned, 35, FLAG_PINNED);
	op.flags |= flag_if(gen.with.exclusive, 35, FLAG_EXCLUSIVE);
	op.flags |= flag_if(true, 25, FLAG_ELIGIBLE_TIME);
	op.flags |= flag_if(gen.with.inherit, 90, FLAG_INHERIT);
	op.flags |= flag_if(gen.with.inherit, 5, FLAG_INHERIT_THREAD);
	op.flags |= flag_if(gen.with.inherit, 12, FLAG_INHERIT_STAT);
	op.flags |= flag_if(gen.with.exec, 35, FLAG_ENABLE_ON_EXEC);
	op.flags |= flag_if(gen.with.exec, 25, FLAG_REMOVE_ON_EXEC);
	op.flags |= flag_if(gen.with.sampling, gen.with.pebs ? 75 : 50, FLAG_SAMPLE);
	op.flags |= flag_if(gen.with.freq, 50, FLAG_FREQ);
	op.flags |= flag_if(gen.with.pebs, 85, FLAG_PEBS);
	op.flags |= flag_if(gen.with.pebs, 50, FLAG_LARGE_PEBS);
	op.flags |= flag_if(gen.with.sharing, 80, FLAG_SHARES);
	return op;
}

/* Members that join a disabled leader, and are enabled with it, can be compared exactly. */
static void open_siblings(const struct op *leader, int percent)
{
	struct op enable = { .code = OP_ENABLE, .event = leader->event, .flags = FLAG_WHOLE_GROUP };

	while (chance(percent)) {
		struct op sibling = random_open();

		sibling.leader = leader->event;
		emit_open(sibling);
		percent = MIN(percent, 50);
	}
	if ((leader->flags & FLAG_DISABLED) && chance(percent))
		emit(enable);
}

static void open_group(void)
{
	struct op op = random_open();

	if (chance(35))
		op.leader = one_of(gen.open_events);
	op.event = emit_open(op);
	if (!op.leader)
		open_siblings(&op, gen.with.pebs || gen.with.meters ? 65 : 35);
}

static void open_topdown_group(void)
{
	struct op slots = random_open(), metric;

	slots.kind = KIND_SLOTS;
	slots.flags |= flag_if(true, 60, FLAG_DISABLED) | flag_if(true, 80, FLAG_READ_GROUP);
	slots.event = emit_open(slots);

	metric = slots;
	metric.kind = KIND_METRIC;
	metric.leader = slots.event;
	metric.flags &= ~FLAG_DISABLED;
	for (metric.size = 0; metric.size < NR_SIZES; metric.size++) {
		int event = chance(90) ? emit_open(metric) : 0;

		if (gen.with.pages && chance(50))
			emit((struct op){ .code = OP_PAGE, .event = event });
	}
	open_siblings(&slots, 75);
	if (chance(60))
		emit((struct op){ .code = OP_ENABLE, .event = slots.event });
}

/* Take about all counters, so that the next few events have to compete. */
static void open_crowd(void)
{
	struct op op = random_open();
	int counters = machine.cpus[op.cpu].counters + 2 - below(5);
	int splits = chance(50) ? 15 : 80;

	op.kind = KIND_INSTRUCTIONS;
	op.flags &= ~(FLAG_DISABLED | FLAG_SAMPLE | FLAG_INHERIT_STAT | FLAG_EXCLUSIVE);
	if (chance(60))
		op.flags &= ~FLAG_SHARES;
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

/* The kernel treats a cgroup's events differently after some switches without a change. */
static void tour_cgroups(void)
{
	struct op move = { .code = OP_MOVE, .task = gen.actor };

	for (int left = 8 + below(8); left; left--) {
		move.cgroup = below(NR_CGROUPS);
		emit(move);
		if (left < 6)
			emit((struct op){ .code = chance(70) ? OP_WORK : OP_SLEEP });
	}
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
		[OP_WATCHDOG]	 = 5 * gen.with.watchdog,
	};
	struct op op = {};
	int ticket = 0;

	for (int code = 0; code < NR_CODES; code++)
		ticket += weights[code];
	for (ticket = below(ticket); ticket >= weights[op.code]; op.code++)
		ticket -= weights[op.code];

	switch (op.code) {
	case OP_OPEN:
		return gen.with.topdown && chance(25) ? open_topdown_group() : open_group();
	case OP_FORK:
		return start_or_end_task();
	case OP_CLOSE:
		op.event = one_of(gen.open_events);
		gen.open_events &= ~(1 << op.event);
		break;
	case OP_ENABLE ... OP_RESET:
		op.event = one_of(gen.open_events);
		op.flags = flag_if(true, 35, FLAG_WHOLE_GROUP);
		break;
	case OP_REFRESH:
	case OP_PERIOD:
		op.event = event_with(FLAG_SAMPLE, true);
		op.size = below(NR_SIZES);
		break;
	case OP_READ:
		op.event = one_of(gen.open_events);
		break;
	case OP_PAGE:
		op.event = event_with(FLAG_INHERIT, false);
		break;
	case OP_MIGRATE:
		op.task = one_of(gen.live_tasks);
		op.cpu = below(machine.nr_cpus);
		break;
	case OP_MOVE:
		if (chance(30))
			return tour_cgroups();
		op.task = one_of(gen.live_tasks);
		op.cgroup = below(NR_CGROUPS);
		break;
	case OP_WORK:
	case OP_SLEEP:
		op.size = below(NR_SIZES);
		op.flags = flag_if(gen.with.crowd || gen.with.exclusive || gen.with.meters,
				   op.code == OP_WORK ? 3 : 30, FLAG_FULL_ROTATION);
		break;
	case OP_HOTPLUG:
		op.cpu = 1 + below(machine.nr_cpus - 1);
		op.event = gen.with.meters && chance(80) ? gen.meter : 0;
		break;
	}
	emit(op);
}

static void choose_themes(void)
{
	const bool *has = machine.has;

	gen.with.tasks = chance(50);
	gen.with.inherit = gen.with.tasks && chance(70);
	gen.with.exec = gen.with.tasks && chance(15);
	gen.with.meters = (has[HAS_ENERGY] || has[HAS_RESIDENCY]) && chance(15);
	gen.with.hotplug = has[HAS_HOTPLUG] &&
			   chance(gen.with.meters && has[HAS_MIGRATION] ? 40 : 1);
	gen.with.cpus = gen.with.hotplug || gen.with.meters || chance(35);
	gen.with.cgroups = has[HAS_CGROUPS] && chance(25);
	gen.with.crowd = has[HAS_PMU] && !gen.with.meters && chance(25);
	gen.with.topdown = has[HAS_TOPDOWN] && !gen.with.meters && chance(20);
	gen.with.pebs = has[HAS_PEBS] && !gen.with.meters && chance(25);
	gen.with.exclusive = has[HAS_PMU] && !gen.with.meters && chance(10);
	gen.with.watchdog = has[HAS_WATCHDOG] && (gen.with.crowd || gen.with.exclusive) &&
			    chance(30);
	gen.with.pinned = chance(gen.with.crowd || gen.with.exclusive ? 60 : 15);
	gen.with.sampling = gen.with.pebs || chance(gen.with.meters || gen.with.topdown ? 50 : 25);
	gen.with.throttle = gen.with.sampling && chance(30);
	gen.with.freq = gen.with.sampling && chance(25);
	gen.with.pages = chance(gen.with.throttle ? 50 : 25);
	gen.with.sharing = has[HAS_SHARING] && chance(50);
}

static void choose_kinds(void)
{
	bool needs_counters = gen.with.crowd || gen.with.pebs || gen.with.exclusive;

	gen.kinds = 1 + below((1 << KIND_INSTRUCTIONS) - 1);
	if (machine.has[HAS_TRACEPOINTS] && chance(30))
		gen.kinds |= 1 << KIND_TRACEPOINT;
	if ((needs_counters || gen.with.topdown || gen.with.meters) && chance(60))
		gen.kinds &= 1 << (gen.with.meters ? KIND_CPU_CLOCK : KIND_TASK_CLOCK);

	if (gen.with.meters)
		gen.kinds |= (1 + below(3)) << KIND_ENERGY;
	if (needs_counters || gen.with.topdown ||
	    (machine.has[HAS_PMU] && chance(gen.with.meters ? 20 : 60)))
		gen.kinds |= 1 << KIND_INSTRUCTIONS;
}

/* Mostly stop the events before the last reads, which can then be exact to the nanosecond. */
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
	op.flags |= flag_if(true, 70, FLAG_OPEN_ERROR);
	if (seq->nr == MAX_OPS)
		return;
	memmove(&seq->ops[at + 1], &seq->ops[at], (seq->nr++ - at) * sizeof(op));
	seq->ops[at] = op;
}

void generate(struct sequence *seq, __u64 seed)
{
	gen = (struct generator){ .random = seed, .seq = seq, .live_tasks = 1, .nr_tasks = 1 };
	/* Neighbouring seeds must not give related numbers. */
	for (int round = 0; round < 3; round++) {
		below(1);
		gen.random ^= gen.random >> 29;
	}
	seq->nr = 0;
	choose_themes();
	choose_kinds();

	/* Neighbouring seeds agree in this, since it takes long to open and close the witnesses. */
	if (seed / 16 % 5 == 4)
		emit((struct op){ .code = OP_UNWATCHED });
	if (gen.with.throttle)
		emit((struct op){ .code = OP_THROTTLE, .size = below(NR_SIZES) });
	if (gen.with.crowd) {
		open_crowd();
		open_group();
	}
	if (gen.with.topdown)
		open_topdown_group();
	open_group();

	for (int left = 10 + below(25); left; left--) {
		if (chance(35) || !(gen.live_tasks & 1 << gen.actor))
			gen.actor = one_of(gen.live_tasks);
		random_op();
	}
	emit_ending();

	while (chance(35))
		insert_misopen();
}
