// SPDX-License-Identifier: GPL-2.0
/*
 * Cgroup events that stay on their counters while their cgroup does not run.
 *
 * That only shows in the cost, so each test first switches until the kernel would
 * have begun it, and then looks for numbers or counters that go astray.
 */
#define _GNU_SOURCE

#include <fcntl.h>

#include "time_fixture.h"
#include "lib/bpf.h"
#include "lib/page.h"

/* QEMU's arm64 PMU gives one interrupt for several overflows. */
#ifdef __aarch64__
#define FEWEST_SAMPLES	1
#else
#define FEWEST_SAMPLES	10
#endif

#define WORK		2000000
#define PAGES		100
#define NR_CGROUPS	2
#define WATCHDOG	"/proc/sys/kernel/nmi_watchdog"
#define MSR_WRITES	"/sys/kernel/tracing/events/msr/write_msr/id"
/* Intel's event selects and global control, and AMD's two sets of event selects. */
#define CONTROL_MSRS	"(msr >= 0x186 && msr <= 0x18d) || msr == 0x38f || "	\
			"(msr >= 0xc0010000 && msr <= 0xc0010003) || "		\
			"(msr >= 0xc0010200 && msr <= 0xc001020b)"

/* The test is in neither cgroup, so it only ever finds them stopped. */
FIXTURE(views) {
	int parent;
	struct resident {
		struct target target;
		struct child child;
		int instructions, faults, clock;
	} in[NR_CGROUPS];
};

FIXTURE_VARIANT(views) {
	bool grouped;
};

FIXTURE_VARIANT_ADD(views, hardware) {};
FIXTURE_VARIANT_ADD(views, hardware_group) { .grouped = true };

static void settle(FIXTURE_DATA(views) * self)
{
	for (int i = 0; i < 50; i++)
		child_do(&self->in[i % NR_CGROUPS].child, CHILD_SPIN, 0);
}

FIXTURE_SETUP(views)
{
	begin_test(_metadata);
	self->parent = make_cgroup();

	for (struct resident *in = self->in; in < self->in + NR_CGROUPS; in++) {
		int cgroup = make_cgroup_in(self->parent), leader;

		in->child = child_start();
		move_to_cgroup(cgroup, in->child.pid);
		child_do(&in->child, CHILD_TOUCH, 1);
		child_do(&in->child, CHILD_RUN, 2);

		in->target = sharing(CGROUP_ON(cgroup, home_cpu));
		in->instructions = open_event(in->target, EVENT(INSTRUCTIONS));
		leader = variant->grouped ? in->instructions : -1;
		in->faults = open_member(in->target, EVENT(FAULTS), leader);
		in->clock = open_member(in->target, EVENT(CPU_CLOCK), leader);
	}
	settle(self);
}

FIXTURE_TEARDOWN_PARENT(views)
{
	end_test(_metadata);
}

/* The second cgroup works twice as much as the first, and the test more than either. */
static void work(FIXTURE_DATA(views) * self)
{
	for (int i = 0; i < NR_CGROUPS; i++) {
		child_do(&self->in[i].child, CHILD_RUN, (i + 1) * WORK);
		child_do(&self->in[i].child, CHILD_TOUCH, (i + 1) * PAGES);
		run_instructions(2 * WORK);
		touch(PAGES);
	}
}

static void expect_gain(const char *what, int fd, struct reading before, __u64 value)
{
	struct reading gained = read_since(fd, before);

	EXPECT_NEAR(what, gained.value, value, 2);
	EXPECT_SAME("time_running", gained.running, gained.enabled);
}

static void expect_own_work(FIXTURE_DATA(views) * self)
{
	struct reading instructions[NR_CGROUPS], faults[NR_CGROUPS];

	for (int i = 0; i < NR_CGROUPS; i++) {
		instructions[i] = read_event(self->in[i].instructions);
		faults[i] = read_event(self->in[i].faults);
	}
	work(self);

	for (int i = 0; i < NR_CGROUPS; i++) {
		struct resident *in = &self->in[i];
		struct reading clock = read_event(in->clock);

		expect_gain("instructions", in->instructions, instructions[i], (i + 1) * WORK);
		expect_gain("page faults", in->faults, faults[i], (i + 1) * PAGES);
		EXPECT_SAME("cpu-clock", clock.value, clock.running);
	}
}

