/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Run a sequence on the kernel. One task acts at a time, and then wakes the
 * next actor itself, so that related tasks follow each other on a CPU and may
 * swap their contexts. Nothing is judged here.
 */
#ifndef MODEL_EXECUTE_H
#define MODEL_EXECUTE_H

#include <linux/futex.h>
#include <signal.h>
#include <stdalign.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "model_readers.h"
#include "model_witness.h"

#define RESUME_OPTION	"--resume-after-exec"
#define STACK_BYTES	(256 * 1024)
#define PATIENCE_S	60

static void play(int self);

static void relax(void)
{
#ifdef __x86_64__
	__builtin_ia32_pause();
#endif
}

static void give_turn(int task)
{
	__atomic_store_n(&stage->players[task].turn, 1, __ATOMIC_RELEASE);
	syscall(SYS_futex, &stage->players[task].turn, FUTEX_WAKE, 1);
}

static void await_turn(int self, bool linger)
{
	__s64 until = linger ? now() + 8 * machine.unit_ns : 0;
	struct timespec patience = { .tv_sec = PATIENCE_S };
	int *turn = &stage->players[self].turn;

	while (!__atomic_load_n(turn, __ATOMIC_ACQUIRE)) {
		if (linger && now() < until)
			relax();
		else if (syscall(SYS_futex, turn, FUTEX_WAIT, 0, self ? NULL : &patience) &&
			 errno == ETIMEDOUT)
			ksft_exit_fail_msg("a task died or hangs in operation %d\n",
					   stage->next_op);
	}
	*turn = 0;
}

static struct perf_event_attr attr_of_open(const struct op *op)
{
	struct perf_event_attr attr = attr_of(op->kind, op->cpu);

	attr.disabled = !!(op->flags & DISABLED);
	attr.pinned = !!(op->flags & PINNED);
	attr.inherit = !!(op->flags & INHERIT);
	attr.inherit_thread = !!(op->flags & INHERIT_THREAD);
	attr.inherit_stat = !!(op->flags & INHERIT_STAT);
	attr.enable_on_exec = !!(op->flags & ENABLE_ON_EXEC);
	attr.remove_on_exec = !!(op->flags & REMOVE_ON_EXEC);
	attr.read_format = FORMAT_TIMES | PERF_FORMAT_ID;
	if (op->flags & READ_GROUP)
		attr.read_format |= PERF_FORMAT_GROUP;
	if (op->flags & MEMBER_TIMES)
		attr.read_format |= FORMAT_MEMBER_TIMES;
	if (op->flags & ELIGIBLE_TIME)
		set_eligible_time(&attr);
	if (has_ring(op)) {
		attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
		attr.sample_id_all = 1;
	}
	if (op->flags & SAMPLE) {
		attr.sample_type |= PERF_SAMPLE_READ;
		attr.sample_period = period_of(op->kind, op->size);
	}
	return attr;
}

static int call_open(struct step *step, struct perf_event_attr attr)
{
	const struct op *op = &step->op;
	struct open_error why = { .size = sizeof(why), .error = -1, .msg = "not written" };
	pid_t pid = follows_task(op) ? stage->log.tids[op->task] : -1;
	unsigned long flags = PERF_FLAG_FD_CLOEXEC;
	int fd;

	if (op->scope == ON_CGROUP) {
		pid = machine.cgroup_dirs[op->cgroup];
		flags |= PERF_FLAG_PID_CGROUP;
	}
	if (op->flags & OPEN_ERROR)
		flags |= FLAG_OPEN_ERROR;
	fd = syscall(__NR_perf_event_open, &attr, pid,
		     op->scope == ON_TASK ? -1 : machine.cpus[op->cpu].id,
		     op->leader ? stage->handles[op->leader].fd : -1, flags, &why);

	step->reason.error = why.error;
	step->reason.attr_offset = why.attr_offset;
	step->reason.length = strnlen(why.msg, sizeof(why.msg));
	return fd;
}

