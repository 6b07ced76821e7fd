// SPDX-License-Identifier: GPL-2.0
/* Samples, the user page and BPF must agree with read(). */
#define _GNU_SOURCE

#include "time_fixture.h"

#include "lib/bpf.h"
#include "lib/page.h"

/* The page's clock is rounded to its time_shift. */
#define PAGE_ROUNDING	(2 * US)

static void expect_between(struct reading got, struct reading before, struct reading after,
			   __u64 slack)
{
	EXPECT_RANGE("value", got.value, before.value, after.value);
	EXPECT_RANGE("time_enabled", got.enabled, before.enabled - slack, after.enabled + slack);
	EXPECT_RANGE("time_running", got.running, before.running - slack, after.running + slack);
}

static void expect_page_agrees(int fd, struct perf_event_mmap_page *page, bool has_counter)
{
	struct reading before = read_event(fd), got = read_page(page), after = read_event(fd);

	if (has_counter && !page->cap_user_rdpmc)
		skip("user space may not read the counters");

	if (has_counter)
		expect_between(got, before, after, PAGE_ROUNDING);
	else
		EXPECT_RANGE("time_enabled", got.enabled, before.enabled - PAGE_ROUNDING,
			     after.enabled + PAGE_ROUNDING);
}

/* The page of an event that is off is final as it stands. */
static void expect_page_final(int fd, struct perf_event_mmap_page *page)
{
	struct reading final = read_event(fd);

	EXPECT_SAME("time_enabled", page->time_enabled, final.enabled);
	EXPECT_SAME("time_running", page->time_running, final.running);
	EXPECT_SAME("value", page->offset, final.value);
	EXPECT_SAME("index", page->index, 0);
}

TIME_FIXTURE(reader);
FIXTURE_VARIANT_ADD(reader, clock) { TASK, TASK_CLOCK };
FIXTURE_VARIANT_ADD(reader, software) { TASK, FAULTS };
FIXTURE_VARIANT_ADD(reader, breakpoint) { TASK, BREAKPOINT };
FIXTURE_VARIANT_ADD(reader, hardware) { TASK, INSTRUCTIONS };
FIXTURE_VARIANT_ADD(reader, cpu) { CPU, TASK_CLOCK };
FIXTURE_VARIANT_ADD(reader, cgroup) { CGROUP, TASK_CLOCK };

TEST_F(reader, sample)
{
	int leader = open_event(self->target, EVENT(variant->kind));
	struct reading before, after, got;
	struct group_reading *sample;
	struct ring ring;

	ring = map_ring(open_member(self->target,
				    EVENT(FAULTS, .sample_period = 1,
					  .sample_type = PERF_SAMPLE_READ,
					  .read_format = PERF_FORMAT_GROUP), leader));
	usleep(1000);
	spin(MS);
	before = read_event(leader);
	count_records(&ring, PERF_RECORD_SAMPLE);
	touch(1);
	sample = await_sample(&ring);
	got = (struct reading){ sample->values[0], sample->enabled, sample->running };
	after = read_event(leader);

	expect_between(got, before, after, 0);
}

TEST_F(reader, bpf)
{
	int fd = open_event(self->target, EVENT(variant->kind));
	int results = attach_bpf_reader(fd);
	struct reading before, got;

	usleep(1000);
	spin(MS);
	before = read_event(fd);
	got = read_with_bpf(results);
	expect_between(got, before, read_event(fd), 0);

	/* The BPF map keeps the event open after the test, where it would take a counter. */
	disable(fd);
}

TEST_F(reader, page_after_sleep)
{
	int fd = open_event(self->target, with_user_access(EVENT(variant->kind)));
	struct ring ring = map_ring(fd);

	spin(MS);
	usleep(20000);

	expect_page_agrees(fd, ring.page, variant->kind == INSTRUCTIONS);
}

TEST_F(reader, page_after_disable)
{
	int leader = open_event(self->target, EVENT(variant->kind));
	int sibling = open_member(self->target, EVENT(TASK_CLOCK), leader);
	struct ring rings[2] = { map_ring(leader), map_ring(sibling) };

	spin(3 * MS);
	touch(3);
	disable(leader);

	expect_page_final(leader, rings[0].page);
	expect_page_final(sibling, rings[1].page);
}

