// SPDX-License-Identifier: GPL-2.0
/*
 * What needs more of a driver than plain counters: Intel's PEBS and topdown metrics,
 * and PMUs that serve a core or a package, have no interrupt, and move at hotplug.
 */
#define _GNU_SOURCE

#include <ctype.h>
#include <sys/param.h>

#include "time_fixture.h"

/* Throttles a group after 10 samples in a tick at HZ=250. */
#define LOW_RATE	2500

/* PEBS */

static struct perf_event_attr precise(enum event_kind kind, __u64 period)
{
	char name[WORD_SIZE];

	if (!read_word(AT_FDCWD, PMU_DEVICES "cpu/format/ldlat", name) ||
	    read_number(PMU_DEVICES "cpu/caps/max_precise") < 2)
		skip("needs Intel's PEBS");

	return EVENT(kind, .precise_ip = 2, .sample_period = period, .sample_type = PERF_SAMPLE_IP);
}

TIME_FIXTURE(pebs);
FIXTURE_VARIANT_ADD(pebs, task) { TASK };
FIXTURE_VARIANT_ADD(pebs, cpu) { CPU };

/*
 * The hardware buffers the records of a "large PEBS" event without an interrupt. An
 * event that wants a wakeup for each sample ends that mode for the whole CPU. The
 * records in the buffer must still reach their own event, and not the next one that
 * is given its counter.
 */
static void expect_records_to_stay(struct target target, enum priority priority, bool by_enable)
{
	struct perf_event_attr large = precise(INSTRUCTIONS, 100003);
	struct perf_event_attr small = precise(BRANCHES, 10000019);
	int fd, other = -1;
	struct ring ring;

	large.disabled = 1;
	large.pinned = priority;
	small.wakeup_events = 1;
	small.disabled = by_enable;
	change_setting(SAMPLE_RATE, 100000);
	if (by_enable)
		other = open_event(target, small);
	fd = open_event(target, large);
	ring = map_ring(fd);

	enable(fd);
	run_instructions(950000);
	if (by_enable)
		enable(other);
	else
		open_event(target, small);
	disable(fd);
	EXPECT_NEAR("value", read_event(fd).value, 950000, 1);
	EXPECT_SAME("samples", count_records(&ring, PERF_RECORD_SAMPLE), 9);
	unmap_ring(&ring);
	close(fd);

	fd = open_event(target, large);
	ring = map_ring(fd);
	enable(fd);
	EXPECT_RANGE("value of the next event", read_event(fd).value, 0, 10000);
	EXPECT_SAME("samples of the next event", count_records(&ring, PERF_RECORD_SAMPLE), 0);
}

TEST_F(pebs, records_stay_at_open)
{
	expect_records_to_stay(self->target, FLEXIBLE, false);
}

TEST_F(pebs, records_stay_at_enable)
{
	expect_records_to_stay(self->target, FLEXIBLE, true);
}

TEST_F(pebs, pinned_records_stay_at_open)
{
	expect_records_to_stay(self->target, PINNED, false);
}

TEST_F(pebs, pinned_records_stay_at_enable)
{
	expect_records_to_stay(self->target, PINNED, true);
}

/* The driver works the count out from the number of records, each of which is a period. */
TEST_F(pebs, count_survives_new_period)
{
	struct perf_event_attr attr = precise(INSTRUCTIONS, 100003);
	struct ring ring;
	int fd;

	attr.disabled = 1;
	change_setting(SAMPLE_RATE, 100000);
	fd = open_event(self->target, attr);
	ring = map_ring(fd);

	enable(fd);
	run_instructions(950000);
	set_period(fd, 400009);
	run_instructions(950000);
	disable(fd);

	EXPECT_NEAR("value", read_event(fd).value, 1900000, 1);
	EXPECT_SAME("samples", count_records(&ring, PERF_RECORD_SAMPLE), 9 + 2);
}

/* A callchain needs an interrupt for each record, so that the samples are throttled. */
static struct perf_event_attr precise_with_callchain(enum event_kind kind, __u64 period)
{
	struct perf_event_attr attr = precise(kind, period);

	attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr.exclude_callchain_kernel = 1;
	return attr;
}