static int misopen(struct step *step)
{
	struct perf_event_attr attr = attr_of_open(&step->op);
	int fd;

	if (step->op.size == LONG_PERIOD)
		attr.sample_period = _BITULL(63);
	else if (step->op.size == UNKNOWN_CLOCK)
		attr.clockid = INT_MAX;
	else if (step->op.size == OTHER_CLOCK)
		attr.clockid = CLOCK_MONOTONIC;
	else
		attr.pinned = 1;

	fd = call_open(step, attr);
	return fd < 0 ? fd : close(fd);
}

static int open_event(struct step *step)
{
	const struct op *op = &step->op;
	struct handle *handle = &stage->handles[op->event];

	handle->used = true;
	handle->fd = call_open(step, attr_of_open(op));
	if (handle->fd < 0)
		return -1;

	handle->open = true;
	handle->op = *op;
	handle->leader = op->leader ?: op->event;
	if (has_ring(op))
		map_event(handle);
	return ioctl(handle->fd, PERF_EVENT_IOC_ID, &handle->id);
}

static int close_event(int event)
{
	struct handle *handle = &stage->handles[event];

	if (has_ring(&handle->op))
		drain_ring(event);
	if (handle->page)
		munmap(handle->page, mapped_bytes(handle));
	handle->open = false;

	for (int other = 1; other < MAX_EVENTS; other++) {
		if (stage->handles[other].leader == event)
			stage->handles[other].leader = other;
	}
	return close(handle->fd);
}

static void *thread_main(void *task)
{
	stage->log.tids[(long)task] = syscall(SYS_gettid);
	give_turn(stage->log.steps[stage->log.nr_steps].op.actor);
	await_turn((long)task, false);
	play((long)task);
	return NULL;
}

static int start_thread(const struct op *op)
{
	static alignas(64) char stacks[MAX_TASKS][STACK_BYTES];
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	pthread_attr_setstack(&attr, stacks[op->task], STACK_BYTES);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	errno = pthread_create(&thread, &attr, thread_main, (void *)(long)op->task);
	if (errno)
		return -1;
	await_turn(op->actor, false);
	return 0;
}

/* Every process is a child of task 0's, which can therefore wait for it. */
static int start_process(const struct op *op)
{
	bool nested = stage->players[op->actor].process;
	struct {
		__u64 flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls;
	} args = {
		.flags = CLONE_FILES | (nested ? CLONE_PARENT : 0),
		.exit_signal = nested ? 0 : SIGCHLD,
	};
	int task = op->task;
	pid_t pid = syscall(__NR_clone3, &args, sizeof(args));

	if (!pid) {
		await_turn(task, false);
		play(task);
		_exit(0);
	}
	if (pid > 0)
		stage->log.tids[task] = pid;
	return pid;
}

static int start_task(const struct op *op)
{
	const struct player *parent = &stage->players[op->actor];
	int result;

	stage->players[op->task] = (struct player){
		.has_fds = parent->has_fds,
		.process = op->code == OP_THREAD ? parent->process : op->task,
		.cpu = parent->cpu,
	};
	result = op->code == OP_THREAD ? start_thread(op) : start_process(op);
	stage->players[op->task].alive = result >= 0;
	return result;
}

/* Returns once the kernel is done with the task's events. */
static int end_task(int task)
{
	struct player *player = &stage->players[task];
	struct timespec nap = { .tv_nsec = machine.unit_ns };
	pid_t tid = stage->log.tids[task];

	player->alive = false;
	player->must_exit = true;
	give_turn(task);
	if (player->process == task)
		return waitpid(tid, NULL, 0);

	while (!syscall(SYS_tgkill, stage->log.tids[player->process], tid, 0))
		nanosleep(&nap, NULL);
	return 0;
}

static int exec_self(int self)
{
	char fd[16];

	snprintf(fd, sizeof(fd), "%d", stage->fd);
	stage->players[self].has_fds = false;
	return execl("/proc/self/exe", "time_model", RESUME_OPTION, fd, NULL);
}

static int move_to_cgroup(pid_t tid, int cgroup)
{
	char text[16];

	return write(machine.cgroup_procs[cgroup], text, snprintf(text, sizeof(text), "%d", tid));
}

