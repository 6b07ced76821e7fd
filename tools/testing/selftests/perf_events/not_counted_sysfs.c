// SPDX-License-Identifier: GPL-2.0
/* What sysfs says of a PMU: how many counters it has, and who holds them. */
#define _GNU_SOURCE

#include <glob.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "fdinfo.h"

#define SOFTWARE_LIST	PMU_DEVICES "software/enabled_events"

static void need_lists(void)
{
	if (access(SOFTWARE_LIST, R_OK))
		skip("cannot read " SOFTWARE_LIST);
}

/* All PMUs' lists, with a newline before each line. Small reads must do. */
static char *read_lists(void)
{
	char *text, piece[1000];
	glob_t lists;
	size_t size;
	FILE *all = open_memstream(&text, &size);

	ASSERT_EQ(0, glob(PMU_DEVICES "*/enabled_events", 0, NULL, &lists));
	fputc('\n', all);
	for (char **path = lists.gl_pathv; *path; path++) {
		int fd = must(open(*path, O_RDONLY), *path);
		long n;

		while ((n = must(read(fd, piece, sizeof(piece)), *path)))
			fwrite(piece, 1, n, all);
		close(fd);
	}

	globfree(&lists);
	fclose(all);
	return text;
}

static unsigned long long id_of(int fd)
{
	__u64 id;

	control(fd, PERF_EVENT_IOC_ID, (uintptr_t)&id);
	return id;
}

/* The first line that has @part, or "". It is valid until the next call. */
static const char *line_with(const char *part)
{
	static char *text;
	char *found;

	free(text);
	text = read_lists();
	found = strstr(text, part);
	if (!found)
		return "";

	*strchr(found + 1, '\n') = '\0';
	return strrchr(text, '\n') + 1;
}

static const char *line_of(int fd)
{
	char part[WORD_SIZE];

	sprintf(part, "\nid=%llu ", id_of(fd));
	return line_with(part);
}

static void __printf(2, 3) expect_in(const char *line, const char *format, ...)
{
	char part[256];
	va_list args;

	va_start(args, format);
	vsnprintf(part, sizeof(part), format, args);
	va_end(args);
	EXPECT_NE(NULL, strstr(line, part))
		TH_LOG("\"%s\" lacks \"%s\"", line, part);
}

TIME_FIXTURE(list);
FIXTURE_VARIANT_ADD(list, software) { TASK, FAULTS };
FIXTURE_VARIANT_ADD(list, hardware) { TASK, INSTRUCTIONS };

TEST_F(list, whole_line)
{
	struct perf_event_attr attr = EVENT(variant->kind);
	char expected[256];
	int leader, member;

	need_lists();
	prctl(PR_SET_NAME, "a b\\\n\033");
	leader = open_event(THIS_TASK, EVENT(variant->kind, .pinned = 1));
	member = open_member(THIS_TASK, attr, leader);

	sprintf(expected, "id=%llu group=%llu parent=0 state=active cpu=-1 on_cpu=%d scope=task",
		id_of(member), id_of(leader), home_cpu);
	expect_in(line_of(member),
		  "%s pinned=1 exclusive=0 type=%u config=0x%llx pid=%d tid=%d comm=%s cgroup=0",
		  expected, attr.type, attr.config, getpid(), getpid(), "a\\040b\\134\\012\\033");
	expect_in(line_of(member), " owner=%d owner_comm=a\\040b", getpid());

	disable(leader);
	EXPECT_STREQ("", line_of(leader));
	EXPECT_STREQ("", line_of(member));
}

TEST_F(list, cpu_and_cgroup)
{
	int cgroup, fd;
	struct stat dir;

	need_lists();
	fd = open_event(ALL_ON(home_cpu), EVENT(variant->kind));
	expect_in(line_of(fd), " state=active cpu=%d on_cpu=%d scope=cpu ", home_cpu, home_cpu);
	expect_in(line_of(fd), " pid=0 tid=0 comm= cgroup=0 owner=%d ", getpid());

	cgroup = make_cgroup();
	must(fstat(cgroup, &dir), "fstat");
	fd = open_event(CGROUP_ON(cgroup, home_cpu), EVENT(variant->kind));
	expect_in(line_of(fd), " state=idle cpu=%d on_cpu=%d scope=cgroup ", home_cpu, home_cpu);
	expect_in(line_of(fd), " cgroup=%llu ", (unsigned long long)dir.st_ino);

	move_to_cgroup(cgroup, 0);
	expect_in(line_of(fd), " state=active ");
}

