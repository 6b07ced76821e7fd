/* SPDX-License-Identifier: GPL-2.0 */
/* What the time tests borrow from the machine, and how they give it back. */
#ifndef TIME_SYSTEM_H
#define TIME_SYSTEM_H

#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <mntent.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "../kselftest_harness.h"

#define MAX_CGROUPS	4
#define SAMPLE_RATE	"/proc/sys/kernel/perf_event_max_sample_rate"

/* Shared with the test's parent, which cleans up even after a crash. */
struct borrowed {
	char cgroups[MAX_CGROUPS][PATH_MAX];
	int nr_cgroups;
	char setting[PATH_MAX];
	char old_value[32];
};

/* The running test, so that helpers can use the harness's macros. */
static struct __test_metadata *_metadata;
static struct borrowed *borrowed;

/* The test runs on the first. The second is -1 if there is none. */
static int home_cpu, second_cpu;

#define SKIP_TEST(...) SKIP(_exit(KSFT_SKIP), __VA_ARGS__)

static inline bool write_file(int dir, const char *path, const char *text)
{
	int fd = openat(dir, path, O_WRONLY);
	bool written = write(fd, text, strlen(text)) == strlen(text);

	close(fd);
	return written;
}

static inline bool read_word(int dir, const char *path, char word[static 32])
{
	FILE *file = fdopen(openat(dir, path, O_RDONLY), "r");
	bool found = file && fscanf(file, "%31s", word) == 1;

	if (file)
		fclose(file);
	return found;
}

/* For the rest of the test. A test can change one file. */
static inline void change_setting(const char *path, const char *value)
{
	if (!*borrowed->setting) {
		if (!read_word(AT_FDCWD, path, borrowed->old_value))
			SKIP_TEST("cannot read %s", path);
		strcpy(borrowed->setting, path);
	}

	ASSERT_STREQ(borrowed->setting, path);
	if (!write_file(AT_FDCWD, path, value))
		SKIP_TEST("cannot write %s", path);
}

static inline void need_consent(const char *risk)
{
	const char *consent = getenv("PERF_TIME_DISRUPTIVE");

	if (!consent || strcmp(consent, "1"))
		SKIP_TEST("%s; needs PERF_TIME_DISRUPTIVE=1", risk);
}

static inline void run_on(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(set), &set));
}

static inline int away_cpu(void)
{
	if (second_cpu < 0)
		SKIP_TEST("needs two CPUs");
	return second_cpu;
}

static inline int open_cgroup_root(char path[static PATH_MAX])
{
	FILE *mounts = setmntent("/proc/mounts", "r");
	struct mntent *mount;

	ASSERT_NE(NULL, mounts);
	*path = '\0';
	while ((mount = getmntent(mounts))) {
		if (!strcmp(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event"))
			SKIP_TEST("perf_event is bound to cgroup v1");
		if (!strcmp(mount->mnt_type, "cgroup2"))
			strcpy(path, mount->mnt_dir);
	}
	endmntent(mounts);

	if (!*path)
		SKIP_TEST("cgroup v2 is not mounted");
	return open(path, O_RDONLY);
}

/* Returns 0, or why no event can be opened on the cgroup @dir. */
static inline int try_cgroup(int dir)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
	};
	int fd = syscall(SYS_perf_event_open, &attr, dir, home_cpu, -1, PERF_FLAG_PID_CGROUP);

	return fd < 0 ? errno : close(fd);
}

/* A directory within the cgroup that was made last, or else in the root. */
static inline int make_cgroup_dir(bool nested)
{
	char *path = borrowed->cgroups[borrowed->nr_cgroups];
	int root, err;

	ASSERT_LT(borrowed->nr_cgroups, MAX_CGROUPS);
	root = open_cgroup_root(path);
	err = try_cgroup(root);
	close(root);
	if (err)
		SKIP_TEST("cannot monitor cgroups: %s", strerror(err));

	if (nested)
		memcpy(path, borrowed->cgroups[borrowed->nr_cgroups - 1], PATH_MAX);
	sprintf(path + strlen(path), "/perf_time_%d_%d", getpid(), borrowed->nr_cgroups);
	if (mkdir(path, 0755))
		SKIP_TEST("cannot create a cgroup: %s", strerror(errno));

	borrowed->nr_cgroups++;
	return open(path, O_RDONLY);
}

/*
 * Some kernels cannot monitor a cgroup until a controller has been enabled once.
 * time_classic reports that; it should not hide the other faults.
 */
static inline int make_cgroup(bool nested)
{
	int dir = make_cgroup_dir(nested);
	char request[33] = "+";

	if (try_cgroup(dir) == ENOENT && read_word(dir, "../cgroup.controllers", request + 1) &&
	    write_file(dir, "../cgroup.subtree_control", request)) {
		request[0] = '-';
		write_file(dir, "../cgroup.subtree_control", request);
	}

	return dir;
}

static inline void move_to_cgroup(int dir, pid_t pid)
{
	char text[16];

	sprintf(text, "%d", pid);
	ASSERT_TRUE(write_file(dir, "cgroup.procs", text));
}

static inline void system_setup(struct __test_metadata *test, struct borrowed *record)
{
	cpu_set_t set;

	_metadata = test;
	borrowed = record;

	ASSERT_EQ(0, sched_getaffinity(0, sizeof(set), &set));
	home_cpu = -1;
	for (int cpu = CPU_SETSIZE - 1; cpu >= 0; cpu--) {
		if (CPU_ISSET(cpu, &set)) {
			second_cpu = home_cpu;
			home_cpu = cpu;
		}
	}
	run_on(home_cpu);

	/* A stray context switch hides many faults. The tests hold without this. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
}

static inline void system_teardown(struct __test_metadata *_metadata, struct borrowed *record)
{
	if (*record->setting)
		write_file(AT_FDCWD, record->setting, record->old_value);

	while (record->nr_cgroups--) {
		const char *path = record->cgroups[record->nr_cgroups];

		/* The test's children may still be dying. */
		for (int tries = 0; rmdir(path) && tries < 500; tries++)
			usleep(10000);
		EXPECT_NE(0, access(path, F_OK));
	}
}

#endif /* TIME_SYSTEM_H */