/* A sibling throttles the group while a record of the mapped leader is still in the buffer. */
TEST_F(pebs, count_survives_throttling)
{
	const unsigned long work = 4000000;
	int wrong = 0;

	change_setting(SAMPLE_RATE, LOW_RATE);
	for (int i = 0; i < 20; i++) {
		struct perf_event_attr attr = precise_with_callchain(INSTRUCTIONS, 2003 + 14 * i);
		int leader, sibling;
		struct ring ring;
		__u64 value, expected;

		attr.disabled = 1;
		leader = open_event(self->target, attr);
		sibling = open_member(self->target, precise_with_callchain(BRANCHES, 701), leader);
		ring = map_ring(leader);
		control(sibling, PERF_EVENT_IOC_SET_OUTPUT, leader);
		enable(leader);
		run_instructions(work);
		disable(leader);

		/*
		 * Every second instruction of the loop is a branch. Members that are
		 * throttled apart take the same number of samples instead.
		 */
		value = read_event(leader).value;
		if (throttles_members_apart())
			expected = read_event(sibling).value * attr.sample_period / 701;
		else
			expected = read_event(sibling).value * 2;
		wrong += value > work || llabs(value - expected) > value / 4;
		unmap_ring(&ring);
		close(sibling);
		close(leader);
	}

	EXPECT_SAME("of 20 counts, those that are wrong", wrong, 0);
}

/* An ordinary overflow throttles a PEBS member, whose counter then serves another event. */
TEST_F(pebs, throttled_member_leaves_no_trace)
{
	struct perf_event_attr member = precise(BRANCHES, 100000000);
	int leader, sibling, fds[2];
	struct ring rings[2];

	change_setting(SAMPLE_RATE, LOW_RATE);
	leader = open_event(self->target, EVENT(BRANCHES, .sample_period = 2000, .disabled = 1));
	sibling = open_member(self->target, member, leader);
	enable(leader);
	run_instructions(100000);
	disable(leader);
	close(sibling);
	close(leader);

	for (int i = 0; i < 2; i++) {
		fds[i] = open_event(self->target, EVENT(BRANCHES, .sample_period = 500000 + i));
		rings[i] = map_ring(fds[i]);
	}
	run_instructions(9500000);

	for (int i = 0; i < 2; i++) {
		disable(fds[i]);
		EXPECT_SAME("samples", count_records(&rings[i], PERF_RECORD_SAMPLE), 9);
	}
}

/* Two members count instructions. Each sample has both counts, with the periods that have ended. */
static void expect_counts_in_samples(struct target target, int wakeup_events)
{
	struct perf_event_attr attr = precise(INSTRUCTIONS, 100003);
	struct group_reading *sample;
	struct ring ring;
	int fd, n = 0;

	attr.sample_type = PERF_SAMPLE_READ;
	attr.read_format |= PERF_FORMAT_GROUP;
	attr.wakeup_events = wakeup_events;
	attr.disabled = 1;
	change_setting(SAMPLE_RATE, 100000);
	fd = open_event(target, attr);
	attr.disabled = 0;
	open_member(target, attr, fd);
	ring = map_ring(fd);

	enable(fd);
	run_instructions(350000);
	disable(fd);

	while ((sample = next_record(&ring, PERF_RECORD_SAMPLE))) {
		n++;
		EXPECT_NEAR("own value", sample->values[0], n * attr.sample_period, 5);
		EXPECT_NEAR("sibling's value", sample->values[1], n * attr.sample_period, 5);
	}
	EXPECT_SAME("samples", n, 3);
}

TEST_F(pebs, sample_counts_its_period)
{
	expect_counts_in_samples(self->target, 0);
}

/* With wakeup_events, the driver reloads the counter and the hardware does not. */
TEST_F(pebs, sample_counts_its_period_with_wakeups)
{
	expect_counts_in_samples(self->target, 1);
}

TEST_F(pebs, read_beside_records_of_another)
{
	int fd = open_event(self->target, precise(BRANCHES, 100000007));
	struct reading before;

	open_event(self->target, precise(INSTRUCTIONS, 100003));
	before = read_event(fd);
	run_instructions(950000);

	EXPECT_NEAR("value", read_since(fd, before).value, 475000, 1);
}