TEST_F(views, own_work_only)
{
	expect_own_work(self);
}

TEST_F(views, stand_still)
{
	struct resident *in = &self->in[0];
	int fds[] = { in->instructions, in->faults, in->clock };

	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		struct reading gained = read_event(fds[i]);

		child_do(&self->in[1].child, CHILD_TOUCH, PAGES);
		gained = read_since(fds[i], gained);
		EXPECT_SAME("value", gained.value, 0);
		EXPECT_SAME("time_enabled", gained.enabled, 0);
	}
}

TEST_F(views, nested)
{
	int fd = open_event(sharing(CGROUP_ON(self->parent, home_cpu)), EVENT(INSTRUCTIONS));
	struct reading before;

	settle(self);
	before = read_event(fd);
	expect_own_work(self);
	expect_gain("the parent's instructions", fd, before, 3 * WORK);
}

TEST_F(views, read_while_running)
{
	struct resident *in = &self->in[0];
	struct reading before = read_event(in->instructions), clock;

	move_to_cgroup(in->target.pid, 0);
	run_instructions(WORK);
	expect_gain("instructions", in->instructions, before, WORK);

	clock = read_event(in->clock);
	EXPECT_SAME("cpu-clock", clock.value, clock.running);
}

TEST_F(views, reset)
{
	struct resident *in = &self->in[0], *other = &self->in[1];
	struct reading clock;

	work(self);
	control(in->instructions, PERF_EVENT_IOC_RESET, 0);
	control(in->clock, PERF_EVENT_IOC_RESET, 0);
	clock = read_event(in->clock);
	EXPECT_SAME("cpu-clock after the reset", clock.value, 0);
	work(self);

	/* The same numbers must come out once the events are scheduled again. */
	for (int i = 0; i < 2; i++) {
		struct reading gained = read_since(in->clock, clock);

		EXPECT_SAME("cpu-clock", gained.value, gained.running);
		EXPECT_NEAR("instructions", read_event(in->instructions).value, WORK, 2);
		EXPECT_NEAR("the other's", read_event(other->instructions).value, 4 * WORK, 2);
		disable(in->instructions);
		disable(other->instructions);
	}
}

TEST_F(views, disabled)
{
	for (int i = 0; i < NR_CGROUPS; i++) {
		int fd = self->in[i].instructions;
		struct reading before = read_event(fd);

		disable(fd);
		work(self);
		EXPECT_SAME("instructions while disabled", read_since(fd, before).value, 0);
		enable(fd);
		settle(self);
		expect_own_work(self);
	}
}

/* One of the two holds the counter for both. */
TEST_F(views, other_cgroups_event_is_closed)
{
	for (int i = 0; i < NR_CGROUPS; i++) {
		struct resident *in = &self->in[i];
		int leader = open_event(in->target, EVENT(BRANCHES));
		int other = open_event(self->in[!i].target, EVENT(BRANCHES));
		struct reading before;

		settle(self);
		before = read_event(other);
		close(leader);
		expect_own_work(self);
		expect_gain("branches", other, before, (!i + 1) * WORK / 2);
		close(other);
	}
}

TEST_F(views, late_sibling)
{
	struct resident *in = &self->in[0];
	int fd = open_member(in->target, EVENT(BRANCHES), in->instructions);

	expect_own_work(self);
	expect_gain("branches", fd, (struct reading){}, WORK / 2);
}

/* It was opened for the whole CPU, and counts whenever its leader does. */
TEST_F(views, sibling_without_cgroup)
{
	struct resident *in = &self->in[0];
	int fd = open_member(sharing(ALL_ON(home_cpu)), EVENT(BRANCHES), in->instructions);

	settle(self);
	control(fd, PERF_EVENT_IOC_RESET, 0);
	expect_own_work(self);
	EXPECT_NEAR("branches", read_event(fd).value, WORK / 2, 2);
}

