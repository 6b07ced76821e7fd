// SPDX-License-Identifier: GPL-2.0
/*
 * Put back what the tests borrow. Each test does so itself, unless it is killed.
 * And the kernel lowers its sample rate by itself when interrupts take long.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "bundle.h"

#define SAMPLE_RATE	"/proc/sys/kernel/perf_event_max_sample_rate"
#define VALUE_SIZE	256

static glob_t files;
static char (*values)[VALUE_SIZE];
static char cgroup_root[PATH_MAX];
static bool had_no_controllers;

static char *read_value(const char *path, char value[static VALUE_SIZE])
{
	int fd = open(path, O_RDONLY);
	ssize_t length = read(fd, value, VALUE_SIZE - 1);

	close(fd);
	value[length < 0 ? 0 : length] = '\0';
	return value;
}

static bool write_value(const char *path, const char *value)
{
	int fd = open(path, O_WRONLY);
	bool written = fd >= 0 && write(fd, value, strlen(value)) >= 0;

	if (!written)
		warn("cannot restore %s", path);
	close(fd);
	return written;
}

static const char *in_cgroup_root(const char *name)
{
	static char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", cgroup_root, name);
	return path;
}

/* The same mount that the tests choose. */
static void find_cgroup_root(void)
{
	FILE *mounts = setmntent("/proc/mounts", "r");
	struct mntent *mount;

	if (!mounts)
		err(TROUBLE, "the tests need /proc");
	while ((mount = getmntent(mounts))) {
		if (!strcmp(mount->mnt_type, "cgroup2"))
			snprintf(cgroup_root, sizeof(cgroup_root), "%s", mount->mnt_dir);
	}
	endmntent(mounts);
}

void remember_settings(bool hotplug)
{
	int lock = open(SAMPLE_RATE, O_RDONLY | O_CLOEXEC);
	char value[VALUE_SIZE];

	if (lock < 0)
		err(TROUBLE, "this kernel has no perf events, or /proc is missing: " SAMPLE_RATE);
	/* A second run would take the first one's settings for the machine's own. */
	if (flock(lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		errx(TROUBLE, "another check is running on this machine");

	glob(SAMPLE_RATE, 0, NULL, &files);
	if (hotplug)
		glob("/sys/devices/system/cpu/cpu[0-9]*/online", GLOB_APPEND, NULL, &files);
	values = calloc(files.gl_pathc, sizeof(*values));
	if (!values)
		err(TROUBLE, "calloc");
	for (size_t i = 0; i < files.gl_pathc; i++)
		read_value(files.gl_pathv[i], values[i]);

	find_cgroup_root();
	had_no_controllers = !*read_value(in_cgroup_root("cgroup.subtree_control"), value);
}

static int remove_cgroup(const char *path, const struct stat *stat, int type, struct FTW *walk)
{
	if (type != FTW_DP)
		return 0;

	/* Its tasks may still be dying. */
	for (int tries = 0; tries < 500; tries++) {
		if (!rmdir(path))
			return 0;
		usleep(10000);
	}
	warn("cannot remove %s", path);
	return 1;
}

static bool restore_cgroups(void)
{
	char request[VALUE_SIZE + 1] = "-";
	bool restored = true;
	glob_t left;

	if (!*cgroup_root || access(cgroup_root, W_OK) ||
	    glob(in_cgroup_root("perf_time_[0-9]*_[0-9]"), 0, NULL, &left))
		return true;

	for (size_t i = 0; i < left.gl_pathc; i++)
		restored &= !nftw(left.gl_pathv[i], remove_cgroup, 8, FTW_DEPTH | FTW_PHYS);
	globfree(&left);

	/* While it has a cgroup, a test may switch one controller on and off again. */
	read_value(in_cgroup_root("cgroup.subtree_control"), request + 1);
	if (had_no_controllers && request[1] && !strchr(request, ' '))
		restored &= write_value(in_cgroup_root("cgroup.subtree_control"), request);

	return restored;
}

bool restore_settings(void)
{
	bool restored = restore_cgroups();
	char value[VALUE_SIZE];

	for (size_t i = 0; i < files.gl_pathc; i++) {
		const char *path = files.gl_pathv[i];

		if (!access(path, W_OK) && strcmp(read_value(path, value), values[i]))
			restored &= write_value(path, values[i]);
	}

	return restored;
}