/*
 * If the kernel is counted, a period can end just before @call disables the PMU,
 * and its interrupt arrives after. Let one end at each of the call's first
 * instructions in turn. An ordinary leader has the true count.
 */
static void expect_count_to_survive(struct target target, void (*call)(int fd))
{
	const int period = 20000, sweep = 4000;
	struct perf_event_attr attr = precise_with_callchain(INSTRUCTIONS, period);
	struct perf_event_attr plain = EVENT(INSTRUCTIONS, .read_format = PERF_FORMAT_GROUP);
	int leader, fd, wrong = 0;
	__s64 gap = 0;

	attr.exclude_kernel = 0;
	plain.exclude_kernel = 0;
	plain.disabled = 1;
	change_setting(SAMPLE_RATE, 100000);
	leader = open_event(target, plain);
	fd = open_member(target, attr, leader);

	for (int i = 0; i < sweep; i++) {
		struct group_reading reading;
		__s64 before = gap;

		set_period(fd, period + i);
		enable(leader);
		run_instructions(period - sweep / 8);
		call(fd);
		disable(leader);

		reading = read_group(leader);
		gap = reading.values[1] - reading.values[0];
		wrong += llabs(gap - before) > period / 2;
	}

	EXPECT_SAME("counts that are wrong", wrong, 0);
}

static void read_member(int fd)
{
	read_event(fd);
}

TEST_F(pebs, late_interrupt_at_read)
{
	expect_count_to_survive(self->target, read_member);
}

static void change_period(int fd)
{
	set_period(fd, 1000000);
}

TEST_F(pebs, late_interrupt_at_new_period)
{
	expect_count_to_survive(self->target, change_period);
}

/* A clock throttles the group from its timer, and so stops the counter with the PMU enabled. */
TEST_F(pebs, late_interrupt_at_throttling)
{
	long warnings = read_number("/sys/kernel/warn_count");
	int wrong = 0;

	change_setting(SAMPLE_RATE, 1000);
	for (int i = 0; i < 100; i++) {
		struct perf_event_attr attr = precise(INSTRUCTIONS, 15000 + 151 * i);
		int leader, sibling;

		attr.exclude_kernel = 0;
		attr.sample_type |= PERF_SAMPLE_READ;
		leader = open_event(self->target, attr);
		sibling = open_member(self->target, EVENT(CPU_CLOCK, .sample_period = 20 * US),
				      leader);
		for (int j = 0; j < 8; j++) {
			run_instructions(100000 + 2 * (random() % 100000));
			usleep(50);
		}
		wrong += read_event(leader).value > 1ULL << 44;
		close(sibling);
		close(leader);
	}

	EXPECT_SAME("of 100 counts, those near 2^48", wrong, 0);
	EXPECT_SAME("warnings", read_number("/sys/kernel/warn_count") - warnings, 0);
}

static unsigned int traps;

static void count_trap(int signal)
{
	__atomic_add_fetch(&traps, 1, __ATOMIC_RELAXED);
}

/* The instructions, the kernel's too, of a change to @fd's period and of a signal. */
static __u64 cost_of_call_and_trap(int fd)
{
	struct perf_event_attr attr = EVENT(INSTRUCTIONS);
	__u64 cost;
	int meter;

	attr.exclude_kernel = 0;
	meter = open_event(THIS_TASK, attr);
	set_period(fd, 100000000);
	raise(SIGTRAP);
	cost = read_event(meter).value;
	close(meter);
	traps = 0;

	return cost;
}