static __s64 duration(const struct op *op)
{
	int groups = 0;

	if (!(op->flags & FULL_ROTATION))
		return machine.unit_ns * (op->size + 1);

	for (int event = 1; event < MAX_EVENTS; event++)
		groups += stage->handles[event].open && stage->handles[event].leader == event;
	return full_rotation_ns(groups) * 9 / 8;
}

static void work(struct step *step)
{
	__s64 cpu_time = stage->unwatched ? clock_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
	__s64 until = step->start + duration(&step->op);
	int *words = (int *)WATCHED_ADDRESS;

	/* The first write takes a page fault. */
	madvise(words, getpagesize(), MADV_DONTNEED);
	__atomic_store_n(&words[64], 0, __ATOMIC_RELAXED);
	for (int i = work_amount(&step->op, BREAKPOINT); i; i--)
		__atomic_store_n(words, i, __ATOMIC_RELAXED);
	for (int i = work_amount(&step->op, INSTRUCTIONS); i; i--)
		asm volatile("");

	while (now() < until) {
		for (int i = 0; i < 4; i++)
			relax();
	}
	if (stage->unwatched)
		step->cpu_time = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_time;
}

static int doze(const struct op *op)
{
	struct timespec nap = { .tv_nsec = duration(op) };

	return nanosleep(&nap, NULL);
}

static int replug(int cpu)
{
	if (write_number(online_file(cpu), 0) < 0)
		return -1;
	return must(write_number(online_file(cpu), 1), "bringing a CPU back");
}

static int perform(struct step *step)
{
	const struct op *op = &step->op;
	const struct handle *handle = &stage->handles[op->event];
	long group = op->flags & WHOLE_GROUP ? PERF_IOC_FLAG_GROUP : 0;
	__u64 period;

	switch (op->code) {
	case OP_OPEN:
		return open_event(step);
	case OP_MISOPEN:
		return misopen(step);
	case OP_CLOSE:
		return close_event(op->event);
	case OP_ENABLE:
		return ioctl(handle->fd, PERF_EVENT_IOC_ENABLE, group);
	case OP_DISABLE:
		return ioctl(handle->fd, PERF_EVENT_IOC_DISABLE, group);
	case OP_RESET:
		return ioctl(handle->fd, PERF_EVENT_IOC_RESET, group);
	case OP_REFRESH:
		return ioctl(handle->fd, PERF_EVENT_IOC_REFRESH, op->size + 1L);
	case OP_PERIOD:
		period = period_of(handle->op.kind, op->size);
		return ioctl(handle->fd, PERF_EVENT_IOC_PERIOD, &period);
	case OP_READ:
		return read_event(step);
	case OP_PAGE:
		read_page(step);
		return 0;
	case OP_ENABLE_OWN:
		return prctl(PR_TASK_PERF_EVENTS_ENABLE, 0, 0, 0, 0);
	case OP_DISABLE_OWN:
		return prctl(PR_TASK_PERF_EVENTS_DISABLE, 0, 0, 0, 0);
	case OP_FORK:
	case OP_THREAD:
		return start_task(op);
	case OP_EXEC:
		return exec_self(op->actor);
	case OP_EXIT:
		return end_task(op->task);
	case OP_MIGRATE:
		stage->players[op->task].cpu = op->cpu;
		return bind_to_cpu(stage->log.tids[op->task], op->cpu);
	case OP_MOVE:
		stage->moved |= !stage->players[op->task].process;
		return move_to_cgroup(stage->log.tids[op->task], op->cgroup);
	case OP_WORK:
		work(step);
		return 0;
	case OP_SLEEP:
		return doze(op);
	case OP_HOTPLUG:
		return replug(op->cpu);
	default:
		return 0;
	}
}

static void finish_step(int error)
{
	struct step *step = &stage->log.steps[stage->log.nr_steps++];

	step->end = now();
	step->error = error;
	stage->next_op++;
}