TEST_F(reader, page_ignores_redirected_event)
{
	int fd = open_event(self->target, EVENT(variant->kind, .disabled = 1));
	int other = open_event(self->target, EVENT(TASK_CLOCK));
	struct ring ring = map_ring(fd);

	control(other, PERF_EVENT_IOC_SET_OUTPUT, fd);
	spin(MS);
	disable(other);
	enable(other);

	expect_page_final(fd, ring.page);
}

TIME_FIXTURE(clock);
FIXTURE_VARIANT_ADD(clock, task_clock) { TASK, TASK_CLOCK };
FIXTURE_VARIANT_ADD(clock, cpu_clock) { TASK, CPU_CLOCK };

TEST_F(clock, sample_has_own_times)
{
	struct watch watch = watch_start();
	struct ring ring;
	struct {
		__u32 pid, tid;
		struct reading reading;
	} *sample;

	ring = map_ring(open_event(TASK_ON(home_cpu),
				   EVENT(variant->kind, .inherit = 1, .sample_period = MS,
					 .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ)));
	run_child(CHILD_SPIN, 20 * MS);
	/* The parent slept for most of that. */
	watch.started += 15 * MS;
	watch_spin(&watch, 3 * MS);
	count_records(&ring, PERF_RECORD_SAMPLE);
	sample = await_sample(&ring);
	watch_stop(&watch);

	EXPECT_RAN(sample->reading, watch);
	EXPECT_TIME("value", sample->reading.value, watch);
}

TEST_F(clock, group_sample_has_leaders_times)
{
	struct watch watch = watch_start();
	int leader = open_event(THIS_TASK, EVENT(variant->kind));
	struct group_reading *sample;
	struct ring ring;

	watch_spin(&watch, 10 * MS);
	ring = map_ring(open_member(THIS_TASK,
				    EVENT(variant->kind, .sample_period = MS,
					  .sample_type = PERF_SAMPLE_READ,
					  .read_format = PERF_FORMAT_GROUP), leader));
	sample = await_sample(&ring);
	watch_stop(&watch);

	EXPECT_TIME("time_enabled", sample->enabled, watch);
	EXPECT_TIME("time_running", sample->running, watch);
}

TEST_F(clock, page_of_running_event)
{
	struct watch watch = watch_start();
	int fd = open_event(THIS_TASK, EVENT(variant->kind));
	struct ring ring;

	watch_spin(&watch, 3 * MS);
	ring = map_ring(fd);
	watch.min = ring.page->time_running;
	watch_stop(&watch);

	EXPECT_TIME("value", ring.page->offset, watch);
}

/* As documented: a profiler has a page for each CPU, and must not pay for all at each switch. */
TEST_F(clock, page_for_other_cpu_is_left_alone)
{
	struct ring ring = map_ring(open_event(TASK_ON(away_cpu()), EVENT(variant->kind)));
	__u32 lock = ring.page->lock;

	usleep(1000);

	EXPECT_SAME("writes to the page", ring.page->lock - lock, 0);
}

/* Another CPU holds the context's clock still while it reads a group that is not counting. */
TIME_FIXTURE(remotely_read);
FIXTURE_VARIANT_ADD(remotely_read, task_clock) { TASK, TASK_CLOCK };
FIXTURE_VARIANT_ADD(remotely_read, cpu_clock) { TASK, CPU_CLOCK };
FIXTURE_VARIANT_ADD(remotely_read, cpu) { CPU, CPU_CLOCK };
FIXTURE_VARIANT_ADD(remotely_read, cgroup) { CGROUP, CPU_CLOCK };

/* So large that reading it takes longer than a sampling period. */
#define IDLE_MEMBERS	800

static int idle_group;

static void read_idle_group_for_ever(void)
{
	static __u64 words[3 + IDLE_MEMBERS];

	for (;;)
		must(read(idle_group, words, sizeof(words)), "reading the group");
}

static void start_remote_reader(struct target target)
{
	struct child reader;

	idle_group = open_event(target,
				EVENT(FAULTS, .disabled = 1, .read_format = PERF_FORMAT_GROUP));
	for (int i = 1; i < IDLE_MEMBERS; i++)
		open_member(target, EVENT(FAULTS), idle_group);

	reader = child_start();
	child_do(&reader, CHILD_RUN_ON, away_cpu());
	child_post(&reader, CHILD_CALL, (uintptr_t)read_idle_group_for_ever);
}