/* The test may use rdpmc. A cgroup's one event for a general counter gets one of the first two. */
TEST_F(views, nothing_for_rdpmc)
{
	int fd = open_event(THIS_TASK, EVENT(INSTRUCTIONS, .disabled = 1));
	struct ring ring = map_ring_of(fd, 0);

	if (access(PMU_DEVICES "cpu/rdpmc", F_OK) || !snapshot_page(ring.page, true).has_rdpmc)
		skip("needs x86's rdpmc");
	/* Any CPU-wide event's register runs on, and the watchdog may have one of the two. */
	if (!access(WATCHDOG, R_OK) && read_number(WATCHDOG)) {
		need_consent("stops the NMI watchdog");
		change_setting(WATCHDOG, 0);
	}
	open_event(self->in[0].target, EVENT(BRANCHES));

	for (int i = 0; i < 4; i++) {
		__u64 before[2];

		settle(self);
		for (int counter = 0; counter < 2; counter++)
			before[counter] = read_counter(counter);
		child_do(&self->in[0].child, CHILD_RUN, WORK);
		for (int counter = 0; counter < 2; counter++)
			EXPECT_SAME("the register", read_counter(counter), before[counter]);
	}
}

TEST_F(views, mapped)
{
	struct resident *in = &self->in[1];
	struct ring ring;

	work(self);
	ring = map_ring_of(in->instructions, 0);
	EXPECT_SAME("the page's index", ring.page->index, 0);
	EXPECT_SAME("the page's value", ring.page->offset, read_event(in->instructions).value);

	settle(self);
	expect_own_work(self);
	EXPECT_SAME("the page's value", ring.page->offset, read_event(in->instructions).value);
}

TEST_F(views, beside_sampling_event)
{
	int fd = open_event(self->in[0].target, EVENT(INSTRUCTIONS, .sample_period = WORK / 10));
	struct ring ring = map_ring(fd);
	struct reading before;

	settle(self);
	before = read_event(fd);
	expect_own_work(self);
	expect_gain("the sampling event's instructions", fd, before, WORK);
	EXPECT_RANGE("samples", count_records(&ring, PERF_RECORD_SAMPLE), FEWEST_SAMPLES, 11);
}

/* The task's group takes every counter, and gets them at the switch: no cgroup needs one then. */
static void expect_task_gets_counters(FIXTURE_DATA(views) * self, enum priority priority)
{
	struct child visitor = child_start();
	int fd = take_counters(OTHER_TASK(visitor.pid), free_counters(), priority);

	for (int i = 0; i < 3; i++) {
		struct reading before = read_event(fd);

		settle(self);
		child_do(&visitor, CHILD_RUN, WORK);
		expect_gain("the task's instructions", fd, before, WORK);
		expect_own_work(self);
	}
}

TEST_F(views, make_way_for_task)
{
	expect_task_gets_counters(self, FLEXIBLE);
}

TEST_F(views, make_way_for_pinned_task)
{
	expect_task_gets_counters(self, PINNED);
}

/* The cgroup is running, so its flexible event has to be displaced. */
TEST_F(views, make_way_for_pinned_resident)
{
	struct resident *in = &self->in[0];
	struct child visitor = child_start();
	int fd;

	move_to_cgroup(in->target.pid, visitor.pid);
	fd = take_counters(OTHER_TASK(visitor.pid), free_counters(), PINNED);
	settle(self);
	child_do(&visitor, CHILD_RUN, WORK);

	expect_gain("the task's instructions", fd, (struct reading){}, WORK);
}

/* Each cgroup's events fit, but not both's at once. */
TEST_F(views, make_way_for_other_cgroup)
{
	int n = free_counters(), fds[NR_CGROUPS];
	struct reading before[NR_CGROUPS];

	for (int i = 0; i < NR_CGROUPS; i++) {
		struct target apart = CGROUP_ON(self->in[i].target.pid, home_cpu);

		fds[i] = take_counters(apart, n - 1, FLEXIBLE);
	}

	for (int i = 0; i < NR_CGROUPS; i++)
		before[i] = read_event(fds[i]);
	for (int i = 0; i < 4; i++) {
		settle(self);
		expect_own_work(self);
	}

	for (int i = 0; i < NR_CGROUPS; i++)
		expect_gain("instructions", fds[i], before[i], 4 * (i + 1) * WORK);
}

