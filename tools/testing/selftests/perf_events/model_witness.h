/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Who was on which CPU, and when. A dummy event on each CPU records the start
 * and the end of every context switch, and has no part in any task's context.
 *
 * It does keep the CPU's own context active, which would hide faults around a
 * context's first and last event. So some sequences run unwatched.
 */
#ifndef MODEL_WITNESS_H
#define MODEL_WITNESS_H

#include <pthread.h>
#include <sys/mman.h>

#include "model_log.h"

#define WITNESS_BYTES	(256 * 1024)
#define MAX_MARKS	8192

/* Besides the sequence's tasks: other programs, and tasks of ours that are nearly gone. */
enum { STRANGER = MAX_TASKS, GHOST, NR_OCCUPANTS };

/* From @time on, the CPU runs @from or @to. They differ during a switch. */
struct mark {
	__s64 time;
	pid_t from, to;
};

static struct witness {
	int fd;
	struct perf_event_mmap_page *page;
	pid_t current;
	int nr_marks;
	struct mark *marks;
} witnesses[MAX_CPUS];

static bool watched;
static pid_t former_tids[MAX_TASKS];

static void add_mark(struct witness *w, __s64 time, pid_t from, pid_t to)
{
	if (w->nr_marks < MAX_MARKS)
		w->marks[w->nr_marks++] = (struct mark){ time, from, to };
	else
		watched = false;
	w->current = to;
}

static void collect_switches(struct witness *w)
{
	__u64 head = __atomic_load_n(&w->page->data_head, __ATOMIC_ACQUIRE);
	const __u64 *ring = (void *)w->page + w->page->data_offset;
	__u64 tail = w->page->data_tail;
	union {
		__u64 words[4];
		struct {
			struct perf_event_header header;
			pid_t other_pid, other_tid, pid, tid;
			__s64 time;
		};
	} record;

	if (head - tail > WITNESS_BYTES - 2 * sizeof(record))
		watched = false;

	for (; tail < head; tail += record.header.size) {
		for (int i = 0; i < ARRAY_SIZE(record.words); i++)
			record.words[i] = ring[(tail / 8 + i) % (WITNESS_BYTES / 8)];

		if (record.header.type != PERF_RECORD_SWITCH_CPU_WIDE)
			watched = false;
		else if (record.header.misc & PERF_RECORD_MISC_SWITCH_OUT)
			add_mark(w, record.time, w->current, record.other_tid);
		else
			add_mark(w, record.time, record.tid, record.tid);
	}
	__atomic_store_n(&w->page->data_tail, tail, __ATOMIC_RELEASE);
}

static void open_witness(int cpu)
{
	struct perf_event_attr attr = attr_of(CPU_CLOCK, cpu);
	struct witness *w = &witnesses[cpu];

	attr.config = PERF_COUNT_SW_DUMMY;
	attr.context_switch = 1;
	attr.sample_id_all = 1;
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	w->fd = must(perf_open(&attr, -1, machine.cpus[cpu].id, -1, 0), "opening a witness");
	w->page = mmap(NULL, getpagesize() + WITNESS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
		       w->fd, 0);
	must(w->page == MAP_FAILED ? -1 : 0, "mapping a witness");
	w->marks = w->marks ?: calloc(MAX_MARKS, sizeof(*w->marks));
	w->current = 0;
}

/* Runs in a thread of its own, since prctl() would switch what task 0 opened. */
static void *open_witnesses(void *unused)
{
	for (int cpu = 0; cpu < machine.nr_cpus; cpu++)
		open_witness(cpu);
	former_tids[0] = syscall(SYS_gettid);
	return NULL;
}

static void close_witnesses(void)
{
	for (struct witness *w = witnesses; w < witnesses + machine.nr_cpus; w++) {
		munmap(w->page, getpagesize() + WITNESS_BYTES);
		close(w->fd);
		w->page = NULL;
	}
}

/* The caller is task 0, on the first CPU. */
static void start_watching(bool wanted)
{
	pthread_t opener;

	if (wanted && !witnesses->page) {
		errno = pthread_create(&opener, NULL, open_witnesses, NULL);
		must(-!!errno, "pthread_create");
		pthread_join(opener, NULL);
	} else if (!wanted && witnesses->page) {
		close_witnesses();
	}

	for (int cpu = 0; wanted && cpu < machine.nr_cpus; cpu++) {
		struct witness *w = &witnesses[cpu];

		collect_switches(w);
		if (!cpu)
			w->current = getpid();
		w->nr_marks = 0;
		add_mark(w, 0, w->current, w->current);
	}
	watched = wanted;
}

static void stop_watching(void)
{
	for (int cpu = 0; cpu < machine.nr_cpus; cpu++) {
		if (witnesses[cpu].page)
			collect_switches(&witnesses[cpu]);
	}
}

static int occupant(const struct log *log, pid_t tid)
{
	if (!tid)
		return STRANGER;
	for (int task = 0; task < MAX_TASKS; task++) {
		if (log->tids[task] == tid)
			return task;
	}
	for (int task = 0; task < MAX_TASKS; task++) {
		if (former_tids[task] == tid)
			return GHOST;
	}
	return tid == -1 ? GHOST : STRANGER;
}

/* Add each occupant's time on @cpu between @start and @end. @cursor only moves forwards. */
static void witness_presence(const struct log *log, int cpu, int *cursor, __s64 start,
			     __s64 end, struct range presence[NR_OCCUPANTS])
{
	const struct witness *w = &witnesses[cpu];

	for (;; ++*cursor) {
		const struct mark *mark = &w->marks[*cursor];
		__s64 until = *cursor + 1 < w->nr_marks ? MIN(mark[1].time, end) : end;
		struct range stay = exactly(until - MAX(mark->time, start));

		if (stay.max > 0 && mark->from == mark->to) {
			add_if(&presence[occupant(log, mark->to)], YES, stay);
		} else if (stay.max > 0) {
			add_if(&presence[occupant(log, mark->from)], MAYBE, stay);
			add_if(&presence[occupant(log, mark->to)], MAYBE, stay);
		}
		if (until == end)
			return;
	}
}

#endif /* MODEL_WITNESS_H */