TEST_F(remotely_read, clock_rises_in_samples)
{
	int fd = open_event(self->target, EVENT(variant->kind, .disabled = 1,
						.sample_period = 40 * US,
						.sample_type = PERF_SAMPLE_READ));
	struct ring ring = map_ring(fd);
	int samples = 0, stalls = 0;
	struct reading *sample;
	__u64 last = 0;

	start_remote_reader(self->target);
	enable(fd);
	spin(40 * MS);
	disable(fd);

	for (; (sample = next_record(&ring, PERF_RECORD_SAMPLE)); last = sample->value) {
		samples++;
		stalls += sample->value <= last;
	}

	EXPECT_LEAST("samples", samples, 10);
	EXPECT_SAME("samples no later than the one before", stalls, 0);
}

TEST_F(remotely_read, clock_rises_in_samples_of_sibling)
{
	int fd = open_event(self->target, EVENT(variant->kind, .disabled = 1));
	struct ring ring = map_ring(open_member(self->target,
						EVENT(FAULTS, .sample_period = 1,
						      .sample_type = PERF_SAMPLE_READ,
						      .read_format = PERF_FORMAT_GROUP), fd));
	struct group_reading *sample;
	int samples = 0, stalls = 0;
	__u64 last = 0;

	start_remote_reader(self->target);
	enable(fd);
	touch(500);
	disable(fd);

	for (; (sample = next_record(&ring, PERF_RECORD_SAMPLE)); last = sample->values[0]) {
		samples++;
		stalls += sample->values[0] <= last;
	}

	EXPECT_LEAST("samples", samples, 500);
	EXPECT_SAME("samples no later than the one before", stalls, 0);
}

TEST_F(remotely_read, clock_rises_in_bpf)
{
	int fd = open_event(self->target, EVENT(variant->kind));
	int results = attach_bpf_reader(fd), stalls = 0;
	__u64 last = 0;

	start_remote_reader(self->target);
	for (int i = 0; i < 500; i++) {
		__u64 value = read_with_bpf(results).value;

		stalls += value <= last;
		last = value;
	}
	disable(fd);

	EXPECT_SAME("of 500 readings, those no later than the one before", stalls, 0);
}

TIME_FIXTURE(counter);
FIXTURE_VARIANT_ADD(counter, hardware) { TASK, INSTRUCTIONS };

static int open_readable(enum event_kind kind)
{
	return open_event(THIS_TASK, with_user_access(EVENT(kind)));
}

TEST_F(counter, rdpmc_after_reset)
{
	int fd = open_readable(variant->kind);
	struct ring ring = map_ring(fd);

	spin(MS);
	control(fd, PERF_EVENT_IOC_RESET, 0);

	expect_page_agrees(fd, ring.page, true);
}

/* Filling the page reads the counter, and a driver may store that without its sign. */
TEST_F(counter, rdpmc_of_running_event)
{
	int fd = open_readable(variant->kind);

	spin(MS);

	expect_page_agrees(fd, map_ring(fd).page, true);
}

TEST_F(counter, rdpmc_of_running_sibling)
{
	int fd = open_member(THIS_TASK, with_user_access(EVENT(variant->kind)),
			     open_readable(CYCLES));

	spin(MS);

	expect_page_agrees(fd, map_ring(fd).page, true);
}

TEST_F(counter, rdpmc_after_new_period)
{
	int fd = open_event(THIS_TASK,
			    with_user_access(EVENT(variant->kind, .sample_period = 1000 * MS)));
	struct ring ring = map_ring(fd);

	spin(MS);
	set_period(fd, 500 * MS);

	expect_page_agrees(fd, ring.page, true);
}

TEST_F(counter, page_of_waiting_sibling)
{
	struct ring ring;
	int sibling;

	take_counters(ALL_ON(home_cpu), free_counters(), PINNED);
	sibling = open_member(THIS_TASK, EVENT(variant->kind),
			      take_counters(THIS_TASK, 1, FLEXIBLE));
	ring = map_ring(sibling);
	spin(MS);
	usleep(20000);

	expect_page_agrees(sibling, ring.page, false);
}