/* A record must reach its interrupt, which sends the signal, also when another event stops. */
TEST_F(pebs, late_interrupt_at_stop_of_another)
{
	struct perf_event_attr attr = precise(INSTRUCTIONS, 20011);
	int fd, other = open_event(self->target, precise_with_callchain(BRANCHES, 100000000));
	struct ring ring;

	attr.exclude_kernel = 0;
	attr.wakeup_events = 1;
	attr.sigtrap = 1;
	attr.remove_on_exec = 1;
	change_setting(SAMPLE_RATE, 100000);
	signal(SIGTRAP, count_trap);
	/* Two samples within one system call send one signal, and a debug kernel's are long. */
	attr.sample_period = MAX(attr.sample_period, cost_of_call_and_trap(other));
	attr.disabled = 1;
	fd = open_event(THIS_TASK, attr);
	ring = map_ring(fd);

	enable(fd);
	for (int i = 0; i < 1000; i++) {
		run_instructions(2 + 2 * (random() % 1500));
		set_period(other, 100000000);
	}
	disable(fd);

	EXPECT_LEAST("signals", traps, 1);
	EXPECT_NEAR("signals", traps, count_records(&ring, PERF_RECORD_SAMPLE), 2);
}

/* Topdown metrics */

TIME_FIXTURE(topdown);
FIXTURE_VARIANT_ADD(topdown, task) { TASK };
FIXTURE_VARIANT_ADD(topdown, cpu) { CPU };

/* The share of the slots that retire, in thousandths, with a member that samples at @period. */
static int retiring_share(struct target target, __u64 period, bool mapped)
{
	struct perf_event_attr slots = named_event("cpu", "slots");
	struct perf_event_attr retiring = named_event("cpu", "topdown-retiring");
	struct group_reading reading;
	struct ring ring;
	int fds[3];

	slots.disabled = 1;
	slots.read_format |= PERF_FORMAT_GROUP;
	slots.exclude_kernel = 1;
	retiring.exclude_kernel = 1;
	fds[0] = open_event(target, slots);
	fds[1] = open_member(target, retiring, fds[0]);
	fds[2] = open_member(target, EVENT(BRANCHES, .sample_period = period), fds[0]);
	if (mapped)
		ring = map_ring_of(fds[1], 0);

	enable(fds[0]);
	run_instructions(20000000);
	/* A new period ends the throttling, so that the read finds the group counting. */
	set_period(fds[2], 1 << 30);
	run_instructions(200000);
	reading = read_group(fds[0]);

	if (mapped)
		unmap_ring(&ring);
	for (int i = 2; i >= 0; i--)
		close(fds[i]);
	return reading.values[0] ? 1000 * reading.values[1] / reading.values[0] : 0;
}

static void expect_same_share(struct target target, bool mapped)
{
	int truth = retiring_share(target, 1 << 30, mapped);

	change_setting(SAMPLE_RATE, LOW_RATE);

	EXPECT_RANGE("thousandths of slots retiring", truth, 1, 1000);
	EXPECT_NEAR("the same, throttled", retiring_share(target, 20000, mapped), truth, 5);
}

TEST_F(topdown, share_survives_throttling)
{
	expect_same_share(self->target, false);
}

TEST_F(topdown, mapped_share_survives_throttling)
{
	expect_same_share(self->target, true);
}

static struct perf_event_attr topdown_event(const char *name)
{
	struct perf_event_attr attr = named_event("cpu", name);

	attr.exclude_kernel = 1;
	return attr;
}

/* The slots of a piece of work are the same if a metric joins half way through. */
static void expect_slots_to_survive(struct target target, bool has_metric)
{
	struct perf_event_attr attr = topdown_event("slots");
	struct reading before;
	int slots, metric;
	__u64 truth;

	attr.disabled = 1;
	slots = open_event(target, attr);
	if (has_metric)
		open_member(target, topdown_event("topdown-be-bound"), slots);
	enable(slots);
	run_instructions(4000000);
	before = read_event(slots);
	truth = before.value;

	run_instructions(2000000);
	metric = open_member(target, topdown_event("topdown-retiring"), slots);
	run_instructions(2000000);

	EXPECT_NEAR("slots", read_since(slots, before).value, truth, 20);
	EXPECT_RANGE("slots retiring", read_event(metric).value, 1, truth * 6 / 10);
}

TEST_F(topdown, first_metric_joins_late)
{
	expect_slots_to_survive(self->target, false);
}

TEST_F(topdown, second_metric_joins_late)
{
	expect_slots_to_survive(self->target, true);
}

TIME_FIXTURE(stranded);
FIXTURE_VARIANT_ADD(stranded, metric) { INHERITED };

