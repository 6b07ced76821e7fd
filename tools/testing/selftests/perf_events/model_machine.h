/* SPDX-License-Identifier: GPL-2.0 */
/* Find out what the machine offers, prepare it, and put it back as it was. */
#ifndef MODEL_MACHINE_H
#define MODEL_MACHINE_H

#include <endian.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/const.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <mntent.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>

#include "model_bounds.h"
#include "model_ops.h"

/* Newer than some headers that this builds with. */
#define ATTR_ELIGIBLE_TIME_BIT	63
#define FORMAT_MEMBER_TIMES	_BITULL(30)
#define FLAG_OPEN_ERROR		_BITUL(30)

struct open_error {
	__u32 size;
	__s32 error, attr_offset;
	__u32 reserved;
	char msg[112];
};

/* The attr's bit fields follow read_format. */
#define ATTR_FLAGS_OFFSET	(offsetof(struct perf_event_attr, read_format) + sizeof(__u64))
#define FORMAT_TIMES	(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

#define SAMPLE_RATE		"/proc/sys/kernel/perf_event_max_sample_rate"
#define PMU_DEVICES		"/sys/bus/event_source/devices"
#define ROTATION_NS		1000000
/* The same in every task, also after an exec, and unlikely in other programs. */
#define WATCHED_ADDRESS		0x2d5b0000UL

/* Tasks start in the first. */
static const char * const cgroup_names[NR_CGROUPS] = { "top", "top/a", "top/a/b", "top/c" };

struct machine {
	int nr_cpus;
	struct {
		int id;
		int pmu;	/* its type where there are several, or 0 */
		int counters;	/* that can count instructions and are free */
		bool pluggable;
	} cpus[MAX_CPUS];
	bool has_pmu, has_breakpoints, has_cgroups, may_hotplug;
	bool has_eligible_time, has_member_times, has_open_error;
	/* Before Linux 6.16, each sampler of a group goes by its own rate. */
	bool throttles_samplers_apart;
	/* Long against a system call, however slow the machine is. */
	__s64 unit_ns;
	int cgroup_dirs[NR_CGROUPS], cgroup_procs[NR_CGROUPS];
	long sample_rate;
};

static struct machine machine;

static struct {
	char cgroup_root[PATH_MAX / 2];
	glob_t intervals;
	long *interval_ms;
} borrowed;

static long must(long result, const char *what)
{
	if (result < 0)
		ksft_exit_fail_msg("%s: %s\n", what, strerror(errno));
	return result;
}

static __s64 clock_ns(clockid_t clock)
{
	struct timespec ts;

	clock_gettime(clock, &ts);
	return ts.tv_sec * 1000000000LL + ts.tv_nsec;
}

static __s64 now(void)
{
	return clock_ns(CLOCK_MONOTONIC_RAW);
}

static long read_number(const char *path)
{
	int fd = must(open(path, O_RDONLY), path);
	char text[32] = "";

	must(read(fd, text, sizeof(text) - 1), path);
	close(fd);
	return atol(text);
}

static int write_number(const char *path, long number)
{
	int fd = open(path, O_WRONLY), written;

	if (fd < 0)
		return -1;
	written = dprintf(fd, "%ld", number);
	close(fd);
	return written;
}

static const char *online_file(int cpu)
{
	static char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online", machine.cpus[cpu].id);
	return path;
}

static int bind_to_cpu(pid_t tid, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(machine.cpus[cpu].id, &set);
	return sched_setaffinity(tid, sizeof(set), &set);
}

static int perf_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group, int flags)
{
	return syscall(__NR_perf_event_open, attr, pid, cpu, group, flags | PERF_FLAG_FD_CLOEXEC);
}

