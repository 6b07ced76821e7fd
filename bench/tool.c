// SPDX-License-Identifier: GPL-2.0
/* The real perf stat: its run time over many cgroups, and its cost beside --bpf-counters. */
#define _GNU_SOURCE

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/cgroup.h"
#include "lib/settings.h"
#include "lib/work.h"

#include "events.h"
#include "meter.h"
#include "partner.h"
#include "report.h"

#define PAIR		"instructions:u,cycles"
#define USUAL		PAIR ",branches,ref-cycles,cpu-clock,cs,migrations,faults"
#define EACH_CGROUP	"-a --for-each-cgroup '^" CGROUP_PREFIX "'"
#define COUNTS		"/tmp/counts"
#define MESSAGES	"/tmp/messages"

#define PEER_CGROUPS	100
#define ROUND_TRIPS	31
#define JOB		(100 * MS)

static void make_cgroups(int n)
{
	for (int number = 0; number < n; number++)
		close(open_cgroup(number));
}

static long time_command(const char *command)
{
	__u64 start = wall_time();

	if (system(command))
		fail("'%s' failed", command);
	return wall_time() - start;
}

void report_perf(void)
{
	/* The first run also pays for page faults and static keys. */
	time_command("exec perf stat -o /dev/null true");

	for (int n = 10; n <= 1000; n *= 10) {
		make_cgroups(n);
		report(n, time_command("exec perf stat -o /dev/null -e " USUAL " " EACH_CGROUP
				       " true") / US, "perf_each_cgroup_us");
	}
}

static void __noreturn perf_failed(void)
{
	time_command("cat " MESSAGES " >&2");
	fail("perf stat has failed");
}

struct session {
	pid_t pid;
	int input;
};

/* perf counts from 10 ms after this returns until stop_perf(). It stays in the root cgroup. */
static struct session start_perf(const char *event_list, const char *target, const char *options)
{
	int input[2], output[2];
	char command[256], byte;
	pid_t pid;

	/* Without a switch before the start, --bpf-counters would count the loading of itself. */
	snprintf(command, sizeof(command),
		 "exec perf stat -D 10 -x, -o " COUNTS " -e %s %s %s cat 2>" MESSAGES,
		 event_list, target, options);
	must(pipe2(input, O_CLOEXEC), "pipe");
	must(pipe2(output, O_CLOEXEC), "pipe");

	pid = must(fork(), "fork");
	if (!pid) {
		move_to_cgroup(must(open(CGROUP_ROOT, O_RDONLY), CGROUP_ROOT), 0);
		must(dup2(input[0], STDIN_FILENO), "dup2");
		must(dup2(output[1], STDOUT_FILENO), "dup2");
		must(execlp("sh", "sh", "-c", command, NULL), "sh");
	}

	close(output[1]);
	must(write(input[1], "", 1), "write");
	if (read(output[0], &byte, 1) != 1)
		perf_failed();
	return (struct session){ pid, input[1] };
}

/* Returns the instructions of the whole target, or of cgroup 0. */
static __u64 stop_perf(struct session session)
{
	char line[256];
	FILE *counts;
	int status;

	close(session.input);
	must(waitpid(session.pid, &status, 0), "waitpid");
	counts = fopen(COUNTS, "r");
	if (status || !counts)
		perf_failed();

	while (fgets(line, sizeof(line), counts)) {
		if (strstr(line, ",instructions:u,") &&
		    (!strstr(line, CGROUP_PREFIX) || strstr(line, "," CGROUP_PREFIX "0,")))
			return strtoull(line, NULL, 10);
	}
	fail("perf stat printed no count of instructions");
}

static long cost_of_round_trip(void)
{
	long costs[ROUND_TRIPS];

	/* Let perf start counting, and the kernel's threads finish their work. */
	usleep(100 * MS / US);
	warm_up();
	for (int i = 0; i < ROUND_TRIPS; i++) {
		costs[i] = -instructions();
		round_trip();
		costs[i] += instructions();
	}

	return median(costs, ROUND_TRIPS);
}

struct contender {
	const char *scope;
	const char *target;
	const char *way;
	const char *options;
};

/* What perf adds to a round trip between two cgroups, and whether it counts a job right. */
static void run_contender(const void *argument, int n)
{
	const struct contender *who = argument;
	struct session session;
	long bare;

	enter_cgroups(0);
	bare = cost_of_round_trip();
	session = start_perf(n == 2 ? PAIR : USUAL, who->target, who->options);
	report(n, cost_of_round_trip() - bare, "peer_%s_%s_added", who->scope, who->way);

	run_instructions(JOB);
	report(n, ppm_off(stop_perf(session), JOB), "peer_%s_%s_error_ppm", who->scope, who->way);
}

static const struct contender contenders[] = {
	{ "cgroup",	EACH_CGROUP,	"plain",	"" },
	{ "cgroup",	EACH_CGROUP,	"bpf",		"--bpf-counters" },
	{ "cpu",	"-a",		"plain",	"" },
	{ "cpu",	"-a",		"bpf",		"--bpf-counters" },
	{ "task",	"-p $PPID",	"plain",	"" },
	{ "task",	"-p $PPID",	"bpf",		"--bpf-counters" },
};

void report_peer(void)
{
	if (!write_number("/proc/sys/net/core/bpf_jit_enable", 1))
		fail("the kernel has no BPF JIT");
	make_cgroups(PEER_CGROUPS);

	for (size_t i = 0; i < ARRAY_SIZE(contenders); i++) {
		in_own_process(run_contender, &contenders[i], 2);
		in_own_process(run_contender, &contenders[i], 8);
	}
}