/* Without its slots event, a metric is in error for good. */
TEST_F(stranded, allows_fork)
{
	int slots = open_event(self->target, topdown_event("slots"));
	int metric = open_member(self->target, topdown_event("topdown-retiring"), slots);
	int other = open_event(self->target, EVENT(INSTRUCTIONS));
	struct child child;

	close(slots);
	child = child_start();
	enable(metric);
	child_do(&child, CHILD_RUN, 10000000);
	child_end(&child, CHILD_EXIT, 0);

	EXPECT_SAME("the metric is in error", in_error(metric), true);
	EXPECT_NEAR("instructions", read_event(other).value, 10000000, 1);
}

/* PMUs that several CPUs share */

FIXTURE(shared_pmu) {
	struct perf_event_attr attr;
};

FIXTURE_VARIANT(shared_pmu) {
	const char *pmu;
	/* As sysfs names it, or NULL for event 0. */
	const char *event;
};

FIXTURE_VARIANT_ADD(shared_pmu, rapl) { "power", "energy-pkg" };
FIXTURE_VARIANT_ADD(shared_pmu, cstate) { "cstate_core", "c6-residency" };
/* Event 0 of a server's power control unit counts its clock. */
FIXTURE_VARIANT_ADD(shared_pmu, uncore) { "uncore_pcu" };

FIXTURE_SETUP(shared_pmu)
{
	int type = try_pmu_type(variant->pmu);

	begin_test(_metadata);
	if (type < 0)
		skip("the machine has no %s PMU", variant->pmu);

	self->attr = (struct perf_event_attr){ .type = type, .read_format = BOTH_TIMES };
	if (variant->event)
		self->attr = named_event(variant->pmu, variant->event);
}

FIXTURE_TEARDOWN_PARENT(shared_pmu)
{
	end_test(_metadata);
}

/* The CPU that counts for the last core or package. Its cpumask has one for each. */
static int serving_cpu(const char *pmu)
{
	char path[PATH_MAX], list[WORD_SIZE], *last;

	snprintf(path, sizeof(path), PMU_DEVICES "%s/cpumask", pmu);
	if (!read_word(AT_FDCWD, path, list))
		fail("cannot read %s", path);

	for (last = list + strlen(list); last > list && isdigit(last[-1]); last--)
		;
	return atoi(last);
}

/* Mostly idle, so that a cstate event counts, but awake often enough to keep the tick. */
static void doze(__u64 ns)
{
	for (__u64 end = wall_time() + ns; wall_time() < end;)
		usleep(500);
}

/* A sampling clock throttles the event's group for about half of each tick. */
static int open_throttled(struct target target, struct perf_event_attr attr)
{
	int leader = open_event(target, attr);

	change_setting(SAMPLE_RATE, LOW_RATE);
	open_member(target, EVENT(CPU_CLOCK, .sample_period = 200 * US), leader);
	return leader;
}

enum throttled_group { PLAIN, MAPPED, TWO_SAMPLERS };

static void expect_estimate(const char *pmu, struct perf_event_attr attr, enum throttled_group kind)
{
	struct target target = ALL_ON(serving_cpu(pmu));
	int alone = open_event(target, attr), throttled;
	struct reading quiet, truth, part;
	double taken;

	run_on(target.cpu);
	quiet = read_event(alone);
	usleep(5 * tick_length() / US);
	quiet = read_since(alone, quiet);

	throttled = open_throttled(target, attr);
	if (kind == MAPPED)
		map_ring_of(throttled, 0);
	if (kind == TWO_SAMPLERS)
		open_member(target, EVENT(CPU_CLOCK, .sample_period = 300 * US), throttled);
	truth = read_event(alone);
	part = read_event(throttled);
	doze(25 * tick_length());
	disable(throttled);
	disable(alone);
	truth = read_since(alone, truth);
	part = read_since(throttled, part);
	if (!truth.value)
		skip("the event counts nothing on an idle machine");

	if (throttles_members_apart())
		EXPECT_SAME("time_running", part.running, part.enabled);
	else
		EXPECT_RANGE("percentage of time running", 100 * part.running / part.enabled,
			     1, 90);

	/* Samples and ticks cut into a core's sleep while the group runs; scaling magnifies it. */
	taken = MAX(1.0 * quiet.value * truth.enabled / quiet.enabled / truth.value - 1, 0);
	taken *= 1.0 * (part.enabled - part.running) / MAX(part.running, 1);
	EXPECT_RANGE("estimate, in thousandths of the truth", 1000 * scaled(part) / truth.value,
		     900 - (int)MIN(1000 * taken, 800), 1100);
}

