// SPDX-License-Identifier: GPL-2.0
/* When the counters of an x86 core overflow: in a throttled group, and in frequency mode. */
#define _GNU_SOURCE

#include <sys/param.h>

#include "time_fixture.h"

static void need_x86_counters(void)
{
	char format[WORD_SIZE];

	if (!read_word(AT_FDCWD, PMU_DEVICES "cpu/format/cmask", format))
		skip("needs the PMU of an x86 core");
}

/* Throttling */

TIME_FIXTURE(twins);
FIXTURE_VARIANT_ADD(twins, task) { TASK };
FIXTURE_VARIANT_ADD(twins, cpu) { CPU };

#define TWIN_PERIOD	20011

/* Both members overflow at once, so the one that throttles the group finds the other pending. */
static void throttle_twins(struct target target, int fds[2], struct ring rings[2])
{
	need_x86_counters();
	need_consent("can make the kernel warn");
	change_setting(SAMPLE_RATE, 2500);
	fds[0] = open_event(target, EVENT(BRANCHES, .sample_period = TWIN_PERIOD, .disabled = 1));
	fds[1] = open_member(target, EVENT(BRANCHES, .sample_period = TWIN_PERIOD), fds[0]);
	for (int i = 0; i < 2; i++)
		rings[i] = map_ring(fds[i]);

	enable(fds[0]);
	run_instructions(10 * tick_length());
	disable(fds[0]);
}

/* AMD's driver warns only once for each counter, so this comes first. */
TEST_F(twins, no_warning)
{
	long warnings = read_number("/sys/kernel/warn_count");
	struct ring rings[2];
	int fds[2];

	throttle_twins(self->target, fds, rings);

	EXPECT_LEAST("times throttled", count_records(&rings[0], PERF_RECORD_THROTTLE), 1);
	EXPECT_SAME("warnings", read_number("/sys/kernel/warn_count") - warnings, 0);
}

TEST_F(twins, both_keep_sampling)
{
	struct ring rings[2];
	int fds[2];

	throttle_twins(self->target, fds, rings);

	for (int i = 0; i < 2; i++) {
		int periods = read_event(fds[i]).value / TWIN_PERIOD;

		EXPECT_RANGE("samples", count_records(&rings[i], PERF_RECORD_SAMPLE),
			     periods - 1 - periods / 50, periods);
	}
}

/* Frequency mode */

TIME_FIXTURE(frequency);
FIXTURE_VARIANT_ADD(frequency, cycles) { TASK, CYCLES };
FIXTURE_VARIANT_ADD(frequency, instructions) { TASK, INSTRUCTIONS };
FIXTURE_VARIANT_ADD(frequency, branches) { TASK, BRANCHES };

/* The same event, by the number that the processor knows it by. */
static struct perf_event_attr raw_event(enum event_kind kind)
{
	static const char *const names[] = {
		[CYCLES] = "cpu-cycles",
		[INSTRUCTIONS] = "instructions",
		[BRANCHES] = "branch-instructions",
	};

	return named_event("cpu", names[kind]);
}

struct periods {
	__u64 first;
	__u64 longest;
	/* What the count says that they should be. */
	__u64 right;
};

/* Sample for 200 ms at 100 Hz. */
static struct periods sample_by_frequency(struct perf_event_attr attr)
{
	struct periods periods = {};
	struct ring ring;
	__u64 *period;
	int fd;

	need_x86_counters();
	attr.disabled = 1;
	attr.freq = 1;
	attr.sample_freq = 100;
	attr.sample_type = PERF_SAMPLE_PERIOD;
	fd = open_event(THIS_TASK, attr);
	ring = map_ring(fd);

	enable(fd);
	spin(200 * MS);
	disable(fd);

	while ((period = next_record(&ring, PERF_RECORD_SAMPLE))) {
		periods.first = periods.first ?: *period;
		periods.longest = MAX(periods.longest, *period);
	}
	periods.right = read_event(fd).value / 20;
	return periods;
}

/* The driver has no first guess for an event that it does not know, so the period must rise far. */
TEST_F(frequency, period_does_not_overshoot)
{
	struct perf_event_attr attr = raw_event(variant->kind);
	struct periods periods;

	/* cmask=1 counts the cycles in which the event occurs. */
	attr.config |= 1 << 24;
	periods = sample_by_frequency(attr);
	if (!periods.right)
		skip("the PMU has no counter masks");

	EXPECT_RANGE("longest period", periods.longest, periods.right / 2, periods.right * 3 / 2);
}

/* The events whose first period the drivers guess. */
TIME_FIXTURE(guess);
FIXTURE_VARIANT_ADD(guess, cycles) { TASK, CYCLES };
FIXTURE_VARIANT_ADD(guess, instructions) { TASK, INSTRUCTIONS };

/* Clearing pages is kernel work, so the event is hundreds of times rarer than guessed. */
TEST_F(guess, rare_event_is_sampled)
{
	static char pages[1 << 18];
	int zero = open("/dev/zero", O_RDONLY), fd;
	struct ring ring;
	__u64 end;

	need_x86_counters();
	fd = open_event(THIS_TASK, EVENT(variant->kind, .freq = 1, .sample_freq = 100));
	ring = map_ring(fd);
	for (end = cpu_time() + 200 * MS; cpu_time() < end;)
		must(read(zero, pages, sizeof(pages)), "read");
	disable(fd);

	EXPECT_RANGE("samples", count_records(&ring, PERF_RECORD_SAMPLE), 10, 200);
}

TEST_F(guess, first_period)
{
	struct periods periods = sample_by_frequency(EVENT(variant->kind));

	EXPECT_RANGE("first period", periods.first, periods.right / 100, periods.right * 10);
}

TEST_HARNESS_MAIN