static struct perf_event_attr attr_of(enum kind kind, int cpu)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC_RAW,
		.exclude_kernel = kind != TASK_CLOCK && kind != CPU_CLOCK,
	};

	if (kind == TASK_CLOCK) {
		attr.config = PERF_COUNT_SW_TASK_CLOCK;
	} else if (kind == CPU_CLOCK) {
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
	} else if (kind == PAGE_FAULTS) {
		attr.config = PERF_COUNT_SW_PAGE_FAULTS;
	} else if (kind == BREAKPOINT) {
		attr.type = PERF_TYPE_BREAKPOINT;
		attr.bp_type = HW_BREAKPOINT_W;
		attr.bp_addr = WATCHED_ADDRESS;
		attr.bp_len = HW_BREAKPOINT_LEN_4;
	} else {
		attr.type = PERF_TYPE_HARDWARE;
		attr.config = PERF_COUNT_HW_INSTRUCTIONS |
			      (__u64)machine.cpus[cpu].pmu << PERF_PMU_TYPE_SHIFT;
	}
	return attr;
}

static void set_eligible_time(struct perf_event_attr *attr)
{
	__u64 *flags = (void *)attr + ATTR_FLAGS_OFFSET;

	/* Big-endian bit fields fill their word from the top. */
	*flags |= _BITULL(htobe16(1) == 1 ? 63 - ATTR_ELIGIBLE_TIME_BIT : ATTR_ELIGIBLE_TIME_BIT);
}

static bool opens(struct perf_event_attr *attr, pid_t pid, int cpu, int flags)
{
	int fd = perf_open(attr, pid, cpu, -1, flags);

	return fd >= 0 && !close(fd);
}

/* How many of these can count at once on @cpu? */
static int count_slots(struct perf_event_attr attr, int cpu)
{
	int fds[64], nr = 0;
	__u64 value;

	attr.pinned = 1;
	for (; nr < ARRAY_SIZE(fds); nr++) {
		fds[nr] = perf_open(&attr, -1, machine.cpus[cpu].id, -1, 0);
		if (fds[nr] < 0)
			break;
		if (read(fds[nr], &value, sizeof(value)) <= 0) {
			close(fds[nr]);
			break;
		}
	}
	for (int i = 0; i < nr; i++)
		close(fds[i]);
	return nr;
}

/* A PMU that serves only some types of core lists its CPUs, and refuses the others. */
static void find_pmu(int cpu)
{
	struct perf_event_attr attr;
	glob_t lists = {};

	glob(PMU_DEVICES "/*/cpus", 0, NULL, &lists);
	for (size_t i = 0; lists.gl_pathc > 1 && i < lists.gl_pathc; i++) {
		memcpy(strrchr(lists.gl_pathv[i], '/'), "/type", sizeof("/cpus"));
		machine.cpus[cpu].pmu = read_number(lists.gl_pathv[i]);
		attr = attr_of(INSTRUCTIONS, cpu);
		if (opens(&attr, -1, machine.cpus[cpu].id, 0))
			break;
	}
	globfree(&lists);
	machine.cpus[cpu].counters = count_slots(attr_of(INSTRUCTIONS, cpu), cpu);
}

/* The first and the last ones, which on a hybrid machine differ in type. */
static void find_cpus(void)
{
	cpu_set_t allowed;
	int rank = 0;

	must(sched_getaffinity(0, sizeof(allowed), &allowed), "sched_getaffinity");
	machine.has_pmu = true;
	for (int id = 0; id < CPU_SETSIZE; id++) {
		int cpu = machine.nr_cpus;

		if (!CPU_ISSET(id, &allowed))
			continue;
		if (++rank > MAX_CPUS / 2 && rank <= CPU_COUNT(&allowed) - MAX_CPUS / 2)
			continue;
		machine.nr_cpus++;
		machine.cpus[cpu].id = id;
		machine.cpus[cpu].pluggable = cpu && !access(online_file(cpu), W_OK);
		find_pmu(cpu);
		machine.has_pmu &= machine.cpus[cpu].counters > 0;
	}
}

static void measure_unit(void)
{
	struct perf_event_attr attr = attr_of(TASK_CLOCK, 0);
	int fd = must(perf_open(&attr, 0, -1, -1, 0), "task-clock");
	__s64 fastest = LLONG_MAX;
	__u64 value;

	for (int i = 0; i < 16; i++) {
		__s64 start = now(), took;

		must(read(fd, &value, sizeof(value)), "task-clock");
		took = now() - start;
		fastest = MIN(fastest, took);
	}
	close(fd);
	machine.unit_ns = MAX(32 * fastest, 40000);
}

