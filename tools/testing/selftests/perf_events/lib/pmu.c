// SPDX-License-Identifier: GPL-2.0
#define _GNU_SOURCE

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "pmu.h"
#include "settings.h"
#include "verdict.h"

static bool read_pmu_file(const char *pmu, const char *directory, const char *name,
			  char word[static WORD_SIZE])
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), PMU_DEVICES "%s/%s/%s", pmu, directory, name);
	return read_word(AT_FDCWD, path, word);
}

int try_pmu_type(const char *pmu)
{
	char type[WORD_SIZE];

	return read_pmu_file(pmu, ".", "type", type) ? atoi(type) : -1;
}

/* @term is like "umask=0x4", and the PMU's format for it like "config:8-15". */
static __u64 encode_term(const char *pmu, char *term)
{
	const char *name = strsep(&term, "=");
	char format[WORD_SIZE];
	int shift;

	if (!read_pmu_file(pmu, "format", name, format) || sscanf(format, "config:%d", &shift) != 1)
		fail("cannot encode the term %s of the %s PMU", name, pmu);
	return (term ? strtoull(term, NULL, 0) : 1) << shift;
}

bool try_named_event(const char *pmu, const char *name, struct perf_event_attr *attr)
{
	char text[WORD_SIZE], *terms = text;

	if (!read_pmu_file(pmu, "events", name, text))
		return false;

	*attr = (struct perf_event_attr){
		.size = sizeof(*attr),
		.type = try_pmu_type(pmu),
		.read_format = BOTH_TIMES,
	};
	while (terms)
		attr->config |= encode_term(pmu, strsep(&terms, ","));
	return true;
}

struct perf_event_attr named_event(const char *pmu, const char *name)
{
	struct perf_event_attr attr;

	if (!try_named_event(pmu, name, &attr))
		skip("the machine has no %s/%s/", pmu, name);
	return attr;
}

/* A PMU that serves only some types of core has a list of its CPUs, and refuses the others. */
struct perf_event_attr for_core_type_of(int cpu, struct perf_event_attr attr)
{
	glob_t lists;

	if (attr.type != PERF_TYPE_HARDWARE || glob(PMU_DEVICES "*/cpus", 0, NULL, &lists))
		return attr;

	for (char **path = lists.gl_pathv; *path; path++) {
		struct perf_event_attr typed = attr;

		strcpy(strrchr(*path, '/'), "/type");
		typed.config |= (__u64)read_number(*path) << PERF_PMU_TYPE_SHIFT;
		if (!errno_of_open(TASK_ON(cpu), typed, -1)) {
			attr = typed;
			break;
		}
	}

	globfree(&lists);
	return attr;
}

int free_counters(void)
{
	int fds[MAX_MEMBERS], n = 1, fit = 0;

	fds[0] = open_event(THIS_TASK, EVENT(INSTRUCTIONS, .pinned = 1));
	while (!in_error(fds[0]) && ++fit < MAX_MEMBERS) {
		fds[n] = try_open(THIS_TASK, EVENT(INSTRUCTIONS), fds[0]);
		if (fds[n] < 0)
			break;
		n++;
	}
	while (n--)
		close(fds[n]);

	if (fit < 2)
		skip("needs two free counters");
	return fit;
}

/* No PMU has this many counters, so not all could be pinned otherwise. */
bool shares_counters(void)
{
	static int answer = -1;
	int fds[MAX_MEMBERS];

	if (answer >= 0)
		return answer;

	for (int i = 0; i < MAX_MEMBERS; i++)
		fds[i] = open_event(sharing(THIS_TASK), EVENT(INSTRUCTIONS, .pinned = 1));
	answer = !in_error(fds[MAX_MEMBERS - 1]);
	for (int i = 0; i < MAX_MEMBERS; i++)
		close(fds[i]);

	return answer;
}

int take_counters(struct target target, int n, enum priority priority)
{
	int leader = open_event(target, EVENT(INSTRUCTIONS, .pinned = priority, .disabled = 1));

	while (--n)
		open_member(target, EVENT(INSTRUCTIONS), leader);
	enable(leader);
	return leader;
}

bool throttles_members_apart(void)
{
	struct utsname kernel;

	must(uname(&kernel), "uname");
	return strverscmp(kernel.release, "6.16") < 0;
}
