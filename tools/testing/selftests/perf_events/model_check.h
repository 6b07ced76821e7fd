/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Hold a log against the model. A reading must lie within the model's bounds,
 * and then narrows them, so that uncertainty does not pile up over a sequence.
 */
#ifndef MODEL_CHECK_H
#define MODEL_CHECK_H

#include "model_time.h"

static const char * const quantity_names[NR_QUANTITIES] = {
	"value", "time_enabled", "time_running", "time_enabled - time_running",
};

/* The first disagreement. */
static struct verdict {
	const char *what;		/* NULL if there is none */
	const char *source;
	int step, event;
	__s64 seen;
	struct range allowed;
} verdict;

static struct {
	int step;
	const char *source;
	int nr_records, first_record, end_record;
	const struct reading *records[MAX_READINGS];	/* in order of time */
} checker;

static void expect(const char *what, int event, __s64 seen, struct range allowed)
{
	if (verdict.what || (seen >= allowed.min && seen <= allowed.max))
		return;
	verdict = (struct verdict){ what, checker.source, checker.step, event, seen, allowed };
}

static void expect_quantity(struct event *event, const struct tally *tally, enum quantity q,
			    __s64 seen)
{
	expect(quantity_names[q], index_of(event), seen, span(tally, q));
}

static void observe(struct event *event, enum quantity q, __s64 seen)
{
	struct range *total = &event->tally.total[q];

	expect_quantity(event, &event->tally, q, seen);
	total->min = MAX(total->min, seen);
	total->max = MIN(total->max, seen + event->tally.latest[q].max);
}

static bool share_times(const struct event *a, const struct event *b)
{
	return a == b || (a->leader == b->leader &&
			  (a->in_step || a->leader == index_of(a)) &&
			  (b->in_step || b->leader == index_of(b)));
}

static void observe_times(struct event *event, __s64 enabled, __s64 running)
{
	const char *source = checker.source;

	observe(event, ENABLED, enabled);
	observe(event, RUNNING, running);
	observe(event, WAITING, enabled - running);

	checker.source = "the reading of a member that was enabled with it";
	for_each_event(peer) {
		if (peer == event || !share_times(peer, event))
			continue;
		observe(peer, ENABLED, enabled);
		observe(peer, RUNNING, running);
		observe(peer, WAITING, enabled - running);
	}
	checker.source = source;
}

/* Whatever the model could not know, a value must suit the times that came with it. */
static void observe_pair(struct event *event, __s64 value, __s64 enabled, __s64 running)
{
	if (is_clock(&event->op)) {
		expect("time_running - value", index_of(event), running - value, event->zeroed_at);
		event->zeroed_at = exactly(running - value);
	} else if (running == event->last_running) {
		expect("value while time_running stood still", index_of(event), value,
		       (struct range){ 0, event->last_value });
	} else if (enabled - running == event->last_waiting) {
		expect("value after running throughout", index_of(event), value,
		       (struct range){ event->last_value + event->offered, LLONG_MAX });
	}
	event->last_value = value;
	event->last_running = running;
	event->last_waiting = enabled - running;
	event->offered = 0;
}

/* A group read walks the leader's copies, and so misses a copy that an exec set free. */
static bool has_stray_copy(const struct event *event)
{
	for_each_bit(task, event->tasks) {
		if (event->copies[task].exists && event->copies[task].leader != event->leader)
			return true;
	}
	return false;
}

static void check_members(const struct reading *reading)
{
	const struct count *counts = &model.log->counts[reading->first_count];
	struct event *event = &model.events[reading->event];
	int seen = 0, members = 0;

	for (int i = 0; i < reading->nr_counts; i++)
		seen |= 1 << counts[i].event;
	for_each_event(member) {
		if (member == event ||
		    ((event->op.flags & READ_GROUP) && member->leader == event->leader))
			members |= 1 << index_of(member);
	}
	expect("set of members", reading->event, seen, exactly(members));
}

static bool counts_like(const struct event *a, const struct event *b)
{
	return a->op.kind == INSTRUCTIONS && b->op.kind == INSTRUCTIONS && share_times(a, b) &&
	       !a->reset_alone && !b->reset_alone && !((a->op.flags | b->op.flags) & SAMPLE);
}

