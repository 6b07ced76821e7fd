/* SPDX-License-Identifier: GPL-2.0 */
/* Find out which PMU the guest has, and open events on it. */
#ifndef PMU_MACHINE_H
#define PMU_MACHINE_H

#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PMU_DEVICES	"/sys/bus/event_source/devices/"
#define CPU_DEVICES	"/sys/devices/system/cpu/"

#define COUNTER_BITS	48
#define COUNTER_MASK	((1ULL << COUNTER_BITS) - 1)

enum { USER = 1, KERNEL = 2 };

/* For set-up that cannot fail on a working guest. It fails the current test. */
static inline void must(bool ok, const char *what)
{
	if (!ok) {
		printf("# %s: %s\n", what, strerror(errno));
		exit(1);
	}
}

static inline int nr_cpus(void)
{
	return sysconf(_SC_NPROCESSORS_CONF);
}

static inline int move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	must(!sched_setaffinity(0, sizeof(set), &set), "sched_setaffinity");
	return cpu;
}

/* Run the body on each CPU in turn, and so on each core type of a hybrid. */
#define on_each_cpu(cpu) \
	for (int cpu = 0; cpu < nr_cpus() && move_to(cpu) >= 0; cpu++)

static inline void write_number(const char *path, int value)
{
	FILE *file = fopen(path, "w");

	must(file && fprintf(file, "%d", value) > 0 && !fclose(file), path);
}

static inline void set_online(int cpu, bool online)
{
	char path[64];

	snprintf(path, sizeof(path), CPU_DEVICES "cpu%d/online", cpu);
	write_number(path, online);
}

static inline long nmis_on(int cpu)
{
	FILE *file = fopen("/proc/interrupts", "r");
	char line[512], *next = NULL;
	long count = -1;

	must(file, "/proc/interrupts");
	while (!next && fgets(line, sizeof(line), file))
		next = strstr(line, "NMI:");
	must(next, "no NMI line in /proc/interrupts");
	fclose(file);

	for (next += strlen("NMI:"); cpu >= 0; cpu--)
		count = strtol(next, &next, 10);
	return count;
}

static inline uint64_t now_ns(void)
{
	struct timespec ts;

	must(!clock_gettime(CLOCK_MONOTONIC_RAW, &ts), "clock_gettime");
	return ts.tv_sec * 1000000000ULL + ts.tv_nsec;
}

struct cpuid {
	unsigned int eax, ebx, ecx, edx;
};

static inline struct cpuid cpuid(unsigned int leaf)
{
	struct cpuid r = {};

	__get_cpuid_count(leaf, 0, &r.eax, &r.ebx, &r.ecx, &r.edx);
	return r;
}

static inline bool is_intel(void)
{
	return cpuid(0).ebx == signature_INTEL_ebx;
}

static inline bool is_hybrid(void)
{
	return cpuid(7).edx & (1 << 15);
}

static inline bool is_icelake(void)
{
	return is_intel() && (cpuid(0xa).eax & 0xff) == 5;
}

static inline bool is_zen4(void)
{
	return !is_intel() && cpuid(0x80000022).eax & 1;
}

/* Cycles from an overflow to its interrupt: the x-pmu-skid of scripts/vm */
static inline int skid(void)
{
	return is_icelake() ? 300 : 0;
}

/* This and the next three describe the CPU that the caller runs on. */
static inline bool is_big_core(void)
{
	return is_hybrid() && cpuid(0x1a).eax >> 24 == 0x40;
}

static inline int nr_gp_counters(void)
{
	if (!is_intel())
		return cpuid(0x80000001).ecx & (1 << 23) ? 6 : 4;
	return (cpuid(0xa).eax >> 8 & 0xff) + 2 * is_big_core();
}

static inline int nr_fixed_counters(void)
{
	return is_intel() ? (cpuid(0xa).edx & 0x1f) + is_big_core() : 0;
}

static inline const char *pmu_name(void)
{
	if (!is_hybrid())
		return "cpu";
	return is_big_core() ? "cpu_core" : "cpu_atom";
}

/* The first number in the file whose path @format gives */
static inline long file_number(const char *format, ...)
{
	char path[128];
	va_list args;
	long number;
	FILE *file;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	file = fopen(path, "r");
	must(file && fscanf(file, "%ld", &number) == 1, path);
	fclose(file);
	return number;
}

static inline int socket_of(int cpu)
{
	return file_number(CPU_DEVICES "cpu%d/topology/physical_package_id", cpu);
}

static inline uint32_t pmu_type(void)
{
	return file_number(PMU_DEVICES "%s/type", pmu_name());
}

/* A generic hardware event for this CPU's PMU, counting at @levels. */
static inline struct perf_event_attr hw_attr(uint64_t event, int levels)
{
	return (struct perf_event_attr) {
		.size		= sizeof(struct perf_event_attr),
		.type		= PERF_TYPE_HARDWARE,
		.config		= (uint64_t)pmu_type() << PERF_PMU_TYPE_SHIFT | event,
		.exclude_user	= !(levels & USER),
		.exclude_kernel	= !(levels & KERNEL),
	};
}

static inline struct perf_event_attr raw_attr(uint64_t config, int levels)
{
	struct perf_event_attr attr = hw_attr(0, levels);

	attr.type = PERF_TYPE_RAW;
	attr.config = config;
	return attr;
}

/* Each event gets a register: those that differ in any field do not share one. */
static inline int event_open(struct perf_event_attr *attr, pid_t pid, int cpu,
			     int group)
{
	static unsigned int nr_opened;

	attr->aux_watermark = ++nr_opened;
	return syscall(SYS_perf_event_open, attr, pid, cpu, group, 0);
}

/* Open an event on this task. A leader (@group is -1) starts disabled. */
static inline int open_attr(struct perf_event_attr attr, int group)
{
	int fd;

	attr.disabled = group < 0;
	fd = event_open(&attr, 0, -1, group);
	must(fd >= 0, "perf_event_open");
	return fd;
}

static inline int open_hw(uint64_t event, int levels, int group)
{
	return open_attr(hw_attr(event, levels), group);
}

/* Count an event of a PMU that serves a core or a package, such as "power". */
static inline int open_shared(const char *pmu, uint64_t config, int cpu)
{
	struct perf_event_attr attr = {
		.size	= sizeof(attr),
		.type	= file_number(PMU_DEVICES "%s/type", pmu),
		.config	= config,
	};
	int fd = event_open(&attr, -1, cpu, -1);

	must(fd >= 0, pmu);
	return fd;
}

static inline uint64_t read_count(int fd)
{
	uint64_t count;

	must(read(fd, &count, sizeof(count)) == sizeof(count), "read");
	return count;
}

#define EXPECT_BETWEEN(min, seen, max) do {	\
	int64_t __value = (seen);		\
						\
	EXPECT_LE((int64_t)(min), __value);	\
	EXPECT_GE((int64_t)(max), __value);	\
} while (0)

#endif /* PMU_MACHINE_H */