TEST_F(shared_pmu, throttled_count_scales)
{
	expect_estimate(variant->pmu, self->attr, PLAIN);
}

TEST_F(shared_pmu, mapped_throttled_count_scales)
{
	expect_estimate(variant->pmu, self->attr, MAPPED);
}

/* If the slower sampler runs on and is throttled later, that must not stop the event again. */
TEST_F(shared_pmu, two_samplers_stop_it_once)
{
	expect_estimate(variant->pmu, self->attr, TWO_SAMPLERS);
}

TEST_F(shared_pmu, throttled_count_stands_still)
{
	struct target target = ALL_ON(serving_cpu(variant->pmu));
	int fd = open_throttled(target, self->attr), throttled = 0, moved = 0;

	run_on(target.cpu);
	for (int i = 0; i < 200; i++) {
		struct reading gained = read_event(fd);

		usleep(200);
		gained = read_since(fd, gained);
		throttled += !gained.running;
		moved += !gained.running && gained.value;
	}

	if (throttles_members_apart())
		EXPECT_SAME("intervals without running time", throttled, 0);
	else
		EXPECT_RANGE("intervals without running time", throttled, 1, 199);
	EXPECT_SAME("of those, with a count", moved, 0);
}

/*
 * Disabling a throttled event stops it a second time. That may count the instant
 * for which the driver is called, but nothing of the time since the first stop.
 */
TEST_F(shared_pmu, second_stop_adds_nothing)
{
	struct target target = ALL_ON(serving_cpu(variant->pmu));
	int fd = open_throttled(target, self->attr), stops = 0;
	struct reading total;
	__u64 added = 0;

	run_on(target.cpu);
	for (int i = 0; i < 400 && stops < 10; i++) {
		struct reading before = read_event(fd), gained;

		usleep(400);
		if (read_since(fd, before).running)
			continue;

		disable(fd);
		gained = read_since(fd, before);
		enable(fd);
		if (!gained.running) {
			added += gained.value;
			stops++;
		}
	}
	total = read_event(fd);
	if (total.value)
		added = (double)added * total.running / total.value;

	EXPECT_SAME("stops while throttled", stops, throttles_members_apart() ? 0 : 10);
	EXPECT_RANGE("nanoseconds' worth that each added", added / 10, 0, 100 * US);
}

/* Returns a CPU whose events will move to another one when it goes offline. */
static struct target doomed_cpu(const char *pmu)
{
	int cpu = serving_cpu(pmu), heir;

	if (cpu == home_cpu || access(online_file(cpu), W_OK))
		skip("needs a second core or package");

	set_cpu_online(cpu, false);
	heir = serving_cpu(pmu);
	set_cpu_online(cpu, true);
	if (heir < cpu)
		skip("needs two CPUs in a core or package");

	return ALL_ON(heir);
}

/* With another event on it, the old CPU's context stays active while the group leaves. */
static int migrate_group(const char *pmu, struct perf_event_attr attr, bool bystander, int *sibling)
{
	struct target target = doomed_cpu(pmu);
	int leader;

	if (bystander)
		open_event(target, EVENT(CPU_CLOCK));
	leader = open_event(target, attr);
	attr.pinned = 0;
	attr.disabled = 0;
	*sibling = open_member(target, attr, leader);
	set_cpu_online(target.cpu, false);
	return leader;
}

static void expect_steady_count(int fd)
{
	struct reading gained = read_event(fd);

	usleep(20000);
	gained = read_since(fd, gained);
	EXPECT_LEAST("time_running", gained.running, 19 * MS);
	EXPECT_SAME("time spent waiting", gained.enabled - gained.running, 0);
	EXPECT_LEAST("value", gained.value, 1);
}