static void check_read(const struct reading *reading)
{
	const struct count *counts = &model.log->counts[reading->first_count];
	struct event *event = &model.events[reading->event];
	struct event *timed = event->op.flags & READ_GROUP ? &model.events[event->leader] : event;

	check_members(reading);
	if (verdict.what)
		return;
	observe_times(timed, reading->enabled, reading->running);

	for (const struct count *count = counts; count < counts + reading->nr_counts; count++) {
		struct event *member = &model.events[count->event];

		if (member != timed && has_stray_copy(member))
			continue;
		observe(member, VALUE, count->value);
		if (event->op.flags & MEMBER_TIMES) {
			observe_times(member, count->enabled, count->running);
			observe_pair(member, count->value, count->enabled, count->running);
			if (share_times(member, timed))
				expect("member's time_running", count->event, count->running,
				       exactly(reading->running));
		} else if (share_times(member, timed)) {
			observe_pair(member, count->value, reading->enabled, reading->running);
		}
		if (counts_like(member, timed))
			expect("value beside its leader's", count->event, count->value,
			       exactly(counts->value));
	}
}

static void check_page(const struct reading *reading, int reader)
{
	struct event *event = &model.events[reading->event];
	const struct standing *s = &event->copies[event->op.task].during;
	__s64 value = model.log->counts[reading->first_count].value;
	__s64 enabled = reading->enabled + reading->page_age;
	__s64 running = reading->running + (reading->on_counter ? reading->page_age : 0);
	bool has_counter = event->op.kind == INSTRUCTIONS && reading->has_rdpmc;
	int cpu = model.tasks[reader].cpu;

	if (s->on == NO && event->copies[event->op.task].exists) {
		observe(event, VALUE, value);
		observe_times(event, reading->enabled, reading->running);
		return;
	}

	/* From anywhere else the page may be out of date, but is never ahead. */
	for (enum quantity q = ENABLED; q <= RUNNING; q++)
		expect(quantity_names[q], reading->event,
		       q == ENABLED ? reading->enabled : reading->running,
		       (struct range){ 0, MIN(event->tally.total[q].max, reading->enabled) });
	if (s->on != YES || !is_local(&event->op, reader, cpu) ||
	    both(can_run_on(s, cpu), clock_runs(event, event->op.task, cpu, reader)) != YES)
		return;

	if (has_counter)
		observe(event, VALUE, value);
	/* User space rounds the clock differently, so these times narrow nothing. */
	if (reading->page_age < 0)
		return;
	expect_quantity(event, &event->tally, ENABLED, enabled);
	if (has_counter) {
		expect_quantity(event, &event->tally, RUNNING, running);
		expect_quantity(event, &event->tally, WAITING, enabled - running);
	}
}

static int task_of_record(const struct reading *record)
{
	const struct event *event = &model.events[record->event];

	return event->op.flags & INHERIT ? occupant(model.log, record->tid) : event->op.task;
}

/* Did the handler begin and end within the interval? It did if it interrupted the actor's CPU. */
static bool is_bracketed(const struct reading *record)
{
	if (record->source == FROM_EXIT_RECORD)
		return true;
	return (interval_is(OP_WORK) || interval_is(OP_SLEEP)) &&
	       machine.cpus[model.tasks[interval.step->op.actor].cpu].id == record->cpu_id;
}

static const struct tally *tally_in(const struct event *event, int task)
{
	return event->op.flags & INHERIT ? &event->copies[task].tally : &event->tally;
}

static void check_record_times(struct event *event, int task, __s64 enabled, __s64 running)
{
	expect_quantity(event, tally_in(event, task), ENABLED, enabled);
	expect_quantity(event, tally_in(event, task), RUNNING, running);
	expect_quantity(event, tally_in(event, task), WAITING, enabled - running);
}