/* Returns false without the right to open CPU events. Changes nothing. */
static bool probe_machine(void)
{
	struct perf_event_attr attr = attr_of(CPU_CLOCK, 0);
	struct open_error why = { .size = sizeof(why) };
	struct utsname kernel;

	if (geteuid() || !opens(&attr, -1, sched_getcpu(), 0))
		return false;

	find_cpus();
	measure_unit();
	machine.has_breakpoints = count_slots(attr_of(BREAKPOINT, 0), 0);
	machine.sample_rate = read_number(SAMPLE_RATE);
	must(uname(&kernel), "uname");
	machine.throttles_samplers_apart = strverscmp(kernel.release, "6.16") < 0;

	attr.read_format = PERF_FORMAT_GROUP | FORMAT_TIMES | FORMAT_MEMBER_TIMES;
	machine.has_member_times = opens(&attr, 0, -1, 0);
	attr.read_format = 0;
	set_eligible_time(&attr);
	machine.has_eligible_time = opens(&attr, 0, -1, 0);
	syscall(__NR_perf_event_open, NULL, 0, -1, -1, FLAG_OPEN_ERROR, &why);
	machine.has_open_error = why.error;
	return true;
}

static const char *cgroup_path(int cgroup)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", borrowed.cgroup_root, cgroup_names[cgroup]);
	return path;
}

static void make_cgroups(void)
{
	struct perf_event_attr attr = attr_of(CPU_CLOCK, 0);
	FILE *mounts = setmntent("/proc/self/mounts", "r");
	struct mntent *mount;

	if (!mounts)
		return;
	while ((mount = getmntent(mounts)) && strcmp(mount->mnt_type, "cgroup2"))
		;
	if (mount)
		snprintf(borrowed.cgroup_root, sizeof(borrowed.cgroup_root), "%s/time_model.%d",
			 mount->mnt_dir, getpid());
	endmntent(mounts);
	if (!mount || mkdir(borrowed.cgroup_root, 0755))
		return;

	for (int i = 0; i < NR_CGROUPS; i++) {
		if (mkdir(cgroup_path(i), 0755))
			return;
		machine.cgroup_dirs[i] = open(cgroup_path(i), O_RDONLY);
		machine.cgroup_procs[i] = openat(machine.cgroup_dirs[i], "cgroup.procs", O_WRONLY);
	}
	machine.has_cgroups = opens(&attr, machine.cgroup_dirs[0], machine.cpus[0].id,
				    PERF_FLAG_PID_CGROUP);
}

static void prepare_machine(void)
{
	glob_t *files = &borrowed.intervals;

	/* The first event of a kind patches kernel text, which is slow. Keep one. */
	for (enum kind kind = 0; kind < NR_KINDS; kind++) {
		struct perf_event_attr attr = attr_of(kind, 0);

		attr.disabled = 1;
		if (kind != BREAKPOINT)
			perf_open(&attr, 0, -1, -1, 0);
	}

	glob(PMU_DEVICES "/*/perf_event_mux_interval_ms", 0, NULL, files);
	borrowed.interval_ms = calloc(files->gl_pathc, sizeof(long));
	for (size_t i = 0; i < files->gl_pathc; i++)
		borrowed.interval_ms[i] = read_number(files->gl_pathv[i]);
	for (size_t i = 0; i < files->gl_pathc; i++)
		write_number(files->gl_pathv[i], ROTATION_NS / 1000000);

	make_cgroups();
}

static void restore_machine(void)
{
	for (size_t i = 0; i < borrowed.intervals.gl_pathc; i++)
		write_number(borrowed.intervals.gl_pathv[i], borrowed.interval_ms[i]);
	write_number(SAMPLE_RATE, machine.sample_rate);

	for (int cpu = 0; cpu < machine.nr_cpus; cpu++) {
		if (machine.may_hotplug && machine.cpus[cpu].pluggable)
			write_number(online_file(cpu), 1);
	}

	if (!borrowed.cgroup_root[0])
		return;
	for (int i = NR_CGROUPS - 1; i >= 0; i--)
		rmdir(cgroup_path(i));
	rmdir(borrowed.cgroup_root);
}

#endif /* MODEL_MACHINE_H */