/* Call with the turn. Task 0 returns when the sequence is over, others when they are to exit. */
static void play(int self)
{
	bool linger = false;

	while (!stage->players[self].must_exit) {
		struct step *step = &stage->log.steps[stage->log.nr_steps];
		struct op op = {};

		if (stage->next_op < stage->seq.nr) {
			op = stage->seq.ops[stage->next_op];
			if (!fit(&op)) {
				stage->next_op++;
				continue;
			}
		} else if (!self) {
			return;
		}

		if (op.actor != self) {
			linger &= stage->players[op.actor].cpu != stage->players[self].cpu;
			give_turn(op.actor);
			await_turn(self, linger);
			continue;
		}
		linger = op.flags & LINGER;
		*step = (struct step){ .op = op, .reading = -1, .start = now() };
		finish_step(perform(step) < 0 ? errno : 0);
	}
}

static void map_stage(int fd)
{
	void *scratch = mmap((void *)WATCHED_ADDRESS, getpagesize(), PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	stage = mmap(NULL, sizeof(*stage), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	must(stage == MAP_FAILED || scratch == MAP_FAILED ? -1 : 0, "mapping the stage");
}

static void resume_after_exec(int fd)
{
	int self;

	map_stage(fd);
	machine = stage->machine;
	self = stage->log.steps[stage->log.nr_steps].op.actor;
	finish_step(0);
	play(self);
	_exit(0);
}

/* Makes the caller task 0. */
static void build_stage(void)
{
	int fd = must(memfd_create("time_model", 0), "memfd_create");

	must(ftruncate(fd, sizeof(*stage)), "sizing the stage");
	map_stage(fd);
	stage->fd = fd;
	stage->machine = machine;
	must(bind_to_cpu(0, 0), "binding to a CPU");
	if (machine.has_cgroups)
		must(move_to_cgroup(getpid(), 0), "entering a cgroup");
}

static const struct op *find_op(const struct sequence *seq, enum code code)
{
	for (int i = 0; i < seq->nr; i++) {
		if (seq->ops[i].code == code)
			return &seq->ops[i];
	}
	return NULL;
}

static void clear_stage(void)
{
	/* Threads have higher numbers than their leader, unless a replay says otherwise. */
	for (int round = 0; round < 2; round++) {
		for (int task = MAX_TASKS - 1; task; task--) {
			if (stage->players[task].alive && is_alone(task))
				end_task(task);
		}
	}
	for (int event = MAX_EVENTS - 1; event; event--) {
		if (stage->handles[event].open)
			close_event(event);
	}
	if (stage->players[0].cpu)
		must(bind_to_cpu(0, 0), "binding to a CPU");
	if (stage->moved)
		must(move_to_cgroup(getpid(), 0), "entering a cgroup");
}

/* The log is valid until the next call. */
static struct log *execute(const struct sequence *seq)
{
	const struct op *throttle = find_op(seq, OP_THROTTLE);
	struct log *log = &stage->log;

	memcpy(former_tids, log->tids, sizeof(former_tids));
	memset(&stage->unwatched, 0, (void *)&stage->seq - (void *)&stage->unwatched);
	memset(log, 0, offsetof(struct log, steps));
	stage->seq = *seq;
	/* A witness does not outlast its CPU. */
	stage->unwatched = find_op(seq, OP_UNWATCHED) || find_op(seq, OP_HOTPLUG);
	stage->players[0] = (struct player){ .alive = true, .has_fds = true };
	log->tids[0] = getpid();
	if (throttle)
		write_number(SAMPLE_RATE, 250 * (throttle->size + 1));

	start_watching(!stage->unwatched);
	log->start = now();
	play(0);
	stop_watching();
	clear_stage();

	/* The kernel lowers the rate by itself when samples take long. */
	for (int event = 1; event < MAX_EVENTS && !log->sample_rate; event++) {
		if (stage->handles[event].op.flags & SAMPLE)
			log->sample_rate = read_number(SAMPLE_RATE);
	}
	if (throttle)
		write_number(SAMPLE_RATE, machine.sample_rate);
	return log;
}

#endif /* MODEL_EXECUTE_H */