static void check_record(const struct reading *record)
{
	const struct count *counts = &model.log->counts[record->first_count];
	struct event *event = &model.events[record->event];
	struct event *timed = event->op.flags & READ_GROUP ? &model.events[event->leader] : event;
	int task = task_of_record(record);

	checker.source = record->source == FROM_SAMPLE ? "a sample" : "PERF_RECORD_READ";
	if (!event->open)
		return;
	expect("time_running", record->event, record->running,
	       (struct range){ 0, record->enabled });
	if (task >= MAX_TASKS || !(event->tasks & 1 << task) ||
	    (record->source == FROM_SAMPLE && !event->copies[task].tally.latest[RUNNING].max)) {
		expect("number of records while not counting", record->event, 1, exactly(0));
		return;
	}
	if (!is_bracketed(record) || interval_is(OP_EXEC) ||
	    (event->reshaped && (event->op.flags & READ_GROUP)))
		return;

	check_members(record);
	if (verdict.what)
		return;
	check_record_times(timed, task, record->enabled, record->running);
	for (const struct count *count = counts; count < counts + record->nr_counts; count++) {
		struct event *member = &model.events[count->event];

		expect_quantity(member, tally_in(member, task), VALUE, count->value);
		if (event->op.flags & MEMBER_TIMES)
			check_record_times(member, task, count->enabled, count->running);
	}
}

static int records_of(const struct event *event, int task)
{
	int nr = 0;

	for (int i = checker.first_record; i < checker.end_record; i++)
		nr += checker.records[i]->event == index_of(event) &&
		      task_of_record(checker.records[i]) == task;
	return nr;
}

/* Work hits a breakpoint a known number of times, so the number of samples is known too. */
static void count_samples(struct event *event, int task)
{
	int hits = work_amount(&interval.step->op, BREAKPOINT);
	struct copy *copy = &event->copies[task];
	struct range samples = { 0, (hits + event->period - 1) / event->period };

	if (copy->counting == NO) {
		samples.max = 0;
	} else if (copy->counting == YES && copy->progress >= 0) {
		samples = exactly((copy->progress + hits) / event->period);
		copy->progress = (copy->progress + hits) % event->period;
	} else {
		copy->progress = -1;
	}
	expect("number of samples", index_of(event), records_of(event, task), samples);
}

static void count_records(struct event *event)
{
	const struct op *op = &interval.step->op;

	if (!has_ring(&event->op) || model.log->lost_records[index_of(event)])
		return;

	checker.source = "the ring";
	if (op->code == OP_WORK && event->op.kind == BREAKPOINT && (event->op.flags & SAMPLE)) {
		for_each_bit(task, event->tasks)
			count_samples(event, task);
	}
	if (op->code == OP_EXIT && (event->op.flags & INHERIT_STAT) &&
	    !(event->op.flags & REMOVE_ON_EXEC))
		expect("number of exit records", index_of(event), records_of(event, op->task),
		       exactly(op->task != event->op.task && (event->tasks & 1 << op->task)));
}

/* The sample that uses up the limit of IOC_REFRESH disables the event. */
static void spend_limit(const struct reading *sample)
{
	struct event *event = &model.events[sample->event];

	model.limit_reached |= event->erratic;
	if (!event->open || event->erratic || !event->limit || --event->limit)
		return;

	model.limit_reached = true;
	event->erratic = !is_bracketed(sample);
	event->copies[event->op.task].enabled = event->erratic ? MAYBE : NO;
	/* In this interval it may have been enabled as well. */
	event->copies[event->op.task].during.on |= NO;
	model.changed = true;
}

/* A sampler stops its whole group if it takes more samples in a tick than the rate allows. */
static void note_throttling(int sampler)
{
	const struct event *event = &model.events[sampler];
	int samples = 0;

	if (!(event->op.flags & SAMPLE) || event->op.kind == BREAKPOINT)
		return;
	for (int i = 0; i < checker.nr_records; i++)
		samples += checker.records[i]->event == sampler;
	/* Some came before the ring was there. HZ is at least 100, at most 1000. */
	if (model.log->lost_records[sampler] || 2 * samples + 8 >= model.log->sample_rate / 1000)
		model.events[sampler].may_throttle = true;
}

static void spread_throttling(int leader)
{
	bool any = false;

	for_each_event(event)
		any |= event->leader == leader && event->may_throttle;
	for_each_event(event)
		event->may_throttle |= any && event->leader == leader;
}

/* read() tells whether a pinned event has lost its counter. */
static void learn_not_evicted(struct event *event)
{
	expect("end of file", index_of(event), 0, exactly(event->at_eof == YES));
	event->at_eof = NO;
	for_each_bit(task, event->tasks) {
		model.changed |= event->copies[task].evicted != NO;
		event->copies[task].evicted = NO;
	}
}