TEST_F(counter, page_of_throttled_member)
{
	int leader = open_event(THIS_TASK, EVENT(CYCLES, .disabled = 1, .sample_period = 20000));
	struct perf_event_attr attr = with_user_access(EVENT(variant->kind));
	int counting = open_member(THIS_TASK, attr, leader), sampling;
	struct ring rings[2];

	attr.sample_period = 1000 * MS;
	sampling = open_member(THIS_TASK, attr, leader);
	rings[0] = map_ring(counting);
	rings[1] = map_ring(sampling);
	change_setting(SAMPLE_RATE, 1000);
	enable(leader);

	for (int i = 0; i < 5; i++) {
		spin(1500 * US);
		expect_page_agrees(counting, rings[0].page, true);
		expect_page_agrees(sampling, rings[1].page, true);
	}
}

/* A new period ends the throttling, and the time that was lost then stays the same. */
TEST_F(counter, page_after_new_period_ends_throttling)
{
	int fd = open_event(THIS_TASK,
			    with_user_access(EVENT(variant->kind, .sample_period = 1000 * MS)));
	struct ring ring = map_ring(fd);
	struct reading got, right;

	if (!ring.page->cap_user_rdpmc)
		skip("user space may not read the counters");

	change_setting(SAMPLE_RATE, 1000);
	for (int i = 0; i < 5; i++) {
		set_period(fd, 20000);
		run_instructions(1000000);
		set_period(fd, 1000 * MS);
		got = read_page(ring.page);
		right = read_event(fd);

		EXPECT_SAME("time lost", got.enabled - got.running, right.enabled - right.running);
	}

	EXPECT_LEAST("time lost in all", right.enabled - right.running, 1);
}

/* rdpmc reads the caller's CPU, so it must be on offer only where that has the event. */
TIME_FIXTURE(rdpmc);
FIXTURE_VARIANT_ADD(rdpmc, hardware) { TASK, INSTRUCTIONS };

/* These let a child act on an event that its parent has opened. */
static int shared_fd;
static struct ring shared_ring;

static void map_shared_event(void)
{
	shared_ring = map_ring(shared_fd);
}

static void expect_rdpmc(void)
{
	EXPECT_SAME("cap_user_rdpmc", shared_ring.page->cap_user_rdpmc, 1);
	expect_page_agrees(shared_fd, shared_ring.page, true);
}

static void expect_no_rdpmc(void)
{
	struct page_snapshot shot = snapshot_page(shared_ring.page, false);

	EXPECT_SAME("cap_user_rdpmc", shot.has_rdpmc, 0);
	EXPECT_SAME("index", shot.index, 0);
	EXPECT_RANGE("offset", shot.reading.value, 0, read_event(shared_fd).value);
}

static void open_shared_event(struct target target)
{
	int own = open_readable(INSTRUCTIONS);
	struct ring ring = map_ring(own);

	if (!snapshot_page(ring.page, false).has_rdpmc)
		skip("user space may not read the counters");
	unmap_ring(&ring);
	close(own);

	shared_fd = open_event(target, with_user_access(EVENT(INSTRUCTIONS)));
}

TEST_F(rdpmc, not_for_other_process)
{
	struct child child = child_start();

	child_do(&child, CHILD_RUN_ON, away_cpu());
	open_shared_event(OTHER_TASK(child.pid));
	child_post(&child, CHILD_SPIN, 10 * MS);
	usleep(2000);
	map_shared_event();

	expect_no_rdpmc();
	child_await(&child);
	child_end(&child, CHILD_EXIT, 0);
}

/* The parent's own mapping then brings the offer. */
TEST_F(rdpmc, not_for_forked_child)
{
	struct child child;

	open_shared_event(THIS_TASK);
	child = child_start();
	child_do(&child, CHILD_CALL, (uintptr_t)map_shared_event);
	child_do(&child, CHILD_CALL, (uintptr_t)expect_no_rdpmc);

	map_shared_event();
	expect_rdpmc();
	child_end(&child, CHILD_EXIT, 0);
}

TEST_F(rdpmc, for_thread_that_another_mapped)
{
	struct child thread = thread_start();

	open_shared_event(OTHER_TASK(thread.pid));
	map_shared_event();

	child_do(&thread, CHILD_CALL, (uintptr_t)expect_rdpmc);
	child_end(&thread, CHILD_EXIT, 0);
}

/* Other architectures offer it for task events only. */
TEST_F(rdpmc, for_own_cpu)
{
	if (try_pmu_type("msr") < 0)
		skip("needs x86");

	open_shared_event(ALL_ON(home_cpu));
	map_shared_event();

	expect_rdpmc();
}

TEST_HARNESS_MAIN