TEST_F(views, read_in_nmi)
{
	struct perf_event_attr attr = EVENT(INSTRUCTIONS);
	struct bpf_watch watch;
	int watcher;

	/* The count has to move during a switch. */
	attr.exclude_kernel = 0;
	watcher = attach_bpf_watcher(open_event(self->in[0].target, attr), ALL_ON(home_cpu), WORK);
	for (int i = 0; i < 40; i++) {
		settle(self);
		run_instructions(2 * WORK + 2 * i);
		close(open_event(self->in[1].target, attr));
	}

	watch = read_bpf_watcher(watcher);
	EXPECT_LEAST("readings", watch.readings, 100);
	EXPECT_SAME("readings that jumped", watch.jumps, 0);
}

TEST_F(views, cpu_comes_back)
{
	int cpu = away_cpu(), fds[NR_CGROUPS];
	struct reading before[NR_CGROUPS];

	for (int i = 0; i < NR_CGROUPS; i++) {
		child_do(&self->in[i].child, CHILD_RUN_ON, cpu);
		fds[i] = open_event(sharing(CGROUP_ON(self->in[i].target.pid, cpu)),
				    EVENT(INSTRUCTIONS));
	}
	settle(self);
	for (int i = 0; i < NR_CGROUPS; i++)
		before[i] = read_event(fds[i]);

	set_cpu_online(cpu, false);
	disable(fds[1]);
	enable(fds[1]);
	set_cpu_online(cpu, true);

	for (int i = 0; i < NR_CGROUPS; i++)
		child_do(&self->in[i].child, CHILD_RUN_ON, cpu);
	work(self);
	for (int i = 0; i < NR_CGROUPS; i++)
		expect_gain("instructions", fds[i], before[i], (i + 1) * WORK);
}

TEST_F(views, switch_writes_no_register)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT };
	int fd;

	if (!shares_counters() || access(MSR_WRITES, R_OK))
		skip("needs an x86 PMU that shares counters, and tracefs");
	attr.config = read_number(MSR_WRITES);
	fd = open_event(ALL_ON(home_cpu), attr);
	control(fd, PERF_EVENT_IOC_SET_FILTER, (unsigned long)CONTROL_MSRS);

	settle(self);
	EXPECT_LEAST("writes in the first switches", read_event(fd).value, 1);
	control(fd, PERF_EVENT_IOC_RESET, 0);
	settle(self);
	EXPECT_SAME("writes in later ones", read_event(fd).value, 0);
}

TIME_FIXTURE(throttled);
FIXTURE_VARIANT_ADD(throttled, software) { CGROUP };

/* The member that sampled goes while the group is throttled, and then the cgroup stops. */
TEST_F(throttled, clock_counts_again)
{
	struct child outsider = child_start();
	int clock = open_event(self->target, EVENT(TASK_CLOCK));
	int sampler = open_member(self->target, EVENT(CPU_CLOCK, .sample_period = 20 * US), clock);
	struct reading gained;

	need_consent("lowers perf_event_max_sample_rate");
	move_to_cgroup(make_cgroup(), outsider.pid);
	for (int i = 0; i < 50; i++)
		child_do(&outsider, CHILD_SPIN, 0);

	change_setting(SAMPLE_RATE, 1000);
	for (int i = 0; i < 10000 && read_since(clock, read_event(clock)).running; i++)
		continue;
	close(sampler);
	child_do(&outsider, CHILD_SPIN, 0);

	gained = read_event(clock);
	spin(5 * tick_length());
	gained = read_since(clock, gained);
	EXPECT_LEAST("time_running", gained.running, gained.enabled / 2);
}

TEST_HARNESS_MAIN