TEST_F(list, child)
{
	char part[WORD_SIZE];
	struct child child;
	int fd;

	need_lists();
	fd = open_event(THIS_FAMILY, EVENT(variant->kind));
	forbid_swaps();
	child = child_start();

	sprintf(part, " parent=%llu ", id_of(fd));
	expect_in(line_with(part), " state=idle ");
	expect_in(line_with(part), " pid=%d ", child.pid);
	expect_in(line_with(part), " owner=%d ", getpid());

	child_end(&child, CHILD_EXIT, 0);
	EXPECT_STREQ("", line_with(part));
}

TIME_FIXTURE(pmu);
FIXTURE_VARIANT_ADD(pmu, hardware) { TASK };

TEST_F(pmu, holders_and_waiters)
{
	int holder, waiter, failed;

	need_lists();
	holder = take_counters(ALL_ON(home_cpu), free_counters(), PINNED);
	waiter = open_event(THIS_TASK, EVENT(INSTRUCTIONS));
	failed = open_event(THIS_TASK, EVENT(INSTRUCTIONS, .pinned = 1));

	expect_in(line_of(holder), " state=active ");
	expect_in(line_of(waiter), " state=waiting ");
	expect_in(line_of(failed), " state=error ");
}

TEST_F(pmu, watchdog)
{
	const char *part = " owner=kernel owner_comm=watchdog";
	int alone;

	need_lists();
	change_setting(NMI_WATCHDOG, 1);
	alone = open_event(ALL_ON(home_cpu), EVENT(CYCLES, .pinned = 1, .exclusive = 1));
	if (!in_error(alone))
		skip("the watchdog takes no counter");

	expect_in(line_with(part), " state=active ");
	expect_in(line_with(part), " scope=cpu pinned=1 ");

	change_setting(NMI_WATCHDOG, 0);
	EXPECT_STREQ("", line_with(part));
}

/* How many of an event the driver lets one group have. */
static int largest_group(long type, enum event_kind kind)
{
	struct perf_event_attr attr = EVENT(kind);
	int leader, n = 1;

	attr.config |= (__u64)type << PERF_PMU_TYPE_SHIFT;
	leader = open_event(THIS_TASK, attr);
	while (try_open(THIS_TASK, attr, leader) >= 0)
		n++;
	return n;
}

TEST_F(pmu, counters)
{
	glob_t caps;

	if (glob(PMU_DEVICES "*/caps/general_counters", 0, NULL, &caps))
		skip("no PMU tells its counters");

	for (char **path = caps.gl_pathv; *path; path++) {
		long general = read_number(*path), fixed, type;

		strcpy(strrchr(*path, '/'), "/fixed_counters");
		fixed = read_number(*path);
		strcpy(strrchr(*path, '/'), "/../type");
		type = read_number(*path);

		/* No fixed counter counts branches, and the first one counts instructions. */
		EXPECT_EQ(general, largest_group(type, BRANCHES));
		EXPECT_EQ(general + !!fixed, largest_group(type, INSTRUCTIONS));
	}
}

TIME_FIXTURE(file);
FIXTURE_VARIANT_ADD(file, software) { TASK };

TEST_F(file, needs_privilege)
{
	need_lists();
	become(NOBODY);
	EXPECT_EQ(-1, open(SOFTWARE_LIST, O_RDONLY));
	EXPECT_EQ(EACCES, errno);

	/* The file's owner, without capabilities. */
	become(0);
	must(seteuid(NOBODY), "seteuid");
	syscall(SYS_setfsuid, 0);
	EXPECT_EQ(-1, open(SOFTWARE_LIST, O_RDONLY));
	EXPECT_EQ(EACCES, errno);
}

#define MANY	1000

static void open_and_close(void)
{
	for (int i = 0; i < MANY; i++)
		close(open_event(THIS_TASK, EVENT(FAULTS)));
}

TEST_F(file, each_of_many_once)
{
	static unsigned long long ids[MANY];
	struct rlimit files = { 2 * MANY, 2 * MANY };
	struct child sleeper, churner;
	int seen[MANY] = {};

	need_lists();
	must(setrlimit(RLIMIT_NOFILE, &files), "setrlimit");
	sleeper = child_start();
	churner = child_start();
	child_do(&churner, CHILD_RUN_ON, away_cpu());
	for (int i = 0; i < MANY; i++)
		ids[i] = id_of(open_event(OTHER_TASK(sleeper.pid), EVENT(FAULTS)));

	child_post(&churner, CHILD_CALL, (uintptr_t)open_and_close);
	for (char *line = strstr(read_lists(), "\nid="); line; line = strstr(line + 1, "\nid=")) {
		unsigned long long id = strtoull(line + strlen("\nid="), NULL, 10);

		for (int i = 0; i < MANY; i++)
			seen[i] += ids[i] == id;
	}
	child_await(&churner);

	for (int i = 0; i < MANY; i++)
		ASSERT_EQ(1, seen[i]);
}

TEST_HARNESS_MAIN