static void expect_standstill(int fd, struct reading before)
{
	struct reading gained;

	usleep(20000);
	gained = read_since(fd, before);
	EXPECT_SAME("time_enabled gained", gained.enabled, 0);
	EXPECT_SAME("value gained", gained.value, 0);
}

TEST_F(shared_pmu, migrated_group_counts)
{
	int sibling, leader = migrate_group(variant->pmu, self->attr, false, &sibling);

	expect_steady_count(leader);
	expect_steady_count(sibling);
}

TEST_F(shared_pmu, migrated_group_counts_after_bystander)
{
	int sibling, leader = migrate_group(variant->pmu, self->attr, true, &sibling);

	expect_steady_count(leader);
	expect_steady_count(sibling);
}

TEST_F(shared_pmu, migrated_pinned_group_counts)
{
	int sibling;

	self->attr.pinned = 1;
	expect_steady_count(migrate_group(variant->pmu, self->attr, true, &sibling));
	expect_steady_count(sibling);
}

TEST_F(shared_pmu, migrated_disabled_leader_stays_off)
{
	int leader, sibling;

	self->attr.disabled = 1;
	leader = migrate_group(variant->pmu, self->attr, true, &sibling);
	expect_standstill(leader, (struct reading){});
	expect_standstill(sibling, (struct reading){});

	enable(leader);
	expect_steady_count(sibling);
}

TEST_F(shared_pmu, migrated_disabled_sibling_stays_off)
{
	struct target target = doomed_cpu(variant->pmu);
	int leader = open_event(target, self->attr);
	int sibling = open_member(target, self->attr, leader);
	struct reading before;

	disable(sibling);
	before = read_event(sibling);
	set_cpu_online(target.cpu, false);
	expect_standstill(sibling, before);
	expect_steady_count(leader);

	enable(sibling);
	expect_steady_count(sibling);
}

/* The event is on no CPU for a grace period. Scaling has to cover that. */
TEST_F(shared_pmu, migration_is_enabled_time)
{
	struct target target = doomed_cpu(variant->pmu);
	struct reading before[2], gained[2];
	struct watch watch;
	int fds[2];

	fds[0] = open_event(target, self->attr);
	fds[1] = open_member(target, self->attr, fds[0]);
	watch = watch_start();
	for (int i = 0; i < 2; i++)
		before[i] = read_event(fds[i]);
	watch.min = -wall_time();
	set_cpu_online(target.cpu, false);
	watch.min += wall_time();
	for (int i = 0; i < 2; i++)
		gained[i] = read_since(fds[i], before[i]);
	watch_stop(&watch);

	for (int i = 0; i < 2; i++) {
		EXPECT_TIME("time_enabled", gained[i].enabled, watch);
		EXPECT_RANGE("time_running", gained[i].running, 1, gained[i].enabled - 1);
	}
}

/* Opened disabled and then enabled, as perf stat does. */
static int open_on_heir(const char *pmu, struct perf_event_attr attr, enum event_kind kind)
{
	int sibling, fd;

	migrate_group(pmu, attr, true, &sibling);
	fd = open_event(ALL_ON(serving_cpu(pmu)), EVENT(kind, .disabled = 1));
	enable(fd);
	return fd;
}

TEST_F(shared_pmu, new_cpu_takes_other_events)
{
	expect_steady_count(open_on_heir(variant->pmu, self->attr, CPU_CLOCK));
}

/* A task with a pinned event reschedules the events of each CPU that it comes to. */
TEST_F(shared_pmu, new_cpu_survives_a_pinned_task)
{
	int fd = open_on_heir(variant->pmu, self->attr, INSTRUCTIONS);
	struct reading reading;

	take_counters(THIS_TASK, 1, PINNED);
	run_on(serving_cpu(variant->pmu));
	run_instructions(1000000);
	run_on(home_cpu);
	reading = read_event(fd);
	close(fd);

	EXPECT_LEAST("value", reading.value, 1000000);
	EXPECT_LEAST("time_running", reading.running, 1);
	EXPECT_SAME("time spent waiting", reading.enabled - reading.running, 0);
}

TEST_HARNESS_MAIN