static void learn_evicted(struct event *event)
{
	expect("end of file", index_of(event), 1, exactly(event->at_eof != NO));
	event->at_eof = YES;
	if (!(event->op.flags & (INHERIT | ENABLE_ON_EXEC))) {
		event->copies[event->op.task].evicted = YES;
		model.changed = true;
		note_state();
	}
}

/* Every failure has a reason, and one that has only one possible cause names its field. */
static void check_reason(const struct step *step)
{
	static const int offsets[NR_SIZES] = {
		[LONG_PERIOD]	 = offsetof(struct perf_event_attr, sample_period),
		[UNKNOWN_CLOCK]	 = offsetof(struct perf_event_attr, clockid),
		[OTHER_CLOCK]	 = offsetof(struct perf_event_attr, clockid),
		[PINNED_SIBLING] = ATTR_FLAGS_OFFSET,
	};
	const struct op *op = &step->op;
	int longest = sizeof(((struct open_error *)NULL)->msg) - 1;

	expect("perf_open_error.error", op->event, step->reason.error, exactly(step->error));
	expect("length of the reason", op->event, step->reason.length,
	       step->error ? (struct range){ 1, longest } : exactly(0));
	if (!step->error)
		expect("attr_offset", op->event, step->reason.attr_offset, exactly(-1));
	else if (op->code == OP_MISOPEN && !open_may_give(op, EINVAL) && !open_may_give(op, ENODEV))
		expect("attr_offset", op->event, step->reason.attr_offset,
		       exactly(offsets[op->size]));
}

static void check_interval(const struct step *step, __s64 end)
{
	const struct op *op = step ? &step->op : NULL;

	begin_interval(step, end);
	checker.source = "the system call";
	if (step && !is_allowed_result(op, step->error))
		expect("errno", op->event, step->error, exactly(!step->error));
	if (step && op->code <= OP_MISOPEN && (op->flags & OPEN_ERROR))
		check_reason(step);
	if (step && !step->error)
		model_apply(op);
	if (interval_is(OP_OPEN)) {
		note_throttling(op->event);
		spread_throttling(model.events[op->event].leader);
	}
	if (interval_is(OP_READ) && step->reading >= 0)
		learn_not_evicted(&model.events[op->event]);
	note_state();

	checker.first_record = checker.end_record;
	while (checker.end_record < checker.nr_records &&
	       checker.records[checker.end_record]->time <= end)
		spend_limit(checker.records[checker.end_record++]);

	pass_interval();

	for (int i = checker.first_record; i < checker.end_record; i++)
		check_record(checker.records[i]);
	if (interval_is(OP_WORK) || interval_is(OP_EXIT)) {
		for_each_event(event)
			count_records(event);
	}

	checker.source = interval_is(OP_PAGE) ? "the mmap page" : "read()";
	if (interval_is(OP_PAGE))
		check_page(&model.log->readings[step->reading], op->actor);
	else if (interval_is(OP_READ) && step->reading >= 0)
		check_read(&model.log->readings[step->reading]);
	else if (interval_is(OP_READ))
		learn_evicted(&model.events[op->event]);
}

static int by_time(const void *a, const void *b)
{
	const struct reading * const *x = a, * const *y = b;

	return ((*x)->time > (*y)->time) - ((*x)->time < (*y)->time);
}

/* Returns true if the kernel kept to the model. Otherwise, see verdict. */
static bool check(const struct log *log)
{
	memset(model.events, 0, model.nr_events * sizeof(*model.events));
	memset(&model, 0, offsetof(struct model, events));
	memset(&interval, 0, sizeof(interval));
	model.log = log;
	model.tasks[0].alive = true;
	interval.end = log->start;
	verdict.what = NULL;

	checker.nr_records = 0;
	checker.end_record = 0;
	for (int i = 0; i < log->nr_readings; i++) {
		if (log->readings[i].source >= FROM_SAMPLE)
			checker.records[checker.nr_records++] = &log->readings[i];
	}
	qsort(checker.records, checker.nr_records, sizeof(*checker.records), by_time);

	for (checker.step = 0; checker.step < log->nr_steps && !verdict.what; checker.step++) {
		const struct step *step = &log->steps[checker.step];

		check_interval(NULL, step->start);
		check_interval(step, step->end);
	}
	return !verdict.what;
}

#endif /* MODEL_CHECK_H */
